"""Putting the values of one response in order, and into groups in which no node repeats.

- Every value is in exactly one group, and a node's own values keep the order in which the server sent them.
- A group ends only where a node would repeat. The cut is at the longest pause in time between that node's two values,
  so that the values of one PLC scan stay together, also where their stamps differ a little.
- Of pauses that are equally long the last is taken, which makes for fewer groups.
- Apart from one sort, the work is linear in the number of values, whatever their stamps are.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from opcua2mqtt.codes import overflowed
from opcua2mqtt.model import MAX_TICKS, Batch


def time_order(batch: Batch) -> list[int]:
    """Positions by time. A node's own values keep their order, even where its clock stepped back."""
    times = _rising_times(batch)
    return sorted(range(len(times)), key=times.__getitem__)


def in_time_order(batch: Batch) -> Batch:
    """The batch itself where it is in that order already, as most are."""
    ticks = list(batch.source_ticks)  # an array would never equal what `sorted` gives
    rising = ticks and ticks[0] > 0 and ticks[-1] < MAX_TICKS and ticks == sorted(ticks)
    if rising and len(set(batch.handles)) == len(ticks):
        return batch
    return batch.take(time_order(batch))


def groups(batch: Batch, names: list[str]) -> Iterator[tuple[list[int], dict[str, Any]]]:
    """Positions, and their values by name, in groups in which no name repeats.

    It goes by `names`, one for each position, because for a moment after a reload two handles can share a name.
    """
    times = _rising_times(batch)
    order = sorted(range(len(times)), key=times.__getitem__)
    pauses = _Pauses(names, times, order)
    values = batch.values
    group: dict[str, Any] = {}
    start = 0  # where `group` begins in `order`
    for position in order:
        name = names[position]
        if name in group:
            end = start + len(group)
            # Two usual cases need no search: there is one pause only, or the last outlasts the whole group.
            if end - start == 1 or times[position] + times[order[start]] >= 2 * times[order[end - 1]]:
                yield order[start:end], group
                group = {}
                start = end
            else:
                cut = pauses.longest(name, start, end)
                positions = order[start:cut]
                # Moving the smaller part out keeps the work linear.
                if cut - start < end - cut:
                    yield positions, _take(group, names, positions)
                else:
                    rest = _take(group, names, order[cut:end])
                    yield positions, group
                    group = rest
                start = cut
        group[name] = values[position]
    yield order[start:], group


def _take(group: dict[str, Any], names: list[str], positions: list[int]) -> dict[str, Any]:
    return {names[position]: group.pop(names[position]) for position in positions}


def _rising_times(batch: Batch) -> list[int]:
    """A time for each position: its source stamp, or else its server stamp, made to rise within each node.

    A value that is no later than its node's previous one counts as one tick after it. So where stamps are equal or
    missing, the first values of all nodes come before the second ones.
    """
    times: list[int] = []
    # A node's values mostly come one after another, so the dict is touched only where the node changes.
    newest_by_node: dict[int, int] = {}
    node = -1
    newest = 0
    for handle, source in zip(batch.handles, batch.source_ticks, strict=True):
        if handle != node:
            newest_by_node[node] = newest
            node = handle
            newest = newest_by_node.get(handle, 0)
        if newest < source < MAX_TICKS:
            newest = source
        elif 0 < source < MAX_TICKS:
            newest += 1
        else:
            position = len(times)
            server = batch.server_ticks[position]  # seldom needed, so the loop does not carry it
            newest = server if newest < server < MAX_TICKS else newest + 1
        times.append(newest)
    return times


class _Pauses:
    """Finds the longest pause between two values of one name, for one repeat after another.

    A place is an index into the time order, and a pause has the place of the value that ends it. The spans that are
    asked for can overlap. As in the maximum of a sliding window, the pauses that may yet be chosen are kept, so that
    none is measured twice.
    """

    def __init__(self, names: list[str], times: list[int], order: list[int]) -> None:
        self._names = names
        self._times = times
        self._order = order
        self._measured_to = 0
        self._candidates: deque[tuple[int, int]] = deque()  # length and place; each is longer than all after it

    def longest(self, name: str, start: int, repeat: int) -> int:
        """The place to cut at, where `name` is at the place `repeat`, and once before it from `start` on."""
        names = self._names
        order = self._order
        first = start
        while names[order[first]] != name:
            first += 1
        self._measure(first, repeat)
        while self._candidates[0][1] <= first:
            self._candidates.popleft()
        return self._candidates[0][1]

    def _measure(self, first: int, last: int) -> None:
        """Adds the candidates up to `last`, walking back from there."""
        times = self._times
        order = self._order
        earliest = times[order[first]]
        later = times[order[last]]
        longest = -1
        found = []
        for place in range(last, max(first, self._measured_to), -1):
            earlier = times[order[place - 1]]
            if later - earlier > longest:
                longest = later - earlier
                found.append((longest, place))
                if earlier - earliest <= longest:
                    break  # there is no room left for a longer one
            later = earlier
        while self._candidates and self._candidates[-1][0] <= longest:
            self._candidates.pop()
        self._candidates.extend(reversed(found))
        self._measured_to = last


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
