"""Repeats the current values: on a schedule, and after a loss that may have left consumers with stale ones."""

import math
import time

from opcua2mqtt.errors import ServiceError
from opcua2mqtt.opcua.monitored import Monitored
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.sink import Sink
from opcua2mqtt.opcua.structures import Catalog


class Keyframes:
    def __init__(
        self, session: Session, catalog: Catalog, monitored: Monitored, interval: float | None, sink: Sink
    ) -> None:
        self._session, self._monitored, self._sink = session, monitored, sink
        self._catalog = catalog
        self._interval = interval or math.inf
        self.due_at = time.monotonic() + self._interval
        self.owed = False

    async def read_missing_values(self) -> None:
        """A resumed subscription sends only changes."""
        table = self._monitored.tags
        nodes = {h: node for h in self._monitored.items if not table.has_value(h) and (node := table.tags[h].node_id)}
        try:
            batch = await self._catalog.read(list(nodes.values()))
        except ServiceError as error:
            self._session.raise_if_fatal(error)
        else:
            batch.handles = list(nodes)
            table.remember(batch)

    async def send_if_due(self, *, values_current: bool) -> None:
        now = time.monotonic()
        if due := now >= self.due_at:
            self.due_at += self._interval * (1 + (now - self.due_at) // self._interval)
        if values_current and (due or self.owed or self._sink.wants_keyframe):
            self.owed = False
            table = self._monitored.tags
            if batch := table.keyframe(next(iter(self._monitored.subscriptions))):
                await self._sink.put(
                    self._sink.messages(batch, table), "keyframe", batch.received_us, batch.received_us, {}
                )
