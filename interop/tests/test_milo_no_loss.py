"""Faults that cost no change and no order, on Milo, with each identity."""

import pytest

from tests.faults import test_no_loss as shared
from tests.faults.plant import SECURED, Plant


@pytest.fixture(scope="module")
def running(version_rig, site, milo):
    plant = Plant(version_rig, site)
    plant.add("open", milo)
    plant.add("anonymous", milo, policy="aes128_sha256_rsaoaep")
    plant.add("password", milo, **SECURED)
    plant.add("user-certificate", milo, policy="aes256_sha256_rsapss", identity="certificate")
    return plant.start()


@pytest.fixture
def plant(running, milo):
    """After the test's fault, everything must have arrived, through the same subscriptions."""
    lines = running.begin()
    subscriptions = [line.subscription_id for line in lines]
    yield running
    for audit in running.audits():
        audit.assert_complete()
    assert [line.subscription_id for line in lines] == subscriptions
    assert milo.session_count == milo.server.ask("subscriptionCount") == len(lines)


test_plc_link_cut = shared.test_plc_link_cut
test_sigterm_and_restart = shared.test_sigterm_and_restart
test_kill = shared.test_kill
test_kill_with_a_backlog = shared.test_kill_with_a_backlog


def test_plc_link_silent(plant, milo):
    def republished():
        return [milo.subscription(line.subscription_id)["republished"] for line in plant.lines.values()]

    earlier = republished()
    shared.lose_plc_links(plant, lambda relay: relay.silence(["to_client"]))
    plant.audits()
    assert all(now > before for now, before in zip(republished(), earlier, strict=True))
