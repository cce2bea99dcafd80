import subprocess
import sys

import pytest

from opcua2mqtt.config import HttpConfig
from opcua2mqtt.healthcheck import FILE_VARIABLE, announce, problem
from opcua2mqtt.status import Status
from opcua2mqtt.web import serve_http
from tests.web.site import Site


@pytest.fixture(autouse=True)
def address_file(tmp_path, monkeypatch):
    monkeypatch.setenv(FILE_VARIABLE, str(tmp_path / "address"))
    return tmp_path / "address"


@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0"])
def test_it_follows_the_listener(host):
    assert "has not started" in problem()
    with Site(host=host):
        assert problem() is None
    assert "has not started" in problem()


async def test_with_the_listener_off_a_running_bridge_is_healthy():
    async with serve_http(HttpConfig(listen="off"), Status()):
        assert problem() is None
    assert problem()


def test_a_listener_that_is_gone_is_unhealthy():
    with Site() as site:
        site.stop()
        with announce(("127.0.0.1", site.port)):
            assert "No answer" in problem()


def test_a_second_command_in_the_container_leaves_the_address_alone(address_file):
    with Site() as site:
        with announce(None):
            pass
        assert address_file.read_text() == f"127.0.0.1 {site.port}"


def test_a_place_that_cannot_be_written_does_not_stop_the_bridge(tmp_path, monkeypatch):
    monkeypatch.setenv(FILE_VARIABLE, str(tmp_path / "missing" / "address"))
    with Site() as site:
        assert site.get("/healthz").status == 200
        assert FILE_VARIABLE in problem()


def test_the_command_exits_0_or_1_and_loads_none_of_the_service():
    command = [sys.executable, "-X", "importtime", "-m", "opcua2mqtt.healthcheck"]
    with Site():
        healthy = subprocess.run(command, capture_output=True, text=True)
    assert healthy.returncode == 0
    assert not any(name in healthy.stderr for name in ("opcua2mqtt.", "asyncio", "pydantic", "structlog"))
    assert subprocess.run(command, capture_output=True).returncode == 1
