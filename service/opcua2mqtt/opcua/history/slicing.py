"""Dividing a gap into slices, and making each exact whatever the server does at its edges. No I/O.

- Times are the server's, in ticks. A slice includes its start and not its end, so values with one timestamp are never
  parted. Both ends are whole milliseconds, since some servers compare no finer.
- A slice that proves too full is made shorter, and what lies beyond its new end is read again with the next.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.model import EPOCH_TICKS, MAX_TICKS, Batch

MILLISECOND = 10_000  # ticks
SECOND = 1000 * MILLISECOND

_LONGEST = 3600 * SECOND
_GROWTH = 4  # from one slice to the next, at most
_WEIGHT = 10_000  # values that a slice should have
_BYTES_OF_A_VALUE = 200  # a large one counts as several
_LEAST_COUNT = 2
# Entries that say something about the history, and are no values of the tag (Part 11, 6.3.2).
_MARKERS = (StatusCodes.BadBoundNotFound, StatusCodes.BadBoundNotSupported, StatusCodes.BadNoData)


def whole_ms(ticks: int) -> int:
    return ticks - ticks % MILLISECOND


@dataclass(frozen=True, slots=True)
class ServerClock:
    """Converts between our microseconds and the server's ticks."""

    offset_us: int  # our clock less the server's

    def ticks(self, our_us: int) -> int:
        return (our_us - self.offset_us) * 10 + EPOCH_TICKS

    def our_us(self, ticks: int) -> int:
        return (ticks - EPOCH_TICKS) // 10 + self.offset_us


def times_of(batch: Batch, otherwise: int) -> list[int]:
    return [
        source if 0 < source < MAX_TICKS else server if 0 < server < MAX_TICKS else otherwise
        for source, server in zip(batch.source_ticks, batch.server_ticks, strict=True)
    ]


def has_value_before(batch: Batch, ticks: int) -> bool:
    times = times_of(batch, ticks)
    return any(time < ticks and batch.statuses.get(i, 0) & 0xFFFF_0000 not in _MARKERS for i, time in enumerate(times))


class Entry(NamedTuple):
    """A value with its time."""

    ticks: int
    value: Any


def newest_entry(batch: Batch) -> Entry | None:
    entries = map(Entry, times_of(batch, 0), batch.values)
    values = [each for i, each in enumerate(entries) if batch.statuses.get(i, 0) & 0xFFFF_0000 not in _MARKERS]
    return max(values, key=lambda each: each.ticks, default=None)


class Slice:
    """The values of all tags from `start` until `end`, collected tag by tag."""

    def __init__(self, start: int, end: int) -> None:
        self.start = start
        self.end = end
        self.weight = 0
        self.holed: set[int] = set()  # handles of which the server says that it has lost values itself
        self._batches: list[Batch] = []

    @property
    def is_shortest(self) -> bool:
        return self.end - self.start <= MILLISECOND

    @property
    def most_of_one_tag(self) -> int:
        return max(map(len, self._batches), default=0)

    def add(self, handle: int, batch: Batch, *, cut_off: bool) -> None:
        """`cut_off` says that the server may have more after these. That can leave the slice with no length."""
        batch.handles = [handle] * len(batch)
        if cut_off:
            self._shorten(max(times_of(batch, self.start)))
        self._keep(batch)
        while self.weight > 2 * _WEIGHT and not self.is_shortest:
            self._shorten((self.start + self.end) // 2)

    def _shorten(self, end: int) -> None:
        end = max(whole_ms(end), self.start)
        if end < self.end:
            self.end = end
            batches = self._batches
            self._batches = []
            self.weight = 0
            for batch in batches:
                self._keep(batch)

    def _keep(self, batch: Batch) -> None:
        inside = [i for i, time in enumerate(times_of(batch, self.start)) if self.start <= time < self.end]
        if batch.statuses:
            codes = {i: batch.statuses.get(i, 0) & 0xFFFF_0000 for i in inside}
            if StatusCodes.BadDataLost in codes.values():
                self.holed.add(batch.handles[0])
            inside = [i for i in inside if codes[i] not in _MARKERS]
        if inside:
            kept = batch if len(inside) == len(batch) else batch.take(inside)
            self._batches.append(kept)
            self.weight += len(kept) + sum(kept.sizes.values()) // _BYTES_OF_A_VALUE

    def cycles(self, interval: int) -> Iterator[tuple[Batch, int]]:
        """Oldest first, in batches such as a subscription with this publishing interval might have sent.

        With each comes the time before which nothing is left. There is at least one, though it may be empty.
        """
        whole = Batch.joined(self._batches)
        unsorted = times_of(whole, self.start)
        order = sorted(range(len(whole)), key=unsorted.__getitem__)
        times = [unsorted[i] for i in order]
        first = 0
        while (cut := _end_of_cycle(times, first, interval)) < len(times):
            yield whole.take(order[first:cut]), whole_ms(times[cut])
            first = cut
        yield whole.take(order[first:]), self.end


def _end_of_cycle(times: list[int], first: int, interval: int) -> int:
    """At the longest pause in the later half, so that the values of one scan stay together."""
    if not times or times[-1] <= times[first] + interval:
        return len(times)
    earliest = bisect_right(times, times[first] + interval // 2, first)
    latest = bisect_right(times, times[first] + interval, first)
    return max(range(latest, earliest - 1, -1), key=lambda place: times[place] - times[place - 1])


@dataclass(slots=True)
class Portions:
    """How much is asked for at a time."""

    length: int = 2 * SECOND  # of the next slice
    nodes: int = 100  # in a request
    count: int = 1000  # values of each. It only guards against a slice that is far fuller than the last.

    def next_slice(self, start: int, end: int) -> Slice:
        return Slice(start, min(start + self.length, end))

    def learn(self, read: Slice) -> None:
        load = max(read.weight / _WEIGHT, read.most_of_one_tag / (self.count / 2), 1 / _GROWTH)
        self.length = min(max(whole_ms(int((read.end - read.start) / load)), MILLISECOND), _LONGEST)

    def shrink(self, nodes: int) -> bool:
        """A response for so many nodes was too large. Returns whether a smaller one can be asked for."""
        if nodes > 1 and self.count <= 10 * nodes:
            self.nodes = nodes // 2
        elif self.count > _LEAST_COUNT:
            self.count = max(self.count // 2, _LEAST_COUNT)
        else:
            return False
        return True
