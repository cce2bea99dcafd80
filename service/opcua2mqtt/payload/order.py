"""Putting the values of one response in order, and into groups in which no node repeats."""

from collections.abc import Sequence
from dataclasses import replace

from opcua2mqtt.model import MAX_TICKS, Batch
from opcua2mqtt.payload.attributes import overflowed


def time_order(batch: Batch) -> list[int]:
    """Positions by time. A node's own values keep their order, even where its clock stepped back."""
    times = batch.source_ticks
    if not times or min(times) <= 0 or max(times) >= MAX_TICKS:
        times = [
            s if 0 < s < MAX_TICKS else t if 0 < t < MAX_TICKS else 0
            for s, t in zip(times, batch.server_ticks, strict=True)
        ]
    latest = dict.fromkeys(batch.handles, 0)
    keys = []
    for handle, time in zip(batch.handles, times, strict=True):
        if time > latest[handle]:
            latest[handle] = time
        keys.append(latest[handle])
    return sorted(range(len(keys)), key=keys.__getitem__)


def groups(batch: Batch, names: Sequence[str]) -> list[Batch]:
    """A new group starts only when a name would repeat. For a moment after a reload, two handles can share one."""
    handles, order = batch.handles, time_order(batch)
    result, start = [], 0
    seen: set[str] = set()
    for end, position in enumerate(order):
        name = names[handles[position]]
        if name in seen:
            result.append(batch.take(order[start:end]))
            start = end
            seen.clear()
        seen.add(name)
    return [*result, batch.take(order[start:])]


def last_values(batch: Batch) -> Batch:
    """Each node's last value. An overflow is flagged on a node's oldest value, so the flag moves along."""
    last = dict(zip(batch.handles, range(len(batch)), strict=True))
    if len(last) == len(batch):
        return batch
    statuses = dict(batch.statuses)
    for i, code in batch.statuses.items():
        if overflowed(code):
            kept = last[batch.handles[i]]
            statuses[kept] = statuses.get(kept, 0) | code & 0xFFFF
    return replace(batch, statuses=statuses).take(list(last.values()))
