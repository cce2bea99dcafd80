"""Events, encoded once: alarms that come and go, with every field that the bridge asks for."""

import os
import struct
from datetime import UTC, datetime

from asyncua import ua
from asyncua.common.event_objects import ExclusiveLimitAlarm
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import extensionobject_to_binary, struct_from_binary

from benchmarks.prepared.responses import STEPS


def create_item(work, data):
    """The body of the response to CreateMonitoredItems, and (number of events, notification) for each step."""
    [item] = struct_from_binary(ua.CreateMonitoredItemsParameters, Buffer(data)).ItemsToCreate
    asked = item.RequestedParameters
    notifications = []
    for step in range(STEPS):
        fields = (_alarm(name, step).to_event_fields(asked.Filter.SelectClauses) for name in work.names())
        events = [ua.EventFieldList(asked.ClientHandle, each) for each in fields]
        notifications.append((len(events), extensionobject_to_binary(ua.EventNotificationList(events))))
    return struct.pack("<iIIdI3xi", 1, 0, 1, 0, asked.QueueSize, 0), notifications


def _alarm(name, step):
    active = step % 2 == 0
    event = ExclusiveLimitAlarm(ua.NodeId(name, 2), f"{name} is {'high' if active else 'back to normal'}", 700)
    flags = {"Retain": active, "EnabledState/Id": True, "ActiveState/Id": active, "AckedState/Id": not active}
    for field, flag in flags.items():
        event.add_property(field, flag, ua.VariantType.Boolean)
    event.add_property("EventId", os.urandom(16), ua.VariantType.ByteString)
    event.add_property("Time", datetime.now(UTC), ua.VariantType.DateTime)
    event.add_property("SourceName", name, ua.VariantType.String)
    event.add_property("ConditionName", "Limit", ua.VariantType.String)
    event.add_property("NodeId", ua.NodeId(f"{name}.Limit", 2), ua.VariantType.NodeId)
    event.add_property("BranchId", ua.NodeId(), ua.VariantType.NodeId)
    event.add_property("LimitState/CurrentState", ua.LocalizedText("High"), ua.VariantType.LocalizedText)
    return event
