"""Frames on the socket, matched to requests. The only user of asyncua's private names.

asyncua's SecureConnection does the chunking and the cryptography. Its socket protocol is not used, because it
buffers a frame of any claimed size, hangs on an Abort chunk and hides why a server refused us.
"""

import asyncio
import os
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from asyncua import ua
from asyncua.common.connection import MessageChunk, SecureConnection, TransportLimits
from asyncua.common.utils import Buffer
from asyncua.crypto.security_policies import SecurityPolicy
from asyncua.ua.ua_binary import header_from_binary, uatcp_to_binary

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.errors import DecodeError, LinkError, ServiceError
from opcua2mqtt.model import MAX_RESPONSE_BYTES, now_us
from opcua2mqtt.opcua.wire.beat import COMMON_BEAT
from opcua2mqtt.opcua.wire.replies import ASYNCUA_FAULTS, Reply, error_from, open_reply

MAX_CHUNK_BYTES = 65535
_MIN_CHUNK_BYTES = 1024
_MAX_CHUNKS = MAX_RESPONSE_BYTES // 4096  # the smallest chunks that Part 6 allows fill a response with half as many
_HELLO = 0  # stands for the request id, which Hello does not have
_RESET = "the connection was reset"
_KINDS = (b"MSG", b"OPN", b"ACK", b"ERR")


class HungUpOnOpen(LinkError):
    """The server answered Hello, and hung up on the first OpenSecureChannel without giving a reason."""


class _Connection(SecureConnection):
    def _receive(self, msg: MessageChunk) -> Any:
        """Hands each checked chunk back, in place of collecting them."""
        self._check_incoming_chunk(msg)
        return msg


