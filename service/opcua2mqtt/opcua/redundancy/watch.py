"""Follows the level of the server in use, and asks the others for theirs only while it is low."""

import asyncio
from collections.abc import Awaitable, Callable

from opcua2mqtt.errors import AuthFailed, LinkError, ServiceError
from opcua2mqtt.opcua.redundancy.choice import PassedOver
from opcua2mqtt.opcua.redundancy.health import MAINTENANCE, read_health
from opcua2mqtt.opcua.redundancy.server import Server
from opcua2mqtt.opcua.redundancy.servers import Servers
from opcua2mqtt.opcua.session.calls import SHORT_SESSION, Session
from opcua2mqtt.opcua.session.connect import connect
from opcua2mqtt.opcua.tasks import until_first_ends
from opcua2mqtt.pki import PkiError

PERIOD = 1.0  # seconds. A Read works in any session, and uses up none of a PLC's few subscriptions.


class LevelWatch:
    """Runs beside a source's groups, for one connection."""

    def __init__(self, servers: Servers, server: Server, session: Session) -> None:
        self._servers = servers
        self._choice = servers.choice
        self._server = server
        self._session = session

    async def run(self, tidy_up: Callable[[], Awaitable[None]]) -> None:
        """Raises PassedOver when it is time to leave. `tidy_up` may contact a standby, so it goes before any search."""
        await until_first_ends(self._follow_level(), self._follow_standbys(tidy_up))

    async def _follow_level(self) -> None:
        while self._server.level != MAINTENANCE:
            await asyncio.sleep(PERIOD)
            try:
                self._servers.note_health(self._server, await read_health(self._session))
            except ServiceError as error:
                self._session.raise_if_fatal(error)
        self._choice.leave()
        raise PassedOver(self._server.condition)

    async def _follow_standbys(self, tidy_up: Callable[[], Awaitable[None]]) -> None:
        await tidy_up()
        while not (self._choice.is_search_due() and (better := await self._search())):
            await asyncio.sleep(PERIOD / 4)
        self._choice.leave(better)
        raise PassedOver(self._server.condition)

    async def _search(self) -> Server | None:
        choice = self._choice
        choice.begin_search()
        while standby := choice.next_standby():
            await self._ask(standby)
        if better := choice.better_server():
            await asyncio.sleep(choice.wait_for(better))  # here, so that its handshake limit does not widen the gap
        return choice.better_server()

    async def _ask(self, standby: Server) -> None:
        servers = self._servers
        try:
            peer = await servers.take_turn(standby)
            async with connect(standby.config) as link:
                await link.open_session(SHORT_SESSION)
                try:
                    servers.note_login(standby, peer)
                    servers.note_health(standby, await read_health(Session(link.channel, standby.sizes)))
                finally:
                    await link.close_session()
        except (LinkError, PkiError, AuthFailed) as failure:
            servers.note_failure(standby, failure)
