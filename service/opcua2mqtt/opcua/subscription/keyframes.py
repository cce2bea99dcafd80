"""Keeps a subscribed group's current values whole, so that they can be repeated."""

import time
from collections import defaultdict
from collections.abc import Iterator

from opcua2mqtt.backoff import Backoff
from opcua2mqtt.errors import LinkError
from opcua2mqtt.model import Batch, NodeId
from opcua2mqtt.opcua.nodes.describer import Describer
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.sink import Sink
from opcua2mqtt.opcua.structures import Catalog
from opcua2mqtt.opcua.subscription.monitored import Monitored
from opcua2mqtt.opcua.subscription.sizing import RESPONSE_BUDGET

# Seconds after a refusal. A Read that times out holds up the Publish loop, so it must become rare.
_READ_AGAIN = 2.0
_LONGEST_WAIT = 300.0


class Keyframes:
    """Gives the sink a group's current values when it wants them, and never a part of them for the whole."""

    def __init__(
        self, session: Session, catalog: Catalog, monitored: Monitored, sink: Sink, describer: Describer
    ) -> None:
        self.values_missing = False  # whether the table lacks current values that will not come by themselves
        self._session = session
        self._catalog = catalog
        self._monitored = monitored
        self._sink = sink
        self._describer = describer
        self._read_at = 0.0
        self._read_again = Backoff(_READ_AGAIN, _LONGEST_WAIT)
        self._with_natives = catalog.with_natives

    @property
    def due_at(self) -> float | None:
        return None if self.values_missing else self._sink.keyframe_due_at

    def forget_values(self) -> None:
        self._monitored.tags.forget()
        self.values_missing = True

    def correct_values(self) -> None:
        """Structures that went out as null can be decoded now, and the server will not send them again."""
        self.forget_values()
        self._sink.owe_keyframe()

    async def send_if_due(self, *, caught_up: bool) -> None:
        """`caught_up` says that the server has no older values waiting, which would follow those that are read now."""
        if self._catalog.with_natives and not self._with_natives:  # an edit has added a stream that needs them
            self.forget_values()
        self._with_natives = self._catalog.with_natives
        if self.values_missing and caught_up and time.monotonic() >= self._read_at:
            await self._read_missing_values()
        if not self.values_missing:
            await self._describer.describe(self._monitored.items)
            await self._sink.send_keyframes(self._current, self._monitored.tags)

    async def _read_missing_values(self) -> None:
        try:
            for nodes in list(self._missing()):
                batch = await self._catalog.read(list(nodes.values()))
                batch.handles = list(nodes)
                self._monitored.tags.remember(batch)
        except LinkError as error:
            await self._session.raise_unless_alive(error)
            self._read_at = time.monotonic() + self._read_again()
        else:
            self._read_again.reset()
            self.values_missing = False

    def _missing(self) -> Iterator[dict[int, NodeId]]:
        """By handle, in parts that each fit a response."""
        monitored = self._monitored
        table = monitored.tags
        nodes: dict[int, NodeId] = {}
        size = 0
        for handle in monitored.items:
            if not table.has_value(handle) and (node := table.tags[handle].node_id):
                nodes[handle] = node
                size += bulk.size if (bulk := monitored.bulks.get(handle)) else 0
            if size >= RESPONSE_BUDGET:
                yield nodes
                nodes = {}
                size = 0
        if nodes:
            yield nodes

    def _current(self) -> list[Batch]:
        """One batch for each subscription, since its id may be part of the topic."""
        monitored = self._monitored
        handles = defaultdict(list)
        for handle in monitored.tags.handles():
            if item := monitored.items.get(handle):
                handles[item.subscription_id].append(handle)
        batches = []
        for subscription_id, of_subscription in handles.items():
            batch = monitored.tags.keyframe(of_subscription)
            batch.subscription_id = subscription_id
            batches.append(batch)
        return batches
