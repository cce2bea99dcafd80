"""The simulator's events, as the commands show them, through edits of a running group, and through a lost message."""

import pytest
from asyncua import ua

from tests.faults.event_line import add_events
from tests.faults.plant import Plant
from tests.faults.plcs import SimulatedPlc
from tests.support.bridge import source

TOPIC = "opcua/127.0.0.1/plc/g"


@pytest.fixture(scope="module")
def plc(module_rig):
    plc = module_rig.simulator_thread(line_period=3600)
    plc.call(plc.simulator.alarms.set_alarm(active=True, acked=False))
    return plc


def config(plc, broker, **events):
    group = {"id": "g", "mode": "events", "events": events}
    return {"mqtt": {"url": broker.url}, "sources": [source("plc", plc.endpoint) | {"groups": [group]}]}


def test_watch_and_edits(rig, plc, broker):
    subscriber = rig.subscriber(broker)
    bridge = rig.bridge(config(plc, broker))
    subscriber.wait_for(f"{TOPIC}/active", where=lambda message: message.payload["current"])
    watch = rig.command("watch", bridge.path)
    assert "alarms: Oven TempAlarm (High, not acknowledged)" in watch.wait_for_line("plc/g (alarms)")

    def box(number):
        plc.call(plc.simulator.alarms.pack_box(number))
        return subscriber.wait_for(TOPIC, where=lambda message: f"Box {number} " in message.payload["message"])[0]

    before = box(1)
    bridge.write_config(config(plc, broker, types=["BoxPackedEventType"]))
    bridge.hangup()
    subscriber.wait_for(f"{TOPIC}/active", where=lambda each: each.payload["current"] and not each.payload["alarms"])
    assert box(2).properties == before.properties | {"opcua.seq": str(int(before.properties["opcua.seq"]) + 1)}

    bridge.write_config(config(plc, broker, fields=["BoxId"]))
    bridge.hangup()
    [repeat] = subscriber.wait_for(TOPIC, where=lambda message: "fields" in message.payload)
    assert {"opcua.gap", "opcua.keyframe"} <= repeat.properties.keys()
    assert box(3).payload["fields"] == {"BoxId": "B3"}
    assert watch.wait_for_line("Box 3").endswith('Robot: Box 3 is packed (severity 100) BoxId="B3"')


def test_print(rig, plc, broker):
    bridge = rig.bridge(config(plc, broker), "--print")
    bridge.wait_for_line('"current":true')
    event = next(each for each in bridge.printed if each["topic"] == TOPIC)
    assert (event["payload"]["condition"]["id"], event["attributes"]["opcua.seq"]) == ("ns=2;s=Oven/TempAlarm", "1")


def test_browse_marks_notifiers(rig, plc):
    oven = plc.simulator.server.get_node("ns=2;s=Oven")
    plc.call(oven.set_event_notifier([ua.EventNotifier.SubscribeToEvents]))
    browse = rig.command("browse", plc.endpoint, "--depth", "1")
    assert browse.wait() == 0
    assert [line.strip() for line in browse.stdout if "events" in line] == ["Oven/ ...  (gives events: ns=2;s=Oven)"]
    assert any("The Server object gives events" in line for line in browse.stderr)


def test_a_lost_message_is_fetched_again_or_else_declared(rig):
    plant = Plant(rig)
    plant.add("plc", plc := SimulatedPlc(rig, events=True))
    add_events(plant, "plc")
    line = plant.start().lines["plc/events"].begin()
    plc.lose_message(line.subscription_id, forget=False)
    line.let_change()
    line.audit().assert_complete()
    plc.lose_message(line.subscription_id, forget=True)
    line.let_change()
    line.audit().assert_loss_declared()
