import pytest

from tests.sparkplug.tahu import Tahu


@pytest.fixture(scope="module")
def tahu(module_rig):
    return module_rig.add(Tahu())
