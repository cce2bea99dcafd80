"""As much of Protocol Buffers' wire format as Sparkplug needs."""

from collections.abc import Iterator

UINT64 = 2**64 - 1

_VARINT = 0  # wire types, as is the next
_SIZED = 2
_FIXED_SIZES = {1: 8, 5: 4}
_SMALL = [bytes((number,)) for number in range(128)]


class Malformed(ValueError):
    """The bytes are not what they were taken for."""


def varint(number: int) -> bytes:
    if number < 128:
        return _SMALL[number]
    encoded = []
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def number_field(field: int, number: int) -> bytes:
    return varint(field << 3 | _VARINT) + varint(number & UINT64)


def sized_field(field: int, content: bytes) -> bytes:
    return varint(field << 3 | _SIZED) + varint(len(content)) + content


def read_varint(data: bytes, pos: int) -> tuple[int, int]:
    """The number, and the position after it."""
    number = 0
    for place, byte in enumerate(data[pos : pos + 10]):
        number |= (byte & 127) << 7 * place
        if byte < 128:
            return number & UINT64, pos + place + 1
    raise Malformed("a number has no end")


def read_fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    """Each field's number, with its value: an integer for a varint, and bytes for any other."""
    pos = 0
    while pos < len(data):
        key, pos = read_varint(data, pos)
        wire_type = key & 7
        if wire_type == _VARINT:
            number, pos = read_varint(data, pos)
            yield key >> 3, number
            continue
        if wire_type == _SIZED:
            size, pos = read_varint(data, pos)
        elif wire_type in _FIXED_SIZES:
            size = _FIXED_SIZES[wire_type]
        else:
            raise Malformed(f"a field has the unknown wire type {wire_type}")
        if pos + size > len(data):
            raise Malformed("a field is longer than the payload")
        yield key >> 3, data[pos : pos + size]
        pos += size
