"""Transfers of a subscription to a new session, and tags that never change, on Milo."""

import time

import pytest

from tests.faults.plant import NODES, SECURED, Plant

LOGINS = {
    "open": {},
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
    milo.server.ask("closeSessionOf", subscriptionId=subscription_id)
    line.let_change(10)
    line.relay.restore()
    line.audit().assert_complete()
    assert line.subscription_id == subscription_id
    assert milo.subscription(subscription_id)["transfers"] == 1


def test_the_session_is_closed_on_a_live_link(rig, site, milo):
    plant = Plant(rig, site)
    line = plant.add("a", milo, **SECURED)
    plant.start().begin()
    subscription_id = line.subscription_id
    milo.server.ask("closeSessionOf", subscriptionId=subscription_id)
    line.let_change(5)
    line.audit().assert_complete()
    assert milo.subscription(subscription_id)["transfers"] == 1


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
    line = quiet.lines[interval]
    assert line.events("source.disconnected") == []
    assert line.relay.connections == 1
    assert len(line.messages) == 1
