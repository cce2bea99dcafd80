"""The messages that wait for one broker.

- Each queue has a read position. Every message up to it is lent, or was passed over by the caller, who moves the
  position back when that message's time has come.
- The queues take turns, so that a stream with a long backlog or a flood delays no other.
- History has its turn only when nothing else is left to read.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from itertools import filterfalse, groupby, islice

from opcua2mqtt.model import Gap, Stored
from opcua2mqtt.outbox.ledger import Ledger, Loss
from opcua2mqtt.outbox.queue import OpenRow, Queue

_READ_BYTES = 4 * 1024 * 1024  # at a time


class Backlog:
    """One broker's reader of the outbox."""

    def __init__(self, ledger: Ledger, message_left: Callable[[Queue], None]) -> None:
        self.arrived = asyncio.Event()
        self.denied: set[str] = set()  # the publisher keeps it: topics whose messages cannot leave now
        self._ledger = ledger
        self._message_left = message_left
        self._positions: dict[Queue, int] = {}  # the id after which each queue is read on
        self._turns: deque[Queue] = deque()  # the queues that may have messages after their position
        self._history_turns: deque[Queue] = deque()
        self._in_turns: set[Queue] = set()
        self._handed_out: dict[int, OpenRow] = {}  # the row of each message that the last read returned

    def __len__(self) -> int:
        return sum(queue.messages for queue in self._positions)

    @property
    def has_unread(self) -> bool:
        return bool(self._in_turns)

    @property
    def queues(self) -> list[int]:
        return [queue.number for queue in self._positions]

    def position(self, queue: Queue) -> int:
        return self._positions.get(queue, 0)

    def notice(self, queue: Queue) -> None:
        """The queue has messages that have not been read."""
        self._positions.setdefault(queue, 0)
        if queue not in self._in_turns:
            self._in_turns.add(queue)
            self._turns_of(queue).append(queue)
        self.arrived.set()

    def _turns_of(self, queue: Queue) -> deque[Queue]:
        return self._history_turns if queue.history else self._turns

    def look_again(self) -> None:
        """A read may have failed, and the publisher's timers are due now and then."""
        for queue in self._positions:
            if queue.messages:
                self.notice(queue)

    def take(self, limit: int) -> list[Stored]:
        """The next messages, an equal number from each queue. They can be lent until the next read."""
        self._handed_out = {}
        taken: list[Stored] = []
        bytes_left = _READ_BYTES
        turns = self._turns or self._history_turns
        waiting = len(turns)
        quota = max(limit // max(waiting, 1), 1)
        for _ in range(waiting):
            if len(taken) >= limit or bytes_left <= 0:
                return taken
            queue = turns.popleft()
            found, size = self._read(queue, self._positions[queue], quota, bytes_left)
            if found:
                taken += found
                bytes_left -= size
                self._positions[queue] = found[-1].id
            if (len(found) == quota or bytes_left <= 0) and self._positions[queue] < queue.newest_id:
                self._turns_of(queue).append(queue)
            else:
                self._in_turns.remove(queue)
        turns.rotate(-1)  # a caller with room for only a few must not always begin with the same queue
        return taken

    def peek(self, queue: int, from_id: int, limit: int) -> list[Stored]:
        """Some of one queue's messages from this id on, whatever its position. They can be lent until the next read."""
        self._handed_out = {}
        return self._read(self._ledger.queues[queue], from_id - 1, limit, _READ_BYTES)[0]

    def _read(self, queue: Queue, after: int, limit: int, max_bytes: int) -> tuple[list[Stored], int]:
        """The next messages that are not lent, and about their bytes. It ends with the row that reaches `max_bytes`."""
        found: list[Stored] = []
        size = 0
        is_lent = self._ledger.lent.__contains__
        for row in self._ledger.rows(queue, after):
            waiting = filter(row.remaining.__contains__, range(max(after + 1, row.first_id), row.id + 1))
            ids = list(islice(filterfalse(is_lent, waiting), limit - len(found)))
            found += map(row.remaining.__getitem__, ids)
            self._handed_out.update(dict.fromkeys(ids, row))
            size += row.size if ids else 0
            if len(found) >= limit or size >= max_bytes:
                break
        return found, size

    def skip_to_end(self, queue: int) -> int:
        """Passes over all that this queue holds now. Returns its new position."""
        its_queue = self._ledger.queues[queue]
        self._positions[its_queue] = its_queue.newest_id
        return its_queue.newest_id

    def go_back_to(self, queue: int, message_id: int) -> None:
        """This message is to be taken again, and so are those of its queue that follow it."""
        its_queue = self._ledger.queues[queue]
        if message_id <= self._positions[its_queue]:
            self._positions[its_queue] = message_id - 1
            if its_queue not in self._in_turns:
                self._in_turns.add(its_queue)
                self._turns_of(its_queue).appendleft(its_queue)

    def lend(self, *messages: Stored) -> None:
        """They are on their way to the broker, and are neither read again nor dropped until they are settled."""
        for row, ids in groupby([message.id for message in messages], self._handed_out.pop):
            self._ledger.lend(row, list(ids))

    def settle(self, *messages: Stored, accepted: bool) -> None:
        ledger = self._ledger
        for row, of_row in groupby([message.id for message in messages], ledger.lent.get):
            ids = list(of_row)
            if row is None or ids[0] not in ledger.lent:  # they were dropped meanwhile
                continue
            ledger.take_back(row, ids)
            if accepted:
                ledger.remove(row, ids)
                self._message_left(row.queue)
                ledger.flush_if_due()

    def span_of(self, message: Stored) -> tuple[int, int] | None:
        """The time whose changes it holds, for as long as it is lent."""
        row = self._ledger.lent.get(message.id)
        return (row.since_us, message.received_us) if row else None

    def declare_lost(self, queue: int, gap: Gap) -> None:
        """Messages that have left may not have reached the broker's subscribers."""
        self._ledger.on_loss(Loss(queue, 0, 0, gap))

    def count_left_out(self, message: Stored, values: int, names: Sequence[str] = ()) -> None:
        """The broker has it, but without some values that were too large for it."""
        self._ledger.on_loss(Loss(message.queue, 1, values, None, message, names))
