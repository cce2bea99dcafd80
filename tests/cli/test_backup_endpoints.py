"""Commands that ask one server of a redundant set."""

from pathlib import Path

import pytest

from opcua2mqtt.config import config_from_data
from opcua2mqtt.errors import LinkError, PasswordRefused, Refused
from opcua2mqtt.opcua.inspect.any_server import on_any_server
from tests.support.bridge import source
from tests.support.ports import free_port
from tests.support.process import run_command


def test_browse_and_watch_go_on_to_a_server_that_answers(rig, simulator):
    silent = f"opc.tcp://127.0.0.1:{free_port()}"
    nodes = [{"path": "/Objects/Press/Force", "name": "force"}]
    plc = source("plc", silent, nodes, backup_endpoints=[simulator.endpoint])
    bridge = rig.bridge({"mqtt": {"url": rig.broker().url}, "sources": [plc]})
    watch = rig.command("watch", bridge.path, "--ask-server")
    browsed = run_command("browse", bridge.path, "--path", "/Objects/Press")
    assert (browsed.returncode, "Force" in browsed.stdout) == (0, True)
    assert f"{silent} is passed over" in browsed.stderr
    assert " kN" in watch.wait_for_line("force=")


@pytest.mark.parametrize(("failure", "tries"), [(LinkError, 3), (Refused, 3), (PasswordRefused, 1)])
async def test_every_server_is_tried_but_a_refused_password_only_once(failure, tries):
    async def fail(server):
        tried.append(server.endpoint)
        raise failure("no")

    endpoints = [f"opc.tcp://192.0.2.{number}:4840" for number in (10, 11, 12)]  # never dialled
    data = {"sources": [source("plc", endpoints[0], backup_endpoints=endpoints[1:])]}
    tried = []
    passed_over = []
    with pytest.raises(failure):
        await on_any_server(config_from_data(data, Path(), {}).sources[0].config, fail, passed_over.append)
    assert (tried, len(passed_over)) == (endpoints[:tries], tries - 1)
