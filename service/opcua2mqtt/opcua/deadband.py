"""Deadbands: worked out as absolute amounts, and applied in the bridge, since a server may ignore its filter."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import structlog
from asyncua import ua

from opcua2mqtt.codes import is_bad
from opcua2mqtt.model import Batch, NodeId, Tag
from opcua2mqtt.opcua import encode
from opcua2mqtt.opcua.reader import BUILTIN, DOUBLE, Reader, decoding
from opcua2mqtt.opcua.replies import result_count
from opcua2mqtt.opcua.session import Session

log = structlog.get_logger()

_RANGE = {NodeId(0, ua.ObjectIds.Range_Encoding_DefaultBinary): lambda r: [BUILTIN[DOUBLE](r), BUILTIN[DOUBLE](r)]}
# A RelativePath of one step: forward along HasProperty and its subtypes, to 0:EURange.
_TO_RANGE = encode.array(
    [encode.node_id(NodeId(0, ua.ObjectIds.HasProperty)) + b"\0\1\0\0" + encode.byte_string(b"EURange")]
)
_OVERFLOW_AND_INFO_TYPE = 0x480


class Band(NamedTuple):
    amount: float
    on_server: bool


async def find_bands(session: Session, source_id: str, tags: Sequence[Tag]) -> list[Band | None]:
    """For tags that have a deadband. A percentage is converted here, because not every server honours one."""
    nodes = [tag.node_id for tag in tags if tag.node_id]
    percent = [tag.node_id for tag in tags if tag.node_id and tag.spec.deadband and tag.spec.deadband.percent]
    spans = dict(zip(percent, await _read_spans(session, percent), strict=True))
    current = await session.read(nodes)
    bands: list[Band | None] = []
    for i, (tag, node, value) in enumerate(zip(tags, nodes, current.values, strict=True)):
        assert tag.spec.deadband is not None
        amount, is_percent = tag.spec.deadband
        span = spans[node] if is_percent else 100
        if span is None and not is_bad(current.statuses.get(i, 0)):
            log.warning("node.no_range", source=source_id, name=tag.name, effect="its percent deadband does not filter")
        # Some servers accept a filter on text, and then never report the tag.
        bands.append(None if span is None else Band(amount * span / 100 if is_percent else amount, _is_number(value)))
    return bands


async def _read_spans(session: Session, nodes: Sequence[NodeId]) -> list[float | None]:
    async def translate(part: Sequence[NodeId]) -> list[NodeId | None]:
        paths = encode.array([encode.node_id(node) + _TO_RANGE for node in part])
        reader = await session.channel.call(encode.Request("TranslateBrowsePathsToNodeIds", paths))
        with decoding():
            return [_first_target(reader) for _ in range(result_count(reader, len(part)))]

    found = [
        node for part in await session.in_parts("TranslateBrowsePathsToNodeIds", nodes, translate) for node in part
    ]
    ranges = iter((await session.read([node for node in found if node], structures=_RANGE)).values)
    return [_span(next(ranges)) if node else None for node in found]


def _first_target(reader: Reader) -> NodeId | None:
    reader.uint32()
    targets = reader.array(lambda r: (r.expanded_node_id()[0], r.uint32())[0])
    return targets[0] if targets and isinstance(targets[0].namespace, int) else None


def _span(limits: Any) -> float | None:
    if isinstance(limits, list) and len(limits) == 2 and all(map(_is_number, limits)) and limits[1] > limits[0]:
        return float(limits[1] - limits[0])
    return None


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _within(value: Any, last: Any, amount: float) -> bool:
    if isinstance(value, list) and isinstance(last, list):
        return len(value) == len(last) and all(_within(a, b, amount) for a, b in zip(value, last, strict=True))
    return _is_number(value) and _is_number(last) and bool(abs(value - last) <= amount)


class Deadbands:
    """Lasts for one connection: after a reconnect each tag's first value passes."""

    def __init__(self) -> None:
        self._passed: dict[int, tuple[Any, int]] = {}

    def filter(self, batch: Batch, amounts: Mapping[int, float]) -> Batch:
        """Keeps what is further than its band from the last value kept, what is no number, and changes of status."""
        held = set()
        for i in [i for i, handle in enumerate(batch.handles) if handle in amounts]:
            handle, value, status = batch.handles[i], batch.values[i], batch.statuses.get(i, 0)
            last = self._passed.get(handle)
            if (
                last
                and last[1] == status
                and not status & _OVERFLOW_AND_INFO_TYPE
                and _within(value, last[0], amounts[handle])
            ):
                held.add(i)
            else:
                self._passed[handle] = value, status
        return batch.take([i for i in range(len(batch)) if i not in held]) if held else batch
