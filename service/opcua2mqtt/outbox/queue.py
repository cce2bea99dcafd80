"""One stream's part of the outbox."""

import time
from dataclasses import dataclass, field

from opcua2mqtt.model import Stored
from opcua2mqtt.status import StreamStatus


@dataclass(slots=True, eq=False)
class Queue:
    """The count of one stream's waiting messages, and how that stream has fared for room."""

    number: int
    broker: str
    messages: int = 0
    size: int = 0
    newest_id: int = 0  # none of its messages has a higher one
    status: StreamStatus | None = None  # None once its stream is no longer configured
    polled: bool = False
    history: bool = False  # if so, it takes only spare room, loses nothing to others, and is sent last
    moved_at: float = field(default_factory=time.monotonic)  # when a message last left it, or it was last empty
    waited: float = 0.0  # seconds that its stream has waited for room in vain
    shares_reader: bool = False  # whether that wait holds up other streams
    lacking: int | None = None  # while it loses readings: the bytes of room that would end that
    last_read: "OpenRow | None" = None  # a row of small messages is read many times, a window at a time

    def add(self, messages: int, size: int) -> None:
        if not self.messages:
            self.moved_at = time.monotonic()
        self.messages += messages
        self.size += size
        if self.status:
            self.status.waiting = self.messages


@dataclass(slots=True, eq=False)
class OpenRow:
    """A row in memory, with those of its messages that have not left yet."""

    id: int
    first_id: int  # of its first message
    queue: Queue
    since_us: int
    size: int  # as it is in the file
    remaining: dict[int, Stored]  # by id, in order
    follows: int  # its queue has no other row above this id and below its own
