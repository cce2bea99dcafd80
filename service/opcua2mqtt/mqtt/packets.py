"""From a stored message to PUBLISH packets that the broker can take. No I/O.

They are encoded here because paho spends more on a message's properties than we do on decoding its values.
"""

from collections.abc import Iterable
from functools import lru_cache, partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import orjson

from opcua2mqtt.formats import events
from opcua2mqtt.formats.attributes import LISTS, embed
from opcua2mqtt.formats.split import Piece, split
from opcua2mqtt.model import SEQ, Stored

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


# The fields of a Packet. A plain tuple is made in a tenth of the time, which counts where each value is a message.
BarePacket = tuple[int, bytes, bytes]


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
_SEQ_START = b"\x26" + _text(SEQ.encode())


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
    """Without their length."""
    parts = [_CONTENT_TYPE]
    for name, value in attributes.items():
        if name == SEQ:  # it is never the same
            parts += (_SEQ_START, len(value).to_bytes(2), value.encode())
        else:
            parts.append(_user_property(name, value) if name in LISTS else _recurring_property(name, value))
    return b"".join(parts)


@lru_cache(maxsize=4096)
def _before_topic(qos: int, retain: bool, topic_size: int, tail_size: int) -> bytes:
    remaining = 2 + topic_size + (2 if qos else 0) + tail_size
    return bytes((0x30 | qos << 1 | retain,)) + _length(remaining) + topic_size.to_bytes(2)


@lru_cache(maxsize=1024)
def _before_seq(shared_attributes: tuple[tuple[str, str], ...], digits: int) -> bytes:
    """All of the properties but the digits of `opcua.seq`, which comes last."""
    properties = _properties(dict(shared_attributes)) + _SEQ_START + digits.to_bytes(2)
    return _length(len(properties) + digits) + properties


def packet(terms: Terms, topic: str, payload: bytes, attributes: dict[str, str], qos: int, retain: bool) -> Packet:
    qos = min(qos, terms.max_qos)
    name = topic.encode()
    tail = payload
    if terms.version5:
        properties = _properties(attributes)
        tail = _length(len(properties)) + properties + payload
    return Packet(qos, _before_topic(qos, retain and terms.retain, len(name), len(tail)) + name, tail)


def _render(message: Stored, terms: Terms, piece: Piece) -> Packet:
    embedded = (message.embed or not terms.version5) and message.payload  # only an empty payload clears a topic
    payload, attributes = (embed(*piece), {}) if embedded else piece
    return packet(terms, message.topic, payload, attributes, message.qos, message.retain)


def whole_packets(messages: Iterable[Stored], terms: Terms) -> list[BarePacket]:
    """One packet for each message, whatever its size. What a run of messages has in common is encoded once."""
    packets: list[BarePacket] = []
    for (shared, qos, retain, embedded), run in groupby(messages, _in_common):
        qos = min(qos, terms.max_qos)
        retain = retain and terms.retain
        embedded = embedded or not terms.version5
        digits = 0
        before_seq = b""
        for message in run:
            if embedded or message.own_attributes or not message.seq:
                packets.append(_render(message, terms, Piece(message.payload, message.attributes)))
                continue
            seq = b"%d" % message.seq
            if len(seq) != digits:
                digits = len(seq)
                before_seq = _before_seq(tuple(shared.items()), digits)
            name = message.topic.encode()
            tail = before_seq + seq + message.payload
            packets.append((qos, _before_topic(qos, retain, len(name), len(tail)) + name, tail))
    return packets


_in_common = attrgetter("shared_attributes", "qos", "retain", "embed")


def packet_sizes(packets: Iterable[BarePacket]) -> list[int]:
    return [len(head) + len(tail) + (2 if qos else 0) for qos, head, tail in packets]


def packets_for(message: Stored, terms: Terms, limit: int, limit_alone: int) -> tuple[list[Packet], list[str]]:
    """The packets, and the names of values that had to be left out.

    No packet is above `limit`, except one that holds a single value, which may reach `limit_alone`.
    """
    render = partial(_render, message, terms)
    whole = Piece(message.payload, message.attributes)
    if (single := render(whole)).size <= limit:
        return [single], []
    if message.retain and not message.values:
        if single.size <= limit_alone or not message.payload:
            return [single], []
        if message.payload.startswith(events.LIST_START):
            shorter = events.shorten_list(
                whole.payload, lambda each: render(Piece(each, whole.attributes)).size <= limit
            )
            if (cut := render(Piece(shorter, whole.attributes))).size <= limit:
                return [cut], []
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
    if tag_name == events.EVENT:
        piece, too_large = events.shorten_event(whole, fits)
        return ([render(piece)], too_large) if fits(piece) else ([], ["(event)"])
    pieces, too_large = split(whole, fits, tag_name)
    return [render(piece) for piece in pieces], too_large
