"""Groups, streams, brokers and vars."""

import pytest

from opcua2mqtt.config import AUTO_QUEUE, Stream, sources
from opcua2mqtt.formats.topics import fill_topic, topic_filter
from opcua2mqtt.pki import check_files
from tests.config.helpers import PLAIN, document, load, nodes_of, problem, problems

CLOUD = "brokers: {cloud: {url: 'mqtts://cloud.example'}}"
ONE = "{id: g, nodes: [i=1]}"


def grouped(*groups, config="", source="", top=""):
    """`config` is on line 3, `source` on line 4 and the first group on line 6. `top` follows the last."""
    entries = "".join(f"      - {group}\n" for group in groups)
    return f"sources:\n  - id: a\n    config: {{{PLAIN}, {config}}}\n    {source}\n    groups:\n{entries}{top}\n"


def publishing(publish, **more):
    return grouped(f"{{id: g, nodes: [i=1], publish: {publish}}}", **more)


def topics(config):
    return {group.id: [stream.topic for stream in group.streams] for group in config.sources[0].groups}


def test_each_group_has_its_mode_nodes_and_streams(tmp_path):
    fast = (
        "{id: fast, subscribe: {publishing_interval: 100ms}, nodes: [i=1], publish: "
        "[{format: record, topic: 'acme/{area}/{source}/{name}'}, {broker: cloud, qos: 0}]}"
    )
    slow = "{id: slow, mode: poll, interval: 1m, nodes: [i=1, i=2]}"
    config = load(tmp_path, grouped(fast, slow, config="nodes: [i=3]", source="vars: {area: hall/1}", top=CLOUD))
    groups = config.sources[0].groups
    assert [(each.id, each.mode, each.interval, len(each.nodes), each.names_in_topic) for each in groups] == [
        ("", "subscribe", None, 1, False),
        ("fast", "subscribe", None, 1, True),
        ("slow", "poll", 60, 2, False),
    ]
    assert topics(config) == {
        "": ["opcua/plc/a"],
        "fast": ["acme/hall/1/a/{name}", "opcua/plc/a/fast"],
        "slow": ["opcua/plc/a/slow"],
    }
    assert groups[1].streams[1] == Stream("cloud", "grouped", "opcua/plc/a/fast", 0, False, False, "properties")
    assert (groups[1].subscribe.publishing_interval, config.warnings) == (0.1, [])


def test_an_edit_of_one_group_leaves_the_rest_equal(tmp_path):
    (before,) = load(tmp_path, grouped(ONE, "{id: h, nodes: [i=1]}")).sources
    (after,) = load(tmp_path, grouped(ONE, "{id: h, nodes: [i=2]}")).sources
    assert (before.config, before.groups[0]) == (after.config, after.groups[0])
    assert before.groups[1] != after.groups[1]


@pytest.mark.parametrize(
    ("publish", "topic"),
    [
        ("{format: record}", "opcua/plc/a/g/{name}"),
        ("{topic: 'p/{group}/{subscription}'}", "p/g/{subscription}"),
        ("[{topic: 'p/{source}'}]", "p/a"),
    ],
)
def test_a_group_without_publish_takes_the_sources(tmp_path, publish, topic):
    assert topics(load(tmp_path, grouped(ONE, source=f"publish: {publish}"))) == {"g": [topic]}


def test_a_groups_publish_takes_nothing_from_the_sources(tmp_path):
    config = load(tmp_path, publishing("{format: record}", source="publish: {qos: 0}"))
    assert config.sources[0].groups[0].streams[0].qos == 1
    (warning,) = config.warnings
    assert "bridge.yaml:4: sources[0].publish: has no effect" in warning


def test_one_topic_with_name_makes_the_groups_names_safe(tmp_path):
    both = "{id: g, nodes: ['s=a+b'], publish: [{}, {format: record}]}"
    first, second = load(tmp_path, grouped(both, "{id: h, nodes: ['s=a+b']}")).sources[0].groups
    assert (first.nodes[0].name, second.nodes[0].name) == ("a_b", "a+b")


def test_what_is_left_of_a_topic_is_filled_for_each_message(tmp_path):
    config = load(tmp_path, publishing("{format: record, topic: '{source}/s{subscription}/{name}/v'}"))
    (stream,) = config.sources[0].groups[0].streams
    assert fill_topic(stream, 7, "{subscription}") == "a/s7/{subscription}/v"
    assert fill_topic(stream, None, "x") == "a/spoll/x/v"
    assert topic_filter(stream) == "a/+/#"


