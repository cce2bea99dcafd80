import json

import pytest

from opcua2mqtt.model import Deadband
from tests.importers.helpers import convert, ids_and_names, imported, sample


def publisher(**entry):
    return json.dumps([{"EndpointUrl": "opc.tcp://plc:4840", "OpcNodes": [{"Id": "i=1"}], **entry}])


def test_nodes_are_grouped_by_their_pace(tmp_path):
    main, fast, slow, old = convert(tmp_path, sample("published_nodes.json"))[0].sources
    assert ids_and_names(main) == [
        ("ns=2;s=Press/Temp", "Öltemperatur"),
        ("nsu=urn:example:line;s=Press/Force", "Press/Force"),
        ("nsu=urn:example:line;i=7", "7"),
    ]
    assert list(dict(main.config.subscribe).values()) == [2, 1, 10, 60]
    assert [node[2:] for node in main.config.nodes[:2]] == [(None, None, Deadband(0.5)), (0.25, 8, None)]
    assert (main.config.security_mode, main.config.auth.username) == ("sign_and_encrypt", "reader")
    assert (fast.config.subscribe.publishing_interval, fast.config.subscribe.sampling_interval) == (0.1, 0.05)
    assert (slow.config.mode, slow.config.interval) == ("poll", 30)
    assert (old.id, old.config.security_policy, ids_and_names(old)) == ("oven.example", "none", [("i=2258", "2258")])


def test_all_else_is_listed(tmp_path):
    group, first, events = imported(tmp_path, sample("published_nodes.json")).not_carried
    assert (group, first) == ("entries[0].DataSetWriterGroup", "entries[0].OpcNodes[*].SkipFirst")
    assert "i=2253 is left out" in events and "EventFilter" in events


def test_comments_last_commas_and_any_case(tmp_path):
    text = '[ // line 4\n{"endpointUrl": "opc.tcp://plc:4840", /* " */ "opcNodes": [{"id": "s=a//b,]",},],}]'
    assert ids_and_names(convert(tmp_path, text)[0].sources[0]) == [("s=a//b,]", "a//b_]")]


def test_entries_for_one_server_share_a_session(tmp_path):
    text = publisher()[:-1] + "," + publisher(OpcNodes=[{"Id": "i=2", "SkipFirst": True}] * 2)[1:]
    config, result = convert(tmp_path, text)
    assert [len(source.config.nodes) for source in config.sources] == [2]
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
    assert (
        "sources[0].config.auth.password: set the environment variable PLC_PASSWORD" in imported(tmp_path, text).to_do
    )


def test_their_text_never_becomes_a_reference(tmp_path):
    config, _ = convert(tmp_path, publisher(OpcNodes=[{"Id": "s=${env:A}", "DisplayName": "${file:x}"}]), {"A": "a"})
    assert ids_and_names(config.sources[0]) == [("s=${env:A}", "${file:x}")]
