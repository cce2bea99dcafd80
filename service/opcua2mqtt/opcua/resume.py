"""Getting a session: the old one if it can be had, else a new one, with the old subscriptions if they can be moved."""

from contextlib import suppress

import structlog

from opcua2mqtt.codes import StatusCodes, is_bad
from opcua2mqtt.errors import AuthFailed, LinkError, ServiceError
from opcua2mqtt.opcua import encode
from opcua2mqtt.opcua.channel import NoAnswer
from opcua2mqtt.opcua.connect import Link, Ticket
from opcua2mqtt.opcua.memory import Memory, peer_digest, plan_digest
from opcua2mqtt.opcua.reader import Reader, decoding
from opcua2mqtt.opcua.replies import result_count
from opcua2mqtt.opcua.session import SHORT_SESSION, Session

log = structlog.get_logger()

_MIN_SESSION = 10.0
_MAX_HANGUPS = 3


class Resumer:
    """Outlives a connection."""

    def __init__(self, memory: Memory, source_id: str) -> None:
        self._memory, self._source_id = memory, source_id
        self._hangups = 0

    async def establish(self, link: Link, session: Session) -> Ticket:
        """Afterwards the memory's `monitored` is None unless the session holds those subscriptions."""
        memory, config = self._memory, link.config
        window = config.reconnect.resume_window
        timeout = max(window, _MIN_SESSION) if window else SHORT_SESSION
        if memory.peer != (peer := peer_digest(link)):
            memory.peer, memory.ticket, memory.monitored = peer, None, None
        if memory.monitored and (not window or memory.monitored.plan != plan_digest(config)):
            memory.monitored = None

        old = memory.ticket
        if old and _is_counter(old.token):
            # After a restart such a token may be another client's, and activating it would take that client's session.
            with suppress(ServiceError):
                new = await link.open_session(timeout)
                await session.learn_server()
                if session.server_started != memory.server_started:
                    memory.monitored = None
                    return await self._keep(new, session)
                await link.close_session()
        if old and await self._reactivate(link, session, old):
            if memory.monitored:
                return old
            await link.close_session()

        memory.ticket = ticket = await link.open_session(timeout)
        await session.learn_server()
        # Subscription ids are small numbers, which after a restart may be another client's too.
        same_run = session.server_started is not None and session.server_started == memory.server_started
        if memory.monitored and not (same_run and await self._transfer(session, list(memory.monitored.subscriptions))):
            memory.monitored = None
        return await self._keep(ticket, session)

    async def _keep(self, ticket: Ticket, session: Session) -> Ticket:
        self._memory.ticket, self._memory.server_started = ticket, session.server_started
        await self._memory.save()
        return ticket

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
        if _is_counter(ticket.token) and session.server_started != memory.server_started:
            memory.ticket = None
            return False
        return True

    async def _transfer(self, session: Session, subscription_ids: list[int]) -> bool:
        channel = session.channel
        monitored, self._memory.monitored = self._memory.monitored, None  # in case the server hangs up on this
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
            self._memory.monitored = monitored
            log.debug("subscription.transferred", source=self._source_id)
        elif moved:
            await channel.call(encode.Request("DeleteSubscriptions", encode.uint32_array(moved)))
        return moved == subscription_ids


def _transfer_status(reader: Reader) -> int:
    status = reader.uint32()
    reader.skip(4 * reader.count())
    return status


def _is_counter(token: bytes) -> bool:
    """Whether the token is a small number, as servers make that count their sessions."""
    identifier = Reader(token).node_id().identifier
    return isinstance(identifier, int) and identifier < 1 << 24
