"""Payloads and their metrics (6.4.5 to 6.4.9), as bytes that are put together and taken apart cheaply.

A metric is a head and a body. The head is its name and data type. The body is its timestamp, any quality, and its
value, in that order. A stored message is a run of such metrics, and so a whole payload but for its timestamp and `seq`.
To send one under an alias or as history, only its head is swapped.
"""

import struct
from collections.abc import Iterable, Sequence

from opcua2mqtt.model import TagInfo, now_us
from opcua2mqtt.sparkplug.datatypes import DataType
from opcua2mqtt.sparkplug.protobuf import number_field, read_varint, sized_field, varint

NULL = number_field(7, 1)  # in place of a value
HISTORICAL = number_field(5, 1)
PAYLOAD_OVERHEAD = 14  # the most bytes of a payload's timestamp and `seq`

Property = tuple[str, bytes]  # a key, and its PropertyValue

_METRIC_KEY = b"\x12"
_STARTS = [_METRIC_KEY + varint(size) for size in range(512)]
_PROPERTIES_KEY = 0x4A


def properties_field(properties: Sequence[Property]) -> bytes:
    if not properties:
        return b""
    keys = [sized_field(1, key.encode()) for key, _ in properties]
    return sized_field(9, b"".join([*keys, *(sized_field(2, value) for _, value in properties)]))


def _quality(code: int) -> Property:
    return "Quality", number_field(1, DataType.Int32) + number_field(3, code)


BAD = properties_field([_quality(0)])
STALE = properties_field([_quality(500)])
_QUALITIES = {BAD: _quality(0), STALE: _quality(500)}


def properties_of(info: TagInfo) -> tuple[Property, ...]:
    """What a birth says about a tag."""

    def text(value: str) -> bytes:
        return number_field(1, DataType.String) + sized_field(8, value.encode())

    def double(value: float) -> bytes:
        return number_field(1, DataType.Double) + struct.pack("<Bd", 0x31, value)

    properties = []
    if info.unit:
        properties.append(("engUnit", text(info.unit)))
    if info.range:
        properties += [("engLow", double(info.range[0])), ("engHigh", double(info.range[1]))]
    if info.description:
        properties.append(("Documentation", text(info.description)))
    return tuple(properties)


def head_of(name: str, datatype: DataType) -> bytes:
    return sized_field(1, name.encode()) + number_field(4, datatype)


def name_of(head: bytes) -> str:
    _, start = read_varint(head, 1)
    return head[start:-2].decode()


def alias_field(alias: int) -> bytes:
    return number_field(2, alias)


def head_by_alias(head: bytes, alias: int) -> bytes:
    """The data type stays, since some decoders cannot do without it."""
    return alias_field(alias) + head[-2:]


def timestamp_field(milliseconds: int) -> bytes:
    return b"\x18" + varint(milliseconds)


def now_field() -> bytes:
    return timestamp_field(now_us() // 1000)


def timestamp_of(body: bytes) -> int:
    return read_varint(body, 1)[0]


def null_body(body: bytes) -> bytes:
    """For the same moment, but bad and without a value."""
    return body[: read_varint(body, 1)[1]] + BAD + NULL


def birth_body(body: bytes, properties: Sequence[Property], *, stale: bool) -> bytes:
    """The body with these properties beside its quality. Not every decoder merges two sets of them."""
    if not (properties or stale):
        return body
    _, start = read_varint(body, 1)
    end = start + 2 + body[start + 1] if body[start] == _PROPERTIES_KEY else start
    quality = body[start:end] or (STALE if stale else b"")
    return body[:start] + properties_field([*properties, _QUALITIES[quality]] if quality else properties) + body[end:]


def framed(metrics: Iterable[bytes]) -> list[bytes]:
    """Each head with its body, as a field of a payload."""
    starts = _STARTS
    limit = len(starts)
    return [(starts[size] if (size := len(each)) < limit else _METRIC_KEY + varint(size)) + each for each in metrics]


def heads_and_bodies(stored: bytes) -> list[tuple[bytes, bytes]]:
    """The metrics of a stored message."""
    metrics = []
    pos = 0
    while pos < len(stored):
        size = stored[pos + 1]
        if size < 128:
            start = pos + 2
            body_start = start + stored[start + 1] + 4
        else:
            size, start = read_varint(stored, pos + 1)
            name_size, name_start = read_varint(stored, start + 1)
            body_start = name_start + name_size + 2
        pos = start + size
        metrics.append((stored[start:body_start], stored[body_start:pos]))
    return metrics


def runs(metrics: Sequence[bytes], most_bytes: int) -> list[Sequence[bytes]]:
    """Divides framed metrics among payloads. Only one that is larger by itself makes a run above `most_bytes`."""
    found = []
    start = 0
    size = 0
    for index, own_size in enumerate(map(len, metrics)):
        size += own_size
        if size > most_bytes and index > start:
            found.append(metrics[start:index])
            start = index
            size = own_size
    return [*found, metrics[start:]] if metrics else []


def payload(metrics: bytes, seq: int | None) -> bytes:
    """`metrics` are framed. Only NDEATH has no `seq`."""
    return number_field(1, now_us() // 1000) + metrics + (b"" if seq is None else number_field(3, seq))
