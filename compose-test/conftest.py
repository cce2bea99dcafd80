from contextlib import closing

import pytest
from stack import NETWORK, Stack, belongs_to_the_user

from tests.support.subscriber import Subscriber

STACK = pytest.StashKey()


@pytest.fixture(scope="session")
def stack(tmp_path_factory, pytestconfig):
    if belongs_to_the_user("network", NETWORK):
        pytest.exit(f"The network {NETWORK} is in use. Run `docker compose down` first.", 1)
    stack = pytestconfig.stash[STACK] = Stack(tmp_path_factory.mktemp("secrets"))
    stack.down()  # whatever an interrupted run left
    try:
        stack.compose("build", timeout=900)
        stack.up("bridge")  # Compose starts it once the PLC and the broker are healthy
        stack.up("reader")
        yield stack
    finally:
        stack.down()


@pytest.fixture
def subscriber(stack):
    with closing(Subscriber(stack.ports["MQTT"]).start()) as started:
        yield started


@pytest.fixture
def start(stack):
    """Starts services that last for one test."""
    started = []

    def start(*services):
        started.extend(services)
        stack.up(*services)

    yield start
    stack.compose("rm", "--stop", "--force", "-v", *started)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when == "call":
        report.sections.append(("Containers", item.config.stash[STACK].compose("logs", "--no-color", "--tail", "20")))
    return report
