"""Transfers of a subscription to a new session, and tags that never change, on Milo."""

import time

import pytest

from tests.faults.plant import NODES, SECURED, Plant

TEMPERATURE = [{"node_id": "ns=2;s=Press/Temp", "name": "temperature"}]
LOGINS = {
    "password": SECURED,
    "user-certificate": {"policy": "basic256sha256", "identity": "certificate"},
}


@pytest.mark.parametrize("login", LOGINS)
def test_the_subscription_is_transferred_when_its_session_is_gone(rig, site, milo, login):
    plant = Plant(rig, site)
    line = plant.add("a", milo, **LOGINS[login])
    plant.start().begin()
    subscription_id = line.subscription_id
    line.relay.silence(["to_client"])
    line.let_change(10)
    line.relay.refuse()
    milo.close_session_of(subscription_id)
    line.let_change(10)
    line.relay.restore()
    line.audit().assert_complete()
    assert line.subscription_id == subscription_id
    assert milo.subscription(subscription_id)["transfers"] == 1


def test_the_session_is_closed_on_a_live_link(rig, site, milo):
    """Milo tells the old session of the transfer, in a message that takes a number and is not kept for Republish."""
    plant = Plant(rig, site)
    line = plant.add("a", milo, **SECURED)
    plant.start().begin()
    subscription_id = line.subscription_id
    milo.close_session_of(subscription_id)
    line.let_change(5)
    line.audit().assert_complete()
    assert milo.subscription(subscription_id)["transfers"] == 1


def test_the_session_of_a_quiet_source_is_closed_on_a_live_link(rig, site, milo):
    """As above, but all is acknowledged, so the transfer's list of available messages is empty."""
    plant = Plant(rig, site)
    line = plant.add("a", milo, nodes=TEMPERATURE, **SECURED)
    plant.start().subscriber.wait_for(line.topic)
    subscription_id = line.subscription_id
    milo.close_session_of(subscription_id)
    plant.bridge.wait_for_event("source.resumed")
    milo.server.ask("writeFloat", path="Press/Temp", value=80)
    plant.subscriber.wait_for(line.topic, where=lambda message: message.payload.get("temperature") == 80)
    assert [message.properties["opcua.gap"] for message in line.messages if "opcua.gap" in message.properties] == []
    assert line.subscription_id == subscription_id


@pytest.fixture(scope="module")
def quiet(version_rig, site, milo):
    """Sources of one constant, named for their publishing intervals, once they have run for a while."""
    plant = Plant(version_rig, site)
    for interval in ("100ms", "1s", "2s"):
        plant.add(interval, milo, nodes=NODES[1:], subscribe={"publishing_interval": interval})
    plant.start()
    for line in plant.lines.values():
        plant.subscriber.wait_for(line.topic)
    time.sleep(14)  # longer than it takes to notice silence
    return plant


@pytest.mark.parametrize("interval", ["100ms", "1s", "2s"])
def test_a_quiet_source_stays_connected(quiet, interval):
    """Milo 0.6 grants a keep-alive count of 1, and then sends no keep-alive at all."""
    line = quiet.lines[interval]
    assert line.events("source.disconnected") == []
    assert line.relay.connections == 1
    assert len(line.messages) == 1
