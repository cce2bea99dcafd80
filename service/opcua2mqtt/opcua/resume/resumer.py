"""Getting a session: the old one if it can be had, else a new one, with the old subscriptions if they can be moved."""

import structlog

from opcua2mqtt.codes import StatusCodes, is_bad
from opcua2mqtt.errors import AuthFailed, LinkError, PasswordRefused, ServiceError
from opcua2mqtt.opcua.resume.memory import GroupMemory, Memory
from opcua2mqtt.opcua.session.calls import SHORT_SESSION, Session
from opcua2mqtt.opcua.session.connect import Link, Ticket
from opcua2mqtt.opcua.subscription.calls import delete_subscriptions
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import Reader, decoding
from opcua2mqtt.opcua.wire.channel import NoAnswer
from opcua2mqtt.opcua.wire.replies import result_count

log = structlog.get_logger()

_MIN_SESSION = 10.0
_MAX_HANG_UPS = 3
_FULL = {StatusCodes.BadTooManySessions, StatusCodes.BadMaxConnectionsReached}


def session_timeout(resume_window: float) -> float:
    return max(resume_window, _MIN_SESSION) if resume_window else SHORT_SESSION


class Resumer:
    """Gets one source a session on each new connection. It is kept across them, to notice a token that never works."""

    def __init__(self, memory: Memory, source_id: str) -> None:
        self._memory = memory
        self._source_id = source_id
        self._hang_ups = 0

    async def establish(self, link: Link, session: Session, *, same_run: bool) -> Ticket | None:
        """Afterwards the memory has only those groups whose subscriptions the session holds.

        None asks for another call with a new link and `same_run`, which says that the server has not restarted.
        """
        memory = self._memory
        timeout = session_timeout(memory.resume_window)
        old = memory.ticket
        # After a restart a counted token may be another client's, and activating it would take that client's session.
        if old and is_counter(old.token) and not same_run and (new := await self._open_if_room(link, timeout)):
            return await self._keep_if_restarted(link, session, new)
        if old and await self._reactivate(link, session, old):
            if memory.groups:
                for group in memory.groups.values():
                    _note_resumed(group, transferred=False)
                return old
            await link.close_session()

        ticket = await link.open_session(timeout)
        started_before = memory.server_started
        # Until they are moved, the new session must not be taken to hold them. A server may also hang up on the move.
        groups = memory.begin_session(ticket, None)
        await session.learn_server()
        memory.server_started = session.server_started
        # Subscription ids are small numbers, which after a restart may be another client's too.
        if _same_run(session, started_before):
            for group_id, group in groups.items():
                if await self._transfer(session, list(group.monitored.subscriptions)):
                    memory.groups[group_id] = group
                    _note_resumed(group, transferred=True)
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
        restarted = False
        try:
            await session.learn_server()
            restarted = not _same_run(session, self._memory.server_started)
        finally:
            if not restarted:
                await link.close_session()
        if not restarted:
            return None
        self._memory.begin_session(new, session.server_started)
        await self._memory.save()
        return new

    async def _reactivate(self, link: Link, session: Session, ticket: Ticket) -> bool:
        memory = self._memory
        try:
            with link.identity_refusals():
                await link.activate(ticket)
        except PasswordRefused:
            # That was one of the few tries that a password gets, so no new session is asked for now.
            memory.ticket = None
            await memory.save()
            raise
        except (LinkError, AuthFailed) as error:
            log.debug("session.not_resumed", source=self._source_id, reason=str(error))
            if isinstance(error, NoAnswer) or link.channel.transport.failure:
                # The link may be to blame, or the server may hang up on a token that it does not know.
                self._hang_ups += 1
                if self._hang_ups >= _MAX_HANG_UPS or isinstance(error, ServiceError):
                    memory.ticket = None
                    self._hang_ups = 0
                raise LinkError(f"the session could not be resumed: {error}") from None
            memory.ticket = None
            return False
        self._hang_ups = 0
        await memory.save()  # the next activation needs the new nonce
        await session.learn_server()
        if is_counter(ticket.token) and not _same_run(session, memory.server_started):
            await memory.forget()
            raise LinkError("the server has restarted, and our token now belongs to another session")
        return True

    async def _transfer(self, session: Session, subscription_ids: list[int]) -> bool:
        """All of them, or none."""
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
        if moved != subscription_ids:
            await delete_subscriptions(session, moved)
            return False
        log.debug("subscription.transferred", source=self._source_id)
        return True


def _note_resumed(group: GroupMemory, *, transferred: bool) -> None:
    group.monitored.fruitless_resumptions += 1
    group.monitored.transferred = transferred


def _same_run(session: Session, started: str | None) -> bool:
    return started is not None and session.server_started == started


def _transfer_status(reader: Reader) -> int:
    status = reader.uint32()
    reader.skip(4 * reader.count())
    return status


def is_counter(token: bytes) -> bool:
    """Whether the token is a small number, as servers make that count their sessions."""
    identifier = Reader(token).node_id().identifier
    return isinstance(identifier, int) and identifier < 1 << 24
