"""Structures as node-opcua defines and encodes them."""

import pytest

from tests.support.bridge import source
from tests.support.node_server import FOLDER

MOTOR = {"Speed": 69.8, "Mode": 0, "Status word": 513}
EXPECTED = {
    "Motors": [MOTOR, MOTOR],
    "Subtype": MOTOR | {"Angle": 0.5},
    "Line": {"Motors": [MOTOR], "Limits": {"Low": 1.0, "High": 2.0}, "Cycle": 250.0, "Any": "x"},
    "Sparse": {"Always": "here", "Last": 1.5},
    "Choice": {"Text": "picked"},
    "Grid": {"Cells": [[1, 2, 3], [4, 5, 6]]},
    "Unit": {
        "NamespaceUri": "http://www.opcfoundation.org/UA/units/un/cefact",
        "UnitId": 4408652,
        "DisplayName": "°C",
        "Description": "degree Celsius",
    },
}


@pytest.fixture(scope="module")
def bridge(module_rig):
    limits = {"maxNodesPerRead": 3, "maxNodesPerBrowse": 2}
    server = module_rig.node_server(modules=[FOLDER / "structures.js"], operationLimits=limits)
    nodes = [{"node_id": f"ns=2;s=Udt/{name}", "name": name} for name in EXPECTED]
    sources = [source(mode, server.endpoint, nodes, mode=mode) for mode in ("poll", "subscribe")]
    return module_rig.bridge({"sources": sources}, "--print")


@pytest.mark.parametrize("mode", ["poll", "subscribe"])
@pytest.mark.parametrize("name", EXPECTED)
def test_structure(bridge, mode, name):
    def payloads():
        return [each["payload"] for each in bridge.printed if each["topic"].endswith(mode) and name in each["payload"]]

    assert bridge.wait_for(payloads, name)[0][name] == EXPECTED[name]
