"""Names, commands, the configuration, and the checker itself."""

import json
import re
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from structlog.testing import capture_logs

from opcua2mqtt.sparkplug.commands import Commands
from opcua2mqtt.sparkplug.decode import as_json
from opcua2mqtt.sparkplug.names import Path, unique_names
from opcua2mqtt.sparkplug.protobuf import Malformed, number_field, sized_field
from tests.config.helpers import document, load, problem
from tests.sparkplug.host import Host
from tests.sparkplug.tahu import REBIRTH, command

NODE = "sparkplug: {group_id: g, edge_node_id: n}"
_TEXT = st.sampled_from(["a", "A", ".", "_", "/", " ", '"', "Bridge", "Bridge/Gap", "é"])
_NAMES = st.lists(_TEXT, min_size=1, max_size=3).map("".join)
_PATHS = st.builds(Path, st.sampled_from(["", "a"]), _NAMES, st.lists(_NAMES, max_size=1).map(tuple))


def test_names_are_made_safe_and_the_unchanged_one_wins():
    paths = [Path("", '"DB1"."Temp (in)"'), Path("", "a.b"), Path("", "a_b"), Path("fast", "Line/m", ("x.y",))]
    siemens, dotted, plain, field = map(unique_names(paths).get, paths)
    assert (siemens, plain, field) == ("_DB1___Temp (in)_", "a_b", "fast/Line/m/x_y")
    assert re.fullmatch("a_b_[0-9a-f]{4}", dotted)


@given(st.lists(_PATHS, unique=True, max_size=8))
@example([Path("", "Bridge."), Path("", "Bridge/Gap", ("a",))])
def test_names_are_safe_apart_and_independent_of_order(paths):
    names = unique_names(paths)
    assert names == unique_names(reversed(paths))
    lowered = [name.lower() for name in (*names.values(), "Bridge/Gap", "Bridge/Dropped")]
    assert len(set(lowered)) == len(lowered)
    assert not any(other.startswith(f"{name}/") for name in lowered for other in lowered)
    assert all(re.fullmatch(r"\w[\w '\-:()]*", level) for name in lowered for level in name.split("/"))


@given(st.integers(0, 40), st.integers(10, 16), st.binary(max_size=12), st.integers(0, 2**64 - 1))
def test_any_payload_is_shown_or_called_malformed(datatype, field, junk, number):
    metrics = [
        number_field(4, datatype) + value for value in (sized_field(field, junk), number_field(field, number), junk)
    ]
    for payload in (junk, *(sized_field(2, metric) for metric in metrics)):
        with suppress(Malformed):
            assert json.dumps(as_json(payload), allow_nan=False)


def test_only_a_true_rebirth_to_the_node_is_obeyed_and_the_rest_is_logged_once():
    commands = Commands(has_primary_host=False)
    with capture_logs() as logs:
        assert commands.asks_for_rebirth("ncmd", REBIRTH, to_node=True)
        for payload in 2 * [REBIRTH[:-1] + b"\0", b"\xff", REBIRTH[:-3], command("Node Control/Reboot")]:
            assert not commands.asks_for_rebirth("ncmd", payload, to_node=True)
        assert not commands.asks_for_rebirth("dcmd", REBIRTH, to_node=False)
    assert [log["event"] for log in logs] == ["sparkplug.malformed", *2 * ["sparkplug.command_ignored"]]


def test_an_older_or_malformed_state_is_ignored():
    """message-flow-edge-node-birth-publish-phid-wait-online, and -phid-offline"""
    commands = Commands(has_primary_host=True)

    def after(state):
        is_new = commands.take_state("state", json.dumps(state).encode())
        return commands.host_online, is_new

    assert after("ONLINE") == after({"online": "true", "timestamp": 9}) == (False, False)
    assert after({"online": True, "timestamp": 5}) == (True, True)
    assert after({"online": True, "timestamp": 5}) == after({"online": False, "timestamp": 4}) == (True, False)
    assert after({"online": False, "timestamp": 5}) == after({"online": True, "timestamp": 4}) == (False, False)


@pytest.mark.parametrize(
    ("publish", "top", "expected"),
    [
        ("format: sparkplug", "", "publish.format: needs the top-level key sparkplug"),
        ("format: sparkplug, qos: 1", NODE, "publish.qos: is not used with format: sparkplug"),
        ("format: sparkplug, topic: t", NODE, "publish.topic: is not used with format: sparkplug"),
        ("format: sparkplug, broker: mqtt", NODE, "set sparkplug.broker instead"),
        ("format: sparkplug", "sparkplug: {group_id: a/b, edge_node_id: n}", "sparkplug.group_id: an id"),
        ("format: sparkplug", "sparkplug: {group_id: g}", "sparkplug.edge_node_id: is required"),
        ("format: sparkplug", NODE[:-1] + ", broker: b}", "sparkplug.broker: names no broker"),
        ("", "brokers: {sparkplug: {url: 'mqtt://b'}}", "under which the Sparkplug edge node is shown"),
    ],
)
def test_refusals(tmp_path, publish, top, expected):
    assert expected in problem(tmp_path, document(publish=publish, top=top))


def test_a_shard_adds_its_index_and_defaults_that_do_not_apply_are_left_out(tmp_path):
    other = "  - {id: b, config: {endpoint: 'opc.tcp://b:1', security_policy: none, security_mode: none, nodes: [i=1]}}"
    top = f"{other}\nshard: {{count: 2}}\ndefaults: {{publish: {{qos: 2, retain: true}}}}"
    environ = {"OPCUA2MQTT_SPARKPLUG__GROUP_ID": "g", "OPCUA2MQTT_SPARKPLUG__EDGE_NODE_ID": "n"}
    config = load(tmp_path, document(publish="format: sparkplug", top=top), environ)
    [stream] = config.sources[0].groups[0].streams
    assert (stream.topic, stream.qos, stream.retain) == (f"spBv1.0/g/DDATA/n-{config.shard.owner_of('a')}/a", 0, False)
    assert config.edge_node().id == "n-0"


def test_the_checker_finds_breaches(tahu):
    host = Host(tahu)
    host.take("spBv1.0/g/DBIRTH/n/a", 1, False, command("x") + number_field(3, 1))
    host.take("spBv1.0/g/DDATA/n/a", 0, False, command("y") + number_field(3, 3))
    host.take("spBv1.0/g/NDEATH/n", 1, False, number_field(3, 4))
    assert {breach.partition(":")[0] for breach in host.breaches} == {
        "principles-birth-certificates-order",
        "topics-dbirth-mqtt",
        "topics-dbirth-metric-reqs",
        "payloads-dbirth-timestamp",
        "payloads-ddata-timestamp",
        "payloads-name-birth-data-requirement",
        "payloads-ddata-seq-inc",
        "payloads-ndeath-seq",
        "topics-ndeath-payload",
    }
