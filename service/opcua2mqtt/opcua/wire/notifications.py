"""The messages of Publish and Republish responses (Part 4, 7.26).

A message with more than memory should hold at once is decoded in slices, each of which says where the next begins.
"""

import struct
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from opcua2mqtt.errors import DecodeError
from opcua2mqtt.model import Batch, NodeId
from opcua2mqtt.opcua.wire.builtin import MAX_ELEMENTS, SLOW, Reader, decoding
from opcua2mqtt.opcua.wire.decode import Values, repeatable
from opcua2mqtt.opcua.wire.event_fields import EventFields

Collector: TypeAlias = Values | EventFields  # what a subscription's items report

_STATUS_CHANGE = NodeId(0, 820)
_VALUES_IN_A_SLICE = MAX_ELEMENTS // SLOW
_ELEMENTS_FOR_A_BYTE = 4  # more than real values have, so only a response that is made to be slow runs out
_SMALLEST_CHANGE = 5  # bytes: a handle and an encoding mask
_MAX_PARTS = 10_000
_MESSAGE_HEADER = struct.Struct("<Iqi")


class PublishHeader(NamedTuple):
    """A PublishResponse up to its message."""

    subscription_id: int
    available: tuple[int, ...]  # the numbers of the messages that the server keeps until they are acknowledged
    more: bool  # whether further messages wait on the server


class MessageHeader(NamedTuple):
    """A NotificationMessage up to its parts."""

    sequence: int  # in a keep-alive, the number that the next message will have
    publish_ticks: int
    parts: int

    @property
    def keep_alive(self) -> bool:
        return not self.parts


@dataclass(slots=True)
class Place:
    """How far the decoding of one message has come."""

    pos: int
    parts_left: int
    elements_left: int
    changes_left: int | None = None  # inside a part that holds changes or events
    part_end: int | None = None  # None if the server gave the length -1


@dataclass(slots=True)
class Notification:
    """What a NotificationMessage holds, or one slice of it."""

    batch: Batch
    ended: int | None = None  # the status with which the server gave up the subscription
    damage: str | None = None  # why values after those in the batch are lost
    overflowed: bool = False  # whether the server says that its queue has lost some before these
    rest: Place | None = None  # where the next slice begins


def publish_header(reader: Reader) -> PublishHeader:
    with decoding():
        subscription_id = reader.uint32()
        available = struct.unpack(f"<{(count := reader.count())}I", reader.take(4 * count))
        return PublishHeader(subscription_id, available, bool(reader.byte()))


def message_header(reader: Reader) -> MessageHeader:
    """Leaves the reader where it is."""
    with decoding():
        sequence, publish_ticks, parts = _MESSAGE_HEADER.unpack_from(reader.data, reader.pos)
    if parts > _MAX_PARTS:
        raise DecodeError(f"the server declares more than the limit of {_MAX_PARTS} notifications in one message")
    return MessageHeader(sequence, publish_ticks, max(parts, 0))


def notification(reader: Reader, rest: Place | None = None, collector: type[Collector] = Values) -> Notification:
    """The reader stands at the message's beginning, also for a later slice."""
    start = reader.pos
    elements = MAX_ELEMENTS + _ELEMENTS_FOR_A_BYTE * len(reader.data)
    place = replace(rest) if rest else Place(start + _MESSAGE_HEADER.size, message_header(reader).parts, elements)
    reader.pos = place.pos
    values = collector()
    message = Notification(Batch.failed([]))
    try:
        with decoding():
            _read_parts(reader, place, values, message)
    except _Overrun as error:
        values = collector()  # some of them were read from the wrong bytes
        message.damage = str(error)
    except DecodeError as error:
        message.damage = str(error)
    message.batch = repeatable(values.batch(), reader, start, lambda again: notification(again, rest, collector).batch)
    return message


class _Overrun(DecodeError):
    """A part of a message does not end where it says."""


def _read_parts(reader: Reader, place: Place, values: Collector, message: Notification) -> None:
    while place.parts_left:
        if place.changes_left is None:
            _begin_part(reader, place, values, message)
        if place.changes_left:
            room = _VALUES_IN_A_SLICE - len(values)
            place.changes_left -= values.read(reader, min(place.changes_left, room), handles=True)
        if place.part_end is not None and reader.pos > place.part_end:
            raise _Overrun("the server sent a notification that is longer than it declares")
        if place.changes_left:
            place.pos = reader.pos
            place.elements_left -= values.elements
            if place.elements_left < 0:
                raise DecodeError("the server's response is past the limit of elements for its size")
            message.rest = place
            return
        _end_part(reader, place, values)


def _begin_part(reader: Reader, place: Place, values: Collector, message: Notification) -> None:
    """Reads all of a part but for its changes."""
    encoding, kind, place.part_end = reader.extension_header()
    if encoding == values.encoding:
        if kind != 1:
            raise DecodeError("the server sent changes that are not in the binary encoding")
        place.changes_left = max(reader.int32(), 0)
        if place.changes_left * _SMALLEST_CHANGE > len(reader.data):
            raise DecodeError(f"the server declares {place.changes_left} changes and sends fewer")
        return
    if encoding == _STATUS_CHANGE:
        message.ended = reader.uint32()
        reader.pos -= 4
    reader.skip_body(encoding, place.part_end)


def _end_part(reader: Reader, place: Place, values: Collector) -> None:
    if place.part_end is not None:
        reader.pos = place.part_end
    elif place.changes_left is not None and place.parts_left > 1 and values.ends_with_diagnostics:
        reader.array(Reader.skip_diagnostic_info)
    place.changes_left = None
    place.parts_left -= 1
