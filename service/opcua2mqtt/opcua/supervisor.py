"""The one owner of a source's connection."""

import asyncio

import structlog
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from opcua2mqtt.backoff import Backoff, wait_for_turn
from opcua2mqtt.config import Source
from opcua2mqtt.errors import AuthFailed, LinkError
from opcua2mqtt.model import now_us
from opcua2mqtt.opcua.memory import Memory
from opcua2mqtt.opcua.nodes.watch import Nodes
from opcua2mqtt.opcua.poll import Poller
from opcua2mqtt.opcua.recorder import SubscriptionLost
from opcua2mqtt.opcua.resume import Resumer
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.session.connect import Link, connect
from opcua2mqtt.opcua.session.sizes import CallSizes
from opcua2mqtt.opcua.sink import Sink
from opcua2mqtt.opcua.subscribe import Subscriber
from opcua2mqtt.pki import PkiError
from opcua2mqtt.status import SourceStatus
from opcua2mqtt.tags import TagTable

log = structlog.get_logger()

_POLL_HEARTBEAT = 4.5  # seconds to wait, and again for the answer, so that silence is noticed within ten


class Supervisor:
    def __init__(self, source: Source, sink: Sink, status: SourceStatus) -> None:
        self.nodes = Nodes(source, status)
        config = source.config
        ephemeral = config.cert is not None and config.cert.ephemeral
        # Whether to leave the session on the server at a stop, for the next start to resume.
        self.leave_session = (
            sink.durable and config.mode == "subscribe" and config.reconnect.resume_window > 0 and not ephemeral
        )
        self._sink, self._status = sink, status
        self._backoff = Backoff(config.reconnect.min_backoff, config.reconnect.max_backoff)
        self._sizes = CallSizes(source.id)
        self._memory = Memory(sink)
        self._resumer = Resumer(self._memory, source.id)

    async def run(self) -> None:
        """Until cancelled, or until the two sides refuse each other."""
        self._memory.load()
        # A certificate file may be missing for a moment while a secret is replaced.
        retry = retry_if_exception_type((LinkError, PkiError))
        try:
            await AsyncRetrying(retry=retry, wait=self._backoff, before_sleep=self._report)(self._attempt)
        except AuthFailed as error:
            log.error("auth.failed", source=self._status.id, reason=str(error))
            self._status.enter("failed", f"auth.failed: {error}")
        except asyncio.CancelledError:
            self._status.enter("stopped")
            raise

    async def _attempt(self) -> None:
        turns = self.nodes.source.config.reconnect.max_handshakes_per_minute
        await asyncio.sleep(wait_for_turn(self._sink.marks.get("attempt_us"), now_us(), turns))
        self._sink.mark({"attempt_us": now_us()})
        for same_run in (False, True):  # see Resumer.establish
            await self._connect(same_run)

    async def _connect(self, same_run: bool) -> None:
        async with connect(self.nodes.source.config) as link:
            self._note_certificates(link)
            try:
                await self._read(link, same_run)
            except SubscriptionLost:
                self._memory.monitored = None
                self._sink.mark({"items_settled": None})
                await self._close(link)
                raise
            except asyncio.CancelledError:
                if not (self.leave_session and self._memory.monitored):
                    await self._close(link)
                raise

    async def _read(self, link: Link, same_run: bool) -> None:
        session, config = Session(link.channel, self._sizes), link.config
        if not (ticket := await self._resumer.establish(link, session, same_run=same_run)):
            return
        self._backoff.reset()
        heartbeat = ticket.timeout / 3 if config.interval is None else min(ticket.timeout / 3, _POLL_HEARTBEAT)
        async with link.channel.alongside(lambda: session.keep_alive(heartbeat, _POLL_HEARTBEAT)):
            if config.interval is None:
                await Subscriber(config, session, self.nodes, self._memory, self._sink, self._status).run(
                    self._streaming
                )
            else:
                self._status.tags = TagTable()
                await Poller(session, self.nodes, self._status.tags, self._sink).run(config.interval, self._streaming)

    async def _close(self, link: Link) -> None:
        ticket = self._memory.ticket
        if ticket and link.channel.token == ticket.token and await link.close_session():
            await self._memory.forget()

    def _streaming(self) -> None:
        status = self._status
        if status.enter("streaming"):
            log.info("source.streaming", source=status.id, endpoint=status.endpoint, nodes=len(status.tags))

    def _report(self, state: RetryCallState) -> None:
        status, reason = self._status, str(state.outcome and state.outcome.exception())
        status.reconnects += 1
        if status.enter("connecting", reason):
            log.warning("source.disconnected", source=status.id, reason=reason, retry_in=round(state.upcoming_sleep, 2))

    def _note_certificates(self, link: Link) -> None:
        certificates = {
            "client": link.client.certificate if link.client else None,
            "user": link.user.certificate if link.user else None,
            "server": link.server if link.client else None,
        }
        self._status.certificate_expiry = {
            role: certificate.not_valid_after_utc.timestamp()
            for role, certificate in certificates.items()
            if certificate
        }
