"""Read and Publish responses as batches. Most of the bridge's CPU time goes here."""

import math
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from opcua2mqtt.errors import DecodeError
from opcua2mqtt.model import Batch, NodeId
from opcua2mqtt.opcua.wire.builtin import DOUBLE, FLOAT, NUMBER_FORMATS, SLOW, Reader, decoding
from opcua2mqtt.opcua.wire.floats import shortest

_DATA_CHANGE, _STATUS_CHANGE = NodeId(0, 811), NodeId(0, 820)

# Each value adds five cells to one flat list: handle, value, status, source time, server time.
_CELLS = 5
_BYTES_WORTH_KEEPING = 64  # for each value
_Layout = tuple[Callable[[Any, int], tuple[Any, ...]], int, int]  # unpack, size, FLOAT or DOUBLE or 0


def _layout(handle: str, mask: int, type_id: int) -> _Layout:
    """One struct for a whole scalar number with its handle, status and times. "0s" stands in for what is absent."""
    parts = {0x02: ("I", "0s"), 0x04: ("q", "0s"), 0x10: ("2x", ""), 0x08: ("q", "0s"), 0x20: ("2x", "")}
    tail = "".join(present if mask & bit else absent for bit, (present, absent) in parts.items())
    layout = struct.Struct(f"<{handle}2x{NUMBER_FORMATS[type_id]}{tail}")

    def with_zero_times(data: Any, pos: int) -> tuple[Any, ...]:
        handle, value, status, source, server = layout.unpack_from(data, pos)
        return handle, value, status, source or 0, server or 0

    unpack = layout.unpack_from if mask & 0x0C == 0x0C else with_zero_times
    return unpack, layout.size, type_id if type_id in (FLOAT, DOUBLE) else 0


def _layouts(handle: str) -> list[list[_Layout | None]]:
    """By a DataValue's first two bytes: its encoding mask, then its Variant's type."""
    no_layouts: list[_Layout | None] = [None] * 256
    return [
        [_layout(handle, mask, type_id) if type_id in NUMBER_FORMATS else None for type_id in range(256)]
        if mask & 1 and mask < 0x40
        else no_layouts
        for mask in range(256)
    ]


_WITH_HANDLE, _WITHOUT_HANDLE = _layouts("I"), _layouts("0s")


class _Values:
    """Collects DataValues. What came before an undecodable one is kept."""

    def __init__(self) -> None:
        self._cells: list[Any] = []
        self._floats: list[int] = []  # indexes into the cells
        self._doubles: list[int] = []
        self._unsupported: dict[int, str] = {}

    def read(self, reader: Reader, *, handles: bool) -> None:
        layouts, mask_at = (_WITH_HANDLE, 4) if handles else (_WITHOUT_HANDLE, 0)
        cells, floats, doubles = self._cells, self._floats, self._doubles
        count = reader.count(SLOW if handles else 1)  # a Read has only as many as we asked for
        data, pos = reader.data, reader.pos
        masks, types = memoryview(data)[mask_at:], memoryview(data)[mask_at + 1 :]  # saves two sums for each value
        first = len(cells) + 1
        for value_at in range(first, first + count * _CELLS, _CELLS):
            layout = layouts[masks[pos]][types[pos]]
            if layout is not None:
                unpack, size, kind = layout
                cells += unpack(data, pos)
                pos += size
                if kind == FLOAT:
                    floats.append(value_at)
                elif kind:
                    doubles.append(value_at)
            else:
                reader.pos, reader.unsupported = pos, None
                cells += (reader.uint32() if handles else 0, *reader.data_value())
                pos = reader.pos
                if reader.unsupported:
                    self._unsupported[value_at // _CELLS] = reader.unsupported
        reader.pos = pos

    def batch(self) -> Batch:
        cells, unsupported = self._cells, self._unsupported
        if self._floats:
            for at, short in zip(self._floats, shortest([cells[at] for at in self._floats]), strict=True):
                cells[at] = short
                if short is None:
                    unsupported[at // _CELLS] = "Float"
        if not math.isfinite(sum([cells[at] for at in self._doubles])):
            for at in self._doubles:
                if not math.isfinite(cells[at]):
                    cells[at], unsupported[at // _CELLS] = None, "Double"
        codes = cells[2::_CELLS]
        statuses = {i: code for i, code in enumerate(codes) if code} if any(codes) else {}
        return Batch(cells[0::_CELLS], cells[1::_CELLS], cells[3::_CELLS], cells[4::_CELLS], statuses, unsupported)


def read_results(reader: Reader) -> tuple[Batch, str | None]:
    """The body of a ReadResponse, and why it could not be read to its end, if so. The caller gives the handles."""
    values, damage, start = _Values(), None, reader.pos
    try:
        with decoding():
            values.read(reader, handles=False)
    except DecodeError as error:
        damage = str(error)
    return _repeatable(values.batch(), reader, start, lambda again: read_results(again)[0]), damage


def _repeatable(batch: Batch, reader: Reader, start: int, decode: Callable[[Reader], Batch]) -> Batch:
    """Not with structures, whose layouts may change, nor for a response that is far larger than its values."""
    data = bytes(reader.data)
    if not reader.structures and len(data) <= _BYTES_WORTH_KEEPING * len(batch):
        batch.decode_again = lambda: decode(Reader(data, start))
    return batch


@dataclass(slots=True)
class Notification:
    sequence: int  # in a keep-alive, the number that the next message will have
    publish_ticks: int
    keep_alive: bool
    batch: Batch = field(init=False)
    ended: int | None = None  # the status with which the server gave up the subscription
    damage: str | None = None  # why values after those in the batch are lost


def publish_header(reader: Reader) -> tuple[int, bool]:
    """A PublishResponse up to its message: the subscription's id, and whether more is waiting on the server."""
    with decoding():
        subscription_id = reader.uint32()
        reader.skip(4 * reader.count())
        return subscription_id, bool(reader.byte())


def notification(reader: Reader) -> Notification:
    """A NotificationMessage, from a Publish or Republish response."""
    start = reader.pos
    with decoding():
        sequence, publish_ticks, parts = reader.uint32(), reader.int64(), reader.count(SLOW)
    message, values = Notification(sequence, publish_ticks, keep_alive=not parts), _Values()
    try:
        with decoding():
            for _ in range(parts):
                encoding, kind, end = reader.extension_header()
                end = reader.pos if end is None else end
                if encoding == _DATA_CHANGE:
                    if kind != 1:
                        raise DecodeError("the server sent changes that are not in the binary encoding")
                    values.read(reader, handles=True)
                elif encoding == _STATUS_CHANGE:
                    message.ended = reader.uint32()
                if reader.pos > end:
                    values = _Values()  # some of them were read from the wrong bytes
                    raise DecodeError("the server sent a notification that is longer than it declares")
                reader.pos = end
    except DecodeError as error:
        message.damage = str(error)
    message.batch = _repeatable(values.batch(), reader, start, lambda again: notification(again).batch)
    return message
