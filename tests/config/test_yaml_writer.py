import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from opcua2mqtt.config.yaml_writer import Expanding, dump_config
from opcua2mqtt.model import NodeId
from tests.config.helpers import load, nodes_of

PIECES = ["${env:A}", "${file:", "null", "on", "0123", ": ", " #", *"$'\"\\{}[],*&!- \n\t\x1b\x85é😀"]


def data(password, nodes):
    config = {"endpoint": "opc.tcp://plc:4840", "security_policy": "none", "security_mode": "none", "nodes": nodes}
    return {"mqtt": {"username": "u", "password": password, "tls": None}, "sources": [{"id": "a", "config": config}]}


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join))
@example("$${env:A}")
def test_any_text_reads_back(tmp_path_factory, text):
    written = dump_config(data(text, [NodeId(1, text), {"node_id": NodeId(2, text), "queue_size": 20}]))
    config = load(tmp_path_factory.getbasetemp(), written, {"A": "leaked"})
    assert config.mqtt.password.get_secret_value() == text
    assert [node.target for node in nodes_of(config)] == [(1, text), (2, text)]


def test_a_reference_is_written_only_on_purpose(tmp_path):
    config = load(tmp_path, dump_config(data(Expanding("${env:A}"), ["i=1"])), {"A": "meant"})
    assert config.mqtt.password.get_secret_value() == "meant"


def test_each_node_is_one_line_that_other_parsers_read_alike():
    node = {"node_id": "ns=2;s=A", "name": "on", "queue_size": 20}
    written = dump_config(data("0123", [node]))
    assert "    - {node_id: 'ns=2;s=A', name: 'on', queue_size: 20}\n" in written
    assert yaml.safe_load(written)["mqtt"] == {"username": "u", "password": "0123"}
