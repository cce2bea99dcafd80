"""How a source's groups share a session.

- Each group runs as a task of its own. An edit of one group, or a failure of one, disturbs no other.
- A group that fails starts again in the same session, as long as another group shows that the session is of use.
- Any other failure goes to the Publish loop, which ends the connection once it has stored what it holds.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, NamedTuple

from opcua2mqtt.backoff import Backoff
from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.config import Group, ReconnectConfig
from opcua2mqtt.errors import LinkError, ServiceError
from opcua2mqtt.opcua.events.subscriber import EventSubscriber
from opcua2mqtt.opcua.group_reader import GroupReader
from opcua2mqtt.opcua.history.reader import HistoryReader
from opcua2mqtt.opcua.poll import Poller
from opcua2mqtt.opcua.resume.memory import Memory
from opcua2mqtt.opcua.retry import STEADY_AFTER
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.structures import Catalog
from opcua2mqtt.opcua.subscription.calls import SubscriptionLost, delete_subscriptions
from opcua2mqtt.opcua.subscription.context import SessionContext
from opcua2mqtt.opcua.subscription.publishing import Publishing
from opcua2mqtt.opcua.subscription.sizing import QueueBudget
from opcua2mqtt.opcua.subscription.subscriber import Subscriber
from opcua2mqtt.opcua.tasks import cancel
from opcua2mqtt.opcua.trigger.reader import TriggerReader

HEARTBEAT = 4.5  # seconds without a request; with the default request_timeout, silence is then noticed within ten
_MAX_LOSSES = 3  # of a group's subscriptions in a row, before a new connection is tried


class _Running(NamedTuple):
    """A group's task, with what it was started for."""

    reader: GroupReader
    schedule: tuple[object, ...]
    task: "asyncio.Task[None]"


