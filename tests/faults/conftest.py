import pytest

pytest.register_assert_rewrite("tests.faults.audit")

from tests.faults.plcs import NodePlc, SimulatedPlc  # noqa: E402
from tests.pki.site import Site  # noqa: E402


@pytest.fixture(scope="module")
def site(module_rig):
    return Site(module_rig.new_folder("site"))


@pytest.fixture(scope="module")
def sim(module_rig, site):
    return SimulatedPlc(module_rig, site)


@pytest.fixture(scope="module")
def node(module_rig, site):
    return NodePlc(module_rig, site)
