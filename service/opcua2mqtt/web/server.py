"""A read-only HTTP server, bounded in size, time and connections. h11 speaks the protocol.

A web framework would add about 13 MiB and 0.15 s to every start, for a handful of GET routes.
"""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from http import HTTPStatus
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import parse_qsl

import h11
import structlog

from opcua2mqtt.errors import BridgeError

MAX_REQUEST_BYTES = 32 * 1024  # a browser sends the cookies of every other service on the host
MAX_CONNECTIONS = 64
DEADLINE = 10.0  # seconds, from accepting a connection to the last byte of the answer
ACCEPT_PAUSE = 0.5  # seconds between attempts to accept while the system lacks descriptors or memory
WARNING_INTERVAL = 600.0  # seconds between two warnings of that

_COMMON_HEADERS = (
    ("Connection", "close"),
    ("Cache-Control", "no-store"),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "no-referrer"),
    (
        "Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
)

log = structlog.get_logger()


class Request(NamedTuple):
    """A GET or HEAD request, as a handler sees it."""

    path: str
    query: dict[str, str]
    headers: dict[bytes, bytes]  # names in lower case
    loopback_listener: bool


class Response(NamedTuple):
    """A handler's answer. The server adds the headers that all answers share."""

    status: int
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    headers: tuple[tuple[str, str], ...] = ()


Handler = Callable[[Request], Awaitable[Response]]


@asynccontextmanager
async def listen(host: str, port: int, handler: Handler) -> AsyncIterator[tuple[str, int]]:
    """Serves while entered. Gives the address that was bound."""
    with ExitStack() as closing:
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
            families = {address: family for family, _, _, _, address in found}
            listeners = [
                closing.enter_context(socket.create_server(address, family=family))
                for address, family in families.items()
            ]
        except OSError as error:
            raise BridgeError(
                f"Cannot listen on {host} port {port}: {_reason(error)}. "
                "Set http.listen (OPCUA2MQTT_HTTP__LISTEN) to a free address of this machine, or to off."
            ) from None
        server = _Server(listeners, handler)
        try:
            yield listeners[0].getsockname()[:2]
        finally:
            await server.stop()


def _reason(error: OSError) -> str:
    if isinstance(error, socket.gaierror) or not error.errno:
        return error.strerror or str(error)
    return os.strerror(error.errno)


class _Server:
    """Accepts connections from its creation until `stop`, and gives each a task.

    asyncio's own server is not used: with no file descriptor left, it logs a traceback and plans a retry for each
    place in its backlog, and each of those retries does the same.
    """

    def __init__(self, listeners: list[socket.socket], handler: Handler) -> None:
        self._handler = handler
        self._loopback = all(ip_address(listener.getsockname()[0]).is_loopback for listener in listeners)
        self._connections: dict[asyncio.Task[None], None] = {}  # oldest first
        self._accepting = [asyncio.create_task(self._accept(listener)) for listener in listeners]

    async def stop(self) -> None:
        tasks = [*self._accepting, *self._connections]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _accept(self, listener: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        listener.setblocking(False)
        quiet_until = loop.time()
        while True:
            try:
                connection, _ = await loop.sock_accept(listener)
                reader, writer = await asyncio.open_connection(sock=connection, limit=MAX_REQUEST_BYTES)
            except ConnectionError:
                continue  # the client left while it waited
            except OSError as error:
                if loop.time() >= quiet_until:
                    log.warning("http.cannot_accept", reason=_reason(error))
                    quiet_until = loop.time() + WARNING_INTERVAL
                await asyncio.sleep(ACCEPT_PAUSE)
            else:
                self._serve(reader, writer)

    def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._connections) >= MAX_CONNECTIONS:
            # The oldest makes room, so that idle connections cannot keep a probe out.
            oldest = next(iter(self._connections))
            del self._connections[oldest]
            oldest.cancel()

        def finish(task: asyncio.Task[None]) -> None:
            self._connections.pop(task, None)
            writer.transport.abort()
            if not task.cancelled() and task.exception():
                log.error("http.failed", exc_info=task.exception())

        task = asyncio.create_task(_converse(reader, writer, self._handler, self._loopback))
        self._connections[task] = None
        task.add_done_callback(finish)


async def _converse(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, handler: Handler, loopback: bool
) -> None:
    """One request and its answer."""
    http = h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_REQUEST_BYTES)
    with suppress(OSError):  # the client left, or was too slow (TimeoutError)
        async with asyncio.timeout(DEADLINE):
            try:
                while (event := http.next_event()) is h11.NEED_DATA:
                    http.receive_data(await reader.read(4096))
            except h11.RemoteProtocolError as error:
                refusal = f"Expected a plain HTTP request of at most {MAX_REQUEST_BYTES // 1024} KiB.\n"
                _write(writer, http, Response(error.error_status_hint, refusal.encode()))
            else:
                if not isinstance(event, h11.Request):
                    return
                _write(writer, http, await _answer(event, handler, loopback), with_body=event.method != b"HEAD")
            writer.close()
            await writer.wait_closed()


async def _answer(event: h11.Request, handler: Handler, loopback: bool) -> Response:
    if event.method not in (b"GET", b"HEAD"):
        return Response(405, b"This server is read-only.\n", headers=(("Allow", "GET, HEAD"),))
    path, _, query = event.target.decode("latin-1").partition("?")
    return await handler(Request(path, dict(parse_qsl(query)), dict(event.headers), loopback))


def _write(writer: asyncio.StreamWriter, http: h11.Connection, response: Response, with_body: bool = True) -> None:
    head = h11.Response(
        status_code=response.status,
        reason=HTTPStatus(response.status).phrase,
        headers=[
            ("Content-Type", response.content_type),
            ("Content-Length", str(len(response.body))),
            *_COMMON_HEADERS,
            *response.headers,
        ],
    )
    writer.write(http.send(head) + (response.body if with_body else b""))
