"""Which Sparkplug data type (6.4.16) each OPC UA type becomes, and how its values are written.

Where decoders disagree, values are written as Eclipse Tahu writes them: a UInt32 goes in `long_value`, and a negative
Int8 or Int16 is extended to 32 bits.
"""

import base64
import struct
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import orjson

from opcua2mqtt.model import ARRAY, TagInfo
from opcua2mqtt.sparkplug.protobuf import UINT64, sized_field, varint

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class DataType(IntEnum):
    """The data types that the bridge sends, by the standard's names and numbers."""

    Int8 = 1
    Int16 = 2
    Int32 = 3
    Int64 = 4
    UInt8 = 5
    UInt16 = 6
    UInt32 = 7
    UInt64 = 8
    Float = 9
    Double = 10
    Boolean = 11
    String = 12
    DateTime = 13
    UUID = 15
    Bytes = 17
    Int8Array = 22
    Int16Array = 23
    Int32Array = 24
    Int64Array = 25
    UInt8Array = 26
    UInt16Array = 27
    UInt32Array = 28
    UInt64Array = 29
    FloatArray = 30
    DoubleArray = 31
    BooleanArray = 32
    StringArray = 33
    DateTimeArray = 34


# The `struct` code of the elements of each array of numbers.
ELEMENT_CODES = dict(zip(map(DataType, range(22, 32)), "bhiqBHIQfd", strict=True))


class Codec(NamedTuple):
    """A data type, with what makes a metric's value field of a value that is not null."""

    datatype: DataType
    write: Callable[[Any], bytes]


# Each begins with the key of its field in a Metric: `int_value` is 10, and so on up to `bytes_value`, which is 16.
def _int_value(number: int) -> bytes:
    return b"\x50" + varint(number & 0xFFFF_FFFF)


def _long_value(number: int) -> bytes:
    return b"\x58" + varint(number & UINT64)


_float_value = partial(struct.Struct("<Bf").pack, 0x65)
_double_value = partial(struct.Struct("<Bd").pack, 0x69)
_boolean_value = (b"\x70\x00", b"\x70\x01").__getitem__
_bytes_value = partial(sized_field, 16)


def _string_value(text: str) -> bytes:
    return sized_field(15, text.encode())


def _milliseconds(text: str) -> int:
    return (datetime.fromisoformat(text) - EPOCH) // timedelta(milliseconds=1)


def _numbers(code: str, numbers: Sequence[float]) -> bytes:
    return _bytes_value(struct.pack(f"<{len(numbers)}{code}", *numbers))


def _booleans(flags: Sequence[bool]) -> bytes:
    """Their count, and then eight to a byte, with the first in the highest bit."""
    size = (len(flags) + 7) // 8
    bits = "".join(["1" if flag else "0" for flag in flags]).ljust(8 * size, "0")
    return _bytes_value(len(flags).to_bytes(4, "little") + int(bits or "0", 2).to_bytes(size))


def _strings(texts: Sequence[str | None]) -> bytes:
    return _bytes_value("".join([f"{text or ''}\0" for text in texts]).encode())


def _array_of(datatype: DataType) -> Codec:
    return Codec(datatype, partial(_numbers, ELEMENT_CODES[datatype]))


STRING = Codec(DataType.String, _string_value)
INT64 = Codec(DataType.Int64, _long_value)
BOOLEAN = Codec(DataType.Boolean, _boolean_value)
JSON = Codec(DataType.String, lambda value: sized_field(15, orjson.dumps(value)))  # takes the value as for JSON
_STRINGS = Codec(DataType.StringArray, _strings)
# String, XmlElement, NodeId, ExpandedNodeId, StatusCode and LocalizedText, which are all text by now.
_TEXTS = (12, 16, 17, 18, 19, 21)

# By the kind of a Native.
SCALARS = {
    1: BOOLEAN,
    2: Codec(DataType.Int8, _int_value),
    3: Codec(DataType.UInt8, _int_value),
    4: Codec(DataType.Int16, _int_value),
    5: Codec(DataType.UInt16, _int_value),
    6: Codec(DataType.Int32, _int_value),
    7: Codec(DataType.UInt32, _long_value),
    8: INT64,
    9: Codec(DataType.UInt64, _long_value),
    10: Codec(DataType.Float, _float_value),
    11: Codec(DataType.Double, _double_value),
    13: Codec(DataType.DateTime, lambda text: _long_value(_milliseconds(text))),
    14: Codec(DataType.UUID, _string_value),
    15: Codec(DataType.Bytes, lambda text: _bytes_value(base64.b64decode(text))),
} | dict.fromkeys(_TEXTS, STRING)
_ARRAYS = {
    1: Codec(DataType.BooleanArray, _booleans),
    2: _array_of(DataType.Int8Array),
    3: _array_of(DataType.UInt8Array),
    4: _array_of(DataType.Int16Array),
    5: _array_of(DataType.UInt16Array),
    6: _array_of(DataType.Int32Array),
    7: _array_of(DataType.UInt32Array),
    8: _array_of(DataType.Int64Array),
    9: _array_of(DataType.UInt64Array),
    10: _array_of(DataType.FloatArray),
    11: _array_of(DataType.DoubleArray),
    13: Codec(DataType.DateTimeArray, lambda texts: _numbers("q", list(map(_milliseconds, texts)))),
    14: _STRINGS,
} | dict.fromkeys(_TEXTS, _STRINGS)


def codec_of(kind: int, value: Any) -> Codec:
    """For a Native."""
    if not kind & ARRAY:
        return SCALARS.get(kind, JSON)
    codec = _ARRAYS.get(kind ^ ARRAY, JSON)
    if value and isinstance(value[0], list):  # a matrix
        return JSON
    if value and codec is _STRINGS and any(text and "\0" in text for text in value):  # it would end its string early
        return JSON
    return codec


def declared_codec(info: TagInfo) -> Codec:
    """For a tag that has had no value yet."""
    if info.value_rank > 1:
        return JSON
    return (_ARRAYS if info.value_rank >= 0 else SCALARS).get(info.builtin_type, JSON)
