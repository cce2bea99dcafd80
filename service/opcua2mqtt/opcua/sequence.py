"""A subscription's numbering and queues, judged without I/O."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from opcua2mqtt.codes import overflowed
from opcua2mqtt.model import Batch
from opcua2mqtt.opcua.monitored import Item

_LAST = 0xFFFF_FFFF  # numbers run from 1 to this, and then start at 1 again
_SAY_AGAIN_US = 2_000_000


def following(sequence: int) -> int:
    return sequence % _LAST + 1


def distance(expected: int, sequence: int) -> int:
    """How many messages lie from `expected` up to `sequence`. Negative for one that is already behind us."""
    if sequence == 0:  # not allowed, but taking it for a repeat would lose it
        return 0
    ahead = (sequence - expected) % _LAST
    return ahead if ahead <= _LAST // 2 else ahead - _LAST


class OverrunWatch:
    """Spots a queue that is full in a cycle, unflagged, though it was not sized to just one cycle's samples."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._counts: Counter[int] = Counter()
        self._flagged: set[int] = set()

    def overran(self, batch: Batch, items: Mapping[int, Item], *, repeats: bool, more: bool | None) -> bool:
        """Where no node `repeats`, only the first and the last can be part of a queue that spans responses."""
        if not (repeats or more or self._counts):
            self._flagged.clear()
            return False
        handles = batch.handles if repeats or len(batch) < 2 else (batch.handles[0], batch.handles[-1])
        counts, here = self._counts, Counter(handles)
        counts.update(here)
        self._flagged.update(batch.handles[i] for i, status in batch.statuses.items() if overflowed(status))
        full = [handle for handle in here if handle in items and counts[handle] >= items[handle].queue_size > 1]
        found = any(handle not in self._flagged and not self._fits_a_cycle(items[handle]) for handle in full)
        if found or not more:
            self._counts.clear()
        if not more:
            self._flagged.clear()
        return found

    def _fits_a_cycle(self, item: Item) -> bool:
        sampling = item.wish.sampling_interval
        return sampling > 0 and abs(item.queue_size - self._interval / sampling) <= 1


class QueueWatch:
    """Spots a queue that may have overflowed while it waited, which not every server flags.

    After an outage, or a wait of more than one cycle, any full queue counts.
    """

    def __init__(self, interval_us: int, outage_until_us: int) -> None:
        self._interval_us = interval_us
        self._outage_until_us = outage_until_us
        self._counts: Counter[int] | None = None
        self._cycle_until_us: float = 0
        self._said_until_us = 0

    def came_back_full(
        self, handles: Sequence[int], items: Mapping[int, Item], complete_us: int, published_us: int, more: bool | None
    ) -> bool:
        """`complete_us` is when the server last emptied its queues. `more` says that this cycle goes on.

        A republished message does not say so, and then the cycle is taken to go on in what follows it closely.
        """
        if not (after_outage := complete_us < self._outage_until_us):
            self._outage_until_us = 0  # for good, also if the server's clock is set back
        if published_us >= self._cycle_until_us:
            self._counts, self._said_until_us = None, 0
        late = published_us - complete_us > 1.5 * self._interval_us + 100_000
        if self._counts is None and (late or after_outage) and published_us >= self._said_until_us:
            self._counts = Counter()
        self._cycle_until_us = published_us + self._interval_us / 4 if more is None else math.inf if more else 0
        counts = self._counts
        if counts is None:
            return False
        counts.update(handles)
        # A queue of one is always full, and asks for no more than the last value of a quiet spell.
        least = 1 if after_outage else 2
        if any(handle in items and counts[handle] >= items[handle].queue_size >= least for handle in handles):
            # Once for each cycle is enough, but that of an overloaded server never ends.
            self._counts, self._said_until_us = None, published_us + _SAY_AGAIN_US
            return True
        return False
