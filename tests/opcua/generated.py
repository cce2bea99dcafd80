"""Generated values as (wire bytes, expected JSON), encoded from Part 6, 5.2 with none of our code or asyncua's."""

import base64
import math
import struct
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction

from hypothesis import strategies as st


@dataclass
class Encoded:
    wire: bytes
    json: object
    unsupported: bool = False


def number(value, size, signed=False):
    return value.to_bytes(size, "little", signed=signed)


def sized(raw):
    return number(-1, 4, signed=True) if raw is None else number(len(raw), 4) + raw


def float_of(bits):
    return struct.unpack("<f", number(bits, 4))[0]


def shortest_by_search(bits):
    """In exact arithmetic: the nearest of the decimals with fewest digits that round to this Float."""
    x, magnitude = float_of(bits), bits & 0x7FFF_FFFF
    if not math.isfinite(x):
        return None
    if x == 0:
        return x
    exact = Fraction(abs(x))
    above = Fraction(2**128) if magnitude == 0x7F7F_FFFF else Fraction(float_of(magnitude + 1))
    low, high = (exact + Fraction(float_of(magnitude - 1))) / 2, (exact + above) / 2
    for digits in range(1, 10):
        near = [Context(digits, rounding).create_decimal(Decimal(abs(x))) for rounding in (ROUND_FLOOR, ROUND_CEILING)]
        fitting = [d for d in near if low < Fraction(d) < high or (bits % 2 == 0 and Fraction(d) in (low, high))]
        if fitting:
            best = min(fitting, key=lambda d: (abs(Fraction(d) - exact), d.as_tuple().digits[-1] % 2))
            return math.copysign(float(best), x)
    raise AssertionError("nine digits are always enough")


def _integers(size, signed):
    low = -(2 ** (8 * size - 1)) if signed else 0
    return st.integers(low, low + 2 ** (8 * size) - 1).map(lambda n: Encoded(number(n, size, signed), n))


def _float(bits):
    short = shortest_by_search(bits)
    return Encoded(number(bits, 4), short, short is None)


def _double(x):
    return Encoded(struct.pack("<d", x), x if math.isfinite(x) else None, not math.isfinite(x))


def _time(moment):
    ticks = (moment - datetime(1601, 1, 1)) // timedelta(microseconds=1) * 10
    return Encoded(number(ticks, 8), f"{moment:%Y-%m-%dT%H:%M:%S.%f}Z")


def _guid(guid):
    fields = number(guid.time_low, 4) + number(guid.time_mid, 2) + number(guid.time_hi_version, 2)
    return Encoded(fields + guid.bytes[8:], str(guid))


def _node(namespace, form, letter, identifier):
    prefix = f"ns={namespace};" if namespace else ""
    return Encoded(bytes([form]) + number(namespace, 2) + identifier.wire, f"{prefix}{letter}={identifier.json}")


_texts = st.text(max_size=8).map(lambda text: Encoded(sized(text.encode()), text))
_blobs = st.binary(max_size=8).map(lambda raw: Encoded(sized(raw), base64.b64encode(raw).decode()))
_null = st.just(Encoded(sized(None), None))
_namespaces = st.integers(0, 0xFFFF)
_node_ids = st.one_of(
    st.integers(0, 255).map(lambda n: Encoded(bytes([0, n]), f"i={n}")),
    st.integers(0, 0xFFFF).map(lambda n: Encoded(bytes([1, 7]) + number(n, 2), f"ns=7;i={n}")),
    st.builds(_node, _namespaces, st.just(2), st.just("i"), _integers(4, False)),
    st.builds(_node, _namespaces, st.just(3), st.just("s"), _texts),
    st.builds(_node, _namespaces, st.just(4), st.just("g"), st.uuids().map(_guid)),
    st.builds(_node, _namespaces, st.just(5), st.just("b"), _blobs),
)

