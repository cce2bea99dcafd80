"""More alarms than a small queue holds, and servers that refuse the item as it is first asked for."""

import asyncio
import copy
import os
from datetime import UTC, datetime

import pytest
from asyncua import ua
from asyncua.common.event_objects import AlarmCondition
from asyncua.server.monitored_item_service import MonitoredItemService

from opcua2mqtt.simulator.space import node_id
from tests.support.bridge import source

TOPIC = "opcua/127.0.0.1/plc"


@pytest.fixture(scope="module")
def module_plc(module_rig):
    return module_rig.simulator_thread(line_period=3600, counter_period=0.05)


@pytest.fixture
def plc(module_plc):
    yield module_plc
    module_plc.simulator.server.iserver.subscription_service._conditions.clear()


async def set_alarms(plc, numbers, *, active=True):
    model = AlarmCondition(node_id("Oven"), "Too hot", 700)
    model.emitting_node = ua.NodeId(ua.ObjectIds.Server)
    model.add_property("Retain", active, ua.VariantType.Boolean)
    for number in numbers:
        event = copy.copy(model)
        event.add_property("NodeId", node_id(f"Alarm{number}"), ua.VariantType.NodeId)
        event.add_property("ConditionName", f"Alarm{number}", ua.VariantType.String)
        event.add_property("EventId", os.urandom(16), ua.VariantType.ByteString)
        event.add_property("Time", datetime.now(UTC), ua.VariantType.DateTime)
        await plc.simulator.server.iserver.subscription_service.trigger_event(event)
        if number % 20 == 0:
            await asyncio.sleep(0.01)  # so that a flood lasts several cycles, and the server serves its values


def start(rig, plc):
    broker = rig.broker()
    subscriber = rig.subscriber(broker)
    sources = [source("plc", plc.endpoint, publish={"topic": "values"}) | {"groups": [{"id": "g", "mode": "events"}]}]
    return subscriber, rig.bridge({"mqtt": {"url": broker.url}, "sources": sources})


def wait_for_list(subscriber, count, *, current=True):
    def matches(message):
        body = message.payload
        return (len(body["alarms"]) + body.get("omitted", 0), body["current"]) == (count, current)

    return subscriber.wait_for(f"{TOPIC}/g/active", where=matches)[-1].payload


def test_by_default_a_large_refresh_and_a_flood_arrive_whole_and_values_go_on(rig, plc):
    plc.call(set_alarms(plc, range(1100)))
    subscriber, _ = start(rig, plc)
    wait_for_list(subscriber, 1100)
    plc.call(set_alarms(plc, range(1100, 2200)))
    wait_for_list(subscriber, 2200)
    events = subscriber.wait_for(f"{TOPIC}/g", count=2200)
    assert [each.payload["condition"]["name"] for each in events] == [f"Alarm{number}" for number in range(2200)]
    assert ["opcua.keyframe" in each.properties for each in events] == [True] * 1100 + [False] * 1100
    assert not [each for each in subscriber.messages if "opcua.gap" in each.properties]
    counted = subscriber.values("values", "Counter")
    assert counted == list(range(counted[0], counted[-1] + 1))
    during = subscriber.messages[subscriber.messages.index(events[1100]) : subscriber.messages.index(events[-1])]
    assert any(each.topic == "values" for each in during)


def test_a_queue_that_the_server_keeps_too_small_is_named_and_the_list_recovers(rig, plc, monkeypatch):
    monkeypatch.setattr(plc.simulator.server.iserver, "max_monitored_item_queue_size", 50)
    plc.call(set_alarms(plc, range(60)))
    subscriber, bridge = start(rig, plc)
    wait_for_list(subscriber, 49, current=False)
    bridge.wait_for_line("the server grants a queue of only 50 events")
    bridge.wait_for_line("raise the server's limit")
    plc.call(set_alarms(plc, range(20, 60), active=False))
    wait_for_list(subscriber, 20)


def lacks_condition_type(asked):
    return any(each.TypeDefinitionId.Identifier == ua.ObjectIds.ConditionType for each in asked.Filter.SelectClauses)


@pytest.mark.parametrize(
    ("refuses", "status", "ids"),
    [
        (lacks_condition_type, ua.StatusCodes.BadEventFilterInvalid, {None}),
        (lambda asked: asked.QueueSize > 1000, ua.StatusCodes.BadOutOfMemory, {"ns=2;s=Alarm0", "ns=2;s=Alarm1"}),
    ],
    ids=["ConditionType", "memory"],
)
def test_a_refused_item_is_asked_for_again_with_less(rig, plc, monkeypatch, refuses, status, ids):
    create = MonitoredItemService._create_events_monitored_item

    def create_or_refuse(service, item):
        if refuses(item.RequestedParameters):
            return ua.MonitoredItemCreateResult(ua.StatusCode(status))
        return create(service, item)

    monkeypatch.setattr(MonitoredItemService, "_create_events_monitored_item", create_or_refuse)
    plc.call(set_alarms(plc, range(2)))
    subscriber, bridge = start(rig, plc)
    assert {each["condition"]["id"] for each in wait_for_list(subscriber, 2)["alarms"]} == ids
    plc.call(set_alarms(plc, [0], active=False))
    assert [each["condition"]["name"] for each in wait_for_list(subscriber, 1)["alarms"]] == ["Alarm1"]
    assert not bridge.events("source.revised", group="g")
