"""Asks whether a server has a session for each of several sources at once."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import NamedTuple

from asyncua import ua

from opcua2mqtt.config import SourceConfig
from opcua2mqtt.errors import LinkError
from opcua2mqtt.model import NodeId
from opcua2mqtt.opcua.session.calls import SHORT_SESSION, Session
from opcua2mqtt.opcua.session.connect import connect
from opcua2mqtt.opcua.session.sizes import CallSizes

_SESSION_COUNT = NodeId(0, ua.ObjectIds.Server_ServerDiagnostics_ServerDiagnosticsSummary_CurrentSessionCount)


class Sessions(NamedTuple):
    """How many sessions a server gave."""

    opened: int
    refusal: str | None = None  # of the next
    with_other_clients: int | None = None  # how many it had in all at that moment, if it says


async def open_together(configs: Sequence[SourceConfig]) -> Sessions:
    """They are all closed again at once."""
    first = None
    async with AsyncExitStack() as stack:
        for opened, config in enumerate(configs):
            try:
                link = await stack.enter_async_context(connect(config))
                await link.open_session(SHORT_SESSION)
            except LinkError as error:
                count = (await first.read([_SESSION_COUNT])).values[0] if first else None
                return Sessions(opened, str(error), count if isinstance(count, int) else None)
            stack.push_async_callback(link.close_session)
            first = first or Session(link.channel, CallSizes())
    return Sessions(len(configs))