class Transport(asyncio.Protocol):
    """One TCP connection to a server. It sends requests as chunks, and joins the chunks of each response."""

    def __init__(self, policy: SecurityPolicy) -> None:
        self._limits = TransportLimits(MAX_CHUNK_BYTES, MAX_CHUNK_BYTES, 0, 0)
        self.connection = _Connection(policy, self._limits)
        self.failure: LinkError | None = None
        self.failed = asyncio.Event()
        # Called before the next frame is looked at, since that may already use the new keys.
        self.on_opened: Callable[[Reply], None] | None = None
        self.last_sent = self.last_received = time.monotonic()
        self._socket: asyncio.Transport | None = None
        self._on_beat: int | None = None  # the socket's descriptor, while the common beat reads it
        self._unread = b""
        self._unsent: list[bytes] | None = None
        self._chunks: list[bytes] = []
        self._chunk_bytes = 0
        self._chunks_of = 0
        self._request_id = 0
        self._waiting: dict[int, asyncio.Future[Reply]] = {}

    @property
    def receiving(self) -> bool:
        """Whether a response has begun and not ended."""
        return bool(self._unread or self._chunks)

    def hello(self, url: str) -> "asyncio.Future[Reply]":
        hello: Any = ua.Hello()
        hello.ReceiveBufferSize = hello.SendBufferSize = MAX_CHUNK_BYTES
        hello.MaxMessageSize = MAX_RESPONSE_BYTES
        hello.EndpointUrl = url
        return self._write(_HELLO, uatcp_to_binary(ua.MessageType.Hello, hello))

    def send(self, message: bytes, kind: Any = ua.MessageType.SecureMessage) -> "asyncio.Future[Reply]":
        # The limits in the server's Acknowledge hold for requests alone (Part 6, 7.1.2.4).
        limits = self._limits
        most = limits.max_message_size or len(message)
        if limits.max_chunk_count and kind == ua.MessageType.SecureMessage:
            crypto = self.connection.security_policy.symmetric_cryptography
            most = min(most, limits.max_chunk_count * MessageChunk.max_body_size(crypto, limits.max_send_buffer))
        if len(message) > most:
            raise ServiceError(StatusCodes.BadRequestTooLarge, f"the server takes no request above {most} bytes")
        self._request_id = self._request_id % 0xFFFF_FFFF + 1
        return self._write(self._request_id, self.connection.message_to_binary(message, kind, self._request_id))

    def _write(self, request_id: int, frames: bytes) -> "asyncio.Future[Reply]":
        if self.failure or self._socket is None:
            raise self.failure or LinkError("not connected")
        if self._unsent is None:
            self._socket.write(frames)
        else:
            self._unsent.append(frames)
        self.last_sent = time.monotonic()
        future = self._waiting[request_id] = asyncio.get_running_loop().create_future()
        return future

    @contextmanager
    def one_write(self) -> Iterator[None]:
        """Sends the block's requests together, which wakes the server once. The block must not wait."""
        unsent: list[bytes] = []
        self._unsent = unsent
        try:
            yield
        finally:
            self._unsent = None
            if unsent and self._socket is not None:
                self._socket.write(b"".join(unsent))

    def read_on_beat(self) -> None:
        """Takes the socket from the event loop. It goes back for the rest of a response that has begun."""
        if self._on_beat is None and self._socket and not (self.failure or self.receiving):
            self._socket.pause_reading()
            self._on_beat = self._socket.get_extra_info("socket").fileno()
            COMMON_BEAT.add(self._on_beat, self._read_what_waits)

    def read_at_once(self) -> None:
        if self._on_beat is not None:
            COMMON_BEAT.remove(self._on_beat)
            self._on_beat = None
            if self._socket:
                self._socket.resume_reading()

    def _read_what_waits(self) -> None:
        assert self._on_beat is not None
        try:
            data = os.read(self._on_beat, MAX_CHUNK_BYTES)
        except BlockingIOError:
            return
        except OSError:
            self.fail(LinkError(_RESET))
            return
        if data:
            self.data_received(data)
        if self.receiving or not data:  # the event loop also deals with the end of the stream
            self.read_at_once()

    def fail(self, error: LinkError) -> None:
        """Ends the connection at once, without waiting for a peer that may never read what is unsent."""
        self.failure = self.failure or error
        self.failed.set()
        self.read_at_once()
        if self._socket is not None:
            self._socket.abort()
        self._unread = b""
        self._chunks = []
        while self._waiting:
            self._answer(next(iter(self._waiting)), self.failure)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._socket = transport

    def connection_lost(self, exc: Exception | None) -> None:
        self._socket = None
        opening = self.on_opened is not None and not self.connection.is_open()
        failure = HungUpOnOpen if opening else LinkError
        self.fail(failure("the server closed the connection" if exc is None else _RESET))

    def data_received(self, data: bytes) -> None:
        self.last_received = time.monotonic()
        data = self._unread + data
        start = 0
        try:
            while len(data) - start >= 8:
                kind, part, size = struct.unpack_from("<3scI", data, start)
                if kind not in _KINDS or part not in b"FCA":
                    raise DecodeError("the peer does not speak OPC UA; check the port")
                if not 8 < size <= MAX_CHUNK_BYTES:
                    raise DecodeError(f"the server sent a frame of {size} bytes; the limit is {MAX_CHUNK_BYTES}")
                if len(data) - start < size:
                    break
                self._frame_received(kind, data[start : start + size])
                start += size
            self._unread = data[start:]
        except LinkError as error:
            self.fail(error)
        except ASYNCUA_FAULTS as error:
            # Without the text, which can quote whole chunks.
            self.fail(DecodeError(f"the server sent a frame that fails the channel's checks ({type(error).__name__})"))

    def _frame_received(self, kind: bytes, frame: bytes) -> None:
        if kind == b"ERR":
            raise error_from(frame[8:], "the server closed the connection")
        if kind == b"ACK":
            return self._acknowledged(frame)
        if kind == b"MSG" and not self.connection.is_open():
            # There are no keys yet, so this can only be a refusal in the clear. node-opcua sends such.
            open_reply(Reply(frame[24:], 0), "OpenSecureChannel")
            raise DecodeError("the server's answer to OpenSecureChannel is not secured")
        buffer = Buffer(frame)
        chunk = self.connection.receive_from_header_and_body(header_from_binary(buffer), buffer)
        request_id = chunk.SequenceHeader.RequestId
        if self._chunks and request_id != self._chunks_of:
            raise DecodeError("the server mixed the chunks of two responses")
        self._chunks_of = request_id
        self._chunks.append(chunk.Body)
        self._chunk_bytes += len(chunk.Body)
        if self._chunk_bytes > MAX_RESPONSE_BYTES or len(self._chunks) > _MAX_CHUNKS:
            limit = f"{MAX_RESPONSE_BYTES >> 20} MiB in {_MAX_CHUNKS} chunks"
            raise DecodeError(f"the server's response is larger than the limit of {limit}")
        if frame[3:4] == b"C":
            return None
        chunks = self._chunks
        self._chunks = []
        self._chunk_bytes = 0
        if frame[3:4] != b"F":
            return self._answer(request_id, error_from(chunk.Body, "the server aborted its response"))
        reply = Reply(b"".join(chunks), now_us())
        if kind == b"OPN" and self.on_opened is not None:
            on_opened = self.on_opened
            self.on_opened = None
            on_opened(reply)
        return self._answer(request_id, reply)

    def _acknowledged(self, frame: bytes) -> None:
        takes, _, max_message, max_chunks = struct.unpack_from("<4I", frame, 12)
        if _HELLO not in self._waiting or takes < _MIN_CHUNK_BYTES:
            raise DecodeError("the server's answer to Hello makes no sense")
        self._limits.max_send_buffer = min(takes, MAX_CHUNK_BYTES)
        self._limits.max_message_size = max_message
        self._limits.max_chunk_count = max_chunks
        self._answer(_HELLO, Reply(b"", now_us()))

    def _answer(self, request_id: int, outcome: Reply | LinkError) -> None:
        future = self._waiting.pop(request_id, None)
        if future is None or future.done():
            return
        if isinstance(outcome, Reply):
            future.set_result(outcome)
        else:
            future.set_exception(outcome)
            future.exception()  # nobody may be waiting any more, and asyncio would log that
