"""DataValues as batches. Most of the bridge's CPU time goes here."""

import math
import struct
import sys
from array import array
from collections.abc import Callable
from typing import Any

from opcua2mqtt.errors import DecodeError
from opcua2mqtt.model import TOO_LARGE, Batch, Native, NodeId
from opcua2mqtt.opcua.wire.builtin import FLOAT, MAX_ELEMENTS, NUMBER_FORMATS, Reader, decoding
from opcua2mqtt.opcua.wire.floats import shortest
from opcua2mqtt.opcua.wire.natives import read_natives

_LARGE_BYTES = 1024  # from which a value's size is noted

# Each value adds five cells to one flat list: handle, value, status, source time, server time.
# The times stay bytes, since joining those is the quickest way to an array.
_CELLS = 5
_TICKS = struct.Struct("<q")
_NO_TIME = _TICKS.pack(0)
_BYTES_WORTH_COPYING = 1024 * 1024
_BYTES_WORTH_KEEPING = 64  # for each value
_Layout = tuple[Callable[[Any, int], tuple[Any, ...]], int, bool]  # unpack, size, and whether it is a Float


def _layout(handle: str, mask: int, type_id: int) -> _Layout:
    """One struct for a whole scalar number with its handle, status and times. "0s" stands in for what is absent."""
    parts = {0x02: ("I", "0s"), 0x04: ("8s", "0s"), 0x10: ("2x", ""), 0x08: ("8s", "0s"), 0x20: ("2x", "")}
    tail = "".join(present if mask & bit else absent for bit, (present, absent) in parts.items())
    layout = struct.Struct(f"<{handle}2x{NUMBER_FORMATS[type_id]}{tail}")

    def with_zero_times(data: Any, pos: int) -> tuple[Any, ...]:
        handle, value, status, source, server = layout.unpack_from(data, pos)
        return handle, value, status, source or _NO_TIME, server or _NO_TIME

    unpack = layout.unpack_from if mask & 0x0C == 0x0C else with_zero_times
    return unpack, layout.size, type_id == FLOAT


def _layouts(handle: str) -> list[list[_Layout | None]]:
    """By a DataValue's first two bytes: its encoding mask, then its Variant's type."""
    no_layouts: list[_Layout | None] = [None] * 256
    return [
        [_layout(handle, mask, type_id) if type_id in NUMBER_FORMATS else None for type_id in range(256)]
        if mask & 1 and mask < 0x40
        else no_layouts
        for mask in range(256)
    ]


_WITH_HANDLE = _layouts("I")
_WITHOUT_HANDLE = _layouts("0s")


def _ticks(cells: list[bytes]) -> "array[int]":
    column = array("q", b"".join(cells))
    if sys.byteorder == "big":
        column.byteswap()
    return column


