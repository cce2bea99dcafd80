"""Reads Sparkplug messages back, as a host does. It never asks for a rebirth, which would disturb the real hosts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from opcua2mqtt.cli.watch.delivery import Delivery, Reading
from opcua2mqtt.cli.watch.numbering import Finding
from opcua2mqtt.cli.watch.streams import WatchedStream
from opcua2mqtt.cli.watch.views import View
from opcua2mqtt.config import SPARKPLUG, Config
from opcua2mqtt.sparkplug.decode import Metric, Payload, decode
from opcua2mqtt.sparkplug.names import BD_SEQ, DROPPED, GAP
from opcua2mqtt.sparkplug.protobuf import Malformed

_FAULTS = {0: "Bad", 500: "Stale"}
_KINDS = ("NBIRTH", "NDEATH", "DBIRTH", "DDEATH", "DDATA")


@dataclass
class _Node:
    """What is known of one edge node."""

    label: str
    devices: dict[str, WatchedStream] = field(default_factory=dict)
    names: dict[str, dict[int | None, str | None]] = field(default_factory=dict)  # by device and alias
    units: dict[str, dict[str | None, str]] = field(default_factory=dict)  # by device and name
    seq: int | None = None


class EdgeNodes:
    """Follows the edge node of each shard. `streams` has one entry for each device."""

    def __init__(self, config: Config, streams: Sequence[WatchedStream], view: View) -> None:
        self.filters: list[str] = []
        self._view = view
        self._nodes: dict[tuple[str, str], _Node] = {}
        for each in streams:
            node = config.edge_node(each.source)
            if (node.group_id, node.id) not in self._nodes:
                self._nodes[node.group_id, node.id] = _Node(f"edge node {node.id}")
                self.filters += [f"{node.topic(kind)}/#" for kind in _KINDS]
            self._nodes[node.group_id, node.id].devices[each.source] = each

    def forget_numbering(self) -> None:
        for node in self._nodes.values():
            node.seq = None

    def take(self, topic: str, content: bytes) -> bool:
        """Returns whether it is a message of one of the nodes."""
        levels = [*topic.split("/"), "", "", "", ""]  # a short topic has empty ones
        group_id, kind, node_id, device_id = levels[1:5]
        node = self._nodes.get((group_id, node_id))
        try:
            payload = decode(content)
        except Malformed:
            return False
        if node is None or kind not in _KINDS:
            return False
        watched = node.devices.get(device_id)
        label = watched.label if watched else node.label
        if missing := _count_missing(node, kind, payload.seq):
            self._view.report(label, Finding("hole", f"{missing} message(s) of the node are missing"))
        if watched:
            watched.tally.missing += missing
            self._take_of_device(node, watched, kind, payload)
        elif not device_id:
            bd_seq = next((metric.value for metric in payload.metrics if metric.name == BD_SEQ), None)
            self._view.report(label, Finding(kind, f"bdSeq {bd_seq}"))
        return True

    def _take_of_device(self, node: _Node, watched: WatchedStream, kind: str, payload: Payload) -> None:
        if kind == "DDEATH":
            self._view.report(watched.label, Finding(kind, "its values are no longer current"))
            return
        if kind == "DBIRTH":
            node.names[watched.source] = {metric.alias: metric.name for metric in payload.metrics}
            node.units[watched.source] = {
                each.name: str(each.properties.get("engUnit", "")) for each in payload.metrics
            }
        units = node.units.get(watched.source, {})
        names = node.names.get(watched.source, {})
        named = [
            each._replace(name=each.name or names.get(each.alias) or f"alias {each.alias}") for each in payload.metrics
        ]
        values = [metric for metric in named if metric.name not in (GAP, DROPPED)]
        attributes = dict(_attributes(named, is_birth=kind == "DBIRTH"))
        remark = "DBIRTH" if kind == "DBIRTH" else "historical" if values and values[0].historical else ""
        readings = [Reading(str(each.name), each.value, _fault(each), units.get(each.name, "")) for each in values]
        delivery = Delivery(watched.source, "", SPARKPLUG, payload.seq or 0, 1, 1, readings, attributes, remark=remark)
        watched.tally.messages += 1
        for finding in watched.tally.add_content(delivery):
            self._view.report(watched.label, finding)
        if readings:
            self._view.show(watched.label, delivery)


def _count_missing(node: _Node, kind: str, seq: int | None) -> int:
    before = node.seq
    if seq is None:
        return 0
    node.seq = seq
    return 0 if before is None or kind == "NBIRTH" else (seq - before - 1) % 256


def _attributes(metrics: Sequence[Metric], *, is_birth: bool) -> Iterator[tuple[str, str]]:
    """As the other formats have them. A birth only repeats the last gap."""
    for metric in metrics:
        if metric.name == GAP and not is_birth:
            yield "opcua.gap", str(metric.value)
        elif metric.name == DROPPED and isinstance(metric.value, int):
            yield "opcua.dropped", str(metric.value)


def _fault(metric: Metric) -> str:
    quality = metric.properties.get("Quality")
    return _FAULTS.get(quality, "") if isinstance(quality, int) else ""
