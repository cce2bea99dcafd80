"""One triggered group on one connection.

Following the trigger, reading and storing are tasks of their own. So a slow Read or a full outbox holds up no other
group, and a record that waits does not make the next Read late.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from opcua2mqtt.model import Batch, Instant, NodeId, ticks_to_us
from opcua2mqtt.opcua.nodes.watch import Nodes
from opcua2mqtt.opcua.poll import GroupRead
from opcua2mqtt.opcua.sink import Sink
from opcua2mqtt.opcua.structures import Catalog
from opcua2mqtt.opcua.subscription.context import SessionContext
from opcua2mqtt.opcua.subscription.monitored import Keeper
from opcua2mqtt.opcua.subscription.subscriber import Subscriber
from opcua2mqtt.opcua.tasks import until_first_ends
from opcua2mqtt.opcua.trigger.firings import Firing, Record
from opcua2mqtt.opcua.trigger.watch import TriggerWatch
from opcua2mqtt.status import GroupStatus

_LATE_US = 1_000_000  # beyond the sampling intervals that it takes to learn of any firing
_READ_AGAIN_AFTER = 0.25  # seconds


class TriggerReader:
    """Subscribes to a group's trigger, and reads and stores a record for each firing."""

    def __init__(self, context: SessionContext, nodes: Nodes, sink: Sink, status: GroupStatus, keeper: Keeper) -> None:
        group = nodes.group
        assert group.trigger is not None
        self._sink = sink
        self._status = status
        self._monitored = keeper.monitored
        self._group_read = GroupRead(context.session, context.catalog, nodes, sink)
        self._may_read = asyncio.Event()
        self._may_store = asyncio.Event()
        self._watch = TriggerWatch(group.trigger.when, sink, keeper.monitored, self._wake)
        self._on_streaming: Callable[[], None]
        self._is_subscribed = False
        self._is_planned = False
        self._refusal: str | None = None
        # The trigger is none of the group's tags, so it has a status and a catalog apart from theirs.
        self._trigger_status = GroupStatus(group.id, group.mode, changed=self._report)
        self._subscriber = Subscriber(
            context._replace(catalog=Catalog(context.session)),
            Nodes(nodes.source_id, group.subscribed, self._trigger_status),
            self._watch,
            self._trigger_status,
            keeper,
        )
        self._subscriber.follow_closely(self._watch.note_progress)

    async def run(self, on_streaming: Callable[[], None]) -> None:
        self._on_streaming = on_streaming
        await until_first_ends(
            self._subscriber.run(self._note_subscribed),
            self._group_read.follow_nodes(),
            self._read_records(),
            self._store_records(),
        )

    def _wake(self) -> None:
        self._may_read.set()
        self._may_store.set()

    async def _read_records(self) -> None:
        firings = self._watch.firings
        await self._group_read.read()  # shows which nodes are refused, and fetches layouts, before a part waits for it
        self._is_planned = True
        self._report()
        while True:
            while (firing := firings.to_read) is None:
                self._may_read.clear()
                await self._may_read.wait()
            value_before = firings.value
            firings.note_read(firing, await self._read(firing), value_before)
            self._watch.save()
            if firings.to_read is firing:
                await self._pause_before_reading_again(firing)

    async def _pause_before_reading_again(self, firing: Firing) -> None:
        """A newer firing ends the pause, so that its own Read is not late."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_READ_AGAIN_AFTER):
                while self._watch.firings.to_read is firing:
                    self._may_read.clear()
                    await self._may_read.wait()

    async def _read(self, firing: Firing) -> Record:
        asked = Instant.now()
        batch, trigger = await self._group_read.read_with(self._trigger_node())
        batch.origin = "poll"
        batch.polled_us = asked.wall_us
        batch.triggered_us = firing.timestamp_us
        is_late = firing.earliest < asked.earlier(_LATE_US + 4 * self._watch.sampling_us)
        return Record(batch, trigger, Instant.now(), self._source_stamps(batch) if is_late else ())

    def _source_stamps(self, batch: Batch) -> list[tuple[int, int]]:
        tags = self._group_read.tags.tags
        trigger_node = self._trigger_node()
        stamps = zip(batch.handles, map(ticks_to_us, batch.source_ticks), strict=True)
        return [(handle, stamp_us) for handle, stamp_us in stamps if stamp_us and tags[handle].node_id != trigger_node]

    def _trigger_node(self) -> NodeId | None:
        table = self._monitored.tags
        return next((table.tags[handle].node_id for handle in table.handles()), None)

    async def _store_records(self) -> None:
        watch = self._watch
        while True:
            while not watch.firings.confirmed:
                self._may_store.clear()
                await self._may_store.wait()
            firing = watch.firings.confirmed[0]
            assert firing.record is not None
            checkpoint = watch.checkpoint_with_record_of(firing)
            await self._sink.commit(self._group_read.tags, [firing.record.batch], firing.earliest, checkpoint)
            watch.firings.note_stored()
            watch.save()  # the trigger may have moved on while the record waited for room
            self._may_read.set()

    def _note_subscribed(self) -> None:
        self._is_subscribed = True
        self._report()

    def _report(self) -> None:
        """Without its trigger the group gives nothing, so that is shown as the group's failure."""
        status = self._status
        trigger = self._trigger_status
        if not (self._is_subscribed and self._is_planned):
            return
        reason = next((f"the trigger is refused: {why}" for why in trigger.refused.values()), None)
        if reason and reason == self._refusal:
            return
        self._refusal = reason
        self._on_streaming()
        if reason != status.reason or status.revised != trigger.revised:
            status.streaming = reason is None
            status.reason = reason
            status.revised = trigger.revised
            status.changed()
