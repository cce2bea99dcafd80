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
from opcua2mqtt.opcua.nodes.refusals import MISSING
from opcua2mqtt.opcua.nodes.resolve import is_in_doubt
from opcua2mqtt.opcua.nodes.watch import LONGEST_RETRY, Nodes
from opcua2mqtt.opcua.publishing import Publishing
from opcua2mqtt.opcua.recorder import changes_since_us
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.sink import Sink
from opcua2mqtt.opcua.structures import Catalog
from opcua2mqtt.opcua.wire.channel import PROBE
from opcua2mqtt.status import SourceStatus

log = structlog.get_logger()

_HEAD_START = 2.0  # seconds for creating the items; with more of them, publishing starts meanwhile


class Subscriber:
    def __init__(
        self, config: SourceConfig, session: Session, nodes: Nodes, memory: Memory, sink: Sink, status: SourceStatus
    ) -> None:
        self._session, self._nodes, self._memory, self._sink, self._status = session, nodes, memory, sink, status
        self._config = config
        self._catalog = Catalog(session)
        self._resumed = memory.monitored is not None
        self._monitored = memory.monitored or Monitored(plan_digest(config))
        self._items = Items(session, self._monitored, config, status.id)
        self._set_up = asyncio.Event()
        self._planned = config
        self._dead: set[int] = set()  # handles whose item has reported that its node is gone
        self._gone: set[int] = set()  # and those of them whose node has not come back
        self._refused: dict[int, int] = {}
        # Where the last connection left off. Its refused nodes had been tried at most one retry before that.
        self._complete_us = changes_since_us(sink.marks.get("complete_us", now_us()), config.subscribe)
        self._tried_us = max(self._complete_us - int(LONGEST_RETRY * 1e6), 0)
        self._gap_from_us: int | None = None

    async def run(self, on_streaming: Callable[[], None]) -> None:
        channel, sink = self._session.channel, self._sink
        self._status.tags = self._monitored.tags
        self._catalog.variables = [tag.node_id for tag in self._monitored.tags.tags if tag.node_id]
        publishing = Publishing(
            self._session, self._catalog, self._monitored, self._config.subscribe, sink, self._on_unknown_nodes
        )
        if self._resumed:
            await publishing.catch_up()
            log.info("source.resumed", source=self._status.id)
        else:
            if "complete_us" in sink.marks:
                self._gap_from_us = self._complete_us
                sink.gap(self._gap_from_us, "the subscription could not be resumed")
            await self._items.add_subscription()

        async def apply(tags: list[Tag]) -> None:
            await self._apply(tags)
            on_streaming()

        async with channel.alongside(lambda: self._nodes.follow(self._session, self._catalog, apply)):
            if not self._resumed:
                await channel.wait_for(self._set_up, _HEAD_START)
            await publishing.run()

    async def _apply(self, tags: list[Tag]) -> None:
        monitored, table, started_us = self._monitored, self._monitored.tags, now_us()
        refused_before = [table.tags[handle] for handle in table.handles() if handle not in monitored.items]
        items_before, tags_before = dict(monitored.items), (len(table.tags), table.retired)
        if any(map(is_in_doubt, tags)) and self._sink.marks.get("unread_us") is None:
            self._begin_doubt(tags)
        table.adopt(tags)
        if (config := self._nodes.source.config) is not self._planned:
            self._planned, monitored.plan = config, plan_digest(config)
        self._refused = await self._update_items()
        await self._memory.end_change(
            monitored, items_before != monitored.items or tags_before != (len(table.tags), table.retired)
        )
        self._resumed = True

        added = [table.tags[handle] for handle in monitored.items.keys() - items_before.keys()]
        if self._gap_from_us is not None:
            # The first message may have left before the last item was made.
            self._sink.gap(self._gap_from_us, "the subscription could not be resumed")
        came_back = _share_an_entry(added, refused_before)
        if (unread_us := self._sink.marks.get("unread_us")) is not None:
            if came_back or (added and not self._set_up.is_set()):
                self._sink.gap(unread_us, "nodes were not read while they could not be looked up")
            if not any(map(is_in_doubt, tags)):
                self._sink.mark({"unread_us": None})
        if came_back:
            self._sink.gap(self._tried_us, "nodes have appeared since they were last tried")
        self._gap_from_us, self._tried_us = None, started_us
        self._report_revised()
        self._nodes.report(self._refused | dict.fromkeys(self._dead, StatusCodes.BadNodeIdUnknown))
        self._set_up.set()

    def _begin_doubt(self, tags: list[Tag]) -> None:
        """Nodes that we cannot look up may well go on changing. The mark outlives this connection and process."""
        since_us = self._complete_us
        if self._set_up.is_set():
            since_us = changes_since_us(self._sink.marks.get("complete_us", since_us), self._config.subscribe)
        self._sink.mark({"unread_us": since_us})
        found = {tag.node_id for tag in tags}
        if any(self._monitored.tags.tags[handle].node_id not in found for handle in self._monitored.items):
            self._sink.gap(since_us, "nodes that were being read could not be looked up")

    async def _update_items(self) -> dict[int, int]:
        """Returns the status of each handle that is left without an item."""
        monitored, table = self._monitored, self._monitored.tags
        dead, self._dead = self._dead, set()
        wishes = self._items.wishes()
        refused = {handle: table.tags[handle].status for handle in table.handles() if handle not in wishes}
        # Some servers take an item for any id and then report it unknown, so a Read decides whether a node is back.
        self._gone = await self._still_missing((self._gone | dead) & wishes.keys())
        for handle in self._gone:
            del wishes[handle]
            refused[handle] = StatusCodes.BadNodeIdUnknown
        if not self._resumed or dead or wishes != {handle: item.wish for handle, item in monitored.items.items()}:
            # A change that is cut short costs the subscription, so none begins on a link that is already dead.
            await self._session.channel.call(PROBE)
            await self._memory.begin_change()
            refused |= await self._items.reconcile(wishes, dead)
        return refused

    async def _still_missing(self, handles: set[int]) -> set[int]:
        nodes = {handle: node for handle in handles if (node := self._monitored.tags.tags[handle].node_id)}
        statuses = (await self._session.read(list(nodes.values()))).statuses
        return {handle for i, handle in enumerate(nodes) if statuses.get(i) in MISSING}

    def _report_revised(self) -> None:
        status, revised = self._status, self._monitored.revised
        for sentence in revised:
            if sentence not in status.revised:
                log.warning("source.revised", source=status.id, granted=sentence)
        if status.revised != revised:
            status.revised = list(revised)
            status.changed()

    def _on_unknown_nodes(self, handles: set[int]) -> None:
        """A node that is deleted and made again stays dead to its old item."""
        self._dead |= handles - self._monitored.tags.retired
        self._nodes.report(self._refused | dict.fromkeys(self._dead, StatusCodes.BadNodeIdUnknown))


def _share_an_entry(some: list[Tag], others: list[Tag]) -> bool:
    """A refused subtree has not its variables' names, and a tag from a stored session has nothing but its name."""
    names, specs = {tag.name for tag in others}, {tag.spec for tag in others}
    return any(tag.name in names or tag.spec in specs for tag in some)
