"""Faults that cost changes, against PLCs that keep history. Every change must arrive all the same."""

import json

import pytest

from opcua2mqtt.sparkplug.decode import decode
from tests.faults.history import BACKFILL, count_filled, last_gaps, settle
from tests.faults.plant import NODES, Plant
from tests.faults.plcs import NodePlc, SimulatedPlc
from tests.support.process import run_command
from tests.support.waiting import wait_until

NO_WINDOW = {"reconnect": {"resume_window": 0}}
WITHOUT_HISTORY = {"node_id": "ns=2;s=Types/Int32", "name": "plain"}


@pytest.fixture(scope="module")
def sim(module_rig):
    return SimulatedPlc(module_rig, history=True)


@pytest.fixture(scope="module")
def node(module_rig):
    """Its clock is five hours behind, and it takes one node in a HistoryRead."""
    return NodePlc(module_rig, history=True, slow_clock=True, operationLimits={"maxNodesPerHistoryReadData": 1})


@pytest.fixture(scope="module")
def plant(module_rig, site, sim, node):
    plant = Plant(module_rig, site)
    plant.add("sim", sim, **BACKFILL, **NO_WINDOW)
    plant.add("node", node, **BACKFILL, **NO_WINDOW)
    plant.add("mixed", node, nodes=[*NODES, WITHOUT_HISTORY], **BACKFILL, **NO_WINDOW)
    plant.add("off", sim, **NO_WINDOW)
    plant.add("formats", sim, **BACKFILL, **NO_WINDOW)
    plant.sources["formats"]["publish"] = [{"format": name} for name in ("grouped", "tag", "state", "sparkplug")]
    sparkplug = {"group_id": "plant", "edge_node_id": "edge"}
    plant.start(buffer={"capacity": 200, "offer_timeout": "50ms"}, sparkplug=sparkplug)
    for line in plant.lines.values():
        plant.subscriber.wait_for(line.topic, 5)
    return plant


def outage(lines, changes=15):
    for line in lines:
        line.relay.refuse()
    lines[0].let_change(changes)
    for line in lines:
        line.relay.restore()


def filled(line, first):
    """The count of the changes from that one on."""
    line.let_change(2)
    result = settle(line.plant.bridge, line.subscriber, line.topic, line.id, line.plc.changes[first:])
    assert (result.missing, result.wrongs) == ([], [])
    return result


def test_a_lapse_is_filled_and_listed(rig, plant):
    status = rig.subscriber(plant.broker, "opcua2mqtt/#")
    firsts = {name: len(line.plc.changes) for name, line in plant.lines.items()}
    outage(list(plant.lines.values()))
    for name in ("sim", "node", "mixed"):
        line = plant.lines[name]
        assert filled(line, firsts[name]).from_history >= 10
        history = plant.subscriber.on(f"{line.topic}/history")
        assert {m.properties["opcua.backfill"] for m in history} <= {
            m.properties.get("opcua.gap") for m in line.messages
        }
        times = [message.payload["ts_us"] for message in history]
        assert times == sorted(times)

    def last_gap(name, state):
        def reported():
            gaps = [
                gap for message in status.on(f"opcua2mqtt/+/sources/{name}")[-1:] for gap in message.payload["gaps"]
            ]
            return gaps and gaps[-1]["state"] == state and gaps[-1]

        return wait_until(reported, f"a gap of {name} that is {state}")

    gap = last_gap("sim", "filled")
    assert gap.keys() == {"group", "from_us", "to_us", "cause", "state"}
    assert f"{gap['from_us']}-{gap['to_us']}" in {m.properties.get("opcua.gap") for m in plant.lines["sim"].messages}
    assert last_gap("node", "filled")
    assert last_gap("mixed", "partly_filled")["unfilled"] == ["plain"]
    assert last_gap("off", "declared")["cause"] == "the subscription could not be resumed"
    assert not plant.subscriber.on("opcua/127.0.0.1/off/history")
    assert 'opcua_last_gaps{source="mixed",state="partly_filled"} 1.0' in plant.bridge.get("/metrics")[1]


def test_each_format_has_its_form_of_history(rig, plant):
    line = plant.lines["formats"]
    edge = rig.subscriber(plant.broker, "spBv1.0/plant/DDATA/edge/formats")
    edge.wait_for("#")
    first = len(line.plc.changes)
    outage([line])
    filled(line, first)
    missed = {change.value for change in line.plc.changes[first + 2 : first + 12]}

    def metrics(historical):
        found = (metric for message in edge.on("#") for metric in decode(message.raw).metrics)
        return {metric.value for metric in found if metric.name == "Counter" and metric.historical == historical}

    wait_until(lambda: missed <= metrics(historical=True), "historical metrics")
    assert not missed & metrics(historical=False)
    by_tag = plant.subscriber.wait_for(f"{line.topic}/Counter/history", 10, lambda m: m.payload["value"] in missed)
    assert not any(message.retain for message in by_tag)
    assert not missed & {message.payload["value"] for message in plant.subscriber.on(f"{line.topic}/Counter")}
    assert not plant.subscriber.on(f"{line.topic}/state/history")


def test_check_says_which_tags_have_history(plant):
    checks = json.loads(run_command("check", plant.bridge.path, "--json").stdout)["checks"]
    history = {each["source"]: each for each in checks if each["check"] == "history"}
    assert (history["sim"]["result"], history["sim"]["with_history"]) == ("passed", ["Counter", "steady"])
    assert (history["mixed"]["result"], history["mixed"]["without_history"]) == ("warning", ["plain"])
    assert "set subscribe.backfill" in history["off"]["detail"]


def test_drops_from_a_full_outbox_are_filled_through_a_kill(plant):
    lines = [plant.lines["sim"], plant.lines["node"]]
    firsts = [len(line.plc.changes) for line in lines]
    plant.uplink.refuse()
    outage(lines)
    plant.bridge.wait_for(
        lambda: all(last_gaps(plant.bridge)[line.id][-1]["cause"].endswith("full") for line in lines), "drops"
    )
    lines[0].let_change(5)
    plant.bridge.kill()
    plant.bridge.start()
    plant.uplink.restore()
    for line, first in zip(lines, firsts, strict=True):
        assert filled(line, first).from_history >= 15


def test_an_overflow_on_a_live_link_is_filled(plant):
    line = plant.lines["node"]
    first = len(line.plc.changes)
    subscribe = plant.sources["node"]["config"]["subscribe"]
    subscribe |= {"queue_size": 2, "publishing_interval": "400ms"}
    plant.edit()
    plant.subscriber.wait_for(line.topic, 3, lambda message: "opcua.overflow" in message.properties)
    changes = line.plc.changes[first:]

    def count():
        return count_filled(changes, line.messages, plant.subscriber.on(f"{line.topic}/history"))

    wait_until(lambda: not count().missing, "what has overflowed")
    assert count().from_history > 0
