"""A redundant pair of Milo servers."""

from interop.tests.partners import start_milo
from tests.interop.test_redundant_pair import next_from
from tests.support.bridge import source
from tests.support.checks import assert_rises_by_one

NODES = [{"node_id": "nsu=urn:opcua2mqtt:simulator;s=Counter", "name": "Counter"}]


def test_the_session_follows_its_server_to_another_address_and_is_closed_at_a_low_level(rig, version):
    first = start_milo(rig, version)
    second = start_milo(rig, version)
    near = rig.relay(first)
    plc = source("plc", near.endpoint, NODES, backup_endpoints=[first.endpoint, second.endpoint])
    bridge = rig.bridge({"sources": [plc]}, "--print")
    next_from(bridge, near)

    near.refuse()
    next_from(bridge, first)
    assert_rises_by_one([each["payload"]["Counter"] for each in bridge.printed])
    assert not bridge.events("source.gap")

    first.ask("setServiceLevel", level=100)
    assert "opcua.gap" in next_from(bridge, second)[0]["attributes"]
    assert (first.ask("sessionCount"), second.ask("sessionCount")) == (0, 1)
