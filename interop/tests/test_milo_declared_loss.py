"""Faults that cost changes on Milo. Each missing change must lie in a gap, or before a flagged overflow."""

import pytest

from tests.faults.plant import SECURED, Plant
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def plant(version_rig, site, milo):
    plant = Plant(version_rig, site)
    plant.add("open", milo)
    plant.add("secured", milo, **SECURED)
    plant.add("small-queue", milo, subscribe={"queue_size": 8})
    plant.add("short-window", milo, reconnect={"resume_window": "1s"})
    return plant.start()


def test_a_queue_on_the_server_overflows(plant):
    line = plant.lines["small-queue"].begin()
    line.relay.refuse()
    line.let_change(40)
    line.relay.restore()
    audit = line.audit()
    audit.assert_loss_declared()
    assert audit.gaps
    assert any(message.properties.get("opcua.overflow") == "Counter" for message in line.messages)


def test_the_subscription_is_deleted_on_a_live_link(plant, milo):
    line = plant.lines["open"].begin()
    subscription_id = line.subscription_id
    sessions = milo.session_count
    milo.delete_subscription(subscription_id)
    line.let_change(5)
    audit = line.audit()
    assert (audit.lost, audit.wrongs, len(audit.gaps)) == ([], [], 1)
    assert line.subscription_id != subscription_id
    assert milo.session_count == sessions


def test_the_window_lapses(plant, milo):
    line = plant.lines["short-window"].begin()
    subscription_id = line.subscription_id
    line.relay.refuse()
    wait_until(lambda: milo.subscription(subscription_id) is None, "the subscription's end")  # Milo grants 10 s or more
    line.relay.restore()
    line.audit().assert_loss_declared()


def test_milo_refuses_to_transfer_an_anonymous_subscription_without_security(plant, milo):
    line = plant.lines["open"].begin()
    subscription_id = line.subscription_id
    line.relay.refuse()
    milo.close_session_of(subscription_id)
    line.let_change(10)
    line.relay.restore()
    line.audit().assert_loss_declared()
    assert line.subscription_id != subscription_id


def test_the_plc_restarts(plant, milo):
    lines = plant.begin()
    for line in lines:
        line.relay.refuse()
    plant.let_change(5)
    milo.restart()
    for line in lines:
        line.relay.restore()
    for audit in plant.audits():
        audit.assert_loss_declared()
