"""One subscribed group on one connection: the upkeep of its monitored items, and the gaps that come of that."""

import asyncio
from collections.abc import Callable

from opcua2mqtt.codes import SEMANTICS_CHANGED, StatusCodes
from opcua2mqtt.model import Batch, Checkpoint, Gap, Instant, Tag
from opcua2mqtt.opcua.nodes.describer import Describer
from opcua2mqtt.opcua.nodes.refusals import MISSING
from opcua2mqtt.opcua.nodes.survey import FIXED, Bulk
from opcua2mqtt.opcua.nodes.watch import Nodes
from opcua2mqtt.opcua.pacing import aside
from opcua2mqtt.opcua.sink import Sink
from opcua2mqtt.opcua.subscription.context import SessionContext
from opcua2mqtt.opcua.subscription.items import Items
from opcua2mqtt.opcua.subscription.monitored import ItemRequest, Keeper
from opcua2mqtt.opcua.subscription.requests import Requests
from opcua2mqtt.opcua.subscription.revised import revised
from opcua2mqtt.opcua.subscription.unread import Unread
from opcua2mqtt.opcua.subscription.value_recorder import ValueRecorder
from opcua2mqtt.opcua.tasks import until_first_ends
from opcua2mqtt.opcua.wire.channel import PROBE
from opcua2mqtt.status import GroupStatus

_HEAD_START = 2.0  # seconds for creating the items; with more of them, publishing starts meanwhile


