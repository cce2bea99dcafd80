"""The status of a group, with its streams and gaps."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from opcua2mqtt.model import AlarmList, TagTable
from opcua2mqtt.status.part import no_listener

GapState = Literal["declared", "filling", "filled", "partly_filled"]
LISTED_GAPS = 20


@dataclass(slots=True)
class StreamStatus:
    """One entry of a group's `publish`."""

    broker: str
    format: str
    topic: str
    waiting: int = 0  # messages in the outbox
    dropping: str | None = None  # why it loses readings now
    messages: int = 0
    dropped_messages: int = 0
    gaps: int = 0
    changed: Callable[[], None] = no_listener  # to be called when `dropping` changes


@dataclass(frozen=True, slots=True)
class GapStatus:
    """A gap, and what has become of it."""

    group: str
    from_us: int
    to_us: int
    cause: str
    state: GapState
    unfilled: tuple[str, ...] = ()  # the first of the tags for which some of it cannot be had
    unfilled_count: int = 0


@dataclass(slots=True)
class GroupStatus:
    """One group of a source. The unnamed group has the id ""."""

    id: str
    mode: str
    streaming: bool = False
    reason: str | None = None  # why it has stopped while the source's session goes on
    values: int = 0
    gaps: int = 0
    events: int = 0  # less those that were filtered out, and a refresh's repeats
    alarms: AlarmList | None = None  # only with mode: events
    tags: TagTable = field(default_factory=TagTable)  # replaced with each new set of handles
    refused: dict[str, str] = field(default_factory=dict)  # the status's name, by tag name
    reasons: dict[str, str] = field(default_factory=dict)  # why a refused tag was not found, by tag name
    appeared: list[str] = field(default_factory=list)  # at the last change of the set of nodes
    vanished: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # those of the vanished that no edit has removed
    revised: list[str] = field(default_factory=list)  # sentences on what the server granted in place of what we asked
    streams: list[StreamStatus] = field(default_factory=list)
    history: list[StreamStatus] = field(default_factory=list)  # the streams that carry the history of those
    last_gaps: list[GapStatus] = field(default_factory=list)  # oldest first
    unfilled_us: int = 0  # the time whose history is still to be read
    changed: Callable[[], None] = no_listener  # to be called after a change that the status topic shows

    @property
    def dropping(self) -> str | None:
        return next((stream.dropping for stream in self.streams if stream.dropping), None)

    def qualified(self, name: str) -> str:
        """A tag's name, told apart from those of the source's other groups."""
        return f"{self.id}/{name}" if self.id else name
