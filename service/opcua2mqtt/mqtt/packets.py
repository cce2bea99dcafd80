"""From a stored message to PUBLISH packets that the broker can take. No I/O.

They are encoded here because paho spends more on a message's properties than we do on decoding its values.
"""

from functools import lru_cache
from typing import NamedTuple

import orjson

from opcua2mqtt.formats.attributes import LISTS, embed
from opcua2mqtt.formats.split import Piece, split
from opcua2mqtt.model import Stored

MAX_PACKET = 268_435_455
PINGREQ = b"\xc0\x00"
PUBREL_SIZE = 4
_MAX_TEXT = 65_535


class Terms(NamedTuple):
    """What a broker takes, by its CONNACK and by our configuration."""

    version5: bool = True
    receive_maximum: int = 65_535
    max_packet: int = MAX_PACKET
    max_qos: int = 2
    retain: bool = True


class Packet(NamedTuple):
    """A PUBLISH, complete but for the packet id, which goes between the two parts unless the QoS is 0."""

    qos: int
    head: bytes
    tail: bytes

    @property
    def size(self) -> int:
        return len(self.head) + len(self.tail) + (2 if self.qos else 0)


def _text(raw: bytes) -> bytes:
    return len(raw).to_bytes(2) + raw


def _length(number: int) -> bytes:
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


_CONTENT_TYPE = b"\x03" + _text(b"application/json")
_SEQ = "opcua.seq"  # in every message, and never the same
_SEQ_START = b"\x26" + _text(_SEQ.encode())


def _user_property(name: str, value: str) -> bytes:
    """A list that is too long for one goes on in another of the same name."""
    start = b"\x26" + _text(name.encode())
    raw = value.encode()
    parts = []
    while len(raw) > _MAX_TEXT and name in LISTS:
        cut = raw.rindex(b",", 0, _MAX_TEXT + 1)  # names are far shorter than a property
        parts.append(start + _text(raw[:cut]))
        raw = raw[cut + 1 :]
    return b"".join([*parts, start, _text(raw)])


_recurring_property = lru_cache(maxsize=1024)(_user_property)


def _properties(attributes: dict[str, str]) -> bytes:
    parts = [_CONTENT_TYPE]
    for name, value in attributes.items():
        if name == _SEQ:
            parts += (_SEQ_START, len(value).to_bytes(2), value.encode())
        else:
            parts.append(_user_property(name, value) if name in LISTS else _recurring_property(name, value))
    joined = b"".join(parts)
    return _length(len(joined)) + joined


def packet(terms: Terms, topic: str, payload: bytes, attributes: dict[str, str], qos: int, retain: bool) -> Packet:
    qos = min(qos, terms.max_qos)
    name = _text(topic.encode())
    tail = _properties(attributes) + payload if terms.version5 else payload
    first = 0x30 | qos << 1 | (retain and terms.retain)
    return Packet(qos, bytes((first,)) + _length(len(name) + len(tail) + (2 if qos else 0)) + name, tail)


def packets_for(message: Stored, terms: Terms, limit: int, limit_alone: int) -> tuple[list[Packet], list[str]]:
    """The packets, and the names of values that had to be left out.

    No packet is above `limit`, except one that holds a single value, which may reach `limit_alone`.
    """
    embedded = (message.embed or not terms.version5) and message.payload  # only an empty payload clears a topic

    def render(piece: Piece) -> Packet:
        payload, attributes = (embed(*piece), {}) if embedded else piece
        return packet(terms, message.topic, payload, attributes, message.qos, message.retain)

    whole = Piece(message.payload, message.attributes)
    if (single := render(whole)).size <= limit:
        return [single], []
    if message.retain and not message.values:
        if single.size <= limit_alone or not message.payload:
            return [single], []
        # A snapshot cannot be retained in parts, and the one before it is no longer true.
        return [packet(terms, message.topic, b"", {}, message.qos, retain=True)], [message.topic]
    tag_name = message.tag_name

    def has_one_value(piece: Piece) -> bool:
        return tag_name is not None or len(orjson.loads(piece.payload).keys() - {"ts_us"}) == 1

    def fits(piece: Piece) -> bool:
        size = render(piece).size
        return size <= limit or (size <= limit_alone and has_one_value(piece))

    if fits(whole):
        return [single], []
    pieces, too_large = split(whole, fits, tag_name)
    return [render(piece) for piece in pieces], too_large
