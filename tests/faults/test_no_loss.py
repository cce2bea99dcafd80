"""Faults that cost no change and no order, on both servers, with and without security."""

import pytest

from tests.faults.plant import NODES, SECURED, Plant
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def running(module_rig, site, sim, node):
    plant = Plant(module_rig, site)
    for name, plc in (("sim", sim), ("node", node)):
        plant.add(name, plc)
        plant.add(f"{name}-secured", plc, **SECURED)
    plant.add("sim-user-certificate", sim, policy="aes256_sha256_rsapss", identity="certificate")
    for name in ("sim", "node-secured"):
        plant.add_group(name, "more", both_brokers=True)
    return plant.start()


@pytest.fixture
def plant(running, sim, node):
    """After the test's fault, everything must have arrived, through the same subscriptions."""
    running.begin()
    subscriptions = [line.subscription_id for line in running.lines.values()]
    sessions = sim.session_count, node.session_count
    yield running
    for audit in running.audits():
        audit.assert_complete()
    assert [line.subscription_id for line in running.lines.values()] == subscriptions
    assert sim.session_count <= sessions[0] and node.session_count <= sessions[1]
    messages = running.subscriber.messages + running.second_subscriber.messages
    assert len({(message.topic, message.properties["opcua.stream"]) for message in messages}) == len(running.lines)


def lose_plc_links(plant, fault):
    before = {line: len(line.events("source.disconnected")) for line in plant.lines.values()}
    for line in before:
        fault(line.relay)
    for line, count in before.items():
        plant.bridge.wait_for_event("source.disconnected", count + 1, source=line.id)
    plant.let_change()
    for line in before:
        line.relay.restore()


def lose_uplink(plant, fault):
    before = len(plant.bridge.events("broker.disconnected"))
    fault()
    plant.bridge.wait_for_event("broker.disconnected", before + 1)
    assert plant.bridge.get("/readyz")[0] == 503
    plant.let_change()


def test_plc_link_cut(plant):
    lose_plc_links(plant, lambda relay: relay.refuse())
    for line in plant.lines.values():
        plant.bridge.wait_for_event("source.resumed", source=line.id)


def test_plc_link_silent(plant, node):
    republished = node.server.ask("requests").get("Republish", 0)
    lose_plc_links(plant, lambda relay: relay.silence(["to_client"]))
    # Each of the two sources fetches what was swallowed, and then asks once in vain.
    wait_until(lambda: node.server.ask("requests").get("Republish", 0) >= republished + 4, "Republish")


def test_broker_cut(plant):
    lose_uplink(plant, plant.uplink.refuse)
    plant.uplink.restore()


def test_broker_silent(plant):
    lose_uplink(plant, plant.uplink.silence)
    plant.uplink.restore()


def test_acknowledgements_of_the_broker_are_lost(plant):
    plant.uplink.silence(["to_client"])
    plant.let_change()
    plant.uplink.restore()
    assert all(line.audit().repeats for line in plant.lines.values() if line.subscriber is plant.subscriber)


def test_broker_restart(plant):
    lose_uplink(plant, plant.broker.stop)
    plant.broker.start()


def test_sigterm_and_restart(plant):
    assert plant.bridge.stop() == 0
    plant.let_change()
    plant.bridge.start()


def test_kill(plant):
    plant.bridge.kill()
    plant.let_change()
    plant.bridge.start()


def test_kill_with_a_backlog(plant):
    lose_uplink(plant, plant.uplink.refuse)
    plant.bridge.kill()
    plant.uplink.restore()
    plant.bridge.start()
    assert plant.bridge.wait_for_event("broker.connected", broker="mqtt")["waiting"] > 0


def test_slow_links(plant):
    relays = [plant.uplink, *(line.relay for line in plant.lines.values())]
    for relay in relays:
        relay.delay = 0.25
    plant.lines["node"].relay.cut()
    plant.let_change(30)
    plant.audits()
    for relay in relays:
        relay.delay = 0


def test_a_message_is_lost_on_a_live_link(plant):
    before = len(plant.bridge.events("source.disconnected"))
    for line in {line.id: line for line in plant.lines.values()}.values():
        line.plc.lose_message(line.subscription_id, forget=False)
    plant.let_change()
    assert len(plant.bridge.events("source.disconnected")) == before


def test_a_refused_node_does_not_spoil_the_resuming(rig, site, node):
    plant = Plant(rig, site)
    line = plant.add("a", node, nodes=[*NODES, "ns=2;s=Nothing"], reconnect={"resume_window": "30s"})
    plant.start().begin()
    line.relay.silence()
    line.let_change(50)  # longer than the wait for the node's next try
    line.relay.restore()
    line.audit().assert_complete()


def test_nothing_is_acknowledged_before_it_is_stored(rig, site, sim):
    plant = Plant(rig, site)
    line = plant.add("a", sim)
    plant.start(buffer={"capacity": 10, "offer_timeout": "1h"}).begin()
    plant.uplink.refuse()
    line.let_change(40)  # by now the bridge holds responses for which it has no room
    plant.bridge.kill()
    plant.uplink.restore()
    plant.bridge.write_config(plant.bridge.config | {"buffer": {}})
    plant.bridge.start()
    line.audit().assert_complete()


def test_a_slow_link_gets_more_publish_requests(rig, site, sim):
    plant = Plant(rig, site)
    line = plant.add("a", sim, nodes=NODES[1:])
    line.relay.delay = 0.2
    plant.start().subscriber.wait_for(line.topic)
    waiting = sim.subscription(line.subscription_id).pub_result_callback.__self__._publish_requests
    wait_until(lambda: len(waiting) > 5, "a request for each publishing interval of a round trip")


def test_kills_and_cuts_in_cycles_of_several_responses(rig):
    """node-opcua sends 1,000 values in a response."""
    server = rig.node_server(loadTags=2500, loadPeriodMs=400)
    plant = Plant(rig)
    line = plant.add("a", server, nodes=[f"ns=2;s=Load/{index}" for index in range(2500)])
    line.relay.delay = 0.03  # so that a cycle takes long enough to be hit
    plant.start()
    for fault in (plant.restart_edited, line.relay.cut, plant.restart_edited, line.relay.cut):
        line.catch_up()
        fault()
    line.catch_up()
    server.ask("pause")
    last_step = server.ask("loadSteps")

    def steps():
        """Every fifth tag is its index plus the step. A repeat of the last value changes nothing."""
        found = {index: [] for index in range(3, 2500, 5)}
        for message in {message.properties["opcua.seq"]: message for message in line.messages}.values():
            for index, seen in found.items():
                if (value := message.payload.get(f"Load/{index}")) is not None and seen[-1:] != [value - index]:
                    seen.append(value - index)
        return list(found.values())

    wait_until(lambda: all(seen[-1] == last_step for seen in steps()), "the last step")
    assert all(seen == list(range(seen[0], last_step + 1)) for seen in steps())
    assert not any("opcua.gap" in message.properties for message in line.messages)
