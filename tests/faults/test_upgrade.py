"""Release 0.1.0 is replaced while it runs, with a backlog and a live subscription."""

import subprocess
from pathlib import Path

import pytest

from tests.faults.plant import NODES, SECURED, Plant

RELEASE = "327cb08"


@pytest.fixture
def released_source(tmp_path):
    root = Path(__file__).parents[2]
    archive = subprocess.run(["git", "-C", root, "archive", RELEASE, "service"], capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"this checkout lacks the commit {RELEASE}")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    return tmp_path / "service"


def test_an_upgrade_loses_nothing_and_keeps_each_stream(rig, site, sim, node, released_source):
    plant = Plant(rig, site)
    plant.add("sim", sim, nodes=[{"node_id": NODES[0], "queue_size": 1000, "deadband": 0.5}, NODES[1]])
    plant.add("node", node, **SECURED)
    del plant.sources["sim"]["config"]["subscribe"]["queue_size"]  # its default has changed
    plant.start(env={"PYTHONPATH": str(released_source)}).begin()
    bridge = plant.bridge
    client_id = bridge.wait_for_event("broker.connected")["client_id"]
    before = [(line.subscription_id, line.newest.properties["opcua.stream"]) for line in plant.lines.values()]
    plant.uplink.refuse()
    plant.let_change(10)
    bridge.kill()
    plant.uplink.restore()
    del bridge.env["PYTHONPATH"]
    bridge.start()
    bridge.wait_for_event("outbox.migrating")
    assert bridge.wait_for_event("broker.connected", client_id=client_id)["waiting"] > 0
    plant.let_change(10)
    bridge.restart()  # now from what the new version has stored
    files = [path for path in bridge.state_dir.iterdir() if path.suffix != ".new"]
    modes = {path.name.partition("-")[0]: path.stat().st_mode & 0o777 for path in files}
    assert {"session", "client_id", "outbox.db"} <= modes.keys()
    assert set(modes.values()) == {0o600}
    for audit in plant.audits():
        audit.assert_complete()
    assert [(line.subscription_id, line.newest.properties["opcua.stream"]) for line in plant.lines.values()] == before
