"""Groups share a session and streams share a bridge, and none harms another."""

import json

import pytest
from asyncua import ua
from asyncua.common.utils import ServiceError

from tests.faults.plant import NODES, Plant
from tests.faults.plcs import SimulatedPlc
from tests.support.process import run_command
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def running(module_rig, site, sim, node):
    plant = Plant(module_rig, site)
    for name, plc in (("sim", sim), ("node", node)):
        plant.add(name, plc)
        plant.add_group(name, "more", both_brokers=True)
    return plant.start()


@pytest.fixture
def plant(running, sim, node):
    """Whatever the test does to other groups, the unnamed ones lose nothing, in the one session that they have."""
    running.begin()
    steady = [running.lines["sim"], running.lines["node"]]
    before = [(line.subscription_id, line.relay.connections) for line in steady]
    yield running
    running.let_change(3)
    for line in steady:
        line.audit().assert_complete()
    assert [(line.subscription_id, line.relay.connections) for line in steady] == before
    assert (sim.session_count, node.session_count) == (1, 1)


def test_each_stream_has_its_own_numbering_and_says_its_group(plant):
    newest = {name: plant.lines[name].newest.properties for name in ("sim", "sim/more", "sim/more/second")}
    assert [properties.get("opcua.group") for properties in newest.values()] == [None, "more", "more"]
    assert len({properties["opcua.stream"] for properties in newest.values()}) == 3


def test_a_broker_that_is_away_is_named_and_delays_only_its_own_streams(plant):
    plant.second_uplink.refuse()
    plant.bridge.wait_for_event("broker.disconnected", broker="brokers.second")
    status, text = plant.bridge.get("/readyz")
    assert (status, json.loads(text)["problems"]) == (503, ["broker second is not connected"])
    plant.let_change(5)
    plant.lines["sim/more"].audit().assert_complete()
    plant.second_uplink.restore()
    plant.lines["sim/more/second"].audit().assert_complete()


def test_groups_come_change_and_go(plant, node):
    subscriptions = node.server.ask("subscriptionCount")
    for name in ("sim", "node"):
        plant.add_group(name, "new")
    plant.edit()
    lines = [plant.lines.pop(f"{name}/new").begin() for name in ("sim", "node")]

    for line in lines:
        plant.sources[line.id]["groups"][-1]["subscribe"]["queue_size"] = 700
        plant.sources[line.id]["groups"][-1]["publish"] = [{}, {"format": "record", "topic": "records/{source}/{name}"}]
    records = plant.rig.subscriber(plant.broker, "records/#")
    plant.edit()
    for line in lines:
        line.audit().assert_complete()
        (steady,) = records.wait_for(f"records/{line.id}/steady")  # a new stream starts with every value
        assert steady.properties["opcua.keyframe"] == "true"

    for line in lines:
        plant.sources[line.id]["groups"][-1] = {"id": "new", "mode": "poll", "interval": "1m", "nodes": NODES}
    plant.edit()
    for line in lines:
        polls = plant.subscriber.wait_for(line.topic, where=lambda message: "opcua.polled_us" in message.properties)
        assert "opcua.gap" in polls[0].properties
        plant.sources[line.id]["groups"].pop()
    assert node.server.ask("subscriptionCount") == subscriptions
    plant.edit()
    assert 'group="new"' not in plant.bridge.get("/metrics")[1]


def test_a_subscription_that_dies_costs_only_its_group(plant):
    lines = [plant.lines[f"{name}/more"] for name in ("sim", "node")]
    for line in lines:
        line.plc.delete_subscription(line.subscription_id)
    plant.let_change(5)
    for line in lines:
        line.audit().assert_loss_declared()
        assert [event["group"] for event in line.events("group.failed")] == ["more"]


def test_a_group_that_the_server_refuses_is_named_and_tried_again(plant, sim, monkeypatch):
    def refuse(*_, **__):
        raise ServiceError(ua.StatusCodes.BadTooManySubscriptions)

    status = plant.rig.subscriber(plant.broker, "opcua2mqtt/+/sources/sim")
    with monkeypatch.context() as patch:
        patch.setattr(sim.server.simulator.access.subscription_service, "create_subscription", refuse)
        (line,) = plant.add_group("sim", "late")
        plant.edit()
        (report, *_) = status.wait_for("#", where=lambda message: message.payload["groups"][-1]["reason"])
    assert "BadTooManySubscriptions" in report.payload["groups"][-1]["reason"]
    assert report.payload["state"] == "streaming"
    line.catch_up()


def test_a_restart_resumes_the_groups_that_were_not_edited_and_leaves_no_subscription_behind(rig, site):
    plc = SimulatedPlc(rig, site)
    plant = Plant(rig, site)
    same = plant.add("a", plc)
    (edited,) = plant.add_group("a", "edited")
    plant.add_group("a", "removed")
    plant.start().begin()
    plant.sources["a"]["groups"].pop()
    plant.sources["a"]["groups"][0]["nodes"] = NODES[::-1]
    plant.restart_edited()
    plant.let_change(5)
    same.audit().assert_complete()
    edited.audit().assert_loss_declared()
    service = plc.server.simulator.access.subscription_service
    wait_until(
        lambda: set(service.subscriptions) == {same.subscription_id, edited.subscription_id}, "two subscriptions"
    )
    assert plc.server.create_session_calls == 1


def test_check_knows_groups_and_brokers(running):
    result = run_command("check", running.bridge.path, "--json", "--source", "sim")
    checks = {(each["check"], each["name"]): each["result"] for each in json.loads(result.stdout)["checks"]}
    expected = [("subscription", None), ("subscription", "more"), ("node", "more/steady"), ("broker", "second")]
    assert [checks[key] for key in expected] == ["passed"] * 4
    assert result.returncode == 0


def test_a_poll_that_times_out_costs_only_its_group(plant, sim, monkeypatch):
    service = sim.server.simulator.access.attribute_service
    read = service.read

    def time_out(parameters, user):
        if any(each.NodeId.Identifier == "Press/Force" for each in parameters.NodesToRead):
            raise ServiceError(ua.StatusCodes.BadTimeout)
        return read(parameters, user)

    monkeypatch.setattr(service, "read", time_out)
    plant.add_group("sim", "dead", mode="poll", interval="1m", nodes=["ns=2;s=Press/Force"])
    del plant.lines["sim/dead"]
    plant.edit()
    assert "BadTimeout" in plant.bridge.wait_for_event("group.failed", group="dead")["reason"]
    plant.sources["sim"]["groups"].pop()
    plant.edit()
