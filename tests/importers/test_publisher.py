import json

import pytest

from opcua2mqtt.model import Deadband
from tests.importers.helpers import convert, groups, ids_and_names, imported, sample, topics


def publisher(**entry):
    return json.dumps([{"EndpointUrl": "opc.tcp://plc:4840", "OpcNodes": [{"Id": "i=1"}], **entry}])


def test_nodes_are_grouped_by_their_pace(tmp_path):
    press, old = convert(tmp_path, sample("published_nodes.json"))[0].sources
    main, fast, slow, events = press.groups
    assert (events.mode, events.events.types) == ("events", ())
    assert [group.id for group in press.groups] == ["every-2s", "every-100ms", "poll-30s", "events"]
    assert slow.streams[0].topic == "opcua/192.0.2.10/192.0.2.10/poll-30s"
    assert ids_and_names(main) == [
        ("ns=2;s=Press/Temp", "Öltemperatur"),
        ("nsu=urn:example:line;s=Press/Force", "Press/Force"),
        ("nsu=urn:example:line;i=7", "7"),
    ]
    assert list(dict(main.subscribe).values()) == [2, 1, None, 60, None]
    assert [node[2:5] for node in main.nodes[:2]] == [(None, None, Deadband(0.5)), (0.25, 8, None)]
    assert (press.config.security_mode, press.config.auth.username) == ("sign_and_encrypt", "reader")
    assert (fast.subscribe.publishing_interval, fast.subscribe.sampling_interval) == (0.1, 0.05)
    assert (slow.mode, slow.interval) == ("poll", 30)
    assert (old.id, old.config.security_policy, ids_and_names(*old.groups)) == (
        "oven.example",
        "none",
        [("i=2258", "2258")],
    )


def test_all_else_is_listed(tmp_path):
    group, first = imported(tmp_path, sample("published_nodes.json")).not_carried
    assert (group, first) == ("entries[0].DataSetWriterGroup", "entries[0].OpcNodes[*].SkipFirst")


def test_comments_last_commas_and_any_case(tmp_path):
    text = '[ // line 4\n{"endpointUrl": "opc.tcp://plc:4840", /* " */ "opcNodes": [{"id": "s=a//b,]",},],}]'
    assert ids_and_names(*groups(convert(tmp_path, text)[0])) == [("s=a//b,]", "a//b_]")]


def test_entries_for_one_server_share_a_session(tmp_path):
    text = publisher()[:-1] + "," + publisher(OpcNodes=[{"Id": "i=2", "SkipFirst": True}] * 2)[1:]
    config, result = convert(tmp_path, text)
    assert [len(group.nodes) for group in groups(config)] == [2]
    assert result.not_carried == ["entries[1].OpcNodes[*].SkipFirst (2 times)"]


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({}, ("none", "none")),
        ({"UseSecurity": "maybe"}, ("basic256sha256", "sign_and_encrypt")),
        ({"UseSecurity": False, "EndpointSecurityMode": "Sign"}, ("basic256sha256", "sign")),
        ({"EndpointSecurityMode": "Best"}, ("basic256sha256", "sign_and_encrypt")),
        (
            {"EndpointSecurityPolicy": "http://opcfoundation.org/UA/SecurityPolicy#Aes128_Sha256_RsaOaep"},
            ("aes128_sha256_rsaoaep", "sign_and_encrypt"),
        ),
    ],
)
def test_security(tmp_path, entry, expected):
    read = convert(tmp_path, publisher(**entry))[0].sources[0].config
    assert (read.security_policy, read.security_mode) == expected


def test_an_encrypted_login_must_be_supplied(tmp_path):
    text = publisher(OpcAuthenticationMode="UsernamePassword", EncryptedAuthUsername="x", EncryptedAuthPassword="y")
    assert "set the environment variable PLC_PASSWORD" in imported(tmp_path, text).to_do


def test_their_text_never_becomes_a_reference(tmp_path):
    config, _ = convert(tmp_path, publisher(OpcNodes=[{"Id": "s=${env:A}", "DisplayName": "${file:x}"}]), {"A": "a"})
    assert ids_and_names(groups(config)[0]) == [("s=${env:A}", "${file:x}")]


