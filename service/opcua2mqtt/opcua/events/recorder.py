"""Turns one group's messages into events, and keeps its list of alarms."""

import asyncio
from collections.abc import Callable

from asyncua import ua

from opcua2mqtt.config import EventsConfig
from opcua2mqtt.model import Batch, Checkpoint, Event, EventBatch, Gap, Instant, NodeId, ticks_to_us
from opcua2mqtt.opcua.events import selection
from opcua2mqtt.opcua.events.refresh import Refresh
from opcua2mqtt.opcua.events.severity_filter import SeverityFilter
from opcua2mqtt.opcua.events.types import EventTypes
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.sink import EventSink
from opcua2mqtt.opcua.structures import Catalog
from opcua2mqtt.opcua.subscription.monitored import Monitored
from opcua2mqtt.opcua.subscription.recorder import Recorder
from opcua2mqtt.opcua.wire.event_fields import EventFields
from opcua2mqtt.opcua.wire.notifications import Notification

_REFRESH_START = str(NodeId(0, ua.ObjectIds.RefreshStartEventType))
_REFRESH_END = str(NodeId(0, ua.ObjectIds.RefreshEndEventType))
_REFRESH_REQUIRED = str(NodeId(0, ua.ObjectIds.RefreshRequiredEventType))
_OVERFLOW = str(NodeId(0, ua.ObjectIds.EventQueueOverflowEventType))


class EventRecorder(Recorder):
    """An events group's side of the Publish loop. A refresh is its keyframe."""

    _sink: EventSink
    collector = EventFields
    starts_with_current = False

    def __init__(
        self,
        session: Session,
        catalog: Catalog,
        monitored: Monitored,
        sink: EventSink,
        types: EventTypes,
        config: Callable[[], EventsConfig],
        report: Callable[[], None],
    ) -> None:
        """`config` gives the group's keys as they now are. `report` is called when a refresh may have ended."""
        super().__init__(session, catalog, monitored, sink)
        self.refresh = Refresh(sink.alarms)
        self.refresh_due = asyncio.Event()  # the call is left to the group's own task, so that values do not wait
        self._types = types
        self._config = config
        self._report = report
        self._severity_filter = SeverityFilter(sink.checkpoint.passed_alarms if sink.checkpoint else "")
        self._events: list[EventBatch] = []

    @property
    def complete_by_server_us(self) -> int:
        return self._checkpoint().complete.wall_us - self._session.channel.clock_offset_us

    def declare(self, gap: Gap) -> None:
        """It ends now, since the next event may be hours away."""
        self._sink.declare(gap._replace(until_next_message=False, stale=False))
        self.refresh.lost()

    async def send_keyframes(self, *, caught_up: bool) -> None:
        if caught_up and self.monitored.items:
            self.refresh.time_passed(self._checkpoint().complete)
            if self.refresh.is_due(owed=self._sink.wants_refresh):
                self.refresh_due.set()
            self._report()

    def structures_learned(self) -> None:
        """An event is not sent again, but an alarm is."""
        self.refresh.lost()

    async def _prepare(self, piece: Notification) -> None:
        selected = self.monitored.selection
        count = selection.field_count(selected) if selected else -1
        batch = piece.batch
        if any(len(fields.values) != count for fields in batch.values):
            piece.batch = batch.take([i for i, fields in enumerate(batch.values) if len(fields.values) == count])
            piece.damage = "the server sent events without the fields that we asked for"
        type_ids = set(map(selection.type_id, piece.batch.values))
        piece.overflowed = _OVERFLOW in type_ids
        await self._types.meet(type_ids, with_lineage=bool(self._config().types))

    def _accept(self, batch: Batch) -> None:
        config = self._config()
        selected = self.monitored.selection
        types = self._types
        type_ids = list(map(selection.type_id, batch.values))
        names = {each: types.name(each) for each in set(type_ids)}
        wanted = {each for each in names if not config.types or types.is_among(each, config.types)}
        events = []
        for type_id, fields, ticks in zip(type_ids, batch.values, batch.server_ticks, strict=True):
            assert selected is not None
            ts_us = ticks_to_us(ticks)
            if not self._take_marker(type_id, ts_us) and type_id in wanted:
                event = selection.make_event(
                    fields, selected, config.fields, names[type_id], ts_us or batch.received_us
                )
                if self._severity_filter.passes(event, config.min_severity):
                    self._note_alarm(event)
                    events.append(event)
        self._events.append(EventBatch(events, batch.received_us, batch.subscription_id))

    def _take_marker(self, type_id: str | None, ts_us: int | None) -> bool:
        """Returns whether it is one: an event about the subscription, and not about the plant."""
        if type_id == _REFRESH_START:
            self.refresh.start_marker(ts_us)
        elif type_id == _REFRESH_END:
            self.refresh.end_marker()
            if self._sink.alarms.complete and not self._sink.alarms:
                self._severity_filter.none_retained()
        elif type_id == _REFRESH_REQUIRED:
            self.refresh.lost()
        elif type_id != _OVERFLOW:
            return False
        return True

    def _note_alarm(self, event: Event) -> None:
        if event.condition:
            event.repeated = self.refresh.is_repeat(event)
            self._sink.alarms.update(event)

    async def _store(self, batches: list[Batch], since: Instant, checkpoint: Checkpoint | None) -> None:
        await self._sink.commit_events(self._events, since, checkpoint)
        self._events = []

    def _checkpoint(self) -> Checkpoint:
        return super()._checkpoint()._replace(passed_alarms=self._severity_filter.dump())
