"""Messages as rows of the outbox's table. No I/O.

A row holds a run of one stream's messages that share their attributes, since a row for each small message would cost
more than making it. `head` is JSON with a few abbreviations and a list for each field of the messages, so that they
are packed and unpacked a column at a time. `body` is the payloads one after another.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby, pairwise, repeat
from operator import attrgetter
from typing import NamedTuple

import orjson

from opcua2mqtt.model import Message, Stored, from_columns

_MAX_MESSAGES = 1000  # in a row
_MESSAGE_OVERHEAD = 48  # its entry in the head, with its number
_ROW_OVERHEAD = 80  # its other columns, its entry in the index, and the names of the shared attributes

# Each row has these. Without the saving a row would be larger than in format 1, and a full outbox could outgrow its
# disk while it is converted. JSON holds no control characters.
_ABBREVIATIONS = (
    (b'{"opcua.endpoint":"opc.tcp://', b"\1"),
    (b'","opcua.source":"', b"\2"),
    (b'","opcua.stream":"', b"\3"),
    (b'{"opcua.seq":"', b"\4"),
    (b"],[{}],[", b"\5"),
    (b"],[null],[", b"\6"),
)


class Entry(NamedTuple):
    """Messages of one stream that are stored together."""

    queue: int
    qos: int
    retain: bool
    embed: bool
    since_us: int  # the start of the time that they speak for, with any gap that they declare
    received_us: int
    messages: Sequence[Message]


class Row(NamedTuple):
    """One row, in the order of the table's columns."""

    id: int  # no message in it has a higher id, and none in a later row has one so low
    queue: int
    broker: str
    messages: int
    size: int
    since_us: int
    received_us: int
    head: bytes
    body: bytes


def sizes_of(messages: Iterable[Message | Stored]) -> list[int]:
    """About what each adds to a row. The lists of tags among its own attributes can be longer than its payload."""
    return [
        _MESSAGE_OVERHEAD
        + len(message.payload)
        + len(message.topic)
        + len(message.tag_name or "")
        + (sum(map(len, message.own_attributes.values())) if message.own_attributes else 0)
        for message in messages
    ]


def overhead_of(message: Message | Stored) -> int:
    """About what a row that holds it takes apart from its messages."""
    return _ROW_OVERHEAD + sum(map(len, message.shared_attributes.values()))


def runs(messages: Sequence[Message], max_bytes: int) -> Iterator[Sequence[Message]]:
    """Divides messages among rows. Only a message that is larger by itself makes a row above `max_bytes`."""
    if len(messages) == 1:
        yield messages
        return
    for _, each in groupby(messages, attrgetter("shared_attributes")):
        alike = list(each)
        before = [0, *accumulate(sizes_of(alike))]  # the bytes that precede each
        start = 0
        while start < len(alike):
            fitting = bisect_right(before, before[start] + max_bytes) - 1 - start
            end = start + min(max(fitting, 1), _MAX_MESSAGES)
            yield alike[start:end]
            start = end


def pack(broker: str, entry: Entry, run: Sequence[Message], ids: Sequence[int], row_id: int = 0) -> Row:
    """One run of the entry's messages, each with its id. Unless the row is given an id, it takes the last of those."""
    row_id = row_id or ids[-1]
    topics, payloads, shared_attributes, *rest = zip(*run, strict=True)
    below_row_id = [row_id - message_id for message_id in ids]
    lengths = list(map(len, payloads))
    head = orjson.dumps(
        (entry.qos, entry.retain, entry.embed, shared_attributes[0], below_row_id, topics, lengths, *rest)
    )
    for text, short in _ABBREVIATIONS:
        head = head.replace(text, short)
    size = overhead_of(run[0]) + sum(sizes_of(run))
    return Row(row_id, entry.queue, broker, len(run), size, entry.since_us, entry.received_us, head, b"".join(payloads))


def unpack(row: Row) -> dict[int, Stored]:
    """By id, in order."""
    row_id = row.id
    head = row.head
    body = row.body
    for text, short in _ABBREVIATIONS:
        head = head.replace(short, text)
    qos, retain, embed, shared_attributes, below_row_id, topics, lengths, *rest = orjson.loads(head)
    ids = [row_id - below for below in below_row_id]
    payloads = [body[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]
    of_row = map(repeat, (row.queue, qos, retain, embed, row.received_us))
    messages = from_columns(Stored, ids, *of_row, topics, payloads, repeat(shared_attributes), *rest)
    return dict(zip(ids, messages, strict=True))


def as_stored(entry: Entry, first_id: int) -> dict[int, Stored]:
    """What `unpack` would give for an entry that has become one row."""
    of_row = entry.queue, entry.qos, entry.retain, entry.embed, entry.received_us
    return {
        message_id: Stored._make((message_id, *of_row, *message))
        for message_id, message in enumerate(entry.messages, start=first_id)
    }


def repack(row_id: int, broker: str, since_us: int, remaining: Sequence[Stored]) -> Row:
    """A row again, without the messages that have left it."""
    first = remaining[0]
    messages = [Message._make(stored[-len(Message._fields) :]) for stored in remaining]
    entry = Entry(first.queue, first.qos, first.retain, first.embed, since_us, first.received_us, messages)
    return pack(broker, entry, messages, [stored.id for stored in remaining], row_id)