class RunningGroups:
    """The groups of one source on one connection."""

    def __init__(
        self,
        session: Session,
        readers: Mapping[str, GroupReader],
        memory: Memory,
        reconnect: ReconnectConfig,
        budget: QueueBudget,
        on_streaming: Callable[[], None],
    ) -> None:
        """`readers` may change, with a call of `edited`. `on_streaming` comes once, when each streams or has failed."""
        self._session = session
        self._readers = readers
        self._memory = memory
        self._reconnect = reconnect
        self._on_streaming: Callable[[], None] | None = on_streaming
        self._catalog = Catalog(session)
        self._publishing = Publishing(session, self._catalog)
        self._context = SessionContext(session, self._catalog, self._publishing, reconnect, budget)
        self._history = HistoryReader(session, self._catalog)
        self._running: dict[str, _Running] = {}
        self._streaming: set[str] = set()
        self._failed: set[str] = set()  # groups that have not streamed since their last failure
        self._edited = asyncio.Event()
        self.edited()

    def edited(self) -> None:
        self._edited.set()
        self._catalog.with_natives = any(reader.group.keeps_types for reader in self._readers.values())
        for group_id, running in self._running.items():
            if self._is_outdated(group_id):
                running.task.cancel()

    async def run(self, beside: list[Coroutine[Any, Any, None]]) -> None:
        """Until the connection is of no more use, or some of the work `beside` the groups fails."""
        upkeep = [self._start(work) for work in (self._follow_edits(), *beside)]
        try:
            await self._publishing.run()
        finally:
            await cancel(*upkeep, *(running.task for running in self._running.values()))
            for reader in self._readers.values():
                reader.status.streaming = False
                reader.status.reason = None

    def _start(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        def ended(task: "asyncio.Task[None]") -> None:
            if not task.cancelled() and (failure := task.exception()):
                self._publishing.stop(failure)

        task = asyncio.create_task(work)
        task.add_done_callback(ended)
        return task

    def _is_outdated(self, group_id: str) -> bool:
        reader, schedule, _ = self._running[group_id]
        return self._readers.get(group_id) is not reader or reader.schedule != schedule

    async def _follow_edits(self) -> None:
        while True:
            self._edited.clear()
            for group_id in [
                each for each in self._running if self._is_outdated(each) or self._running[each].task.done()
            ]:
                await cancel(self._running[group_id].task)
                self._running.pop(group_id).reader.status.streaming = False
                self._streaming.discard(group_id)
                self._failed.discard(group_id)
                self._catalog.variables.pop(group_id, None)
                self._memory.abandon(group_id)
            await self._delete_abandoned()
            # All at once: the Publish loop must know every resumed subscription before it asks for messages.
            for group_id, reader in self._readers.items():
                if group_id not in self._running:
                    self._running[group_id] = _Running(reader, reader.schedule, self._start(self._keep_reading(reader)))
            self._note_progress()
            await self._edited.wait()

    def _note_progress(self) -> None:
        if self._on_streaming and self._streaming | self._failed >= self._readers.keys():
            self._on_streaming()
            self._on_streaming = None

    async def _delete_abandoned(self) -> None:
        abandoned = set(self._memory.abandoned)
        await delete_subscriptions(self._session, abandoned)
        self._memory.abandoned -= abandoned

    async def _keep_reading(self, reader: GroupReader) -> None:
        group_id = reader.group.id
        backoff = Backoff(self._reconnect.min_backoff, self._reconnect.max_backoff)
        losses = 0
        while True:
            started = time.monotonic()
            try:
                await self._read(reader)
            except LinkError as failure:
                await self._raise_unless_only_its_own(reader.group, failure)
                if time.monotonic() - started >= STEADY_AFTER:
                    backoff.reset()
                    losses = 0
                losses += isinstance(failure, SubscriptionLost)
                self._memory.abandon(group_id)
                self._streaming.discard(group_id)
                self._failed.add(group_id)
                if losses >= _MAX_LOSSES or self._failed >= self._readers.keys():
                    raise
                wait = backoff()
                self._report_failure(reader, failure, wait)
            finally:
                # A link that has gone silent is noticed late. It was lost when an answer was due at the latest.
                silence = time.monotonic() - self._session.channel.transport.last_received
                reader.sink.reading_ended(max(silence - HEARTBEAT, 0))
            await self._delete_abandoned()
            await self._session.channel.sleep(wait)

    async def _raise_unless_only_its_own(self, group: Group, failure: LinkError) -> None:
        """A request that timed out may be cured by a new connection, which costs nothing where all can be resumed.

        A group that is read whole would repeat its Read there at once, and a dead device would end that connection too.
        """
        if isinstance(failure, SubscriptionLost):
            return
        timed_out = not isinstance(failure, ServiceError) or failure.status == StatusCodes.BadTimeout
        remembered = self._memory.groups.get(group.id)
        resumable = remembered and remembered.dumped and not remembered.changing
        if timed_out and (len(self._readers) == 1 or (resumable and not group.is_read_whole)):
            raise failure
        await self._session.raise_unless_alive(failure)

    async def _read(self, reader: GroupReader) -> None:
        group = reader.group
        streaming = asyncio.Event()

        def on_streaming() -> None:
            streaming.set()
            reader.sink.reading_began()
            if group.id not in self._streaming:
                self._streaming.add(group.id)
                self._failed.discard(group.id)
                reader.status.streaming = True
                reader.status.reason = None
                reader.status.changed()
                self._note_progress()

        reader.status.streaming = False
        if group.interval is not None:
            reader.status.revised = []
            poller = Poller(self._session, self._catalog, reader.nodes, reader.sink)
            return await poller.run(group.interval, on_streaming)
        keeper = self._memory.of(group, reader.sink)
        if group.events:
            events = EventSubscriber(self._context, reader.nodes, reader.sink, reader.status, keeper)
            return await events.run(on_streaming)
        kind = TriggerReader if group.trigger else Subscriber
        subscriber = kind(self._context, reader.nodes, reader.sink, reader.status, keeper)
        filling = self._start(reader.filler.run(self._history, keeper.monitored, streaming))
        try:
            await subscriber.run(on_streaming)
        finally:
            await cancel(filling)

    def _report_failure(self, reader: GroupReader, failure: LinkError, wait: float) -> None:
        status = reader.status
        if status.reason != str(failure):
            reader.nodes.log.warning("group.failed", reason=str(failure), retry_in=round(wait, 2))
        status.streaming = False
        status.reason = str(failure)
        status.changed()
        self._note_progress()
