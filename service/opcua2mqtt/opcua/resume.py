"""Getting a session: the old one if it can be had, else a new one, with the old subscriptions if they can be moved."""

import structlog

from opcua2mqtt.codes import StatusCodes, is_bad
from opcua2mqtt.errors import AuthFailed, LinkError, ServiceError
from opcua2mqtt.opcua.memory import Memory, peer_digest, plan_digest
from opcua2mqtt.opcua.session.calls import SHORT_SESSION, Session
from opcua2mqtt.opcua.session.connect import Link, Ticket
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import Reader, decoding
from opcua2mqtt.opcua.wire.channel import NoAnswer
from opcua2mqtt.opcua.wire.replies import result_count

log = structlog.get_logger()

_MIN_SESSION = 10.0
_MAX_HANGUPS = 3
_MAX_FRUITLESS = 4
_FULL = {StatusCodes.BadTooManySessions, StatusCodes.BadMaxConnectionsReached}


class Resumer:
    """Outlives a connection."""

    def __init__(self, memory: Memory, source_id: str) -> None:
        self._memory, self._source_id = memory, source_id
        self._hangups = 0
        # Resumptions in a row that brought nothing, as where one message ends the link each time.
        self._fruitless = 0
        self._progress: object = None

    async def establish(self, link: Link, session: Session, *, same_run: bool) -> Ticket | None:
        """Afterwards the memory's `monitored` is None unless the session holds those subscriptions.

        None asks for another call with a new link and `same_run`, which says that the server has not restarted.
        """
        memory, config = self._memory, link.config
        window = config.reconnect.resume_window
        timeout = max(window, _MIN_SESSION) if window else SHORT_SESSION
        if memory.peer != (peer := peer_digest(link)):
            memory.peer, memory.ticket, memory.monitored = peer, None, None
        if memory.monitored and (not window or memory.monitored.plan != plan_digest(config)):
            memory.monitored = None
        if (progress := memory.progress) != self._progress:
            self._progress, self._fruitless = progress, 0
        if self._fruitless >= _MAX_FRUITLESS:
            memory.monitored, self._fruitless = None, 0

        old = memory.ticket
        # After a restart a counted token may be another client's, and activating it would take that client's session.
        if old and _is_counter(old.token) and not same_run and (new := await self._open_if_room(link, timeout)):
            return await self._keep_if_restarted(link, session, new)
        if old and await self._reactivate(link, session, old):
            if memory.monitored:
                self._fruitless += 1
                return old
            await link.close_session()

        ticket = await link.open_session(timeout)
        # Until they are moved, the new session must not be taken to hold them. A server may also hang up on the move.
        monitored, memory.monitored, memory.ticket = memory.monitored, None, ticket
        started, memory.server_started = memory.server_started, None
        await session.learn_server()
        memory.server_started = session.server_started
        # Subscription ids are small numbers, which after a restart may be another client's too.
        if monitored and _same_run(session, started) and await self._transfer(session, list(monitored.subscriptions)):
            memory.monitored = monitored
            self._fruitless += 1
        await memory.save()
        return ticket

    async def _open_if_room(self, link: Link, timeout: float) -> Ticket | None:
        """Where the server is full, one of its sessions is likely ours."""
        try:
            return await link.open_session(timeout)
        except ServiceError as error:
            link.channel.raise_if_failed()
            if error.status not in _FULL:
                raise
        return None

    async def _keep_if_restarted(self, link: Link, session: Session, new: Ticket) -> Ticket | None:
        """Otherwise the old session needs a new channel, because asyncua's server ties a channel to one session."""
        memory, restarted = self._memory, False
        try:
            await session.learn_server()
            restarted = not _same_run(session, memory.server_started)
        finally:
            if not restarted:
                await link.close_session()
        if not restarted:
            return None
        memory.ticket, memory.monitored, memory.server_started = new, None, session.server_started
        await memory.save()
        return new

    async def _reactivate(self, link: Link, session: Session, ticket: Ticket) -> bool:
        memory = self._memory
        try:
            await link.activate(ticket)
        except (LinkError, AuthFailed) as error:
            log.debug("session.not_resumed", source=self._source_id, reason=str(error))
            if isinstance(error, NoAnswer) or link.channel.transport.failure:
                # The link may be to blame, or the server may hang up on a token that it does not know.
                self._hangups += 1
                if self._hangups >= _MAX_HANGUPS or isinstance(error, ServiceError):
                    memory.ticket, self._hangups = None, 0
                raise LinkError(f"the session could not be resumed: {error}") from None
            memory.ticket = None
            return False
        self._hangups = 0
        await memory.save()  # the next activation needs the new nonce
        await session.learn_server()
        if _is_counter(ticket.token) and not _same_run(session, memory.server_started):
            await memory.forget()
            raise LinkError("the server has restarted, and our token now belongs to another session")
        return True

    async def _transfer(self, session: Session, subscription_ids: list[int]) -> bool:
        channel = session.channel
        try:
            request = encode.Request("TransferSubscriptions", encode.uint32_array(subscription_ids) + b"\0")
            reader = await channel.call(request)
        except ServiceError:
            channel.raise_if_failed()
            return False
        with decoding():
            statuses = [_transfer_status(reader) for _ in range(result_count(reader, len(subscription_ids)))]
        moved = [
            number
            for number, status in zip(subscription_ids, statuses, strict=True)
            if not is_bad(status) or status == StatusCodes.BadNothingToDo
        ]
        if moved == subscription_ids:
            log.debug("subscription.transferred", source=self._source_id)
        elif moved:
            await channel.call(encode.Request("DeleteSubscriptions", encode.uint32_array(moved)))
        return moved == subscription_ids


def _same_run(session: Session, started: str | None) -> bool:
    return started is not None and session.server_started == started


def _transfer_status(reader: Reader) -> int:
    status = reader.uint32()
    reader.skip(4 * reader.count())
    return status


def _is_counter(token: bytes) -> bool:
    """Whether the token is a small number, as servers make that count their sessions."""
    identifier = Reader(token).node_id().identifier
    return isinstance(identifier, int) and identifier < 1 << 24
