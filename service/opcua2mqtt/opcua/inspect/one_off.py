"""Connections for commands that look at a server and leave nothing behind."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from opcua2mqtt.config import SourceConfig
from opcua2mqtt.errors import LinkError, ServiceError
from opcua2mqtt.opcua.session.calls import SHORT_SESSION, Session
from opcua2mqtt.opcua.session.connect import Link, Ticket, connect
from opcua2mqtt.opcua.session.endpoints import open_discovery
from opcua2mqtt.opcua.session.sizes import CallSizes

T = TypeVar("T")


async def discover(config: SourceConfig) -> list[Any]:
    """The server's EndpointDescriptions, which it gives to anyone."""
    async with open_discovery(config) as discovery:
        return discovery.endpoints


async def in_session(
    config: SourceConfig,
    work: Callable[[Session], Awaitable[T]],
    on_trusted: Callable[[Link], None] | None = None,
    timeout: float = SHORT_SESSION,
) -> T:
    """Where a large call costs the link, `work` starts over with smaller ones. They have a floor, so this ends."""
    sizes = CallSizes()
    abandoned: Ticket | None = None
    while True:
        async with connect(config) as link:
            if on_trusted:
                on_trusted(link)
            if abandoned:
                with suppress(ServiceError):
                    await link.activate(abandoned)
                    await link.close_session()
            ticket = await link.open_session(timeout)
            shrinks_before = sizes.shrinks
            try:
                session = Session(link.channel, sizes)
                session.timeout = ticket.timeout
                await session.learn_server()
                return await work(session)
            except LinkError:
                if sizes.shrinks == shrinks_before:
                    raise
            finally:
                abandoned = None if await link.close_session() else ticket
