"""How long a stream waits for room.

- A poll that has its reader to itself waits as long as it takes, and anything else for `offer_timeout`.
- A stream that holds up others by waiting does so for a second at most.
- Time that was waited in vain adds up from one commit to the next. So a broker that is away costs one wait, and not
  one for each message.
"""

import asyncio
import math
import time
from contextlib import suppress

from opcua2mqtt.model import Origin
from opcua2mqtt.outbox.queue import Queue

_SHORT_WAIT = 1.0  # seconds


class Patience:
    """Keeps the time that each stream has waited, and does the waiting."""

    def __init__(self, offer_timeout: float) -> None:
        self.short_wait = min(offer_timeout, _SHORT_WAIT)  # the longest for which one stream holds up another
        self._offer_timeout = offer_timeout
        self._room_made = asyncio.Event()

    def left(self, queue: Queue, origin: Origin, waited: float) -> float:
        """The seconds that are left to an offer which has waited so long."""
        if queue.shares_reader:
            return self.short_wait - max(queue.waited, waited)
        if origin == "poll":
            return math.inf
        return self._offer_timeout - max(queue.waited, waited)

    def is_stalled(self, queue: Queue) -> bool:
        """Whether waiting for its messages to leave has no prospect."""
        return queue.lacking is not None or time.monotonic() - queue.moved_at >= self.short_wait

    async def wait(self, queue: Queue, seconds: float) -> None:
        """Until there may be more room, or a stream may have stalled."""
        started = time.monotonic()
        moved_at = queue.moved_at
        self._room_made.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(min(seconds, _SHORT_WAIT)):
                await self._room_made.wait()
        if queue.moved_at == moved_at or _holds_up_others(queue):
            queue.waited += time.monotonic() - started

    def wake(self) -> None:
        self._room_made.set()

    def message_left(self, queue: Queue) -> None:
        queue.moved_at = time.monotonic()
        if not _holds_up_others(queue):
            queue.waited = 0
        self.wake()

    def message_stored(self, queue: Queue) -> None:
        if not queue.shares_reader and queue.lacking is None:
            queue.waited = 0


def _holds_up_others(queue: Queue) -> bool:
    """A stream that only just keeps moving would do so again and again, if each move renewed its patience."""
    return queue.shares_reader and queue.messages > 0
