"""A secure channel: opened, renewed, and used for requests that each have a deadline."""

import asyncio
import os
import socket
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from asyncua import ua
from asyncua.crypto.security_policies import SecurityPolicy

from opcua2mqtt.config import SourceConfig
from opcua2mqtt.errors import DecodeError, LinkError, ServiceError
from opcua2mqtt.model import EPOCH_TICKS, NodeId, now_us
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import Reader
from opcua2mqtt.opcua.wire.encode import Request
from opcua2mqtt.opcua.wire.replies import Reply, open_reply, parse
from opcua2mqtt.opcua.wire.transport import Transport

NO_SESSION = b"\0\0"
PROBE = encode.read([encode.read_value_id(NodeId(0, ua.ObjectIds.Server_ServerStatus_State))])

_LIFETIME_MS = 3_600_000
_MIN_LIFETIME_MS = 200
_SLOW_LINK_PATIENCE = 12  # times the timeout, for a response whose bytes keep coming


class NoAnswer(LinkError):
    """A request ran past its deadline."""


class Channel:
    """A secure channel over one connection. It numbers requests, gives them deadlines and renews its keys."""

    def __init__(self, transport: Transport, timeout: float) -> None:
        self.transport = transport
        self.timeout = timeout
        self.token = NO_SESSION  # the encoded authentication token that goes with each request
        # Our clock less the server's. It errs low, so a server time moved to our clock is never too late.
        self.clock_offset_us = 0
        self._handle = 0
        self._calls = 0  # that wait for their answers
        self._lifetime = 0.0

    @property
    def policy(self) -> SecurityPolicy:
        return self.transport.connection.security_policy

    def send(
        self, request: Request, timeout_hint: float = 0, kind: Any = ua.MessageType.SecureMessage
    ) -> "asyncio.Future[Reply]":
        self._handle = self._handle % 0xFFFF_FFFF + 1
        # In the server's time, because some servers refuse a request that seems old.
        ticks = (now_us() - self.clock_offset_us) * 10 + EPOCH_TICKS
        token = NO_SESSION if kind == ua.MessageType.SecureOpen else self.token
        header = encode.request_header(request.service, token, ticks, self._handle, timeout_hint)
        return self.transport.send(header + request.body, kind)

    async def call(
        self, request: Request, timeout: float | None = None, kind: Any = ua.MessageType.SecureMessage
    ) -> Reader:
        """Returns the response's body."""
        timeout = timeout or self.timeout
        sent_us = now_us()
        reply = await self.wait(self.send(request, timeout, kind), request.service, timeout)
        reader, server_us = open_reply(reply, request.service)
        if server_us is not None:
            self.clock_offset_us = sent_us - server_us
        return reader

    async def wait(self, future: "asyncio.Future[Reply]", service: str, timeout: float) -> Reply:
        self._calls += 1
        self.transport.read_at_once()
        try:
            for _ in range(_SLOW_LINK_PATIENCE):
                await asyncio.wait([future], timeout=timeout)
                if future.done():
                    return future.result()
                if not self.transport.receiving or time.monotonic() - self.transport.last_received > timeout / 2:
                    break
            raise NoAnswer(f"the server did not answer {service} within {timeout:g}s")
        finally:
            self._calls -= 1
            future.cancel()

    def read_on_beat(self, wanted: bool) -> None:
        """Lets Publish responses wait for the common beat, until the next call. A call's answer never waits."""
        if wanted and not self._calls:
            self.transport.read_on_beat()
        else:
            self.transport.read_at_once()

    async def sleep(self, seconds: float) -> None:
        """Raises as soon as the link fails."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.transport.failed.wait()
        self.raise_if_failed()

    async def wait_for(self, event: asyncio.Event, timeout: float | None = None) -> None:
        """Raises as soon as the link fails. For an event that work with deadlines of its own will set."""
        waits = [asyncio.create_task(either.wait()) for either in (event, self.transport.failed)]
        try:
            await asyncio.wait(waits, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
        self.raise_if_failed()

    def raise_if_failed(self) -> None:
        """Tells a refusal of one request, which a caller may get past, from the end of the link."""
        if self.transport.failure:
            raise self.transport.failure

    @asynccontextmanager
    async def alongside(self, work: Callable[[], Coroutine[Any, Any, None]]) -> AsyncIterator[None]:
        """Runs `work` during the block. Its failure fails the link, which the block notices at its next use.

        The block is not cancelled, because it may hold values that it has yet to store.
        """

        def ended(task: "asyncio.Task[None]") -> None:
            if not task.cancelled() and (error := task.exception()):
                self.transport.fail(error if isinstance(error, LinkError) else LinkError("a task has failed"))

        task = asyncio.create_task(work())
        task.add_done_callback(ended)
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])
            if not task.cancelled() and not isinstance(task.exception(), LinkError):
                task.result()

    async def take_token(self, request_type: Any) -> None:
        """Opens or renews the channel."""
        connection = self.transport.connection
        nonce = os.urandom(self.policy.secure_channel_nonce_length)

        def use_new_keys(reply: Reply) -> None:
            result = parse(open_reply(reply, "OpenSecureChannel")[0], ua.OpenSecureChannelResult)
            if len(result.ServerNonce or b"") < len(nonce):
                raise DecodeError("the server's nonce is too short for the security policy")
            token = result.SecurityToken
            token.CreatedAt = datetime.now(UTC)  # asyncua compares it with our clock, and a PLC's may be hours off
            token.RevisedLifetime = min(max(token.RevisedLifetime, _MIN_LIFETIME_MS), _LIFETIME_MS)
            self._lifetime = token.RevisedLifetime / 1000
            connection.set_channel(result, request_type, nonce)
            if request_type == ua.SecurityTokenRequestType.Renew:
                connection.revolve_tokens()

        self.transport.on_opened = use_new_keys
        parameters = ua.OpenSecureChannelParameters(0, request_type, self.policy.Mode, nonce, _LIFETIME_MS)
        await self.call(encode.from_asyncua("OpenSecureChannel", parameters), kind=ua.MessageType.SecureOpen)

    async def keep_renewed(self) -> None:
        while True:
            await asyncio.sleep(self._lifetime * 0.7)  # Part 4, 5.5.2.1 asks for it by three quarters
            await self.take_token(ua.SecurityTokenRequestType.Renew)
            # A server goes on with the old keys until it sees the new ones in use. Any answer will do.
            with suppress(ServiceError):
                await self.call(PROBE)


@asynccontextmanager
async def open_channel(config: SourceConfig, policy: SecurityPolicy, url: str | None = None) -> AsyncIterator[Channel]:
    """Always dials the configured host and port. `url` is what Hello names, if that is not the configured address."""
    transport = Transport(policy)
    channel = Channel(transport, config.request_timeout)
    try:
        await _dial(config, transport)
        await channel.wait(transport.hello(url or config.endpoint), "Hello", channel.timeout)
        await channel.take_token(ua.SecurityTokenRequestType.Issue)
        async with channel.alongside(channel.keep_renewed):
            yield channel
    finally:
        if transport.connection.is_open():
            with suppress(LinkError):
                channel.send(Request("CloseSecureChannel", b""), kind=ua.MessageType.SecureClose)
        transport.fail(LinkError("the connection is closed"))


async def _dial(config: SourceConfig, transport: Transport) -> None:
    address = f"{config.host}:{config.port}"
    try:
        async with asyncio.timeout(config.request_timeout):
            await asyncio.get_running_loop().create_connection(lambda: transport, config.host, config.port)
    except TimeoutError:
        raise NoAnswer(f"{address} did not answer within {config.request_timeout:g}s") from None
    except (socket.gaierror, UnicodeError):
        raise LinkError(f"the host name {config.host} does not resolve") from None
    except OSError as error:
        raise LinkError(f"cannot connect to {address}: {os.strerror(error.errno) if error.errno else error}") from None
