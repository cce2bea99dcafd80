import pytest

from tests.config.helpers import PLAIN, document, load, nodes_of, problem


def stream_of(folder, publish, environ=None):
    return load(folder, document(publish=publish), environ).sources[0].groups[0].streams[0]


def sources(*entries):
    """Each is (id, nodes, publish)."""
    lines = (f"  - {{id: {id}, config: {{{PLAIN}, nodes: {nodes}}}, publish: {each}}}\n" for id, nodes, each in entries)
    return "sources:\n" + "".join(lines)


def test_defaults(tmp_path):
    tag = stream_of(tmp_path, "format: tag")
    state = stream_of(tmp_path, "format: state")
    assert (tag.topic, tag.retain, tag.owns_topics) == ("opcua/plc/a/{name}", True, True)
    assert (state.topic, state.retain, state.is_snapshot) == ("opcua/plc/a/state", True, True)
    assert tag.fields == state.fields == ("value", "timestamp_ms", "quality", "unit", "text")
    assert not stream_of(tmp_path, "format: tag, retain: false").owns_topics


def test_fields_from_the_environment(tmp_path):
    environ = {"OPCUA2MQTT_PUBLISH__FIELDS": '["value", "timestamp_ms"]'}
    assert stream_of(tmp_path, "format: tag", environ).fields == ("value", "timestamp_ms")


@pytest.mark.parametrize(
    ("publish", "said"),
    [
        ("format: tag, fields: [value, units]", "fields: each entry must be"),
        ("format: tag, fields: []", "fields: is empty"),
        ("fields: [value]", "fields: is only for format: tag and format: state"),
        ("format: tag, topic: plant", "topic: needs {name}, or each tag"),
        ("format: tag, topic: plant, retain: false", "topic: needs {name}, unless"),
        ("format: tag, topic: '{subscription}/{name}'", "topic: has {subscription}"),
        ("format: state, topic: 'plant/{name}'", "topic: {name} needs format: record or tag"),
        ("format: state, retain: false", "retain: cannot be false"),
    ],
)
def test_refusals(tmp_path, publish, said):
    assert said in problem(tmp_path, document(publish=publish))


@pytest.mark.parametrize(
    ("entries", "topic"),
    [
        ([("a", "[s=state]", "[{format: tag}, {format: state}]")], "opcua/plc/a/state"),
        ([("a", "[s=x]", "[{format: record, retain: true}, {format: tag}]")], "opcua/plc/a/x"),
        ([(id, "[s=x]", "{format: state, topic: plant}") for id in "ab"], "plant"),
        (
            [
                ("a", "[s=b/x]", "{format: tag, topic: 'p/{name}'}"),
                ("b", "[s=x]", "{format: tag, topic: 'p/b/{name}'}"),
            ],
            "p/b/x",
        ),
    ],
)
def test_two_streams_do_not_retain_on_one_topic(tmp_path, entries, topic):
    assert f"would retain on '{topic}'" in problem(tmp_path, sources(*entries))


@pytest.mark.parametrize(
    "entries",
    [
        [(id, f"[s={id}]", "{format: tag, topic: 'plant/{name}'}") for id in "ab"],
        [(id, "[s=x]", "{format: record, topic: 'plant/{name}', retain: true}") for id in "ab"],
        [("a", "[s=x]", "[{format: tag}, {format: record}]")],
    ],
)
def test_streams_may_share_a_branch(tmp_path, entries):
    assert len(load(tmp_path, sources(*entries)).sources) == len(entries)


@pytest.mark.parametrize(
    ("top", "publish", "topic"),
    [
        ("mqtt: {status_prefix: s}", "format: state, topic: s/status", "s/status"),
        ("mqtt: {status_prefix: s}", "format: tag, topic: 's/sources/{name}'", "s/sources/a"),
        ("mqtt: {status_prefix: s}", "retain: true, topic: s/check", "s/check"),
        ("mqtt: {client_id: me}", "format: state, topic: opcua2mqtt/me/status", "opcua2mqtt/me/status"),
        (
            "mqtt: {client_id: me, status_prefix: '{client_id}'}\nshard: {count: 2}",
            "format: state, topic: me-1/status",
            "me-1/status",
        ),
        (
            "brokers: {twin: {url: 'mqtt://localhost', client_id: twin, status_prefix: s}}",
            "format: state, topic: s/status",
            "s/status",
        ),
    ],
)
def test_a_stream_does_not_retain_on_a_status_topic(tmp_path, top, publish, topic):
    found = problem(tmp_path, document(nodes=["s=a"], publish=publish, top=top))
    assert f"would retain on '{topic}', which is a status topic" in found


@pytest.mark.parametrize(
    ("top", "publish"),
    [
        ("mqtt: {status_prefix: s}", "format: tag, topic: 's/{name}'"),
        ("mqtt: {status_prefix: off}", "format: state, topic: None/status"),
        ("brokers: {far: {url: 'mqtt://far.example', status_prefix: s}}", "format: state, topic: s/status"),
    ],
)
def test_a_stream_may_retain_beside_the_status_topics(tmp_path, top, publish):
    assert load(tmp_path, document(publish=publish, top=top)).sources


def test_two_entries_with_one_address_are_one_broker(tmp_path):
    def beside(url, first="tag, topic: 'p/{name}'", second="state"):
        publish = f"[{{format: {first}}}, {{format: {second}, topic: p/x, broker: twin}}]"
        brokers = f"mqtt: {{url: 'mqtt://b.example'}}\nbrokers: {{twin: {{url: '{url}', client_id: twin}}}}\n"
        return brokers + sources(("a", "[s=x]", publish))

    found = problem(tmp_path, beside("mqtt://B.example:1883"))
    assert "would retain on 'p/x'" in found
    assert "mqtt and twin have one address" in found
    assert load(tmp_path, beside("mqtt://b.example:1884")).sources
    assert load(
        tmp_path, beside("mqtt://b.example", "grouped, topic: p/x, retain: true", "record, retain: true")
    ).sources


def test_a_unit_from_a_key_or_a_sheet(tmp_path):
    (tmp_path / "tags.csv").write_text("Node ID;Unit\ni=2;1/min\ni=3;\ni=4;%\ni=5;1\n")
    config = load(tmp_path, document(nodes=["{node_id: i=1, unit: °C}", "{file: tags.csv}"]))
    assert [node.unit for node in nodes_of(config)] == ["°C", "1/min", None, "%", "1"]
    assert not config.warnings


@pytest.mark.parametrize(
    ("node", "said"),
    [
        ("{browse: /Objects, unit: bar}", "unit: is not used beside browse"),
        ('{node_id: i=1, unit: "a\\nb"}', "must be"),
    ],
)
def test_a_unit_is_checked(tmp_path, node, said):
    assert said in problem(tmp_path, document(nodes=[node]))