MANY_BROKERS = "".join(f"b{number}: {{url: 'mqtt://b{number}'}}, " for number in range(17))
MISTAKES = {
    "3: sources[0].config.nodes: is required": f"sources:\n  - id: a\n    config: {{{PLAIN}}}",
    "3: sources[0].config.mode: is only for config.nodes": grouped(ONE, config="mode: poll"),
    "3: sources[0].config.interval: is only for config.nodes": grouped(ONE, config="interval: 1s"),
    "3: sources[0].config.subscribe: is only for config.nodes": grouped(ONE, config="subscribe: {queue_size: 5}"),
    "7: sources[0].groups[1].id: duplicate id: groups[0]": grouped(ONE, ONE),
    "6: sources[0].groups[0].id: is required": grouped("{nodes: [i=1]}"),
    "6: sources[0].groups[0].id: must have 1 to 200": grouped("{id: '', nodes: [i=1]}"),
    "6: sources[0].groups[0].id: an id, which goes into topics,": grouped("{id: a/b, nodes: [i=1]}"),
    "6: sources[0].groups[0].nodes: is required": grouped("{id: g}"),
    "6: sources[0].groups[0].nodes: is empty": grouped("{id: g, nodes: []}"),
    "6: sources[0].groups[0].nodes[0]: 'i=x' is not": grouped("{id: g, nodes: [i=x]}"),
    "6: sources[0].groups[0].interval: is required": grouped("{id: g, mode: poll, nodes: [i=1]}"),
    "6: sources[0].groups[0].qos: unknown key here; it belongs at sources[].groups[].publish.qos": grouped(
        "{id: g, nodes: [i=1], qos: 0}"
    ),
    "6: sources[0].groups[0]: must be a mapping": grouped("fast"),
    "5: sources[0].groups: must be a list": grouped() + "      fast: {nodes: [i=1]}",
    "5: sources[0].groups: has more than the limit of 100": grouped(
        *(f"{{id: g{number}, nodes: [i=1]}}" for number in range(101))
    ),
    "6: sources[0].groups[0].publish.qos: must be": publishing("{qos: 3}"),
    "6: sources[0].groups[0].publish[1].qos: must be": publishing("[{}, {qos: 3}]"),
    "6: sources[0].groups[0].publish: must be a mapping": publishing("record"),
    "6: sources[0].groups[0].publish: must have 1 to 16": publishing("[]"),
    "6: sources[0].groups[0].publish[1]: has the broker, format and topic of an earlier": publishing(
        "[{}, {qos: 0, topic: 'opcua/{host}/a/g'}]"
    ),
    "6: sources[0].groups[0].publish.broker: names no broker; did you mean cloud?": publishing(
        "{broker: clod}", top=CLOUD
    ),
    "6: sources[0].groups[0].publish.topic: {area} is no placeholder": publishing("{topic: 'p/{area}'}"),
    "6: sources[0].groups[0].publish.topic: begins with '$' once": publishing(
        "{topic: '{v}/p'}", source="vars: {v: $SYS}"
    ),
    "4: sources[0].publish.topic: has {group}, but": grouped(
        ONE, config="nodes: [i=1]", source="publish: {topic: 'p/{group}'}"
    ),
    "4: sources[0].vars.name: {name} is a placeholder already": grouped(ONE, source="vars: {name: x}"),
    "4: sources[0].vars.a b: must be a name": grouped(ONE, source="vars: {a b: x}"),
    "4: sources[0].vars.v: a var, which goes into topics, may not hold '{'": grouped(ONE, source="vars: {v: '{name}'}"),
    "4: sources[0].vars.v: a var, which goes into topics, may not hold '+'": grouped(ONE, source="vars: {v: a+}"),
    "4: sources[0].vars.v: must have 1 to 200": grouped(ONE, source="vars: {v: ''}"),
    "4: sources[0].vars: must be a mapping": grouped(ONE, source="vars: [v]"),
    "7: brokers.mqtt: is the name of": grouped(ONE, top="brokers: {mqtt: {url: 'mqtt://b'}}"),
    "7: brokers.b.url: is required": grouped(ONE, top="brokers: {b: {username: u}}"),
    "7: brokers.b: must be a mapping, with keys out of url": grouped(ONE, top="brokers: {b: 'mqtt://b'}"),
    "8: brokers.b: must be a mapping, but a no-break space": grouped(ONE, top="brokers:\n  b:\n    url:\u00a0mqtt://b"),
    "7: brokers.b.usrname: unknown key; did you mean username?": grouped(
        ONE, top="brokers: {b: {url: 'mqtt://b', usrname: u}}"
    ),
    "7: brokers: has more than the limit of 16": grouped(ONE, top=f"brokers: {{{MANY_BROKERS}}}"),
    "8: brokers.b: has the address and the client id of mqtt": grouped(
        ONE, top="mqtt: {url: 'mqtt://B:1883'}\nbrokers: {b: {url: 'mqtt://b'}}"
    ),
}