SCALARS = {
    1: st.integers(0, 255).map(lambda n: Encoded(bytes([n]), n != 0)),
    **{2 + 2 * power + unsigned: _integers(2**power, not unsigned) for power in range(4) for unsigned in (0, 1)},
    10: st.floats(width=32).map(lambda x: _float(int.from_bytes(struct.pack("<f", x), "little"))),
    11: st.floats().map(_double),
    12: _texts | _null,
    13: st.datetimes(datetime(1601, 1, 1)).map(_time),
    14: st.uuids().map(_guid),
    15: _blobs | _null,
    16: _texts,
    17: _node_ids,
    18: _node_ids | st.just(Encoded(b"\xc0\x05" + sized(b"urn:a;b") + number(3, 4), "svr=3;nsu=urn:a%3Bb;i=5")),
    19: st.just(Encoded(number(0x808C_0480, 4), "BadSensorFailure")),
    20: _texts.map(lambda text: Encoded(b"\2\0" + text.wire, None, True)),
    21: _texts.map(lambda text: Encoded(b"\3" + sized(b"en") + text.wire, text.json)),
    22: st.binary(max_size=8).map(lambda body: Encoded(b"\1\2\7\0\1" + sized(body), None, True)),
    25: st.just(Encoded(b"\x71" + bytes(4) + sized(b"why") + bytes(4) + b"\x02" + bytes(4), None, True)),
}


def _array(type_id, elements, rows=None):
    wire = number(len(elements), 4) + b"".join(element.wire for element in elements)
    json, unsupported = [element.json for element in elements], any(element.unsupported for element in elements)
    if not rows or not elements or len(elements) % rows:
        return Encoded(bytes([type_id | 0x80]) + wire, json, unsupported)
    width = len(elements) // rows
    dimensions = number(2, 4) + number(rows, 4) + number(width, 4)
    nested = [json[row * width : (row + 1) * width] for row in range(rows)]
    return Encoded(bytes([type_id | 0xC0]) + wire + dimensions, nested, unsupported)


def _variants_of(type_id):
    scalars = SCALARS[type_id]
    return st.one_of(
        scalars.map(lambda value: Encoded(bytes([type_id]) + value.wire, value.json, value.unsupported)),
        st.builds(_array, st.just(type_id), st.lists(scalars, max_size=6), st.integers(0, 3)),
        st.just(Encoded(bytes([type_id | 0x80]) + sized(None), None)),
    )


variants = st.recursive(
    st.one_of(st.just(Encoded(b"\0", None)), *map(_variants_of, SCALARS)),
    lambda inner: st.lists(inner, max_size=3).map(lambda elements: _array(24, elements)),
    max_leaves=4,
)


@dataclass
class DataValue:
    value: Encoded | None
    status: int | None
    source: int | None
    source_picoseconds: int | None
    server: int | None
    server_picoseconds: int | None

    @property
    def wire(self):
        fields = [
            (0x02, self.status, 4),
            (0x04, self.source, 8),
            (0x10, self.source_picoseconds, 2),
            (0x08, self.server, 8),
            (0x20, self.server_picoseconds, 2),
        ]
        present = [field for field in fields if field[1] is not None]
        mask = sum(bit for bit, _, _ in present) + (self.value is not None)
        value = self.value.wire if self.value else b""
        return bytes([mask]) + value + b"".join(number(n, size) for _, n, size in present)


def _optional(highest):
    return st.none() | st.integers(0, highest)


_plain_numbers = st.sampled_from(range(1, 12)).flatmap(
    lambda type_id: SCALARS[type_id].map(lambda v: Encoded(bytes([type_id]) + v.wire, v.json, v.unsupported))
)
_ticks, _picoseconds = _optional(2**63 - 1), _optional(9999)
data_values = st.builds(
    DataValue, st.none() | _plain_numbers | variants, _optional(2**32 - 1), _ticks, _picoseconds, _ticks, _picoseconds
)


def read_body(values):
    return number(len(values), 4) + b"".join(values) + sized(None)


def notification_body(values, sequence=7):
    """A NotificationMessage whose values have the handles 100, 101 and so on."""
    changes = read_body([number(100 + i, 4) + value for i, value in enumerate(values)])
    return number(sequence, 4) + number(1234, 8) + number(1, 4) + b"\1\0" + number(811, 2) + b"\1" + sized(changes)
