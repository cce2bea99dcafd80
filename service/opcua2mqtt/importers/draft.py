"""Our configuration while an importer fills it in, with what the user must be told."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from opcua2mqtt.config.names import safe_name, unique_name
from opcua2mqtt.config.node_ids import parse_node_id
from opcua2mqtt.config.problems import excerpt
from opcua2mqtt.config.values import format_duration
from opcua2mqtt.importers.table import Table
from opcua2mqtt.model import NodeId


@dataclass(slots=True)
class NodeDraft:
    node_id: NodeId
    name: str | None = None
    sampling_interval: float | None = None
    queue_size: int | None = None
    deadband: str | None = None


@dataclass
class SourceDraft:
    id: str
    connection: dict[str, Any]  # the first keys of `config`, from connection.py
    nodes: list[NodeDraft] = field(default_factory=list)
    poll_interval: float | None = None
    publishing_interval: float | None = None
    keyframe_interval: float | None = None
    request_timeout: float | None = None
    publish: dict[str, Any] = field(default_factory=dict)


class Draft:
    def __init__(self) -> None:
        self.settings: dict[str, Any] = {}  # the top level, less `sources`
        self.sources: list[SourceDraft] = []
        self.changes: dict[str, None] = {}
        self.tasks: dict[str, None] = {}

    def changed(self, text: str) -> None:
        self.changes[text] = None

    def to_do(self, text: str) -> None:
        self.tasks[text] = None

    def to_data(self) -> dict[str, Any]:
        if "mqtt" not in self.settings:
            self.to_do("set mqtt.url to your broker; the file names none")
        sources: dict[str, Any] = {}
        for source in self.sources:
            if source.nodes:
                word = re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFC", source.id[:100]))
                source_id = unique_name(word, sources)
                sources[source_id] = {
                    "id": source_id,
                    "config": self._config(source),
                    "publish": source.publish or None,
                }
        return {"mqtt": {"url": "mqtt://localhost:1883"}, **self.settings, "sources": list(sources.values())}

    def _config(self, source: SourceDraft) -> dict[str, Any]:
        config: dict[str, Any] = source.connection | {"request_timeout": duration(source.request_timeout)}
        # What most nodes have in common moves up into the subscribe block.
        interval = Counter(node.sampling_interval for node in source.nodes).most_common(1)[0][0]
        sizes = Counter(node.queue_size for node in source.nodes)
        size = None if None in sizes else sizes.most_common(1)[0][0]
        if source.poll_interval:
            config |= {"mode": "poll", "interval": duration(source.poll_interval)}
        else:
            config["subscribe"] = {
                "publishing_interval": duration(source.publishing_interval),
                "sampling_interval": duration(interval),
                "queue_size": size,
                "keyframe_interval": duration(source.keyframe_interval),
            }
        config["nodes"] = []
        for node, name in zip(source.nodes, self._names(source), strict=True):
            entry = {
                "name": name,
                "sampling_interval": None if node.sampling_interval == interval else duration(node.sampling_interval),
                "queue_size": None if node.queue_size == size else node.queue_size,
                "deadband": node.deadband,
            }
            config["nodes"].append({"node_id": node.node_id, **entry} if any(entry.values()) else node.node_id)
        return config

    def _names(self, source: SourceDraft) -> list[str | None]:
        in_topic = source.publish.get("format") == "record"
        wanted = [node.name and safe_name(node.name, in_topic=in_topic) for node in source.nodes]
        taken = set(filter(None, wanted))
        seen: Counter[str] = Counter()
        names: list[str | None] = []
        for node, name in zip(source.nodes, wanted, strict=True):
            if name and node.name:
                seen[name] += 1
                if seen[name] > 1:
                    name = unique_name(f"{name}_{seen[name]}", taken)
                    taken.add(name)
                if name != node.name:
                    self.changed(
                        f"{excerpt(str(node.node_id))} is named {excerpt(name)}, because {excerpt(node.name)} is "
                        "taken or is no valid name"
                    )
            names.append(name or None)
        return names


def duration(seconds: float | None) -> str | None:
    return None if seconds is None else format_duration(seconds)


def node_id_of(text: str, node: Table) -> NodeId | None:
    """None if the node has to be left out, which its table then tells."""
    try:
        return parse_node_id(text)
    except ValueError as error:
        node.drop_all(f"the node {excerpt(text)} is left out: {error}")
        return None


def deadband(table: Table, kind_key: str, amount: float | None) -> str | None:
    kind = (table.text(kind_key) or "none").strip().lower()
    if kind not in ("none", "absolute", "percent"):
        table.note(f"{kind_key} is neither Absolute nor Percent, so there is no deadband")
    if not amount or kind not in ("absolute", "percent"):
        return None
    return f"{min(amount, 100):.15g}%" if kind == "percent" else f"{amount:.15g}"
