"""Our configuration while an importer fills it in, with what the user must be told."""

from dataclasses import dataclass, field
from typing import Any

from opcua2mqtt.config.values import format_duration
from opcua2mqtt.config.yaml_writer import Expanding
from opcua2mqtt.model import NodeId

Seconds = float | Expanding


@dataclass(slots=True)
class NodeDraft:
    """One entry of `nodes`. What is None is left to our defaults."""

    node_id: NodeId | Expanding
    name: str | None = None
    sampling_interval: Seconds | None = None
    queue_size: int | Expanding | None = None
    deadband: str | None = None


@dataclass(frozen=True)
class StreamDraft:
    """One entry of `publish`. What is None is left to our defaults."""

    format: str | None = None
    topic: str | None = None
    qos: int | Expanding | None = None
    retain: bool | Expanding | None = None
    broker: str | None = None


@dataclass(slots=True)
class EventsDraft:
    """A group's `events`. What is None or empty is left to our defaults."""

    notifier: NodeId | Expanding
    types: list[NodeId | Expanding] = field(default_factory=list)
    fields: list[str] = field(default_factory=list)
    min_severity: int | None = None
    queue_size: int | Expanding | None = None


@dataclass
class GroupDraft:
    """Nodes of one server that are read at one pace and published in one way."""

    id: str
    source_id: str  # counts if all groups of the session agree in it
    connection: dict[str, Any]  # the first keys of `config`, from connection.py
    streams: tuple[StreamDraft, ...]
    polled: bool
    interval: Seconds  # between two polls, or else the publishing interval
    nodes: list[NodeDraft] = field(default_factory=list)
    keyframe_interval: float | None = None
    request_timeout: Seconds | None = None
    events: EventsDraft | None = None  # in place of nodes


class Draft:
    """All that an importer makes of a file. Each remark is kept once, in the order in which it was first made."""

    def __init__(self) -> None:
        self.settings: dict[str, Any] = {}  # the top level, less `sources`
        self.groups: list[GroupDraft] = []
        self.changes: dict[str, None] = {}
        self.tasks: dict[str, None] = {}

    def changed(self, text: str) -> None:
        self.changes[text] = None

    def to_do(self, text: str) -> None:
        self.tasks[text] = None


def duration(seconds: Seconds | None) -> str | None:
    return seconds if seconds is None or isinstance(seconds, Expanding) else format_duration(seconds)
