"""The line's events: a limit alarm on the oven, and an event for each packed box."""

import os
from datetime import UTC, datetime

from asyncua import ua
from asyncua.common import event_objects
from asyncua.common.events import Event

from opcua2mqtt.simulator.space import NAMESPACE, Space, node_id

_SERVER = ua.NodeId(ua.Int32(ua.ObjectIds.Server))
_BOX_TYPE = node_id("BoxPackedEventType")
_BOX_EVERY = 10  # steps
_OVEN = "Oven/Temp"
_HIGH_LIMIT = 222.0
_ACKNOWLEDGED_AFTER = 6  # steps, by an operator at the machine


class Alarms:
    """Raises the line's events. They follow from the number of the step and the oven's temperature."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._active_since: int | None = None

    async def build(self) -> None:
        server = self._space.server
        await server.iserver.setup_condition_methods()
        base = server.get_node(ua.ObjectIds.BaseEventType)
        box_type = await base.add_object_type(_BOX_TYPE, ua.QualifiedName("BoxPackedEventType", NAMESPACE))
        await box_type.add_property(node_id("BoxPackedEventType/BoxId"), ua.QualifiedName("BoxId", NAMESPACE), "")

    async def step(self, step: int) -> None:
        if step % _BOX_EVERY == 0:
            await self.pack_box(step // _BOX_EVERY)
        is_high = await self._space.server.get_node(node_id(_OVEN)).read_value() > _HIGH_LIMIT
        if is_high and self._active_since is None:
            self._active_since = step
            await self.set_alarm(active=True, acked=False)
        elif self._active_since is not None and not is_high:
            self._active_since = None
            await self.set_alarm(active=False, acked=True)
        elif self._active_since == step - _ACKNOWLEDGED_AFTER:
            await self.set_alarm(active=True, acked=True)

    async def pack_box(self, number: int) -> datetime:
        """Returns the event's time."""
        event = event_objects.BaseEvent(node_id("Robot"), f"Box {number} is packed", 100)
        event.add_property("EventType", _BOX_TYPE, ua.VariantType.NodeId)
        event.add_property("BoxId", f"B{number}", ua.VariantType.String)
        return await self._raise(event, "Robot")

    async def set_alarm(self, *, active: bool, acked: bool) -> None:
        text = f"The oven is above {_HIGH_LIMIT:g} °C" if active else "The oven is back to normal"
        event = event_objects.ExclusiveLimitAlarm(node_id(_OVEN), text, 700 if active else 100)
        flags = {
            "Retain": active or not acked,
            "EnabledState/Id": True,
            "ActiveState/Id": active,
            "AckedState/Id": acked,
        }
        for name, flag in flags.items():
            event.add_property(name, flag, ua.VariantType.Boolean)
        # As on an S7-1500, the alarm has an id but no node.
        event.add_property("NodeId", node_id("Oven/TempAlarm"), ua.VariantType.NodeId)
        event.add_property("ConditionName", "TempAlarm", ua.VariantType.String)
        event.add_property("HighLimit", _HIGH_LIMIT, ua.VariantType.Double)
        limit = ua.LocalizedText("High") if active else None
        event.add_property("LimitState/CurrentState", limit, ua.VariantType.LocalizedText)
        await self._raise(event, "Oven")

    async def _raise(self, event: Event, source_name: str) -> datetime:
        """Each is a new object, since the server keeps an alarm's last event for a refresh."""
        now = datetime.now(UTC)
        event.emitting_node = _SERVER
        event.add_property("EventId", os.urandom(16), ua.VariantType.ByteString)
        event.add_property("SourceName", source_name, ua.VariantType.String)
        event.add_property("Time", now, ua.VariantType.DateTime)
        event.add_property("ReceiveTime", now, ua.VariantType.DateTime)
        await self._space.server.iserver.subscription_service.trigger_event(event)
        return now
