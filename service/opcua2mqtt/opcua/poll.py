"""Poll mode: every node at each tick of a fixed schedule."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import NamedTuple

from opcua2mqtt.model import Batch, Tag, now_us
from opcua2mqtt.opcua.nodes.refusals import REFUSALS
from opcua2mqtt.opcua.nodes.watch import Nodes
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.sink import Sink
from opcua2mqtt.opcua.structures import Catalog
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.tags import TagTable


class _Plan(NamedTuple):
    tags: list[Tag]
    value_ids: list[bytes]  # encoded once
    handles: list[int]  # of those, and then of the tags that were not found
    not_found: list[int]  # their statuses


def next_tick(tick: int, elapsed: float, interval: float) -> int:
    """A poll that is late by under half an interval still runs. Later ones are skipped, so there is no burst."""
    return max(tick + 1, math.ceil(elapsed / interval - 0.5))


class Poller:
    def __init__(self, session: Session, nodes: Nodes, tags: TagTable, sink: Sink) -> None:
        self._session, self._nodes, self._tags, self._sink = session, nodes, tags, sink
        self._catalog = Catalog(session)
        self._plan: _Plan | None = None
        self._planned = asyncio.Event()
        self._reported: tuple[_Plan, dict[int, int]] | None = None

    async def run(self, interval: float, on_streaming: Callable[[], None]) -> None:
        channel = self._session.channel
        async with channel.alongside(lambda: self._nodes.follow(self._session, self._catalog, self._make_plan)):
            await channel.wait_for(self._planned)
            start, tick = time.monotonic(), 0
            last_us = self._sink.marks.get("complete_us")
            # A clock that was set back does not tell how long we were away.
            missed = last_us is not None and not 0 <= now_us() - last_us <= 1.5e6 * interval
            while True:
                asked_us = now_us()
                batch = await self._read()
                on_streaming()
                if missed and last_us is not None:
                    self._sink.gap(last_us, "polls were missed")
                messages = self._sink.messages(batch, self._tags)
                await self._sink.put(
                    messages, "poll", last_us or asked_us, batch.received_us, {"complete_us": asked_us}
                )
                previous, tick, last_us = tick, next_tick(tick, time.monotonic() - start, interval), asked_us
                await channel.sleep(start + tick * interval - time.monotonic())
                tick = next_tick(tick - 1, time.monotonic() - start, interval)  # the sleep itself may have stalled
                missed = tick > previous + 1

    async def _make_plan(self, tags: list[Tag]) -> None:
        if self._plan and self._plan.tags == tags:
            return  # a retry that found nothing new must not delay a poll
        pairs = list(zip(self._tags.adopt(tags), tags, strict=True))
        self._plan = _Plan(
            tags,
            [encode.read_value_id(tag.node_id) for tag in tags if tag.node_id],
            [handle for handle, tag in pairs if tag.node_id] + [handle for handle, tag in pairs if not tag.node_id],
            [tag.status for tag in tags if not tag.node_id],
        )
        self._planned.set()

    async def _read(self) -> Batch:
        plan = self._plan
        assert plan is not None
        batch = await self._catalog.read_encoded(plan.value_ids)
        if plan.not_found:
            batch = Batch.joined([batch, Batch.failed(plan.not_found)])
        batch.handles = plan.handles
        refused = {
            plan.handles[i]: status
            for i, status in batch.statuses.items()
            if status in REFUSALS or i >= len(plan.value_ids)
        }
        if plan is self._plan and (not self._reported or self._reported[0] is not plan or self._reported[1] != refused):
            self._reported = plan, refused
            self._nodes.report(refused)
        return batch
