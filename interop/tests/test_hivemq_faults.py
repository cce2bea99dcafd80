"""Faults between the bridge and HiveMQ, which cost no change and no order."""

import pytest

from interop.tests.partners import start_hivemq
from tests.faults import test_no_loss as shared
from tests.faults.plant import Plant


@pytest.fixture(scope="module")
def running(module_rig, site, sim):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module_rig, "broker", lambda **options: start_hivemq(module_rig, **options))
        plant = Plant(module_rig, site)
    plant.add("first", sim)
    plant.add("second", sim)
    return plant.start()


@pytest.fixture
def plant(running):
    """After the test's fault, everything must have arrived."""
    running.begin()
    yield running
    for audit in running.audits():
        audit.assert_complete()


test_broker_cut = shared.test_broker_cut
test_broker_silent = shared.test_broker_silent
test_acknowledgements_of_the_broker_are_lost = shared.test_acknowledgements_of_the_broker_are_lost
test_broker_restart = shared.test_broker_restart
test_sigterm_and_restart = shared.test_sigterm_and_restart
test_kill_with_a_backlog = shared.test_kill_with_a_backlog
