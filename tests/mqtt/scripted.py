"""A broker that does as a test says, for what Mosquitto cannot be made to do or to show."""

import asyncio
from typing import NamedTuple


class Published(NamedTuple):
    topic: str
    qos: int
    retain: bool
    packet_id: bytes
    size: int
    rest: bytes  # properties and payload


HANG_UP, IGNORE = "hang up", "ignore"


class ScriptedBroker:
    """`answer` gives a reason code for each PUBLISH, or HANG_UP or IGNORE. `properties` are those of the CONNACK."""

    def __init__(self, properties=b"", answer=lambda published: 0):
        self.properties, self.answer = properties, answer
        self.published, self.accepted, self.kinds = [], [], []
        self.connections = 0
        self.writer = None

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"mqtt://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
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
        try:
            while self._take(*await _read_packet(reader)):
                pass
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()

    def _take(self, first, body):
        self.kinds.append(kind := first >> 4)
        if kind == 1:
            properties = bytes([len(self.properties)]) + self.properties if body[6] == 5 else b""
            self.writer.write(bytes([0x20, 2 + len(properties), 0, 0]) + properties)
        elif kind == 3:
            qos, end = first >> 1 & 3, 2 + int.from_bytes(body[:2])
            start = end + (2 if qos else 0)
            published = Published(body[2:end].decode(), qos, bool(first & 1), body[end:start], len(body), body[start:])
            self.published.append(published)
            if (answer := self.answer(published)) == HANG_UP:
                return False
            if answer != IGNORE:
                self.acknowledge(published, answer)
        elif kind == 6:
            self.writer.write(b"\x70\x02" + body[:2])
        elif kind == 12:
            self.writer.write(b"\xd0\0")
        return kind != 14


async def _read_packet(reader):
    first, length, shift, byte = (await reader.readexactly(1))[0], 0, 0, 128
    while byte & 128:
        byte = (await reader.readexactly(1))[0]
        length, shift = length | (byte & 127) << shift, shift + 7
    return first, await reader.readexactly(length)
