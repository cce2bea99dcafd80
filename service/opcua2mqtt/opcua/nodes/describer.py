"""Keeps `TagTable.infos` filled for one group, if one of its streams uses them.

- A tag is described before a value of it is committed.
- It is described again when a value says that its meaning has changed, and when its node is back after being missing.
"""

import asyncio
from collections.abc import Collection

from opcua2mqtt.codes import SEMANTICS_CHANGED
from opcua2mqtt.model import NO_INFO, Batch, TagInfo, TagTable
from opcua2mqtt.opcua.nodes.metadata import read_infos
from opcua2mqtt.opcua.nodes.refusals import MISSING
from opcua2mqtt.opcua.nodes.watch import Nodes
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.sink import Sink


class Describer:
    """Asks the server about one group's tags, on one connection. A table that is resumed keeps what it knows."""

    def __init__(self, session: Session, nodes: Nodes, table: TagTable, sink: Sink) -> None:
        self._session = session
        self._nodes = nodes
        self._table = table
        self._sink = sink
        self._lock = asyncio.Lock()
        # Handles to ask about once more, when they next have a value.
        self._to_ask_again = {handle for handle, info in table.infos.items() if not info.type_name}

    async def describe_all(self) -> None:
        """After the tags, or their configured units, may have changed."""
        if self._sink.wants_infos:
            await self._describe(())
            self._sink.note_tags(self._table)
        else:
            self._table.forget_infos()  # nobody follows their changes from here on

    async def describe(self, handles: Collection[int]) -> None:
        """Returns once these are described."""
        infos = self._table.infos
        if self._sink.wants_infos and len(infos) < len(self._table.tags) and not all(map(infos.__contains__, handles)):
            await self._describe(())

    async def prepare_for(self, batch: Batch) -> None:
        """Before the batch is committed."""
        if not self._sink.wants_infos:
            return
        await self.describe(batch.handles)
        if not (batch.statuses or self._to_ask_again):
            return
        missing = {batch.handles[i] for i, status in batch.statuses.items() if status in MISSING}
        again = self._to_ask_again.intersection(batch.handles) - missing
        again.update(batch.handles[i] for i, status in batch.statuses.items() if status & SEMANTICS_CHANGED)
        if again:
            await self._describe(again)
        self._to_ask_again -= again
        self._to_ask_again |= missing

    async def _describe(self, again: Collection[int]) -> None:
        table = self._table
        async with self._lock:
            handles = [handle for handle in range(len(table.tags)) if handle not in table.infos or handle in again]
            nodes = {handle: node for handle in handles if (node := table.tags[handle].node_id)}
            read = dict(zip(nodes, await read_infos(self._session, list(nodes.values())), strict=True))
            self._to_ask_again.update(handle for handle, info in read.items() if not info.type_name)
            infos = table.infos | dict.fromkeys(handles, NO_INFO) | read
            # By name, since the tags of a table that was stored have no specs until they are looked up again.
            units = {spec.name: spec.unit for spec in self._nodes.group.nodes if spec.unit}
            table.describe({handle: _with_unit(info, units.get(table.names[handle])) for handle, info in infos.items()})


def _with_unit(info: TagInfo, configured: str | None) -> TagInfo:
    unit = configured or info.server_unit
    return info if unit == info.unit else info._replace(unit=unit)
