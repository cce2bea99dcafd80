"""The room that history may take.

History is never dropped to make room, so it must never hold enough to cost live values theirs. All of it together gets
a small part of the outbox, and none while a stream to its broker loses readings.
"""

from bisect import bisect_right
from collections.abc import Iterable

from opcua2mqtt.outbox.queue import Queue
from opcua2mqtt.outbox.room import Amount, Costs, Room

_PART = 0.1


def spare_count(queue: Queue, costs: Costs, queues: Iterable[Queue], room: Room) -> int:
    """How many messages with these costs the queue of a history stream may take now."""
    sharers = 0
    for other in queues:
        sharers += other.history
        if other.lacking is not None and other.broker == queue.broker:
            return 0

    def share_with(place: int) -> float:
        return room.share(queue.messages + place + 1, queue.size + costs[place])

    allowed = bisect_right(range(len(costs)), _PART / sharers, key=share_with)
    wanted = min(allowed if queue.messages else max(allowed, 1), len(costs))
    if room.fitting(costs, Amount(0, 0)) < wanted:
        room.reclaim()
    return min(room.fitting(costs, Amount(0, 0)), wanted)
