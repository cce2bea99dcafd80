"""Fixtures for tests that run real programs. `rig` lasts for one test; the others are shared by a module."""

import pytest

pytest.register_assert_rewrite("tests.support", "tests.faults.audit")

from tests.support.rig import Rig  # noqa: E402


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as rig:
        yield rig


@pytest.fixture(scope="class")
def class_rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("rig")) as rig:
        yield rig


@pytest.fixture(scope="module")
def module_rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("rig")) as rig:
        yield rig


@pytest.fixture(scope="module")
def broker(module_rig):
    return module_rig.broker()


@pytest.fixture(scope="module")
def simulator(module_rig):
    return module_rig.simulator_thread(counter_period=0.05, line_period=0.1)


@pytest.fixture(scope="module")
def node_server(module_rig):
    return module_rig.node_server()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        for process in (process for rig in Rig.active for process in rig.processes):
            report.sections.append((f"Output of {process.name}", process.tail()))
    return report
