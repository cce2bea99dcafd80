"""Every kind of group and format through one change between two servers that differ in all that they may."""

from types import SimpleNamespace

import pytest

from opcua2mqtt.simulator.space import variant
from opcua2mqtt.sparkplug.decode import decode
from tests.support.bridge import source
from tests.support.checks import assert_rises_by_one
from tests.support.waiting import wait_until

LEVEL = {"path": "/Objects/Tank/Level", "name": "level"}
COUNTER = {"node_id": "ns=2;s=Counter", "name": "count"}
QUICK = {"publishing_interval": "100ms", "sampling_interval": 0}
CURRENT = [{"format": "tag"}, {"format": "state"}, {"format": "sparkplug"}]
GROUPS = [
    {"id": "tank", "nodes": [LEVEL], "subscribe": QUICK, "publish": CURRENT},
    {"id": "part", "mode": "trigger", "trigger": {"node_id": "ns=2;s=Parts", "when": "change"}, "nodes": [LEVEL]},
    {"id": "alarms", "mode": "events"},
]
TOPIC = "opcua/127.0.0.1/plc"


def start_server(rig, level, unit, identifier, decoy, parts):
    """The id that the level has on one server is another variable's on the other."""
    plc = rig.simulator_thread(counter_period=0.05, line_period=3600, history=600)
    plc.call(plc.space.add("Tank/Level", level, identifier=identifier))
    plc.call(plc.space.add("Tank/Decoy", variant(-1, "Int32"), identifier=decoy))
    plc.call(plc.space.add_unit("Tank/Level", unit))
    plc.call(plc.space.add("Parts", variant(parts, "UInt32")))
    return plc


@pytest.fixture(scope="module")
def plant(module_rig, broker):
    first = start_server(module_rig, variant(10, "Int16"), "kg", identifier="x", decoy="y", parts=0)
    second = start_server(module_rig, variant(20.5, "Double"), "%", identifier="y", decoy="x", parts=7)
    first.call(first.simulator.alarms.set_alarm(active=True, acked=False))
    subscriber = module_rig.subscriber(broker)
    plc = source("plc", first.endpoint, [COUNTER], backup_endpoints=[second.endpoint], subscribe={"backfill": "1h"})
    config = {
        "mqtt": {"url": broker.url},
        "sparkplug": {"group_id": "plant", "edge_node_id": "edge"},
        "sources": [plc | {"groups": GROUPS}],
    }
    bridge = module_rig.bridge(config)
    subscriber.wait_for(TOPIC, 2)
    subscriber.wait_for(f"{TOPIC}/tank/level")
    subscriber.wait_for("spBv1.0/plant/DBIRTH/edge/plc")
    subscriber.wait_for(f"{TOPIC}/alarms/active", where=lambda message: message.payload["alarms"])
    first.set_service_level(0)
    bridge.wait_for_event("source.streaming", endpoint=second.endpoint)

    def from_second(topic, where=lambda message: True):
        return subscriber.wait_for(
            topic, where=lambda message: message.properties["opcua.endpoint"] == second.endpoint and where(message)
        )

    return SimpleNamespace(second=second, bridge=bridge, subscriber=subscriber, from_second=from_second)


def test_a_tag_has_the_id_and_the_unit_that_the_new_server_gives_it(plant):
    plant.from_second(f"{TOPIC}/tank/level")
    plant.from_second(f"{TOPIC}/tank/state", lambda message: message.payload["tags"]["level"]["value"] == 20.5)
    payloads = [message.payload for message in plant.subscriber.on(f"{TOPIC}/tank/level")]
    payloads += [message.payload["tags"]["level"] for message in plant.subscriber.on(f"{TOPIC}/tank/state")]
    assert {(each["value"], each["unit"]) for each in payloads} == {(10, "kg"), (20.5, "%")}


def test_a_sparkplug_device_is_born_again_with_the_new_type_and_tells_of_the_gap(plant):
    def metrics(kind, name):
        messages = plant.subscriber.on(f"spBv1.0/plant/{kind}/edge/plc")
        return [metric for message in messages for metric in decode(message.raw).metrics if metric.name == name]

    wait_until(lambda: any(each.value == 20.5 for each in metrics("+", "tank/level")), "the new level")
    births = [(each.type, each.properties["engUnit"]) for each in metrics("DBIRTH", "tank/level")]
    assert (births[0], births[-1]) == (("Int16", "kg"), ("Double", "%"))
    wait_until(lambda: any(each.value for each in metrics("+", "Bridge/Gap")), "the gap")


def test_the_alarms_are_those_of_the_new_server_and_its_first_event_tells_of_the_gap(plant):
    assert plant.from_second(f"{TOPIC}/alarms/active", lambda m: m.payload["current"])[0].payload["alarms"] == []
    plant.second.call(plant.second.simulator.alarms.pack_box(3))
    (event,) = plant.from_second(f"{TOPIC}/alarms")
    assert (event.payload["event_type"], event.payload["message"]) == ("BoxPackedEventType", "Box 3 is packed")
    assert "opcua.gap" in event.properties
    assert len(plant.bridge.events("source.gap", group="alarms")) == 1


def test_a_trigger_that_stands_elsewhere_on_the_new_server_has_not_fired(plant):
    plant.second.call(plant.second.space.set("Parts", variant(8, "UInt32")))
    (record,) = plant.from_second(f"{TOPIC}/part")
    assert record.payload["level"] == 20.5
    assert "opcua.gap" in record.properties


def test_the_gap_is_filled_from_the_history_of_the_new_server(plant):
    first_live = plant.from_second(TOPIC)[0]
    history = plant.from_second(f"{TOPIC}/history", lambda m: m.payload["count"] >= first_live.payload["count"] - 1)
    counts = plant.subscriber.values(f"{TOPIC}/history", "count")
    assert counts[0] < first_live.payload["count"]
    assert_rises_by_one(sorted(set(counts)))
    assert history[0].properties["opcua.backfill"] == first_live.properties["opcua.gap"]
