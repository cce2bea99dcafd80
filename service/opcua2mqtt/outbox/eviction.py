"""Dropping stored messages to make room."""

from collections.abc import Container, Iterator

from opcua2mqtt.model import Gap
from opcua2mqtt.outbox.ledger import Ledger, Loss
from opcua2mqtt.outbox.queue import OpenRow, Queue
from opcua2mqtt.outbox.room import Amount

FULL = "the outbox was full"

# At a time, so that other work gets its turn, and a search for denied topics ends.
_MAX_ROWS = 64
_MAX_MESSAGES = 4000


def evict(
    ledger: Ledger, queue: Queue, wanted: Amount, *, oldest: bool, topics: Container[str] | None, in_flight: bool
) -> bool:
    """Drops about so much from one end of a queue, or only what is on these topics. Returns whether any went.

    Messages that are on their way to the broker stay, unless `in_flight` is set. The loss is recorded in the same
    commit as the deletion.
    """
    count = 0
    values = 0
    times: list[int] = []
    size = min(wanted.size, ledger.store.step // 2)
    for row in _rows(ledger, queue, oldest=oldest, in_flight=in_flight):
        whole_row = size > 0  # a part of a row seldom frees a page
        in_order = list(row.remaining.values())
        for stored in in_order if oldest else reversed(in_order):
            if count >= wanted.messages and not whole_row:
                break
            if (in_flight or not ledger.is_lent(stored)) and (topics is None or stored.topic in topics):
                if ledger.is_lent(stored):
                    ledger.take_back(row, [stored.id])
                size -= ledger.remove(row, [stored.id])
                count += 1
                values += stored.values
                times += (row.since_us, stored.received_us)
        if count and count >= wanted.messages and size <= 0:
            break
    if not count:
        return False
    ledger.on_loss(Loss(queue.number, count, values, Gap(min(times), max(times), FULL, stale=True)))
    return ledger.flush()


def discard_snapshots(ledger: Ledger, queue: Queue) -> None:
    """Those that are not on their way. They are the newest messages, but for any that clear a former topic."""
    for row in _rows(ledger, queue, oldest=False, in_flight=False) if queue.messages else ():
        for stored in list(row.remaining.values()):
            if stored.is_snapshot and not ledger.is_lent(stored):
                ledger.remove(row, [stored.id])


def _rows(ledger: Ledger, queue: Queue, *, oldest: bool, in_flight: bool) -> Iterator[OpenRow]:
    rows_left = _MAX_ROWS
    messages_left = _MAX_MESSAGES
    for row in ledger.rows(queue) if oldest else ledger.rows_from_newest(queue):
        # Rows that are on their way stand in front, and do not count towards the bounds.
        if any(in_flight or not ledger.is_lent(stored) for stored in row.remaining.values()):
            rows_left -= 1
            messages_left -= len(row.remaining)
            yield row
            if rows_left <= 0 or messages_left <= 0:
                return
