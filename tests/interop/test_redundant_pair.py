"""A secured pair of node-opcua servers that differ in certificate, clock, namespace table and limits."""

import json
import time
from types import SimpleNamespace

import pytest

from tests.pki.factory import certificate, write
from tests.pki.site import Site, wait_for_values
from tests.support.checks import assert_rises_by_one
from tests.support.node_server import FOLDER
from tests.support.process import run_command

NODES = [{"node_id": f"nsu=urn:opcua2mqtt:simulator;s={path}", "name": path} for path in ("Counter", "Types/Structure")]
MODULES = [FOLDER / "redundancy.js"]


@pytest.fixture(scope="module")
def pair(module_rig):
    site = Site(module_rig.new_folder("site"), server=certificate(hosts=["plc.example"]))
    other = certificate("standby", uri="urn:test:standby", hosts=["standby.example"])
    write(site.pki / "standby.der", other.der)
    cert, key = other.save(module_rig.new_folder("standby"), "standby", "pem")
    first = module_rig.node_server(**site.node_options(modules=MODULES))
    options = site.node_options(modules=MODULES, certificate=cert, privateKey=key, applicationUri="urn:test:standby")
    second = module_rig.node_server(
        start=False, namespacesBefore=["urn:other"], operationLimits={"maxMonitoredItemsPerCall": 1}, **options
    )
    second.env["NODE_OPTIONS"] = f'--require "{FOLDER / "slow_clock.js"}"'
    return SimpleNamespace(site=site, first=first, second=second.start())


def config(pair, *backups, first=None, **cert):
    trust = {"trust_server_certs": ["plc.der", "standby.der"], "server_name": ["plc.example", "standby.example"]}
    endpoints = [each.endpoint for each in backups]
    source = pair.site.source(
        "plc", first or pair.first, identity="username", cert=trust | cert, nodes=NODES, backup_endpoints=endpoints
    )
    return {"sources": [source]}


def next_from(bridge, server):
    """The messages of the next stay on that server, once there are three."""
    seen = len(bridge.printed)

    def enough():
        found = [each for each in bridge.printed[seen:] if each["attributes"]["opcua.endpoint"] == server.endpoint]
        return len(found) >= 3 and found

    return bridge.wait_for(enough, f"values from {server.endpoint}")


def test_ids_layouts_and_times_are_those_of_each_server(rig, pair):
    bridge = rig.bridge(config(pair, pair.second), "--print")
    structure = wait_for_values(bridge, "plc")[0]["Types/Structure"]
    assert isinstance(structure, dict)

    pair.first.ask("setServiceLevel", level=0)
    moved = next_from(bridge, pair.second)[0]
    assert moved["payload"]["Types/Structure"] == structure
    assert all(abs(int(us) / 1e6 - time.time()) < 100 for us in moved["attributes"]["opcua.gap"].split("-"))
    assert pair.first.ask("sessionCount") == 0

    # With no other to go to, it waits for this one, whose return lies five hours back by our clock.
    began = time.monotonic()
    pair.second.ask("setServiceLevel", level=0, lasts=2)
    bridge.wait_for_event("source.streaming", count=2, endpoint=pair.second.endpoint)
    assert time.monotonic() - began > 2
    assert bridge.stop() == 0
    pair.first.ask("setServiceLevel", level=255)


def test_each_server_passes_the_trust_decision_by_itself(rig, pair):
    settings = config(pair, pair.first, first=pair.second, server_name="plc.example")
    logins = pair.second.ask("requests").get("CreateSession")
    bridge = rig.bridge(settings, "--print")
    next_from(bridge, pair.first)
    assert "another host" in bridge.wait_for_event("server.refused", endpoint=pair.second.endpoint)["reason"]
    assert pair.second.ask("requests").get("CreateSession") == logins
    assert bridge.stop() == 0

    bridge.write_config(settings | {"mqtt": {"url": rig.broker().url}})
    checked = run_command("check", bridge.path, "--json")
    results = {(each.get("endpoint"), each["check"]): each["result"] for each in json.loads(checked.stdout)["checks"]}
    assert checked.returncode == 1
    assert results[pair.second.endpoint, "trust"] == "failed"
    assert results[pair.first.endpoint, "service_level"] == results[pair.first.endpoint, "node"] == "passed"


def test_the_session_is_taken_along_to_another_address_of_the_same_server(rig, pair):
    near = rig.relay(pair.first)
    # node-opcua repeats the last value if none is queued when the session comes back, so the way there must take time.
    far = rig.relay(pair.first, delay=0.1)
    bridge = rig.bridge(config(pair, far, first=near), "--print")
    next_from(bridge, near)
    near.refuse()
    next_from(bridge, far)
    assert bridge.stop() == 0
    assert_rises_by_one([each["payload"]["Counter"] for each in bridge.printed if "Counter" in each["payload"]])
    assert not bridge.events("source.gap")
    assert pair.first.ask("sessionCount") == 0
