"""The one owner of a source's connection: it connects, gets a session, runs the groups in it, and connects again."""

import asyncio
import time
from collections.abc import Callable

from opcua2mqtt.config import Group, Source
from opcua2mqtt.errors import AuthFailed, LinkError
from opcua2mqtt.model import Gap
from opcua2mqtt.opcua.group_reader import GroupReader
from opcua2mqtt.opcua.groups import HEARTBEAT, RunningGroups
from opcua2mqtt.opcua.redundancy.choice import PassedOver
from opcua2mqtt.opcua.redundancy.handover import Handover
from opcua2mqtt.opcua.redundancy.server import Server
from opcua2mqtt.opcua.redundancy.servers import Servers
from opcua2mqtt.opcua.redundancy.watch import LevelWatch
from opcua2mqtt.opcua.report import SourceReport
from opcua2mqtt.opcua.resume.memory import Memory
from opcua2mqtt.opcua.resume.resumer import Resumer
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.session.connect import Link, Ticket, connect
from opcua2mqtt.opcua.sink import GroupSink, SourceStore
from opcua2mqtt.opcua.subscription import revised
from opcua2mqtt.opcua.subscription.sizing import QueueBudget
from opcua2mqtt.pki import PkiError
from opcua2mqtt.status import SourceStatus

_CHANGE_OF_SERVER = "the source changed to another server"


class SourceReader:
    """Reads all groups of one source, over one session at a time. It lasts while the source's `config` is the same."""

    def __init__(
        self, source: Source, sink_of: Callable[[Group], GroupSink], store: SourceStore, status: SourceStatus
    ) -> None:
        """`status` must have each group's status before that group is given here."""
        config = source.config
        ephemeral = config.cert is not None and config.cert.ephemeral
        # Whether a stop leaves the session on the server, for the next start to resume.
        self.leave_session = store.durable and config.reconnect.resume_window > 0 and not ephemeral
        self._id = source.id
        self._config = config
        self._sink_of = sink_of
        self._status = status
        self._report = SourceReport(status)
        self._servers = Servers(config, store, status)
        self._memory = Memory(store, config.reconnect.resume_window)
        self._resumer = Resumer(self._memory, source.id)
        self._handover = Handover(self._servers, self._memory, self._resumer, self._declare_change)
        self._budget = QueueBudget(self._queues_changed)
        self._readers: dict[str, GroupReader] = {}
        self._running: RunningGroups | None = None
        self._streaming_since: float | None = None  # in this attempt
        self.edit(source)

    @property
    def was_refused(self) -> bool:
        """Whether that is how the last attempt ended, on each of its servers."""
        return all(server.refused for server in self._servers.choice.servers)

    def forgive(self) -> None:
        """Servers that have refused us are asked again when they are next needed."""
        self._servers.forgive()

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
                if group.subscribed.mode != "subscribe":
                    self._budget.claim(group.id, {})
            elif any(stream.owns_topics for stream in group.streams):
                reader.nodes.apply_again()  # another group may now retain on the topic of a name that was browsed
        self._name_server()
        if self._running:
            self._running.edited()

    def _name_server(self) -> None:
        if in_use := self._servers.choice.in_use:
            for reader in self._readers.values():
                reader.sink.read_from(in_use.endpoint)

    def _queues_changed(self) -> None:
        for reader in self._readers.values():
            reader.nodes.apply_again()

    async def run(self) -> None:
        """Until cancelled, or until a refusal is final."""
        self._memory.load((reader.group, reader.sink) for reader in self._readers.values())
        choice = self._servers.choice
        try:
            while server := await self._servers.next_rested():
                await self._attempt(server)
                if upcoming := choice.next_server():
                    self._report.note_retry(self._servers.trouble, choice.rest_of(upcoming))
            self._report.note_final_refusal(self._servers.trouble)
        except asyncio.CancelledError:
            self._status.enter("stopped")
            raise

    async def _attempt(self, server: Server) -> None:
        self._streaming_since = None
        try:
            peer = await self._servers.take_turn(server)
            await self._connect(server, peer, again=False)
            await self._connect(server, peer, again=True)  # see Resumer.establish and Handover.establish
        except PassedOver:
            pass
        # A certificate's file may be missing for a moment while a secret is replaced.
        except (LinkError, PkiError, AuthFailed) as failure:
            since = self._streaming_since
            self._servers.note_failure(server, failure, 0 if since is None else time.monotonic() - since)
        else:
            raise AssertionError("a connection with a session ends only by raising")

    async def _connect(self, server: Server, peer: str, *, again: bool) -> None:
        async with connect(server.config) as link:
            self._report.note_certificates(link)
            session = Session(link.channel, server.sizes)
            try:
                if ticket := await self._establish(server, peer, link, session, again=again):
                    session.timeout = ticket.timeout
                    await self._read(server, session)
            except asyncio.CancelledError:
                await self._close_unless_resumable(link, resumable=self.leave_session)
                raise
            except PassedOver:
                await self._close_unless_resumable(link, resumable=self._handover.is_mirrored)
                raise
            except LinkError:
                if not link.channel.transport.failure:
                    await self._close_unless_resumable(link, resumable=True)
                raise

    async def _establish(
        self, server: Server, peer: str, link: Link, session: Session, *, again: bool
    ) -> Ticket | None:
        memory = self._memory
        if memory.peer != peer and not self._servers.is_redundant:
            memory.peer = peer
            memory.begin_session(None, None)
        memory.keep_resumable(reader.group for reader in self._readers.values())
        if self._servers.is_redundant:
            return await self._handover.establish(server, peer, link, session, again=again)
        if ticket := await self._resumer.establish(link, session, same_run=again):
            self._servers.note_login(server, peer)
        return ticket

    def _declare_change(self, session: Session) -> None:
        for reader in self._readers.values():
            if checkpoint := reader.sink.checkpoint:
                since = checkpoint.complete_by(session.channel.clock_offset_us).earlier(checkpoint.lag_us)
                reader.sink.declare(Gap.since(since, _CHANGE_OF_SERVER))
        self._budget.forget_refusal()

    async def _read(self, server: Server, session: Session) -> None:
        reconnect = self._config.reconnect
        subscribed = any(reader.group.mode != "poll" for reader in self._readers.values())
        self._report.note_revised(revised.of_session(session.timeout, reconnect.resume_window) if subscribed else [])
        self._name_server()
        self._running = RunningGroups(
            session, self._readers, self._memory, reconnect, self._budget, self._note_streaming
        )
        beside = [session.keep_alive(min(session.timeout / 3, HEARTBEAT))]
        if self._servers.is_redundant:
            beside.append(LevelWatch(self._servers, server, session).run(self._handover.close_left_behind))
        try:
            await self._running.run(beside)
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

    def _note_streaming(self) -> None:
        self._streaming_since = time.monotonic()
        self._report.note_streaming()