@pytest.mark.parametrize("expected", MISTAKES)
def test_a_mistake_is_said_once_with_its_line(tmp_path, expected):
    assert problem(tmp_path, MISTAKES[expected]).startswith(f"bridge.yaml:{expected}")


def test_one_broker_can_be_used_under_two_client_ids(tmp_path):
    top = "mqtt: {url: 'mqtt://b'}\nbrokers: {slow: {url: 'mqtt://b', client_id: other}}"
    assert list(load(tmp_path, publishing("{broker: slow}", top=top)).all_brokers) == ["mqtt", "slow"]


def test_the_default_broker_is_left_out_unless_it_is_given_or_used(tmp_path):
    only_cloud = publishing("{broker: cloud}", top=CLOUD)
    assert list(load(tmp_path, only_cloud).all_brokers) == ["cloud"]
    assert list(load(tmp_path, only_cloud + "mqtt:").all_brokers) == ["cloud"]
    assert list(load(tmp_path, only_cloud, {"OPCUA2MQTT_MQTT__URL": "mqtt://b"}).all_brokers) == ["mqtt", "cloud"]
    unused = load(tmp_path, grouped(ONE, top=CLOUD))
    assert list(unused.all_brokers) == ["mqtt", "cloud"]
    (warning,) = unused.warnings
    assert "bridge.yaml:7: brokers.cloud: gets no data" in warning


def test_the_files_of_every_broker_are_checked(tmp_path):
    config = load(tmp_path, grouped(ONE, top="brokers: {b: {url: 'mqtts://b', tls: {ca: absent.pem}}}"))
    (error,), _ = check_files(config)
    assert error.startswith("brokers.b.tls.ca: ")


def test_the_limit_on_nodes_is_for_a_whole_source(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_NODES", 3)
    two = "{id: g, nodes: [i=1, i=2]}"
    assert load(tmp_path, grouped(two, config="nodes: [i=1]")).sources
    found = problem(tmp_path, grouped(two, config="nodes: [i=1, i=2]"))
    assert found.startswith("bridge.yaml:6: sources[0].groups[0].nodes: takes its source past the limit of 3 nodes")


def test_the_streams_of_all_sources_are_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_STREAMS", 1)
    assert "more than the limit of 1 streams" in problem(tmp_path, publishing("[{}, {format: record}]"))


def test_keys_that_begin_with_x_only_hold_anchors(tmp_path):
    anchors = "x-unused: ${env:UNSET}\nx-fast: &fast\n  nodes: [i=1]\n  subscribe: {queue_size: 50}\n"
    text = anchors + grouped("{<<: *fast, id: g}")
    assert load(tmp_path, text).sources[0].groups[0].subscribe.queue_size == 50
    (found,) = problems(tmp_path, text.replace("50", "many"))
    assert found.startswith("bridge.yaml:4: sources[0].groups[0].subscribe.queue_size: must be")


def test_auto_is_a_queue_size_everywhere_and_is_never_too_short(tmp_path):
    (tmp_path / "tags.csv").write_text("Node ID,Queue size\ni=3,Auto\n")
    nodes = ["{node_id: i=1, queue_size: auto}", "{file: tags.csv, queue_size: 1}"]
    config = load(tmp_path, document(f"{PLAIN}, subscribe: {{queue_size: 1}}", nodes=nodes))
    assert ([node.queue_size for node in nodes_of(config)], config.warnings) == ([AUTO_QUEUE, AUTO_QUEUE], [])
    for block in ("sampling_interval: 1ms", "sampling_interval: 1ms, queue_size: auto"):
        config = load(tmp_path, document(f"{PLAIN}, subscribe: {{{block}}}"))
        assert (config.sources[0].groups[0].subscribe.queue_size, config.warnings) == (None, [])


def test_retaining_only_the_changes_gets_a_warning(tmp_path):
    polled = "{id: h, mode: poll, interval: 1s, nodes: [i=1], publish: {retain: true}}"
    subscribed = "{id: g, nodes: [i=1], publish: [{format: record, retain: true}, {retain: true}]}"
    (warning,) = load(tmp_path, grouped(polled, subscribed)).warnings
    assert "bridge.yaml:7: sources[0].groups[1].publish[1].retain: " in warning and "late subscriber" in warning
