"""Which session and subscription are taken up again, and which never are."""

import pytest
from asyncua import ua
from asyncua.server.internal_server import InternalServer
from asyncua.server.internal_session import InternalSession
from asyncua.server.internal_subscription import InternalSubscription

from opcua2mqtt.simulator.access import GuardedServer
from tests.faults.plant import NODES, SECURED, Plant
from tests.faults.plcs import SimulatedPlc
from tests.support.waiting import wait_until


def test_the_subscription_is_transferred_when_its_session_is_gone(rig, site, node):
    plant = Plant(rig, site)
    line = plant.add("a", node, **SECURED)
    plant.start().begin()
    subscription_id, transfers = line.subscription_id, node.server.ask("requests").get("TransferSubscriptions", 0)
    line.relay.silence(["to_client"])
    line.let_change(10)
    line.relay.refuse()
    node.server.ask("closeSessionOf", subscriptionId=subscription_id)
    line.let_change(10)
    line.relay.restore()
    line.audit().assert_complete()
    assert line.subscription_id == subscription_id
    assert node.server.ask("requests")["TransferSubscriptions"] == transfers + 1


def test_the_subscription_is_transferred_when_its_session_cannot_be_activated(rig, site, node):
    """node-opcua fails on a user certificate's second activation."""
    plant = Plant(rig, site)
    line = plant.add("a", node, policy="basic256sha256", identity="certificate")
    plant.start().begin()
    plant.bridge.kill()
    line.let_change(5)
    plant.bridge.start()
    line.audit().assert_complete()


def test_stored_state_is_not_applied_to_another_endpoint_identity_or_node_list(rig, site, sim):
    plant = Plant(rig, site)
    lines = {name: plant.add(name, sim, **SECURED) for name in ("same", "endpoint", "identity", "nodes")}
    plant.start().begin()
    before = {name: line.subscription_id for name, line in lines.items()}
    sessions = sim.session_count
    other_way = rig.relay(sim, record=True)
    plant.sources["endpoint"]["config"]["endpoint"] = other_way.endpoint
    plant.sources["identity"]["config"]["auth"] = {"kind": "anonymous"}
    plant.sources["nodes"]["config"]["nodes"] = NODES[::-1]  # the old handles would swap the names
    activations = sim.server.activate_session_calls
    plant.restart_edited()
    plant.let_change(5)

    lines.pop("same").audit().assert_complete()
    for name, line in lines.items():
        line.audit().assert_loss_declared()
        assert line.subscription_id != before[name]
    # Four sources, and the old session of "nodes", to close it. The other two tokens were shown to nobody.
    assert sim.server.activate_session_calls == activations + 5
    assert sim.session_count == sessions + 2


@pytest.fixture
def stock_plc(rig, monkeypatch):
    """Numbers its tokens and subscriptions as asyncua's server does: from the start again after a restart."""
    monkeypatch.setattr(GuardedServer, "register_external_session", InternalServer.register_external_session)
    monkeypatch.setattr(InternalSession, "_auth_counter", 1000)
    return SimulatedPlc(rig)


def test_a_server_that_counts_its_tokens(rig, site, stock_plc):
    plant = Plant(rig, site)
    first, second = plant.add("first", stock_plc), plant.add("second", stock_plc, nodes=NODES[::-1])
    second.relay.refuse()
    plant.start()
    first.catch_up()
    second.relay.restore()
    plant.begin()
    plant.bridge.kill()
    plant.let_change(5)
    plant.bridge.start()
    for audit in plant.audits():
        audit.assert_complete()
    assert stock_plc.session_count == 2

    # After a restart they come back in the other order, so the second gets the first's token and subscription id.
    plant.begin()
    taken_id = first.subscription_id
    for line in (first, second):
        line.relay.refuse()
    first.let_change(5)
    InternalSession._auth_counter = 1000
    stock_plc.restart()
    second.relay.restore()
    second.audit().assert_loss_declared()
    assert second.subscription_id == taken_id
    second.begin()
    first.relay.restore()
    first.audit().assert_loss_declared()
    second.let_change(5)
    second.audit().assert_complete()
    assert stock_plc.session_count == 2


def test_the_numbering_wraps(rig, site, sim, monkeypatch):
    pop, wrapped = InternalSubscription._pop_publish_result, []

    def pop_near_the_end(self):
        if self._startup:
            self._notification_seq = 2**32 - 30
        result = pop(self)
        if self._notification_seq == 2**32 - 1:
            sim.lose_message(self.data.SubscriptionId, forget=False)  # a hole right at the wrap
        if self._notification_seq == 2**32:
            self._notification_seq = 1
            wrapped.append(True)
        return result

    monkeypatch.setattr(InternalSubscription, "_pop_publish_result", pop_near_the_end)
    plant = Plant(rig, site)
    line = plant.add("a", sim)
    plant.start().begin()
    wait_until(lambda: wrapped, "the wrap")
    line.audit().assert_complete()
    assert line.events("source.disconnected") == []


def test_a_message_that_ends_the_link_each_time_is_given_up(rig, site, sim):
    plant = Plant(rig, site)
    line = plant.add("a", sim)
    plant.start().begin()
    subscription = sim.subscription(line.subscription_id)

    def hang_up(_sequence):
        subscription.pub_result_callback.__self__._transport.abort()
        raise ua.UaStatusCodeError(ua.StatusCodes.BadInternalError)

    subscription.republish = hang_up
    line.relay.cut()
    line.let_change(5)
    line.audit().assert_loss_declared()


def test_a_session_that_never_publishes_again_is_given_up(rig, site, sim):
    plant = Plant(rig, site)
    line = plant.add("a", sim)
    plant.start().begin()
    subscription_id = line.subscription_id
    sim.subscription(subscription_id).has_published_results = lambda: False
    line.let_change(5)

    cuts = 0

    def rebuilt():
        nonlocal cuts
        if len(line.events("source.resumed")) == cuts:
            line.let_change(3)
            line.relay.cut()  # before the silence could be laid to the subscription
            cuts += 1
        return line.subscription_id != subscription_id

    wait_until(rebuilt, "a new subscription")
    line.audit().assert_loss_declared()
    assert not any("stopped publishing" in event["reason"] for event in line.events("source.disconnected"))
