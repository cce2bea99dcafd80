"""The recorder of a group whose items report values."""

from collections.abc import Callable

from opcua2mqtt.model import Batch, Checkpoint, Gap, Instant
from opcua2mqtt.opcua.nodes.describer import Describer
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.sink import Sink
from opcua2mqtt.opcua.structures import Catalog
from opcua2mqtt.opcua.subscription.keyframes import Keyframes
from opcua2mqtt.opcua.subscription.monitored import Monitored
from opcua2mqtt.opcua.subscription.recorder import Recorder
from opcua2mqtt.opcua.wire.decode import Values
from opcua2mqtt.opcua.wire.notifications import Notification


class ValueRecorder(Recorder):
    """Hands batches to the sink as they are, and keeps the current values whole for its keyframes."""

    collector = Values
    starts_with_current = True

    def __init__(
        self,
        session: Session,
        catalog: Catalog,
        monitored: Monitored,
        sink: Sink,
        describer: Describer,
        inspect: Callable[[Batch], None],
    ) -> None:
        """`inspect` sees each batch, for what it says about the items."""
        super().__init__(session, catalog, monitored, sink)
        self.keyframes = Keyframes(session, catalog, monitored, sink, describer)
        self._describer = describer
        self._inspect = inspect
        if self.must_catch_up:
            sink.resume(monitored.tags)
            self.keyframes.values_missing = True

    @property
    def keyframe_due_at(self) -> float | None:
        return self.keyframes.due_at

    async def send_keyframes(self, *, caught_up: bool) -> None:
        await self.keyframes.send_if_due(caught_up=caught_up)

    def structures_learned(self) -> None:
        self.keyframes.correct_values()

    def declare(self, gap: Gap) -> None:
        self._sink.declare(gap)
        if gap.stale:
            self.keyframes.forget_values()

    async def _prepare(self, piece: Notification) -> None:
        await self._describer.prepare_for(piece.batch)

    def _accept(self, batch: Batch) -> None:
        self._inspect(batch)

    async def _store(self, batches: list[Batch], since: Instant, checkpoint: Checkpoint | None) -> None:
        await self._sink.commit(self.monitored.tags, batches, since, checkpoint)
