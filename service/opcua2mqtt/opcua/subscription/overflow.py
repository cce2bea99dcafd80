"""Whether a queue on the server may have overflowed, which not every server flags. No I/O.

Only a queue that comes back full can have. That counts as a loss, except on a live link where:

- the user has asked for just the last value, with `queue_size: 1`;
- the server has flagged it in a cycle that was on time, since `opcua.overflow` then says it;
- the time since the last cycle had no room for more samples, and the server has kept to its sampling interval.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from opcua2mqtt.codes import overflowed
from opcua2mqtt.model import Batch
from opcua2mqtt.opcua.subscription.monitored import Item, Terms

_JITTER = 0.1  # seconds by which a busy server may be late
_PACE_KEPT = 0.85
_TICKS_A_SECOND = 10_000_000


class Spread(NamedTuple):
    """The range of a batch's handles, and a bound on their repeats."""

    lowest: int
    highest: int
    most: int  # no handle is there more often than this

    @staticmethod
    def of(handles: Sequence[int]) -> "Spread":
        if not handles:
            return Spread(-1, -1, 0)  # below every handle, so it passes any limit and raises no bound
        ordered = sorted(handles)
        return Spread(ordered[0], ordered[-1], len(ordered) - len(set(ordered)) + 1)


class Cycle:
    """The values of one publishing cycle, which may span several responses."""

    def __init__(self, interval: float, elapsed: float, *, after_outage: bool) -> None:
        """`elapsed` is the seconds since the server was last known to have emptied its queues."""
        self._interval = interval
        self._elapsed = elapsed
        self._after_outage = after_outage
        self._most = 0  # no item has had more values than this
        self._highest_handle = -1
        self._uncounted: list[Sequence[int]] = []
        self._counts: Counter[int] = Counter()
        self._flagged: set[int] = set()

    def may_have_overflowed(
        self, batch: Batch, spread: Spread, items: Mapping[int, Item], all_terms: set[Terms]
    ) -> bool:
        """Takes the next of the cycle's responses. `all_terms` are those of the items."""
        self._raise_bound(spread)
        self._uncounted.append(batch.handles)
        self._flagged.update(batch.handles[i] for i, status in batch.statuses.items() if overflowed(status))
        # Counting is slow, and seldom needed.
        suspects = {terms for terms in all_terms if terms.queue_size <= self._most and self._is_watched(terms)}
        if not suspects:
            return False
        while self._uncounted:
            self._counts.update(self._uncounted.pop())
        smallest = min(terms.queue_size for terms in suspects)
        full = {
            handle: items[handle].terms
            for handle in set(batch.handles)
            if self._counts[handle] >= smallest
            and handle in items
            and self._counts[handle] >= items[handle].terms.queue_size
        }
        if not full:
            return False
        paces = _paces(batch)
        return not all(self._is_explained(handle, terms, paces.get(handle)) for handle, terms in full.items())

    def _raise_bound(self, spread: Spread) -> None:
        """Most servers go through their items in order, so that a response shares no item with those before it."""
        is_apart = spread.lowest > self._highest_handle
        self._most = max(self._most, spread.most) if is_apart else self._most + spread.most
        self._highest_handle = max(self._highest_handle, spread.highest)

    def _is_watched(self, terms: Terms) -> bool:
        if self._after_outage or terms.queue_size > 1:
            return True
        return not (terms.last_value_only or self._fits(terms))

    def _is_explained(self, handle: int, terms: Terms, seen_pace: float | None) -> bool:
        if not self._is_watched(terms):
            return True
        if self._after_outage:
            return False
        if handle in self._flagged and self._elapsed <= 1.5 * self._interval + _JITTER:
            return True
        return self._fits(terms) and (seen_pace is None or seen_pace >= _PACE_KEPT * terms.pace)

    def _fits(self, terms: Terms) -> bool:
        """Some servers send a keep-alive one interval late, so a queue of one gets that much slack."""
        slack = _JITTER + (self._interval if terms.queue_size == 1 else self._interval / 2)
        return terms.span >= self._interval * 0.999 and self._elapsed <= terms.span + slack


def _paces(batch: Batch) -> dict[int, float]:
    """The mean seconds between the values of each handle that has several."""
    ticks = [server or source for server, source in zip(batch.server_ticks, batch.source_ticks, strict=True)]
    last = dict(zip(batch.handles, ticks, strict=True))
    first = dict(zip(reversed(batch.handles), reversed(ticks), strict=True))
    counts = Counter(batch.handles).items()
    return {
        handle: (last[handle] - first[handle]) / (count - 1) / _TICKS_A_SECOND for handle, count in counts if count > 1
    }
