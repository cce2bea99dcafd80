"""Messages as rows of the outbox's table. No I/O.

A row holds a run of one stream's messages that share their attributes, since a row for each small message would cost
more than making it. `head` is JSON with a few abbreviations, and `body` is the payloads one after another.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import orjson

from opcua2mqtt.model import Message, Stored

_MAX_MESSAGES = 1000  # in a row
_MESSAGE_OVERHEAD = 48  # its entry in the head, with its number
_ROW_OVERHEAD = 80  # its other columns, its entry in the index, and the names of the shared attributes

# Each row has these. Without the saving a row would be larger than in format 1, and a full outbox could outgrow its
# disk while it is converted. JSON holds no control characters.
_ABBREVIATIONS = (
    (b'{"opcua.endpoint":"opc.tcp://', b"\1"),
    (b'","opcua.source":"', b"\2"),
    (b'","opcua.stream":"', b"\3"),
    (b',{"opcua.seq":"', b"\4"),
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


def size_of(message: Message | Stored) -> int:
    """About what it adds to a row. The lists of tags among its own attributes can be longer than its payload."""
    size = len(message.payload) + len(message.topic) + _MESSAGE_OVERHEAD
    if message.own_attributes:
        size += sum(map(len, message.own_attributes.values()))
    return size + len(message.tag_name or "")


def overhead_of(message: Message | Stored) -> int:
    """About what a row that holds it takes apart from its messages."""
    return _ROW_OVERHEAD + sum(map(len, message.shared_attributes.values()))


def runs(messages: Sequence[Message], max_bytes: int) -> Iterator[Sequence[Message]]:
    """Divides messages among rows. Only a message that is larger by itself makes a row above `max_bytes`."""
    if len(messages) == 1:
        yield messages
        return
    start = 0
    size = 0
    for index, message in enumerate(messages):
        own_size = size_of(message)
        full = size + own_size > max_bytes or index - start == _MAX_MESSAGES
        if index > start and (full or message.shared_attributes is not messages[start].shared_attributes):
            yield messages[start:index]
            start = index
            size = 0
        size += own_size
    if messages:
        yield messages[start:]


def pack(broker: str, entry: Entry, run: Sequence[Message], ids: Sequence[int], row_id: int = 0) -> Row:
    """One run of the entry's messages, each with its id. Unless the row is given an id, it takes the last of those."""
    row_id = row_id or ids[-1]
    listed = []
    payloads = []
    size = overhead_of(run[0])
    for message_id, message in zip(ids, run, strict=True):
        topic, payload, _, own_attributes, values, tag_name = message
        listed.append((row_id - message_id, topic, len(payload), own_attributes, values, tag_name))
        payloads.append(payload)
        size += size_of(message)
    head = orjson.dumps((entry.qos, entry.retain, entry.embed, run[0].shared_attributes, listed))
    for text, short in _ABBREVIATIONS:
        head = head.replace(text, short)
    return Row(row_id, entry.queue, broker, len(run), size, entry.since_us, entry.received_us, head, b"".join(payloads))


def unpack(row: Row) -> dict[int, Stored]:
    """By id, in order."""
    head = row.head
    for text, short in _ABBREVIATIONS:
        head = head.replace(short, text)
    qos, retain, embed, shared_attributes, listed = orjson.loads(head)
    messages = {}
    start = 0
    for below_row_id, topic, length, own_attributes, values, tag_name in listed:
        message_id = row.id - below_row_id
        message = topic, row.body[start : start + length], shared_attributes, own_attributes, values, tag_name
        messages[message_id] = Stored(message_id, row.queue, qos, retain, embed, row.received_us, *message)
        start += length
    return messages


def as_stored(entry: Entry, first_id: int) -> dict[int, Stored]:
    """What `unpack` would give for an entry that has become one row."""
    return {
        message_id: Stored(message_id, entry.queue, entry.qos, entry.retain, entry.embed, entry.received_us, *message)
        for message_id, message in enumerate(entry.messages, start=first_id)
    }


def repack(row_id: int, broker: str, since_us: int, remaining: Sequence[Stored]) -> Row:
    """A row again, without the messages that have left it."""
    first = remaining[0]
    messages = [Message._make(stored[-len(Message._fields) :]) for stored in remaining]
    entry = Entry(first.queue, first.qos, first.retain, first.embed, since_us, first.received_us, messages)
    return pack(broker, entry, messages, [stored.id for stored in remaining], row_id)
