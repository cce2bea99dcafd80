"""The one owner of a source's connection: it connects, gets a session, runs the groups in it, and connects again."""

import asyncio
import time
from collections.abc import Callable

import structlog

from opcua2mqtt.config import Group, Source
from opcua2mqtt.errors import AuthFailed, BridgeError, LinkError
from opcua2mqtt.model import now_us
from opcua2mqtt.opcua.groups import GroupReader, RunningGroups
from opcua2mqtt.opcua.resume.digests import peer_digest
from opcua2mqtt.opcua.resume.memory import Memory
from opcua2mqtt.opcua.resume.resumer import Resumer
from opcua2mqtt.opcua.retry import Attempts, Retry
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.session.connect import Link, connect
from opcua2mqtt.opcua.session.sizes import CallSizes
from opcua2mqtt.opcua.sink import Sink, SourceStore
from opcua2mqtt.opcua.subscription import revised
from opcua2mqtt.opcua.subscription.sizing import QueueBudget
from opcua2mqtt.pki import PkiError
from opcua2mqtt.status import SourceStatus

log = structlog.get_logger()

_HEARTBEAT = 4.5  # seconds without a request; with the default request_timeout, silence is then noticed within ten


class SourceReader:
    """Reads all groups of one source, over one session at a time. It lasts while the source's `config` is the same."""

    def __init__(
        self, source: Source, sink_of: Callable[[Group], Sink], store: SourceStore, status: SourceStatus
    ) -> None:
        """`status` must have each group's status before that group is given here."""
        config = source.config
        ephemeral = config.cert is not None and config.cert.ephemeral
        # Whether a stop leaves the session on the server, for the next start to resume.
        self.leave_session = store.durable and config.reconnect.resume_window > 0 and not ephemeral
        self.was_refused = False  # whether that is how the last attempt ended
        self._id = source.id
        self._config = config
        self._sink_of = sink_of
        self._store = store
        self._status = status
        self._retry = Retry(config.reconnect, Attempts.load(store.load_attempts()))
        self._sizes = CallSizes(source.id)
        self._memory = Memory(store, config.reconnect.resume_window)
        self._resumer = Resumer(self._memory, source.id)
        self._budget = QueueBudget(self._queues_changed)
        self._readers: dict[str, GroupReader] = {}
        self._running: RunningGroups | None = None
        self._peer: str | None = None
        self._streaming_since: float | None = None
        self.edit(source)

    def edit(self, source: Source) -> None:
        """Takes up a change of the groups."""
        for group_id in self._readers.keys() - {group.id for group in source.groups}:
            del self._readers[group_id]
            self._memory.abandon(group_id)
            self._budget.claim(group_id, {})
        for group in source.groups:
            reader = self._readers.get(group.id)
            if reader is None:
                reader = GroupReader(self._id, group, self._sink_of(group), self._status.groups[group.id])
                self._readers[group.id] = reader
                reader.claim_queues(self._budget, self._config.reconnect)
            elif reader.group != group:
                reader.nodes.edit(group)
                if group.mode != "subscribe":
                    self._budget.claim(group.id, {})
        if self._running:
            self._running.edited()

    def _queues_changed(self) -> None:
        for reader in self._readers.values():
            reader.nodes.apply_again()

    async def run(self) -> None:
        """Until cancelled, or until a refusal is final."""
        self._memory.load((reader.group, reader.sink) for reader in self._readers.values())
        try:
            while (wait := await self._attempt()) is not None:
                await asyncio.sleep(wait)
        except asyncio.CancelledError:
            self._status.enter("stopped")
            raise

    async def _attempt(self) -> float | None:
        """Returns the seconds until the next, if there is to be one."""
        retry = self._retry
        await asyncio.sleep(retry.wait_for_turn(now_us()))
        retry.attempts.attempt_us = now_us()
        self._store.save_attempts(retry.attempts.dump())
        self._streaming_since = None
        self.was_refused = False
        try:
            self._peer = peer_digest(self._config)
            await self._connect(self._peer, same_run=False)
            await self._connect(self._peer, same_run=True)  # see Resumer.establish
        # A certificate's file may be missing for a moment while a secret is replaced.
        except (LinkError, PkiError, AuthFailed) as failure:
            streamed = time.monotonic() - (self._streaming_since or time.monotonic())
            wait = retry.after(failure, self._peer, streamed)
            self.was_refused = isinstance(failure, AuthFailed)
            if self.was_refused:
                self._store.save_attempts(retry.attempts.dump())
            self._report_failure(failure, wait)
            return wait
        raise AssertionError("a connection with a session ends only by raising")

    async def _connect(self, peer: str, *, same_run: bool) -> None:
        memory = self._memory
        async with connect(self._config) as link:
            self._note_certificates(link)
            if memory.peer != peer:
                memory.peer = peer
                memory.begin_session(None, None)
            memory.keep_resumable(reader.group for reader in self._readers.values())
            session = Session(link.channel, self._sizes)
            try:
                if ticket := await self._resumer.establish(link, session, same_run=same_run):
                    session.timeout = ticket.timeout
                    await self._read(session, peer)
            except asyncio.CancelledError:
                await self._close_unless_resumable(link, resumable=self.leave_session)
                raise
            except LinkError:
                if not link.channel.transport.failure:
                    await self._close_unless_resumable(link, resumable=True)
                raise

    async def _read(self, session: Session, peer: str) -> None:
        self._retry.accepted(peer)
        self._store.save_attempts(self._retry.attempts.dump())
        self._note_session_timeout(session.timeout)
        reconnect = self._config.reconnect
        self._running = RunningGroups(
            session, self._readers, self._memory, reconnect, self._budget, self._note_progress
        )
        try:
            await self._running.run(min(session.timeout / 3, _HEARTBEAT))
        finally:
            self._running = None

    async def _close_unless_resumable(self, link: Link, *, resumable: bool) -> None:
        """A PLC has few sessions, so none is left behind that nobody will take up."""
        memory = self._memory
        memory.keep_resumable(reader.group for reader in self._readers.values())
        if resumable and memory.groups:
            return
        if memory.ticket and link.channel.token == memory.ticket.token and await link.close_session():
            await memory.forget()

    def _note_progress(self) -> None:
        """The source streams once each group does, or has failed."""
        status = self._status
        groups = [reader.status for reader in self._readers.values()]
        if self._streaming_since is None and all(group.streaming or group.reason for group in groups):
            self._streaming_since = time.monotonic()
            status.enter("streaming")
            log.info("source.streaming", source=status.id, endpoint=status.endpoint, nodes=status.tag_count)

    def _report_failure(self, failure: BridgeError, wait: float | None) -> None:
        status = self._status
        if wait is None:
            log.error("auth.failed", source=status.id, reason=str(failure))
            status.enter("failed", f"auth.failed: {failure}")
            return
        status.reconnects += 1
        if status.enter("connecting", str(failure)):
            log.warning("source.disconnected", source=status.id, reason=str(failure), retry_in=round(wait, 2))

    def _note_session_timeout(self, timeout: float) -> None:
        status = self._status
        subscribed = any(reader.group.mode != "poll" for reader in self._readers.values())
        sentences = revised.of_session(timeout, self._config.reconnect.resume_window) if subscribed else []
        if sentences != status.session_revised:
            status.session_revised = sentences
            for sentence in sentences:
                log.warning("source.revised", source=status.id, granted=sentence)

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
