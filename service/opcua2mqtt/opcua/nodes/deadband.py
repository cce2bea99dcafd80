"""Deadbands: worked out as absolute amounts, and applied in the bridge, since a server may ignore its filter."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from asyncua import ua

from opcua2mqtt.codes import overflowed
from opcua2mqtt.model import Batch, NodeId, Tag
from opcua2mqtt.opcua.nodes.refusals import REFUSALS
from opcua2mqtt.opcua.session.browsing import browse
from opcua2mqtt.opcua.session.calls import Session, with_structures
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import BUILTIN, DOUBLE

_RANGE = {NodeId(0, ua.ObjectIds.Range_Encoding_DefaultBinary): lambda r: [BUILTIN[DOUBLE](r), BUILTIN[DOUBLE](r)]}
_HAS_PROPERTY = NodeId(0, ua.ObjectIds.HasProperty)
_UNBOUNDED = 1e38


class Band(NamedTuple):
    amount: float | None  # None for a percentage of a range that the node does not have
    on_server: bool  # only for numbers: some servers accept a filter on text, and then never report the tag
    readable: bool


async def find_bands(session: Session, tags: Sequence[Tag]) -> list[Band]:
    """For tags that have a node and a deadband. A percentage is converted here, as not every server honours one."""
    asked = [(tag.node_id, tag.spec.deadband) for tag in tags if tag.node_id and tag.spec.deadband]
    spans = await _read_spans(session, [node for node, deadband in asked if deadband.percent])
    current = await session.read([node for node, _ in asked])
    bands = []
    for i, (node, deadband) in enumerate(asked):
        amount: float | None = deadband.amount
        if deadband.percent:
            amount = deadband.amount * span / 100 if (span := spans.get(node)) else None
        bands.append(Band(amount, _is_number(current.values[i]), current.statuses.get(i) not in REFUSALS))
    return bands


async def _read_spans(session: Session, nodes: Sequence[NodeId]) -> dict[NodeId, float | None]:
    ranges = {
        node: reference.node
        for node, browsed in zip(nodes, await browse(session, nodes, _HAS_PROPERTY), strict=True)
        for reference in browsed.references
        if reference.name == "EURange"
    }
    value_ids = [encode.read_value_id(node) for node in ranges.values()]
    limits = (await session.read_encoded(value_ids, with_structures(_RANGE))).values
    return dict(zip(ranges, map(_span, limits), strict=True))


def _span(limits: Any) -> float | None:
    if isinstance(limits, list) and len(limits) == 2 and all(map(_is_number, limits)):
        span = abs(float(limits[1] - limits[0]))
        # Some servers say "no range" with the least and greatest number of the type.
        return span if span < _UNBOUNDED else None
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
            if last and last[1] == status and not overflowed(status) and _within(value, last[0], amounts[handle]):
                held.add(i)
            else:
                self._passed[handle] = value, status
        return batch.take([i for i in range(len(batch)) if i not in held]) if held else batch
