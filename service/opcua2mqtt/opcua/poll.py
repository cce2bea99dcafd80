"""Poll mode: every node at each tick of a fixed schedule, and once more after an edit."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from opcua2mqtt.model import NOT_GOOD, Batch, Checkpoint, Gap, Instant, NodeId, Tag, TagTable
from opcua2mqtt.opcua.nodes.describer import Describer
from opcua2mqtt.opcua.nodes.refusals import REFUSALS
from opcua2mqtt.opcua.nodes.watch import Nodes
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.sink import Sink
from opcua2mqtt.opcua.structures import Catalog
from opcua2mqtt.opcua.tasks import until_first_ends
from opcua2mqtt.opcua.wire import encode


class _Plan(NamedTuple):
    """What each poll reads."""

    tags: list[Tag]
    value_ids: list[bytes]  # encoded once
    handles: list[int]  # of those, and then of the tags that were not found
    not_found: list[int]  # their statuses


def next_tick(tick: int, elapsed: float, interval: float) -> int:
    """A poll that is late by under half an interval still runs. Later ones are skipped, so there is no burst."""
    return max(tick + 1, math.ceil(elapsed / interval - 0.5))


class Poller:
    """One polled group on one connection."""

    def __init__(self, session: Session, catalog: Catalog, nodes: Nodes, sink: Sink) -> None:
        self._channel = session.channel
        self._sink = sink
        self._group_read = GroupRead(session, catalog, nodes, sink)

    async def run(self, interval: float, on_streaming: Callable[[], None]) -> None:
        await until_first_ends(self._group_read.follow_nodes(), self._poll(interval, on_streaming))

    async def _poll(self, interval: float, on_streaming: Callable[[], None]) -> None:
        channel = self._channel
        changed = self._group_read.changed
        await self._group_read.planned.wait()
        start = time.monotonic()
        tick = 0
        left_off = self._sink.checkpoint
        last = left_off.complete_by(channel.clock_offset_us).earlier(left_off.lag_us) if left_off else None
        was_subscribed = bool(left_off and left_off.subscriptions_id)  # its queues are lost, however short the pause
        missed = last is not None and (was_subscribed or Instant.now().seconds_since(last) > 1.5 * interval)
        while True:
            changed.clear()
            asked = Instant.now()
            batch = await self._group_read.read()
            batch.origin = "poll"
            batch.polled_us = asked.wall_us
            on_streaming()
            if missed and last is not None:
                self._sink.declare(Gap.since(last, "polls were missed"))
            checkpoint = Checkpoint(asked, clock_offset_us=channel.clock_offset_us)
            await self._sink.commit(self._group_read.tags, [batch], last or asked, checkpoint)
            last = asked
            previous = tick
            tick = next_tick(tick, time.monotonic() - start, interval)
            await channel.wait_for(changed, start + tick * interval - time.monotonic())
            tick = next_tick(tick - 1, time.monotonic() - start, interval)  # the sleep itself may have stalled
            missed = tick > previous + 1
            if changed.is_set() and time.monotonic() < start + tick * interval:
                tick -= 1  # this poll is an extra one, so that tick is still to come


class GroupRead:
    """The Read of all of a group's nodes, kept in step with its configuration and with the server."""

    def __init__(self, session: Session, catalog: Catalog, nodes: Nodes, sink: Sink) -> None:
        self.tags = TagTable()
        self.planned = asyncio.Event()  # set once the nodes have been looked up
        self.changed = asyncio.Event()  # set when there may be a tag or a stream that the last Read did not serve
        self._session = session
        self._catalog = catalog
        self._nodes = nodes
        self._current = sink.current
        self._describer = Describer(session, nodes, self.tags, sink)
        self._group = nodes.group  # as of the last look-up
        self._plan: _Plan | None = None
        self._reported: tuple[_Plan, dict[int, int]] | None = None

    async def follow_nodes(self) -> None:
        """Must run for as long as there is reading to do."""
        await self._nodes.follow(self._session, self._catalog, self._make_plan)

    async def _make_plan(self, tags: list[Tag]) -> None:
        is_edited = self._nodes.group is not self._group
        self._group = self._nodes.group
        has_other_tags = not self._plan or self._plan.tags != tags
        if has_other_tags:  # a retry that found nothing new must not delay a poll
            self._adopt(tags)
        await self._describer.describe_all()
        if has_other_tags and self._reported and self._current:  # the next Read may have to wait for a firing
            self._current.note_tags(self.tags, {})
        if is_edited or has_other_tags:
            self.changed.set()
        self.planned.set()

    def _adopt(self, tags: list[Tag]) -> None:
        pairs = list(zip(self.tags.adopt(tags), tags, strict=True))
        self._plan = _Plan(
            tags,
            [encode.read_value_id(tag.node_id) for tag in tags if tag.node_id],
            [handle for handle, tag in pairs if tag.node_id] + [handle for handle, tag in pairs if not tag.node_id],
            [tag.status for tag in tags if not tag.node_id],
        )

    async def read(self) -> Batch:
        batch, _ = await self.read_with(None)
        return batch

    async def read_with(self, extra: NodeId | None) -> tuple[Batch, Any]:
        """Also gives the value of one more node, if it is Good. That is read last, should it take several calls."""
        await self.planned.wait()
        plan = self._plan
        assert plan is not None
        count = len(plan.value_ids)
        value_ids = [*plan.value_ids, encode.read_value_id(extra)] if extra else plan.value_ids
        batch = await self._catalog.read_encoded(value_ids)
        extra_value = None
        if extra:
            extra_value = None if batch.statuses.get(count, 0) & NOT_GOOD else batch.values[count]
            batch.handles = range(len(batch))
            batch = batch.take(range(count))
        if plan.not_found:
            batch = Batch.joined([batch, Batch.failed(plan.not_found)])
            batch.received_us = Instant.now().wall_us
        batch.handles = plan.handles
        await self._describer.prepare_for(batch)
        refused = {plan.handles[i]: status for i, status in batch.statuses.items() if status in REFUSALS or i >= count}
        if plan is self._plan and (not self._reported or self._reported[0] is not plan or self._reported[1] != refused):
            self._reported = plan, refused
            self._nodes.report(self.tags, refused)
        return batch, extra_value