def test_the_field_id_wins_over_the_display_name(tmp_path):
    nodes = [{"Id": "i=1", "DataSetFieldId": "temp", "DisplayName": "Temperature"}, {"Id": "i=2", "DisplayName": "b"}]
    config, result = convert(tmp_path, publisher(OpcNodes=nodes))
    assert ids_and_names(groups(config)[0]) == [("i=1", "temp"), ("i=2", "b")]
    assert result.not_carried == ["entries[0].OpcNodes[*].DisplayName"]


@pytest.mark.parametrize("kind", ["Absolute", "Percent"])
def test_a_deadband_with_no_value_hides_nothing(tmp_path, kind):
    config, _ = convert(tmp_path, publisher(OpcNodes=[{"Id": "i=1", "DeadbandType": kind}]))
    assert groups(config)[0].nodes[0].deadband is None


@pytest.mark.parametrize(
    "defaults",
    [
        {"DataSetSamplingInterval": 200, "DefaultHeartbeatInterval": 30_000},
        {"DataSetSamplingIntervalTimespan": "00:00:00.2", "DefaultHeartbeatIntervalTimespan": "00:00:30"},
    ],
)
def test_an_entry_gives_its_nodes_their_defaults(tmp_path, defaults):
    nodes = [
        {"Id": "i=1"},
        {"Id": "i=2"},
        {"Id": "i=3", "OpcSamplingInterval": 0},
        {"Id": "i=4", "UseCyclicRead": True},
        {"Id": "i=5", "OpcPublishingInterval": 5000, "HeartbeatInterval": 0},
    ]
    config, result = convert(tmp_path, publisher(OpcNodes=nodes, **defaults))
    main, polled, slow = groups(config)
    assert (main.subscribe.sampling_interval, main.subscribe.keyframe_interval) == (0.2, 30)
    assert [node.sampling_interval for node in main.nodes] == [None, None, 0]
    assert (polled.interval, slow.subscribe.keyframe_interval) == (0.2, None)
    assert result.not_carried == []


def test_the_nearest_way_to_publish_wins(tmp_path):
    text = publisher(
        DataSetWriterGroup="line4",
        WriterGroupQueueName="all",
        QueueName="plant/{WriterGroup}",
        WriterGroupQualityOfService="AtLeastOnce",
        QualityOfService="ExactlyOnce",
        WriterGroupMessageRetention=True,
        OpcNodes=[{"Id": "i=1"}, {"Id": "i=2", "QualityOfService": "AtMostOnce", "Topic": "own"}],
    )
    config, result = convert(tmp_path, text)
    streams = [group.streams[0] for group in groups(config)]
    assert [(each.topic, each.qos, each.retain) for each in streams] == [("plant/line4", 2, True), ("own", 0, True)]
    assert result.not_carried == []


@pytest.mark.parametrize("topic", ["{RootTopic}/a", "a/{source}", "a/#"])
def test_a_topic_that_we_cannot_fill_is_listed(tmp_path, topic):
    config, result = convert(tmp_path, publisher(QueueName=topic))
    assert topics(config)[0][1].startswith("opcua/")
    assert [line.split(":")[0] for line in result.not_carried] == ["entries[0].QueueName"]


@pytest.mark.parametrize(("entry", "mode"), [({}, "sign_and_encrypt"), ({"UseSecurity": False}, "none")])
def test_the_oldest_form_is_secured_by_default(tmp_path, entry, mode):
    config, _ = convert(tmp_path, publisher(OpcNodes=None, NodeId={"Identifier": "i=2258"}, **entry))
    assert config.sources[0].config.security_mode == mode


def test_more_groups_than_a_source_takes_get_another_session(tmp_path):
    nodes = [{"Id": f"i={i}", "OpcPublishingInterval": 1000 * i} for i in range(1, 103)]
    config, result = convert(tmp_path, publisher(OpcNodes=nodes))
    assert [len(source.groups) for source in config.sources] == [100, 2]
    assert any("several sessions" in line for line in result.changed)
