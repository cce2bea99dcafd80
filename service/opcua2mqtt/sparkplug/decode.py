"""Reads a payload into what JSON can show, for commands, `watch` and `run --print`. Anyone may have sent it."""

import base64
import math
import struct
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar

from opcua2mqtt.sparkplug.datatypes import ELEMENT_CODES, EPOCH, DataType
from opcua2mqtt.sparkplug.protobuf import Malformed, read_fields

T = TypeVar("T", int, bytes)

_SIGNED_BITS = {DataType.Int8: 8, DataType.Int16: 16, DataType.Int32: 32, DataType.Int64: 64}
_TYPE_NAMES = {each.value: each.name for each in DataType}
# The fields that may hold a value: int, long, float, double, boolean, string, and in a metric also bytes.
_METRIC_VALUES = range(10, 17)
_PROPERTY_VALUES = range(3, 9)


class Metric(NamedTuple):
    """One metric of a payload."""

    name: str | None
    alias: int | None
    type: str
    timestamp_ms: int | None
    value: Any
    historical: bool
    properties: dict[str, Any]


class Payload(NamedTuple):
    """One message."""

    seq: int | None
    metrics: list[Metric]


def decode(data: bytes) -> Payload:
    """Raises Malformed."""
    seq = None
    metrics = []
    try:
        for field, value in read_fields(data):
            if field == 2:
                metrics.append(_metric(_as(bytes, value)))
            elif field == 3:
                seq = _as(int, value)
    except (struct.error, OverflowError):
        raise Malformed("a value does not fit its data type") from None
    return Payload(seq, metrics)


def as_json(data: bytes) -> dict[str, Any]:
    """With only what each metric has."""
    metrics = [metric._asdict() for metric in decode(data).metrics]
    return {"metrics": [{key: item for key, item in each.items() if item or key == "value"} for each in metrics]}


def _as(kind: type[T], value: object) -> T:
    if not isinstance(value, kind):
        raise Malformed("a field has the wrong wire type")
    return value


def _metric(data: bytes) -> Metric:
    fields = dict(read_fields(data))
    datatype = _as(int, fields.get(4, 0))
    return Metric(
        name=_text(fields[1]) if 1 in fields else None,
        alias=_as(int, fields[2]) if 2 in fields else None,
        type=_TYPE_NAMES.get(datatype, str(datatype)),
        timestamp_ms=_as(int, fields[3]) if 3 in fields else None,
        value=None if fields.get(7) else _value(datatype, fields, _METRIC_VALUES),
        historical=bool(fields.get(5)),
        properties=_properties(_as(bytes, fields.get(9, b""))),
    )


def _properties(data: bytes) -> dict[str, Any]:
    fields = list(read_fields(data))
    keys = [_text(key) for field, key in fields if field == 1]
    values = [dict(read_fields(_as(bytes, value))) for field, value in fields if field == 2]
    return {
        key: _value(_as(int, each.get(1, 0)), each, _PROPERTY_VALUES) for key, each in zip(keys, values, strict=False)
    }


def _value(datatype: int, fields: dict[int, int | bytes], value_fields: range) -> Any:
    match next(((place, fields[field]) for place, field in enumerate(value_fields) if field in fields), None):
        case (0 | 1, int(number)):
            return _integer(datatype, number)
        case (2, bytes(raw)):
            return _real("f", struct.unpack("<f", raw)[0])
        case (3, bytes(raw)):
            return _real("d", struct.unpack("<d", raw)[0])
        case (4, int(number)):
            return bool(number)
        case (5, bytes(raw)):
            return _text(raw)
        case (6, bytes(raw)):
            return _array(datatype, raw)
    return None


def _text(raw: int | bytes) -> str:
    return _as(bytes, raw).decode(errors="replace")


def _integer(datatype: int, number: int) -> int | str:
    if datatype == DataType.DateTime:
        moment = EPOCH + timedelta(milliseconds=_signed(number, 64))
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return _signed(number, _SIGNED_BITS[DataType(datatype)]) if datatype in _SIGNED_BITS else number


def _signed(number: int, bits: int) -> int:
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


def _real(code: str, number: float) -> float | str:
    """What JSON cannot hold is spelt out. A Float has no more digits than it needs."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    if code == "f" and abs(number) < 1e38:
        for digits in range(6, 10):
            short = float(f"{number:.{digits}g}")
            if struct.pack("<f", short) == struct.pack("<f", number):
                return short
    return number


def _array(datatype: int, raw: bytes) -> Any:
    if datatype == DataType.StringArray:
        return _text(raw).split("\0")[:-1]
    if datatype == DataType.BooleanArray:
        bits = "".join(f"{byte:08b}" for byte in raw[4:])
        return [bit == "1" for bit in bits[: int.from_bytes(raw[:4], "little")]]
    if datatype == DataType.DateTimeArray:
        return [_integer(DataType.DateTime, number) for (number,) in struct.iter_unpack("<Q", raw)]
    if datatype not in ELEMENT_CODES:
        return base64.b64encode(raw).decode()
    code = ELEMENT_CODES[DataType(datatype)]
    return [_real(code, number) if code in "fd" else number for (number,) in struct.iter_unpack(f"<{code}", raw)]
