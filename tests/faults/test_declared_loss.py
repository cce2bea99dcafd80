"""Faults that cost changes. Each missing change must lie in a gap, or before a flagged overflow."""

import signal

import pytest

from tests.faults.plant import SECURED, Plant, now_us

SERVERS = ("sim", "node")
both = pytest.mark.parametrize("server", SERVERS)


@pytest.fixture(scope="module")
def plant(module_rig, site, sim, node):
    plant = Plant(module_rig, site)
    for name, plc in (("sim", sim), ("node", node)):
        plant.add(name, plc, **SECURED)
        plant.add(f"{name}-short-window", plc, reconnect={"resume_window": "1s"})
        plant.add(f"{name}-small-queue", plc, subscribe={"queue_size": 8})
    plant.add("poll", sim, config={"mode": "poll", "interval": "100ms"})
    return plant.start()


def outage(line, changes):
    line.relay.refuse()
    line.let_change(changes)
    line.relay.restore()


def reasons(line):
    return [event["reason"] for event in line.events("source.gap")]


@both
def test_a_hole_that_cannot_be_repaired(plant, server):
    line = plant.lines[server].begin()
    subscription_id = line.subscription_id
    line.catch_up()  # so that the next message holds only changes that are audited
    line.plc.lose_message(subscription_id, forget=True)
    keyframe, *_ = plant.subscriber.wait_for(line.topic, where=lambda message: "opcua.keyframe" in message.properties)
    line.audit().assert_loss_declared()
    assert keyframe.payload.keys() == {"Counter", "steady", "ts_us"}
    assert line.subscription_id == subscription_id


@pytest.mark.parametrize("fault", ["delete_subscription", "stop_publishing"])
def test_the_subscription_dies_on_a_live_link(plant, fault):
    lines = [plant.lines[server].begin() for server in SERVERS]
    before = [(line.subscription_id, line.plc.session_count) for line in lines]
    for line in lines:
        getattr(line.plc, fault)(line.subscription_id)
    plant.let_change(5)
    for line, (subscription_id, sessions) in zip(lines, before, strict=True):
        audit = line.audit()
        assert (audit.lost, audit.wrongs, len(audit.gaps)) == ([], [], 1)
        assert line.subscription_id != subscription_id
        assert line.plc.session_count == sessions


def test_every_publish_is_refused(plant, sim):
    line = plant.lines["sim"].begin()
    subscription = sim.subscription(line.subscription_id)
    processor = subscription.pub_result_callback.__self__

    async def refuse(_result, request):
        processor._send_publish_request_timeout(request)

    subscription.pub_result_callback = refuse
    line.let_change(5)
    line.audit().assert_loss_declared()


def test_the_window_lapses(plant):
    lines = [plant.lines[f"{server}-short-window"].begin() for server in SERVERS]
    for line in lines:
        line.relay.refuse()
    lines[0].let_change(170)  # a subscription lasts at least three keep-alives, which are six seconds
    for line in lines:
        line.relay.restore()
    for line in lines:
        line.audit().assert_loss_declared()
        assert reasons(line) == ["the subscription could not be resumed"]


@pytest.mark.parametrize(("server", "flags_overflow"), [("sim", False), ("node", True)])
def test_a_queue_on_the_server_overflows(plant, server, flags_overflow):
    line = plant.lines[f"{server}-small-queue"].begin()
    outage(line, 30)
    audit = line.audit()
    audit.assert_loss_declared()
    assert audit.gaps
    assert "queue_size" in reasons(line)[-1]
    assert any(message.properties.get("opcua.overflow") == "Counter" for message in line.messages) == flags_overflow


def test_missed_polls(plant):
    line = plant.lines["poll"].begin()
    line.relay.refuse()
    cut_us = now_us()
    line.let_change()
    back_us = now_us()
    line.relay.restore()
    assert any(start < cut_us < back_us < end for start, end in line.audit().gaps)


@both
def test_the_plc_restarts(plant, server):
    line = plant.lines[server].begin()
    line.relay.refuse()
    line.let_change(5)
    line.plc.restart()
    line.relay.restore()
    line.audit().assert_loss_declared()


@pytest.mark.parametrize("policy", ["drop_newest", "drop_oldest"])
def test_the_outbox_is_full(rig, site, sim, node, policy):
    plant = Plant(rig, site)
    lines = [plant.add("sim", sim), plant.add("node", node)]
    plant.start(buffer={"capacity": 20, "on_full": policy, "offer_timeout": "100ms"}).begin()
    plant.uplink.refuse()
    plant.bridge.wait_for_event("outbox.full")
    plant.let_change(20)
    plant.bridge.kill()  # what is owed must be on disk too
    plant.uplink.restore()
    plant.bridge.start()
    for line in lines:
        plant.subscriber.wait_for(line.topic, where=lambda message: "opcua.keyframe" in message.properties)
        audit = line.audit()
        audit.assert_loss_declared()
        assert int(line.newest.properties["opcua.dropped"]) >= audit.declared


@pytest.mark.parametrize("damage", ["power cut", "corrupt file"])
def test_the_state_is_damaged(rig, site, node, damage):
    plant = Plant(rig, site)
    line = plant.add("a", node)
    plant.start().begin()
    state = plant.bridge.state_dir
    earlier_log = (state / "outbox.db-wal").stat().st_size
    line.let_change()
    plant.uplink.refuse()
    line.let_change()
    plant.bridge.kill()
    if damage == "power cut":
        with (state / "outbox.db-wal").open("r+b") as log:
            log.truncate(earlier_log)
    else:
        (state / "outbox.db").write_bytes(b"rubbish" * 1000)
    plant.uplink.restore()
    plant.bridge.start()
    line.audit().assert_loss_declared()
    assert len({message.properties["opcua.stream"] for message in line.messages}) == 2


def test_a_gap_starts_when_the_server_sent_its_last_response_and_not_when_we_read_it(rig, site, node):
    """node-opcua leaves a message's publishTime empty."""
    plant = Plant(rig, site)
    line = plant.add("a", node)
    plant.start().begin()
    plant.bridge.send(signal.SIGSTOP)
    line.let_change(30)  # the responses to the waiting requests lie in the socket, and the rest in the server's queue
    node.delete_subscription(line.subscription_id)
    plant.bridge.send(signal.SIGCONT)
    line.audit().assert_loss_declared()
