"""String node ids that are not UTF-8. The server knows each node by its exact bytes only."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from opcua2mqtt.config.node_ids import parse_node_id
from opcua2mqtt.model import NodeId
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import Reader
from tests.support import wire
from tests.support.bridge import source
from tests.support.fake_server import FakeServer
from tests.support.fake_space import HAS_ENCODING
from tests.support.process import run_command

HIERARCHICAL = 33
# Tür, Tör and Maße in Latin-1. The first two look alike once they are mended.
FOLDER = "Ma\udcdfe"
DOOR = "T\udcfcr"
GATE = "T\udcf6r"
VALUES = {"T\ufffdr": 2, "T\ufffdr_2": 1, "Part": {"Count": 3}, "Ma\ufffde": 0}


@pytest.fixture(scope="module")
def plc(module_rig):
    plc = module_rig.add(FakeServer())
    space = plc.space
    space.link(84, HIERARCHICAL, "Objects")
    space.link("Objects", HIERARCHICAL, FOLDER)
    space.define("St\udcfcck", ("Count", wire.BYTE), linked=False)
    space.references[wire.as_node("St\udcfcck"), HAS_ENCODING, False] = [wire.as_node("St\udcfcck.bin")]
    space.references.pop((wire.as_node(wire.STRUCTURE), 45, False))  # so that only the variable leads to its type
    space.variable("Part", wire.structure("St\udcfcck.bin", b"\3"), "St\udcfcck")
    space.variable(FOLDER, wire.int32(0))  # this server has only variables
    space.variable(DOOR, wire.int32(1))
    space.variable(GATE, wire.int32(2))
    for name in (DOOR, GATE, "Part"):
        space.link(FOLDER, HIERARCHICAL, name)
    return plc


def first_values(bridge, id):
    def printed():
        return [each["payload"] for each in bridge.printed if each["attributes"]["opcua.source"] == id]

    values = bridge.wait_for(printed, f"values of {id}")[0]
    del values["ts_us"]
    return values


def test_what_browse_lists_loads_and_reads_again(rig, plc):
    def browse(style):
        done = run_command("browse", plc.endpoint, "--path", "/Objects/Ma\ufffde", "--format", style)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "ns=1;s%=T%FCr" in browse("tree")
    sheet = rig.folder / "tags.csv"
    sheet.write_text(browse("csv"))
    listed = yaml.safe_load(browse("yaml"))["sources"][0]["config"]["nodes"]
    sources = [source("yaml", plc.endpoint, listed), source("csv", plc.endpoint, [{"file": sheet}], mode="poll")]
    bridge = rig.bridge({"sources": sources}, "--print")
    assert first_values(bridge, "yaml") == VALUES
    assert first_values(bridge, "csv") == VALUES


def test_topics_payloads_logs_and_the_page_get_valid_text(rig, plc, broker):
    subscriber = rig.subscriber(broker)
    nodes = [{"browse": "/Objects/Ma\ufffde"}, "ns=1;s%=Gr%FCn"]
    publish = {"format": "record", "topic": "plant/{name}"}
    sources = [source("press", plc.endpoint, nodes, publish, mode="poll")]
    bridge = rig.bridge({"mqtt": {"url": broker.url}, "sources": sources})
    record = subscriber.wait_for("plant/T\ufffdr_2")[0].payload
    assert (record["value"], record["node_id"], record["identifier"]) == (1, "ns=1;s%=T%FCr", "T\ufffdr")
    refused = bridge.wait_for_event("node.refused")
    assert (refused["name"], refused["node"]) == ("Gr\ufffdn", "ns=1;s%=Gr%FCn")
    assert "ns=1;s%=T%F6r" in str(json.loads(bridge.get("/api/tags")[1]))
    assert bridge.stop() == 0


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([b"\xfc", b"\xc3", b"\xbc", b"%", b"FC", b";", "ü".encode(), b"\xed\xb3"]), min_size=1))
def test_any_bytes_come_back_from_the_wire_and_from_text(parts):
    """A session's token, and the nodes of a stored session, are kept in the wire's form too."""
    sent = b"\3\1\0" + wire.text(b"".join(parts))
    node = Reader(sent).node_id()
    assert encode.node_id(node) == sent
    assert parse_node_id(str(node).encode().decode()) == node


def test_a_percent_sign_in_an_ordinary_id_stays_literal():
    assert parse_node_id("ns=1;s=%FC") == NodeId(1, "%FC")
    assert str(NodeId(1, "%FC")) == "ns=1;s=%FC"
