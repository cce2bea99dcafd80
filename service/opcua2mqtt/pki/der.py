"""Just enough of ASN.1's encoding (X.690) to find the parts of a certificate."""

from collections.abc import Iterator
from typing import NamedTuple

BOOLEAN = 0x01
SEQUENCE = 0x30
EXTENSIONS = 0xA3  # the field of a TBSCertificate that holds them


class Element(NamedTuple):
    """One encoded value."""

    tag: int
    content: bytes
    whole: bytes  # with its tag and length


def elements(data: bytes) -> Iterator[Element]:
    """Values laid end to end. Raises ValueError where one is cut short."""
    while data:
        start = 2
        length = int.from_bytes(data[1:2])
        if length & 0x80:
            start += length & 0x7F
            length = int.from_bytes(data[2:start])
        if (end := start + length) > len(data):
            raise ValueError("it ends in the middle of a field")
        yield Element(data[0], data[start:end], data[:end])
        data = data[end:]


def fields(sequence: bytes) -> list[Element]:
    """What one whole SEQUENCE holds. Raises ValueError."""
    (outer,) = elements(sequence)
    return list(elements(outer.content))


def encode(tag: int, *parts: bytes) -> bytes:
    content = b"".join(parts)
    if len(content) < 0x80:
        return bytes((tag, len(content))) + content
    length = len(content).to_bytes((len(content).bit_length() + 7) // 8)
    return bytes((tag, 0x80 | len(length))) + length + content
