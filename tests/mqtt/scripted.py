"""A broker that does as a test says, for what Mosquitto cannot be made to do or to show."""

import asyncio
import time
from typing import NamedTuple


class Connect(NamedTuple):
    """A CONNECT."""

    client_id: str
    keepalive: int
    will: str  # "retained", "unretained" or "none"
    will_topic: str | None


class Published(NamedTuple):
    """A PUBLISH."""

    topic: str
    qos: int
    retain: bool
    packet_id: bytes
    size: int
    rest: bytes  # properties and payload
    at: float


HANG_UP = "hang up"
IGNORE = "ignore"
ACCEPT_AND_HANG_UP = "accept and hang up"


class ScriptedBroker:
    """`answer` gives a reason code for each PUBLISH, or HANG_UP or IGNORE. `properties` are those of the CONNACK.

    `admit` gives a reason code for each CONNECT, or HANG_UP or ACCEPT_AND_HANG_UP. A `strict` broker hangs up when no
    whole packet has come for one and a half keep-alives.
    """

    def __init__(self, properties=b"", answer=lambda published: 0, admit=lambda connect: 0, strict=False):
        self.properties = properties
        self.answer = answer
        self.admit = admit
        self.strict = strict
        self.hangs_up_after_refusal = False
        self.connects = []
        self.published = []
        self.accepted = []
        self.kinds = []
        self.wills_fired = []
        self.connections = 0
        self.writer = None

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        if self.writer:
            self.writer.close()

    def on(self, topic):
        return [published for published in self.accepted if published.topic == topic]

    def acknowledge(self, published, reason=0):
        if reason < 0x80:
            self.accepted.append(published)
        if published.qos:
            body = published.packet_id + (bytes([reason]) if reason else b"")
            self.writer.write(bytes([0x40 if published.qos == 1 else 0x50, len(body)]) + body)

    async def _serve(self, reader, writer):
        self.connections += 1
        self.writer = writer
        connect = None
        try:
            _, body = await _read_packet(reader)
            self.connects.append(connect := _parse_connect(body))
            if not self._admit(connect, version5=body[6] == 5):
                connect = None
                return
            going_on = True
            while going_on:
                async with asyncio.timeout(1.5 * connect.keepalive if self.strict else None):
                    first, body = await _read_packet(reader)
                self.writer = writer
                going_on = self._take(first, body)
            if first >> 4 == 14:
                connect = None
        except (asyncio.IncompleteReadError, ConnectionError, TimeoutError):
            pass
        finally:
            if connect and connect.will_topic:
                self.wills_fired.append(connect.will_topic)
            writer.close()

    def _admit(self, connect, version5):
        if (code := self.admit(connect)) != HANG_UP:
            properties = bytes([len(self.properties)]) + self.properties if version5 else b""
            sent_code = 0 if code == ACCEPT_AND_HANG_UP else code
            self.writer.write(bytes([0x20, 2 + len(properties), 0, sent_code]) + properties)
        return code == 0

    def _take(self, first, body):
        self.kinds.append(kind := first >> 4)
        if kind == 3:
            qos = first >> 1 & 3
            end = 2 + int.from_bytes(body[:2])
            start = end + (2 if qos else 0)
            topic = body[2:end].decode()
            published = Published(
                topic, qos, bool(first & 1), body[end:start], len(body), body[start:], time.monotonic()
            )
            self.published.append(published)
            if (answer := self.answer(published)) == HANG_UP:
                return False
            if answer != IGNORE:
                self.acknowledge(published, answer)
                return answer < 0x80 or not self.hangs_up_after_refusal
        elif kind == 6:
            self.writer.write(b"\x70\x02" + body[:2])
        elif kind == 12:
            self.writer.write(b"\xd0\0")
        return kind != 14


def _parse_connect(body):
    def after_properties(start):
        return start + 1 + body[start] if body[6] == 5 else start

    def text(start):
        end = start + 2 + int.from_bytes(body[start : start + 2])
        return body[start + 2 : end].decode(), end

    flags = body[7]
    keepalive = int.from_bytes(body[8:10])
    client_id, end = text(after_properties(10))
    if not flags & 0x04:
        return Connect(client_id, keepalive, "none", None)
    return Connect(client_id, keepalive, "retained" if flags & 0x20 else "unretained", text(after_properties(end))[0])


def numbers(published):
    """The value `n` of each message."""
    return [int(one.rest.partition(b'{"n": ')[2].partition(b",")[0]) for one in published]


async def _read_packet(reader):
    first = (await reader.readexactly(1))[0]
    length = 0
    shift = 0
    byte = 128
    while byte & 128:
        byte = (await reader.readexactly(1))[0]
        length = length | (byte & 127) << shift
        shift = shift + 7
    return first, await reader.readexactly(length)
