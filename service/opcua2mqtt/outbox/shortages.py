"""Which streams lack room, from their first loss until they are clear of the limit again."""

import structlog

from opcua2mqtt.outbox.admission import has_spare_room
from opcua2mqtt.outbox.ledger import Ledger
from opcua2mqtt.outbox.queue import Queue
from opcua2mqtt.outbox.room import Room
from opcua2mqtt.status import OutboxStatus

log = structlog.get_logger()

_DROPPING = "the outbox has no room"


class Shortages:
    """Sets and clears `Queue.lacking`, and shows it in the status and the log."""

    def __init__(self, ledger: Ledger, room: Room, status: OutboxStatus) -> None:
        self._ledger = ledger
        self._room = room
        self._status = status
        self._shown: set[Queue] = set()

    def begin(self, queue: Queue, size: int, effect: str) -> None:
        """It lasts until the stream could have at least so many bytes."""
        queue.lacking = size
        if queue in self._shown or not queue.status:  # what a removed stream has left behind is nobody's trouble
            return
        if not self._shown:
            self._status.last_error = f"full: {effect}"
            log.warning("outbox.full", messages=self._ledger.messages, max_bytes=self._status.max_bytes, effect=effect)
        self._shown.add(queue)
        self._status.full = True
        queue.status.dropping = _DROPPING
        queue.status.changed()

    def review(self, queue: Queue) -> None:
        if queue.lacking is not None and self._has_room(queue, queue.lacking):
            queue.lacking = None
            queue.waited = 0
        # Only a write can show that a failing disk works again. The keyframe that is now let in will be one.
        if queue.lacking is None and not self._ledger.disk_refuses_messages:
            self.end(queue)

    def end(self, queue: Queue) -> None:
        queue.lacking = None
        if queue in self._shown:
            self._shown.remove(queue)
            self._status.full = bool(self._shown)
            if queue.status:
                queue.status.dropping = None
                queue.status.changed()

    def _has_room(self, queue: Queue, size: int) -> bool:
        room = self._room
        room.reclaim()
        others = [each for each in self._ledger.queues.values() if each.messages and each is not queue]
        if not has_spare_room(room.share_of(queue), [room.share_of(each) for each in others], room.share_in_use()):
            return False
        # What other streams hold can be had from them.
        return room.free_bytes() + sum(each.size for each in others) >= size and not self._ledger.refusing
