import pytest

from opcua2mqtt.model import BrowsePath, Deadband, NodeId, NodeSpec, Subtree
from tests.config.helpers import PLAIN, document, load, nodes_of, problem


def names(config):
    return [node.name for node in nodes_of(config)]


def test_every_form(tmp_path):
    (tmp_path / "tags.csv").write_text("Node ID,Deadband\ni=8,\ni=9,2\n")
    nodes = [
        'ns=3;s="DB 1"."Motor"[2]',
        "{node_id: 'nsu=urn:a;i=7', name: n, sampling_interval: 0, queue_size: 5, deadband: 2%}",
        "{namespace_index: 2, identifier: 007, identifier_type: String}",
        "{namespace_index: 2, identifier: 007, identifier_type: NUMERIC}",
        "{identifier: AQI=, identifier_type: opaque}",
        "{path: /Objects/Press/Temp}",
        "{browse: /Objects/Press, include: 'T*', exclude: ['*/Raw'], deadband: 1}",
        "{file: tags.csv, deadband: 1}",
    ]
    config = load(tmp_path, document(nodes=nodes))
    assert nodes_of(config) == (
        NodeSpec('"DB 1"."Motor"[2]', NodeId(3, '"DB 1"."Motor"[2]')),
        NodeSpec("n", NodeId("urn:a", 7), 0, 5, Deadband(2, percent=True)),
        NodeSpec("007", NodeId(2, "007")),
        NodeSpec("7", NodeId(2, 7)),
        NodeSpec("AQI_", NodeId(0, b"\1\2")),
        NodeSpec("Temp", BrowsePath(("Objects", "Press", "Temp"))),
        NodeSpec("/Objects/Press", Subtree(("Objects", "Press"), ("T*",), ("*/Raw",)), deadband=Deadband(1)),
        NodeSpec("8", NodeId(0, 8), deadband=Deadband(1)),
        NodeSpec("9", NodeId(0, 9), deadband=Deadband(2)),
    )
    assert config.files[1:] == [tmp_path / "tags.csv"]


def test_derived_names_give_way(tmp_path):
    nodes = ["ns=1;s=T", "ns=2;s=T", "ns=2;s=T_2", "{node_id: i=1, name: T}", "s=ts_us", "s=a=b"]
    config = load(tmp_path, document(nodes=nodes))
    assert names(config) == ["T_3", "T_4", "T_2", "T", "ts_us_", "a_b"]
    assert "2 of the nodes got a numbered name" in config.warnings[0]


def test_a_repeated_node_is_read_once_unless_it_has_names(tmp_path):
    config = load(tmp_path, document(nodes=["i=1", "i=1", "{node_id: i=1, name: again}"]))
    assert names(config) == ["1", "again"]
    assert "bridge.yaml:7: sources[0].config.nodes[1]: repeats an earlier node" in config.warnings[0]


def test_wildcards_matter_only_where_names_go_into_the_topic(tmp_path):
    given, derived = ["{node_id: i=1, name: 'a+b'}"], ["s=c#1"]
    assert names(load(tmp_path, document(nodes=given + derived))) == ["a+b", "c#1"]
    assert names(load(tmp_path, document(nodes=given, publish="format: record, topic: t"))) == ["a+b"]
    assert names(load(tmp_path, document(nodes=derived, publish="format: record"))) == ["c_1"]
    assert "may not hold '+'" in problem(tmp_path, document(nodes=given, publish="format: Record"))
    system = document(nodes=["{node_id: i=1, name: $SYS}"], publish="format: record, topic: '{name}'")
    assert "would begin the topic with '$'" in problem(tmp_path, system)


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("{node_id: i=1, name: 'a,b'}", "name: a name may not hold ','"),
        ("{node_id: i=1, name: a=b}", "may not hold '='"),
        (r'{node_id: i=1, name: "a\tb"}', "U+0009"),
        ("{node_id: i=1, name: _attributes}", "key of the payload"),
        ("{node_id: i=1, name: ''}", "is empty"),
        ("{node_id: i=1, name: first}", "duplicate name 'first'"),
        ("{node_id: i=1, path: /A}", "has both node_id and path"),
        ("{node_id: i=1, include: [a]}", "include: is not used beside node_id"),
        ("{browse: /A, name: a}", "name: is not used beside browse"),
        ("{browse: /A, exclude: [[a]]}", "list of patterns"),
        ("{name: a}", "needs one of the keys"),
        ("{nodeId: i=1}", "did you mean node_id?"),
        ("{identifier: 1}", "identifier_type: must be one of"),
        ("{identifier: x, identifier_type: numeric}", "identifier: a numeric identifier"),
        ("{path: Objects/A}", "begins with a slash"),
        ("{node_id: i=1, sampling_interval: 0.1}", "have a unit"),
        ("{file: absent.csv}", "absent.csv cannot be read"),
        ("{file: .}", "not a regular file"),
        ("[i=1]", "must be a node id"),
        ("", "must be a node id"),
    ],
)
def test_a_bad_entry(tmp_path, node, expected):
    found = problem(tmp_path, document(nodes=["{node_id: i=9, name: first}", node]))
    assert found.startswith("bridge.yaml:7: sources[0].config.nodes[1]") and expected in found


@pytest.mark.parametrize("setting", ["deadband", "sampling_interval", "queue_size"])
def test_a_poll_has_no_subscription_settings(tmp_path, setting):
    text = document(f"{PLAIN}, mode: Poll, interval: 1", nodes=[f"{{node_id: i=1, {setting}: 1}}"])
    assert f"{setting}: is not used with mode: poll" in problem(tmp_path, text)


@pytest.mark.parametrize(("nodes", "expected"), [("[]", "is empty"), ("i=1", "must be a list"), ("", "is required")])
def test_nodes_are_needed(tmp_path, nodes, expected):
    assert expected in problem(tmp_path, document(nodes=[]).replace("nodes:", f"nodes: {nodes}"))


def test_the_limit_on_nodes(tmp_path):
    nodes = [f"i={n}" for n in range(200_000)]
    assert len(nodes_of(load(tmp_path, document(nodes=nodes)))) == 200_000
    (tmp_path / "one.csv").write_text("s=more")
    assert "limit of 200,000 nodes" in problem(tmp_path, document(nodes=["file: one.csv", *nodes]))
