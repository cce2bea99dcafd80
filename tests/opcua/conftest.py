import pytest

from tests.support import wire
from tests.support.fake_server import FakeServer


@pytest.fixture
def fake():
    """A server with the variable ns=1;s=a."""
    server = FakeServer().start()
    server.space.variable("a", wire.int32(1), wire.INT32)
    yield server
    server.close()