class Subscriber:
    """Keeps one group's items as configured, while the session's Publish loop feeds its recorder."""

    def __init__(self, context: SessionContext, nodes: Nodes, sink: Sink, status: GroupStatus, keeper: Keeper) -> None:
        session = context.session
        self._session = session
        self._catalog = context.catalog
        self._publishing = context.publishing
        self._nodes = nodes
        self._sink = sink
        self._status = status
        self._keeper = keeper
        self._resume_window = context.reconnect.resume_window
        self._budget = context.budget
        self._monitored = keeper.monitored
        self._resumed = bool(self._monitored.subscriptions)
        self._items = Items(session, self._monitored, nodes.group.subscribe.publishing_interval, self._resume_window)
        self._requests = Requests(session, nodes, self._monitored, context.reconnect, context.budget)
        self._describer = Describer(session, nodes, self._monitored.tags, sink)
        self._recorder = ValueRecorder(session, context.catalog, self._monitored, sink, self._describer, self._inspect)
        self._unread = Unread(sink, nodes.group.subscribe, session.channel.clock_offset_us, resumed=self._resumed)
        self._dead: set[int] = set()  # handles whose item has reported that its node is gone
        self._gone: set[int] = set()  # and those of them whose node has not come back
        self._refused: dict[int, int] = {}

    def follow_closely(self, on_progress: Callable[[Checkpoint], None]) -> None:
        """For a reader that must soon learn that nothing has changed. It costs a keep-alive every few cycles."""
        self._items.eager_keep_alive = True
        self._recorder.on_progress = on_progress

    async def run(self, on_streaming: Callable[[], None]) -> None:
        """Until its subscriptions or the link are lost, or a call is refused that it cannot do without."""
        recorder = self._recorder
        lost: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._catalog.variables[self._nodes.group.id] = [
            tag.node_id for tag in self._monitored.tags.tags if tag.node_id
        ]
        recorder.unread_since = self._unread.not_resumed_since
        self._publishing.add(recorder, lambda loss: None if lost.done() else lost.set_exception(loss))
        if self._resumed:
            self._status.tags = self._monitored.tags
            self._nodes.log.info("source.resumed")
        head_start = asyncio.get_running_loop().call_later(0 if self._resumed else _HEAD_START, self._begin)

        async def apply(tags: list[Tag]) -> None:
            await self._apply(tags, on_streaming)

        try:
            await until_first_ends(lost, self._nodes.follow(self._session, self._catalog, apply))
        finally:
            head_start.cancel()
            self._publishing.remove(recorder)

    def _begin(self) -> None:
        self._publishing.begin(self._recorder)

    async def _apply(self, tags: list[Tag], on_streaming: Callable[[], None]) -> None:
        monitored = self._monitored
        table = monitored.tags
        group = self._nodes.group
        match = await aside(len(table.tags) + len(tags), lambda: table.match(tags))
        self._unread.before_change(monitored, tags)
        table_before = len(table.tags), table.retired
        table.adopt(tags, match)
        dead = self._dead
        self._dead = set()
        handles = await self._find_readable(dead)
        await self._describer.describe_all()
        await self._requests.look_at(handles)
        if self._changes_items(await self._requests.of(handles)) and not self._recorder.caught_up.is_set():
            # What the queues hold from an outage must be judged by the sizes that they had then.
            on_streaming()
            await self._recorder.caught_up.wait()
        refused = await self._update_items(handles, dead)
        not_found = {handle: table.tags[handle].status for handle in table.handles() if not table.tags[handle].node_id}
        self._refused = not_found | dict.fromkeys(self._gone, StatusCodes.BadNodeIdUnknown) | refused
        await self._keeper.end_change(group, tags_differ=table_before != (len(table.tags), table.retired))
        self._unread.after_change(monitored, tags)
        self._recorder.unread_since = None
        self._report_revised()
        self._report_refused()
        self._begin()
        on_streaming()

    async def _find_readable(self, dead: set[int]) -> list[int]:
        """Some servers take an item for any id and then report it unknown, so a Read decides whether a node is back."""
        table = self._monitored.tags
        doubtful = {h: node for h in (self._gone | dead) - table.retired if (node := table.tags[h].node_id)}
        statuses = (await self._session.read(list(doubtful.values()))).statuses
        self._gone = {handle for i, handle in enumerate(doubtful) if statuses.get(i) in MISSING}
        return [handle for handle in table.handles() if table.tags[handle].node_id and handle not in self._gone]

    def _changes_items(self, requests: dict[int, ItemRequest]) -> bool:
        items = self._monitored.items
        return any(item.terms.requested != requests.get(handle, item.terms.requested) for handle, item in items.items())

    async def _update_items(self, handles: list[int], dead: set[int]) -> dict[int, int]:
        """Returns the status of each of these handles that is left without an item."""
        monitored = self._monitored
        requests = await self._requests.of(handles)
        if (
            monitored.subscriptions
            and not dead
            and requests.keys() == monitored.items.keys()
            and not self._changes_items(requests)
        ):
            await self._items.tune_subscriptions()
            return {}
        # A change that is cut short costs the subscription, so none begins on a link that is already dead.
        await self._session.channel.call(PROBE)
        await self._keeper.begin_change()
        refused = await self._reconcile(requests, dead)
        if await self._items.queues_are_too_large(requests, refused):
            self._nodes.log.info("source.queues_refused", effect="each tag gets the smallest queue")
            self._budget.refused()
            refused = await self._reconcile(await self._requests.of(handles), set())
        return refused

    async def _reconcile(self, requests: dict[int, ItemRequest], dead: set[int]) -> dict[int, int]:
        since = Instant.now().earlier(self._monitored.lag_us)
        had_items = bool(self._monitored.items)
        refused = await self._items.reconcile(requests, dead)
        if had_items and self._items.made_again:
            self._sink.declare(Gap.since(since, "the server would not change items in place"))
        return refused

    def _inspect(self, batch: Batch) -> None:
        monitored = self._monitored
        # A node that is deleted and made again stays dead to its old item.
        if unknown := {batch.handles[i] for i, status in batch.statuses.items() if status in MISSING}:
            self._dead |= unknown - monitored.tags.retired
            self._report_refused()
        for i, status in batch.statuses.items():
            if status & SEMANTICS_CHANGED and batch.handles[i] in monitored.found_bands:
                del monitored.found_bands[batch.handles[i]]
                self._nodes.apply_again()
        for i, size in batch.sizes.items():
            if size > monitored.bulks.get(batch.handles[i], FIXED).size:
                monitored.bulks[batch.handles[i]] = Bulk.of_size(size)
                self._nodes.apply_again()

    def _report_refused(self) -> None:
        self._nodes.report(
            self._monitored.tags, self._refused | dict.fromkeys(self._dead, StatusCodes.BadNodeIdUnknown)
        )

    def _report_revised(self) -> None:
        monitored = self._monitored
        interval = self._nodes.group.subscribe.publishing_interval
        sentences = revised(monitored.subscriptions.values(), monitored.terms, interval, self._resume_window)
        self._nodes.report_revised(sentences)
