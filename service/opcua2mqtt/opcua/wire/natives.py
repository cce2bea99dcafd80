"""A second reading of the same DataValues, for formats that keep each value's type. Only they pay for it."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

from opcua2mqtt.model import ARRAY, NO_NATIVE, Native
from opcua2mqtt.opcua.wire.builtin import MAX_ELEMENTS, NUMBER_FORMATS, Reader

_WRAPPERS = (23, 24)  # DataValue and Variant, which only hold another value
_PART_SIZES = {0x02: 4, 0x04: 8, 0x08: 8, 0x10: 2, 0x20: 2}  # of a DataValue's status and times, by their bits

# By a DataValue's encoding mask: the bytes after its value, or None if it has no value.
_TAILS = [sum(size for bit, size in _PART_SIZES.items() if mask & bit) if mask & 1 else None for mask in range(256)]
# By a Variant's first byte: what reads that byte and the number behind it.
_NUMBERS = [struct.Struct(f"<B{NUMBER_FORMATS[kind]}") if kind in NUMBER_FORMATS else None for kind in range(256)]


def native(kind: int, value: Any) -> Native:
    return (value or NO_NATIVE) if kind in _WRAPPERS else (kind, value)


class NativeReader(Reader):
    """Gives each Variant as a Native, and leaves floating-point numbers as they are."""

    __slots__ = ()

    def for_json(self, type_id: int, numbers: Sequence[Any]) -> list[Any]:
        return list(numbers)

    def variant(self) -> Native:
        kind = self.data[self.pos] & (ARRAY | 0x3F)
        return native(kind, super().variant())


def read_natives(first: Reader, pos: int, places: range, skipped: Mapping[int, int], *, handles: bool) -> list[Native]:
    """The values from `pos` on, which `first` has read into these places of a batch.

    `skipped` has the size of each that was too large, by its place. No other can fail here, since none did there.
    """
    data = bytes(first.data)
    reader = NativeReader(data, pos, first.structures)
    handle_size = 4 if handles else 0
    natives: list[Native] = []
    for place in places:
        start = pos + handle_size
        tail = _TAILS[data[start]]
        if tail is not None and (number := _NUMBERS[data[start + 1]]):
            natives.append(number.unpack_from(data, start + 1))
            pos = start + 1 + number.size + tail
        elif place in skipped:
            natives.append(NO_NATIVE)
            pos += skipped[place]
        else:
            reader.pos = start
            reader.elements_left = MAX_ELEMENTS
            natives.append(reader.data_value()[0] or NO_NATIVE)
            pos = reader.pos
    return natives