class Values:
    """Collects DataValues. What came before an undecodable one is kept."""

    encoding = NodeId(0, 811)  # of a DataChangeNotification
    ends_with_diagnostics = True

    def __init__(self) -> None:
        self.elements = 0  # in the arrays and structures of those with handles
        self._cells: list[Any] = []
        self._floats: list[int] = []  # indexes into the cells
        self._has_handles = False
        self._only_numbers = True
        self._unsupported: dict[int, str] = {}
        self._sizes: dict[int, int] = {}
        self._runs: list[tuple[Reader, int, int, bool]] = []  # for natives: where each call of `read` began

    def __len__(self) -> int:
        return len(self._cells) // _CELLS

    def read(self, reader: Reader, count: int, *, handles: bool) -> int:
        """Returns how many it has read.

        A change cannot be asked for again, so each value with a handle gets the whole limit of elements to itself.
        To bound memory, reading then stops early once those so far hold half of that.
        """
        self._has_handles = handles
        layouts = _WITH_HANDLE if handles else _WITHOUT_HANDLE
        cells = self._cells
        floats = self._floats
        data = reader.data
        pos = reader.pos
        # These two save two sums for each value. Bytes are faster to index than a view, but must be copied.
        masks = (data if len(data) <= _BYTES_WORTH_COPYING else memoryview(data))[4 if handles else 0 :]
        types = masks[1:]
        count_before = len(self)
        if reader.with_natives:
            self._runs.append((reader, pos, count_before, handles))
        first = len(cells) + 1
        for value_at in range(first, first + count * _CELLS, _CELLS):
            layout = layouts[masks[pos]][types[pos]]
            if layout is not None:
                unpack, size, is_float = layout
                cells += unpack(data, pos)
                pos += size
                if is_float:
                    floats.append(value_at)
                continue
            if self.elements > MAX_ELEMENTS // 2:
                break
            self._only_numbers = False
            reader.pos = pos
            reader.unsupported = None
            handle = 0
            if handles:
                reader.elements_left = MAX_ELEMENTS
                handle = reader.uint32()
            value, status, source, server = reader.data_value()
            cells += (handle, value, status, _TICKS.pack(source), _TICKS.pack(server))
            if handles:
                self.elements += MAX_ELEMENTS - reader.elements_left
            if reader.unsupported:
                self._unsupported[value_at // _CELLS] = reader.unsupported
            if reader.pos - pos >= _LARGE_BYTES:
                self._sizes[value_at // _CELLS] = reader.pos - pos
            pos = reader.pos
        reader.pos = pos
        return len(self) - count_before

    def batch(self) -> Batch:
        cells = self._cells
        unsupported = self._unsupported
        if floats := self._floats:
            for at, short in zip(floats, shortest([cells[at] for at in floats]), strict=True):
                cells[at] = short
                if short is None:
                    self._only_numbers = False
                    unsupported[at // _CELLS] = "Float"
        values = cells[1::_CELLS]
        if not math.isfinite(sum(values if self._only_numbers else [x for x in values if type(x) is float])):
            for i, value in enumerate(values):
                if type(value) is float and not math.isfinite(value):
                    values[i] = None
                    unsupported[i] = "Double"
        codes = cells[2::_CELLS]
        return Batch(
            handles=cells[0::_CELLS] if self._has_handles else [0] * len(values),
            values=values,
            source_ticks=_ticks(cells[3::_CELLS]),
            server_ticks=_ticks(cells[4::_CELLS]),
            statuses={i: code for i, code in enumerate(codes) if code} if any(codes) else {},
            unsupported=unsupported,
            natives=self._natives() if self._runs else None,
            sizes=self._sizes,
        )

    def _natives(self) -> list[Native]:
        skipped = {i: size for i, size in self._sizes.items() if self._unsupported.get(i) == TOO_LARGE}
        ends = [*(first for _, _, first, _ in self._runs[1:]), len(self)]
        natives: list[Native] = []
        for (reader, pos, first, handles), end in zip(self._runs, ends, strict=True):
            natives += read_natives(reader, pos, range(first, end), skipped, handles=handles)
        return natives


def read_results(reader: Reader) -> tuple[Batch, str | None]:
    """The body of a ReadResponse, and why it could not be read to its end, if so. The caller gives the handles."""
    values = Values()
    damage = None
    start = reader.pos
    try:
        with decoding():
            values.read(reader, reader.count(), handles=False)
    except DecodeError as error:
        damage = str(error)
    return repeatable(values.batch(), reader, start, lambda again: read_results(again)[0]), damage


def repeatable(batch: Batch, reader: Reader, start: int, decode: Callable[[Reader], Batch]) -> Batch:
    """Lets the response stand in for the batch's values, where that is smaller.

    Not with structures, whose layouts may change, nor for a response that is far larger than its values.
    """
    data = bytes(reader.data)
    if not reader.structures and len(data) <= _BYTES_WORTH_KEEPING * len(batch):
        with_natives = reader.with_natives
        batch.decode_again = lambda: decode(Reader(data, start, None, with_natives))
    return batch
