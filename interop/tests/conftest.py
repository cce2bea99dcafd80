"""The fixtures of tests/, and one for each version of Milo."""

import pytest

pytest.register_assert_rewrite("tests.support", "tests.faults.audit")

from interop.tests.partners import MILO_VERSIONS, MiloPlc  # noqa: E402
from tests.conftest import module_rig, pytest_runtest_makereport, rig, simulator  # noqa: E402, F401
from tests.faults.conftest import sim, site  # noqa: E402, F401
from tests.support.rig import Rig  # noqa: E402


@pytest.fixture(scope="module", params=MILO_VERSIONS)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def version_rig(version, tmp_path_factory):
    """Lasts for a module's tests of one version."""
    with Rig(tmp_path_factory.mktemp(version)) as shared:
        yield shared


@pytest.fixture(scope="module")
def milo(version_rig, version, site):  # noqa: F811
    """With a journal, and every policy and identity."""
    return MiloPlc(version_rig, version, site)
