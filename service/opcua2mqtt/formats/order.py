"""Putting the values of one response in order, and into groups in which no node repeats."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from opcua2mqtt.codes import overflowed
from opcua2mqtt.model import MAX_TICKS, Batch


def time_order(batch: Batch) -> list[int]:
    """Positions by time. A node's own values keep their order, even where its clock stepped back."""
    times = batch.source_ticks
    if min(times) <= 0 or max(times) >= MAX_TICKS:
        pairs = zip(times, batch.server_ticks, strict=True)
        times = [source if 0 < source < MAX_TICKS else server if server < MAX_TICKS else 0 for source, server in pairs]
    keys, latest = [], dict[int, int]()
    node, newest = -1, 0  # a node's values mostly come one after another, so the dict is seldom needed
    for handle, time in zip(batch.handles, times, strict=True):
        if handle != node:
            latest[node] = newest
            node, newest = handle, latest.get(handle, time)
        if time > newest:
            newest = time
        keys.append(newest)
    return sorted(range(len(keys)), key=keys.__getitem__)


def groups(batch: Batch, names: list[str]) -> Iterator[tuple[list[int], dict[str, Any]]]:
    """Positions, and their values by name. A new group starts only when a name would repeat.

    It goes by `names`, one for each position, because for a moment after a reload two handles can share a name.
    """
    order, values, start = time_order(batch), batch.values, 0
    group: dict[str, Any] = {}
    for position in order:
        name = names[position]
        if name in group:
            start, positions = start + len(group), order[start : start + len(group)]
            yield positions, group
            group = {}
        group[name] = values[position]
    yield order[start:], group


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
