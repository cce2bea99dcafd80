"""Getting a session in a redundant set, where the remembered one may belong to another server.

- The remembered session is given up only once another server is accepted. Until then it can still be resumed.
- Its token goes to another server only as `mirror.py` allows. Subscriptions are never transferred between servers,
  since their ids are small numbers that may be another client's there.
- A session that served only to learn a level is closed.
"""

from collections.abc import Callable
from contextlib import suppress

from opcua2mqtt.errors import AuthFailed, BridgeError, LinkError
from opcua2mqtt.opcua.redundancy.choice import PassedOver
from opcua2mqtt.opcua.redundancy.health import read_health
from opcua2mqtt.opcua.redundancy.mirror import Identity, may_take_along, read_identity
from opcua2mqtt.opcua.redundancy.server import Server
from opcua2mqtt.opcua.redundancy.servers import Servers
from opcua2mqtt.opcua.resume.digests import peer_digest
from opcua2mqtt.opcua.resume.memory import Memory
from opcua2mqtt.opcua.resume.resumer import Resumer, is_counter, session_timeout
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.session.connect import Link, Ticket, connect

_LONGEST_TIDY_WAIT = 5.0  # seconds; a server that rests for longer is long gone, or wants to be left alone


class Handover:
    """Does for a redundant set what a Resumer does for one server."""

    def __init__(self, servers: Servers, memory: Memory, resumer: Resumer, on_gap: Callable[[Session], None]) -> None:
        """`on_gap` is called for a change of server without the session."""
        self._servers = servers
        self._memory = memory
        self._resumer = resumer
        self._on_gap = on_gap
        self._turned_down: tuple[Server, bytes] | None = None  # a server may hang up on a token, each time
        self._left_behind: tuple[Server, Ticket] | None = None

    @property
    def is_mirrored(self) -> bool:
        """Whether the remembered session is worth keeping when its server is left."""
        ticket = self._memory.ticket
        return ticket is not None and bool(self._servers.identity.mirrors) and not is_counter(ticket.token)

    async def establish(self, server: Server, peer: str, link: Link, session: Session, *, again: bool) -> Ticket | None:
        """Raises PassedOver if this server is not the one to read. None asks for a call `again`, with a new link."""
        memory = self._memory
        if memory.peer == peer:
            ticket = await self._resumer.establish(link, session, same_run=again)
        elif again and await self._take_along(server, peer, link, session):
            ticket = memory.ticket
        else:
            return await self._begin_anew(server, peer, link, session, may_ask_again=not again)
        if ticket:
            resumed = bool(memory.groups)
            identity = await self._examine(server, peer, link, session, resumed=resumed)
            self._begin_reading(server, identity, session, resumed=resumed)
        return ticket

    async def _examine(self, server: Server, peer: str, link: Link, session: Session, *, resumed: bool) -> Identity:
        self._servers.note_login(server, peer)
        self._servers.note_health(server, await read_health(session))
        if not self._servers.choice.accepts(server, resumed=resumed):
            raise PassedOver(server.condition)
        return await read_identity(link, session)

    async def _begin_anew(
        self, server: Server, peer: str, link: Link, session: Session, *, may_ask_again: bool
    ) -> Ticket | None:
        memory = self._memory
        ticket = await link.open_session(session_timeout(memory.resume_window))
        try:
            await session.learn_server()
            identity = await self._examine(server, peer, link, session, resumed=False)
        except BaseException:
            await link.close_session()
            raise
        issuer = self._issuer()
        if issuer and memory.ticket:
            token = memory.ticket.token
            is_worth_trying = may_ask_again and memory.groups and self._turned_down != (server, token)
            if is_worth_trying and may_take_along(token, self._servers.identity, identity):
                await link.close_session()
                return None  # some servers tie a channel to one session
            self._left_behind = issuer, memory.ticket
        memory.peer = peer
        memory.begin_session(ticket, session.server_started)
        self._begin_reading(server, identity, session, resumed=False)
        await memory.save()
        return ticket

    def _issuer(self) -> Server | None:
        """The server of the remembered session, unless our certificates or user have changed since."""
        in_use = self._servers.choice.in_use
        return in_use if in_use and self._memory.peer == peer_digest(in_use.config) else None

    async def _take_along(self, server: Server, peer: str, link: Link, session: Session) -> bool:
        memory = self._memory
        if memory.ticket is None:
            return False
        try:
            await link.activate(memory.ticket)
        except (LinkError, AuthFailed):
            self._turned_down = server, memory.ticket.token
            link.channel.raise_if_failed()
            return False
        memory.move_to(peer)
        await memory.save()  # the next activation needs the new nonce
        await session.learn_server()
        memory.server_started = session.server_started
        await memory.save()
        return True

    def _begin_reading(self, server: Server, identity: Identity, session: Session, *, resumed: bool) -> None:
        if self._servers.choice.in_use not in (None, server) and not resumed:
            self._on_gap(session)
        self._servers.begin_reading(server, identity)

    async def close_left_behind(self) -> None:
        """One try, for a session that was kept in vain, to be resumed or taken along. Failing that, it lapses."""
        if self._left_behind is None:
            return
        server, ticket = self._left_behind
        self._left_behind = None
        if self._servers.choice.rest_of(server) > _LONGEST_TIDY_WAIT or is_counter(ticket.token):
            return
        with suppress(BridgeError):
            await self._servers.take_turn(server)
            async with connect(server.config) as link:
                await link.activate(ticket)
                await link.close_session()
