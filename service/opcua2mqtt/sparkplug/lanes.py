"""Reads the node's backlog at two places in each queue, so that live values overtake old ones. No I/O of its own.

- The live lane reads what is stored from now on. What it cannot send as current, it passes over.
- The slow lane reads all that was there before, and all that the live lane has passed over, oldest first.
- A message leaves the backlog only once the broker is known to have it. Any other is read again.
"""

import asyncio
import time
from dataclasses import dataclass
from typing import Protocol

from opcua2mqtt.model import Gap, Stored

_LOOK_AGAIN = 10.0  # seconds; a read that the disk has failed looks just like the end of a queue


class Backlog(Protocol):
    """What the node needs of the outbox. `outbox.Backlog` says what each of these does."""

    arrived: asyncio.Event
    denied: set[str]

    def __len__(self) -> int: ...
    @property
    def has_unread(self) -> bool: ...
    @property
    def queues(self) -> list[int]: ...
    def take(self, limit: int) -> list[Stored]: ...
    def peek(self, queue: int, from_id: int, limit: int) -> list[Stored]: ...
    def skip_to_end(self, queue: int) -> int: ...
    def lend(self, message: Stored) -> None: ...
    def settle(self, message: Stored, *, accepted: bool) -> None: ...
    def count_left_out(self, message: Stored, values: int) -> None: ...
    def span_of(self, message: Stored) -> tuple[int, int] | None: ...
    def declare_lost(self, queue: int, gap: Gap) -> None: ...


@dataclass(slots=True)
class UnreadRange:
    """The part of one queue that the slow lane has yet to read."""

    queue: int
    next_id: int
    last_id: int
    device_id: str = ""  # once a message has told it
    rests_until: float = 0.0


class Lanes:
    """The two read positions of one connection."""

    def __init__(self, backlog: Backlog) -> None:
        self.unread_ranges: dict[int, UnreadRange] = {}  # by queue, in the order of their beginning
        self._backlog = backlog
        self._passed: dict[int, int] = {}  # by queue: the last id that the live lane has passed over
        self._lent: dict[int, Stored] = {}
        self._looked_at = time.monotonic()
        for queue in sorted(backlog.queues):
            self._pass(queue, 0, backlog.skip_to_end(queue))

    def pass_over(self, message: Stored, *, and_the_rest: bool) -> None:
        """Leaves a message of the live lane to the slow one, and perhaps all that its queue holds after it."""
        last_id = self._backlog.skip_to_end(message.queue) if and_the_rest else message.id
        self._pass(message.queue, message.id, last_id).device_id = message.source

    def _pass(self, queue: int, first_id: int, last_id: int) -> UnreadRange:
        unread = self.unread_ranges.setdefault(queue, UnreadRange(queue, first_id, last_id))
        unread.next_id = min(unread.next_id, first_id)
        unread.last_id = max(unread.last_id, last_id)
        self._passed[queue] = unread.last_id
        return unread

    def look_again(self) -> None:
        if time.monotonic() - self._looked_at >= _LOOK_AGAIN:
            self._looked_at = time.monotonic()
            for queue, last_id in self._passed.items():
                self.unread_ranges.setdefault(queue, UnreadRange(queue, 0, last_id))

    def oldest(self, unread: UnreadRange, limit: int = 1) -> list[Stored]:
        """Its next messages. A range that has none is over."""
        found = self._backlog.peek(unread.queue, unread.next_id, limit) if unread.next_id <= unread.last_id else []
        found = [message for message in found if message.id <= unread.last_id]
        if found:
            unread.device_id = found[0].source
        else:
            del self.unread_ranges[unread.queue]
        return found

    def lend(self, message: Stored) -> None:
        """Right after it was read."""
        self._backlog.lend(message)
        self._lent[message.id] = message

    def settle(self, message: Stored, *, accepted: bool) -> bool:
        """Returns whether that has removed it."""
        if self._lent.pop(message.id, None) is None:
            return False
        self._backlog.settle(message, accepted=accepted)
        if not accepted:
            self.pass_over(message, and_the_rest=False)
        return accepted

    def close(self) -> None:
        """Takes back what is in flight. An answer that still comes counts for nothing."""
        for message in list(self._lent.values()):
            self.settle(message, accepted=False)
