"""Measures the outbox: what new messages would take, how many of them fit, and each stream's share."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from opcua2mqtt.config import BufferConfig
from opcua2mqtt.model import Message
from opcua2mqtt.outbox.ledger import Ledger
from opcua2mqtt.outbox.queue import Queue
from opcua2mqtt.outbox.rows import overhead_of, sizes_of
from opcua2mqtt.outbox.store import Store

_NUMBERING_BYTES = 120  # the attributes that are added after admission


class Amount(NamedTuple):
    """So many messages, which take so many bytes."""

    messages: int
    size: int


class Costs:
    """The bytes of the file that the first of some messages may take, the first two, and so on.

    Each is worked out when it is asked for, since an outbox with room asks only for the last.
    """

    def __init__(self, messages: Sequence[Message], store: Store) -> None:
        self._sizes = list(accumulate(sizes_of(messages)))
        self._per_row = overhead_of(messages[0]) + _NUMBERING_BYTES if messages else 0
        self._store = store
        self.total = self[len(messages) - 1] if messages else 0

    def __len__(self) -> int:
        return len(self._sizes)

    def __getitem__(self, index: int) -> int:
        """Of the messages up to this one."""
        size = self._sizes[index]
        rows = min(index + 1, 1 + 2 * size // self._store.row_bytes)
        in_rows = size + rows * self._per_row
        return in_rows + min(in_rows, rows * self._store.page)  # a row may leave up to a page unused


class Room:
    """The outbox's two bounds, `max_size` and `capacity`, set against what it holds."""

    def __init__(self, ledger: Ledger, config: BufferConfig) -> None:
        self._ledger = ledger
        self._max_size = config.max_size
        self._capacity = config.capacity

    def costs(self, messages: Sequence[Message]) -> Costs:
        return Costs(messages, self._ledger.store)

    def is_too_large(self, cost: int) -> bool:
        """Even for an empty outbox."""
        return cost > self._ledger.store.largest

    def fitting(self, costs: Costs, promised: Amount) -> int:
        """How many of the messages fit, beside what is promised to others."""
        ledger = self._ledger
        if not costs or ledger.refusing:
            return 0
        free = ledger.using(lambda store: store.room(enough=promised.size + costs.total), 0)
        free -= promised.size
        count = len(costs) if costs.total <= free else bisect_right(costs, free)
        if self._capacity is None:
            return count
        return max(min(count, self._capacity - ledger.messages - promised.messages), 0)

    def lacking(self, costs: Costs, promised: Amount) -> Amount:
        """What must go for all of the messages to fit."""
        messages = self._ledger.messages + promised.messages + len(costs)
        too_many = max(messages - self._capacity, 0) if self._capacity else 0
        return Amount(too_many, promised.size + costs.total - self.free_bytes())

    def free_bytes(self) -> int:
        return self._ledger.using(Store.room, 0)

    @property
    def is_all_free(self) -> bool:
        """Whether there will never be more room than now."""
        ledger = self._ledger
        return not (ledger.messages or ledger.refusing or ledger.store.size < self._max_size)

    def reclaim(self) -> bool:
        """Frees the space of messages that have left. Returns whether there was any."""
        ledger = self._ledger
        if ledger.refusing:
            return False
        if ledger.has_space_to_free():
            return ledger.flush()
        return ledger.using(lambda store: store.shrink(eager=True), False)

    def share(self, messages: int, size: int) -> float:
        """The part of the outbox that so much takes, by whichever bound is nearer."""
        return max(size / self._ledger.store.usable, messages / self._capacity if self._capacity else 0)

    def share_of(self, queue: Queue) -> float:
        return self.share(queue.messages, queue.size)

    def share_in_use(self) -> float:
        """By the file itself, and so with the parts of pages that rows leave unused."""
        return self.share(self._ledger.messages, self._ledger.using(Store.used, 0))
