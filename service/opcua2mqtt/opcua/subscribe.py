"""Subscribe mode: the Publish loop, and beside it the upkeep of the monitored items."""

import asyncio
from collections.abc import Callable

import structlog

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.config import SourceConfig
from opcua2mqtt.model import Tag, now_us
from opcua2mqtt.opcua.items import Items
from opcua2mqtt.opcua.memory import Memory, plan_digest
from opcua2mqtt.opcua.monitored import Monitored
from opcua2mqtt.opcua.nodes import Nodes
from opcua2mqtt.opcua.publishing import Publishing, changes_since_us
from opcua2mqtt.opcua.session import Session
from opcua2mqtt.opcua.sink import Sink
from opcua2mqtt.status import SourceStatus

log = structlog.get_logger()

_HEAD_START = 2.0  # seconds for creating the items; with more of them, publishing starts meanwhile


class Subscriber:
    def __init__(
        self, config: SourceConfig, session: Session, nodes: Nodes, memory: Memory, sink: Sink, status: SourceStatus
    ) -> None:
        self._session, self._nodes, self._memory, self._sink, self._status = session, nodes, memory, sink, status
        self._config = config
        self._resumed = memory.monitored is not None
        self._monitored = memory.monitored or Monitored(plan_digest(config))
        self._items = Items(session, self._monitored, config, status.id)
        self._set_up = asyncio.Event()
        self._planned = config
        self._dead: set[int] = set()
        self._refused: dict[int, int] = {}
        self._tried_us = 0
        self._gap_from_us: int | None = None

    async def run(self, on_streaming: Callable[[], None]) -> None:
        channel, sink = self._session.channel, self._sink
        self._status.tags = self._monitored.tags
        self._session.catalog.variables = [tag.node_id for tag in self._monitored.tags.tags if tag.node_id]
        publishing = Publishing(self._session, self._monitored, self._config.subscribe, sink, self._on_unknown_nodes)
        if self._resumed:
            await publishing.catch_up()
            log.info("source.resumed", source=self._status.id)
        else:
            if (complete_us := sink.marks.get("complete_us")) is not None:
                self._gap_from_us = changes_since_us(complete_us, self._config.subscribe)
                sink.gap(self._gap_from_us, "the subscription could not be resumed")
            await self._items.add_subscription()

        async def apply(tags: list[Tag]) -> None:
            await self._apply(tags)
            on_streaming()

        async with channel.alongside(lambda: self._nodes.follow(self._session, apply)):
            if not self._resumed:
                await channel.wait_for(self._set_up, _HEAD_START)
            await publishing.run()

    async def _apply(self, tags: list[Tag]) -> None:
        monitored, config, started_us = self._monitored, self._nodes.source.config, now_us()
        table, refused_before = monitored.tags, {self._monitored.tags.names[handle] for handle in self._refused}
        before = len(table.tags), table.retired, dict(monitored.items)
        table.adopt(tags)
        wishes, dead, self._dead = self._items.wishes(), self._dead, set()
        if config is not self._planned:
            self._planned, monitored.plan = config, plan_digest(config)
        refused: dict[int, int] = {}
        if not self._resumed or dead or wishes != {handle: item.wish for handle, item in monitored.items.items()}:
            self._memory.begin_change()
            refused = await self._items.reconcile(wishes, dead)
        await self._memory.end_change(monitored, before != (len(table.tags), table.retired, monitored.items))
        self._resumed = True
        self._refused = refused | {h: table.tags[h].status for h in table.handles() if h not in wishes}

        if self._gap_from_us is not None:
            # The first message may have left before the last item was made.
            self._sink.gap(self._gap_from_us, "the subscription could not be resumed")
        elif any(table.names[handle] in refused_before for handle in monitored.items.keys() - before[2].keys()):
            self._sink.gap(self._tried_us, "nodes have appeared since they were last tried")
        self._gap_from_us, self._tried_us = None, started_us
        for sentence in monitored.revised:
            if sentence not in self._status.revised:
                log.warning("source.revised", source=self._status.id, granted=sentence)
        if self._status.revised != monitored.revised:
            self._status.revised = list(monitored.revised)
            self._status.changed()
        self._nodes.report(self._refused)
        self._set_up.set()

    def _on_unknown_nodes(self, handles: set[int]) -> None:
        """A node that is deleted and made again stays dead to its old item."""
        self._dead |= handles - self._monitored.tags.retired
        self._nodes.report(self._refused | dict.fromkeys(self._dead, StatusCodes.BadNodeIdUnknown))
