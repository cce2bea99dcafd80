import pytest

from tests.faults.plcs import NodePlc, SimulatedPlc
from tests.pki.site import Site


@pytest.fixture(scope="module")
def site(module_rig):
    return Site(module_rig.new_folder("site"))


@pytest.fixture(scope="module")
def sim(module_rig, site):
    return SimulatedPlc(module_rig, site)


@pytest.fixture(scope="module")
def node(module_rig, site):
    return NodePlc(module_rig, site)
