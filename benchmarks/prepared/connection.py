"""One TCP connection: chunks in and out (OPC UA Part 6, 6.7 and 7.1), and each request to its service."""

import asyncio
import contextlib
import itertools
import struct
from typing import NamedTuple

from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import nodeid_from_binary, struct_from_binary, struct_to_binary

from benchmarks.prepared import handshake
from benchmarks.prepared.browsing import browse
from benchmarks.prepared.responses import now_ticks
from benchmarks.prepared.subscription import Subscription

_CHUNK = 65_535
_HEADER = struct.Struct("<4sIIIII")  # kind, size, channel, token, sequence number, request id


class _Request(NamedTuple):
    id: int
    handle: int


class Connection:
    def __init__(self, plant, reader, writer):
        self._plant, self._reader, self._writer = plant, reader, writer
        self._numbers = itertools.count(1)
        self._has_session = False
        self._subscription = None

    async def serve(self):
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            await self._read_requests()
        if self._subscription:
            self._subscription.close()
        self._writer.close()

    async def _read_requests(self):
        parts = []
        while True:
            kind, size = struct.unpack("<4sI", await self._reader.readexactly(8))
            data = await self._reader.readexactly(size - 8)
            if kind == b"HELF":
                self._writer.write(struct.pack("<4s6I", b"ACKF", 28, 0, _CHUNK, _CHUNK, 1 << 26, 4096))
            elif kind == b"OPNF":
                self._open(Buffer(data[4:]))
            elif kind == b"MSGC":
                parts.append(data[16:])
            elif kind == b"MSGF":
                self._dispatch(*struct.unpack_from("<12xI", data), Buffer(b"".join([*parts, data[16:]])))
                parts.clear()
            else:
                return

    def _open(self, body):
        struct_from_binary(ua.AsymmetricAlgorithmHeader, body)
        _, request_id = struct.unpack("<II", body.read(8))
        nodeid_from_binary(body)
        handle = struct_from_binary(ua.RequestHeader, body).RequestHandle
        policy = handshake.POLICY.encode()
        data = struct.pack(f"<Ii{len(policy)}siiII", 1, len(policy), policy, -1, -1, next(self._numbers), request_id)
        data += self._by_asyncua(handshake.open_secure_channel, handle, body)
        self._writer.write(struct.pack("<4sI", b"OPNF", 8 + len(data)) + data)

    def _dispatch(self, request_id, body):
        service = nodeid_from_binary(body).Identifier
        request = _Request(request_id, struct_from_binary(ua.RequestHeader, body).RequestHandle)
        self._has_session |= service == ua.ObjectIds.CreateSessionRequest_Encoding_DefaultBinary
        if not self._has_session and service != ua.ObjectIds.GetEndpointsRequest_Encoding_DefaultBinary:
            self._send(request, self._by_asyncua(handshake.no_session, request.handle, body))
        elif service == ua.ObjectIds.PublishRequest_Encoding_DefaultBinary:
            self._subscription.publish(request, bytes(body))
        elif service == ua.ObjectIds.CreateMonitoredItemsRequest_Encoding_DefaultBinary:
            self._respond(request, "CreateMonitoredItems", self._subscription.create_items(bytes(body)))
        elif service == ua.ObjectIds.BrowseRequest_Encoding_DefaultBinary:
            self._respond(request, "Browse", browse(self._plant.names, body))
        elif service == ua.ObjectIds.CreateSubscriptionRequest_Encoding_DefaultBinary:
            self._subscription = Subscription(self._plant, self._respond)
            self._respond(request, "CreateSubscription", self._subscription.create(body))
        else:
            answer = handshake.SERVICES.get(service, handshake.unsupported)
            self._send(request, self._by_asyncua(answer, request.handle, body))

    def _by_asyncua(self, answer, handle, body):
        response = answer(body, self._plant.url)
        response.ResponseHeader.RequestHandle = handle
        return struct_to_binary(response)

    def _respond(self, request, service, *parts):
        type_id = getattr(ua.ObjectIds, f"{service}Response_Encoding_DefaultBinary")
        header = struct.pack("<BBHqIIBi3x", 1, 0, type_id, now_ticks(), request.handle, 0, 0, 0)
        self._send(request, b"".join([header, *parts]))

    def _send(self, request, body):
        view, room, chunks = memoryview(body), _CHUNK - _HEADER.size, []
        for start in range(0, len(body), room):
            part = view[start : start + room]
            kind = b"MSGF" if start + room >= len(body) else b"MSGC"
            chunks += _HEADER.pack(kind, _HEADER.size + len(part), 1, 1, next(self._numbers), request.id), part
        if not self._writer.is_closing():
            self._writer.write(b"".join(chunks))
