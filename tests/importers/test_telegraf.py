from pathlib import Path

import pytest

from opcua2mqtt.model import Deadband
from tests.importers.helpers import convert, groups, ids_and_names, imported, sample

NODES = 'nodes = [{name="a", namespace="2", identifier_type="s", identifier="A"}]'


def telegraf(plugin="", output=None):
    return f"[[inputs.opcua]]\n{NODES}\n{plugin}\n" + ("" if output is None else f"[[outputs.mqtt]]\n{output}\n")


def test_polled_input(tmp_path):
    press = convert(tmp_path, sample("telegraf.conf").replace("{{ .PluginName }}", "all"))[0].sources[0]
    (group,) = press.groups
    assert (press.id, group.mode, group.interval, press.config.request_timeout) == ("press", "poll", 2, 3)
    assert ids_and_names(group) == [
        ('ns=3;s="DB 1"."Oil"[2]', "Öltemperatur"),
        ("ns=2;i=42", "on"),
        ("ns=2;s=Left/Speed", "left.speed"),
        ("nsu=urn:example:line;s=Right/Speed", "right.speed"),
        ("ns=4;i=7", "count"),
    ]


def test_listener(tmp_path):
    source = convert(tmp_path, sample("telegraf.conf"))[0].sources[1]
    oven = source.config
    (group,) = source.groups
    assert (oven.endpoint, oven.security_mode) == ("opc.tcp://192.0.2.11:4840", "sign_and_encrypt")
    assert (oven.auth.username, oven.auth.password.get_secret_value()) == ("reader", "hunter2")
    assert (group.subscribe.publishing_interval, group.subscribe.sampling_interval) == (0.5, 0.1)
    assert [node[2:5] for node in group.nodes] == [(None,) * 3, (None,) * 3, (0.05, 20, Deadband(2.5, percent=True))]


def test_broker(tmp_path):
    config, _ = convert(tmp_path, sample("telegraf.conf"))
    mqtt, publish = config.mqtt, groups(config)[-1].streams[0]
    assert (mqtt.url, mqtt.protocol, mqtt.password.get_secret_value()) == (
        "mqtts://broker.example:8883",
        "3.1.1",
        "0123",
    )
    assert (publish.topic, publish.qos) == ("plant/oven", 2)


def test_all_else_is_listed(tmp_path):
    assert [line.split(":")[0] for line in imported(tmp_path, sample("telegraf.conf")).not_carried] == [
        "inputs.cpu",
        "inputs.mem",
        "inputs.opcua[0].connect_timeout",
        "inputs.opcua[0].nodes[*].tags.line",
        "inputs.opcua_listener[0].group[0].nodes[*].monitoring_params.discard_oldest",
        "agent.flush_interval",
        "outputs.mqtt[0]",
        "outputs.mqtt[0].data_format",
    ]


@pytest.mark.parametrize(
    ("policy", "mode", "expected"),
    [
        ("auto", "auto", ("basic256sha256", "sign_and_encrypt")),
        ("", "", ("basic256sha256", "sign_and_encrypt")),
        ("None", "auto", ("none", "none")),
        ("auto", "None", ("none", "none")),
        ("Basic128Rsa15", "Sign", ("basic256sha256", "sign")),
        ("Aes256_Sha256_RsaPss", "None", ("aes256_sha256_rsapss", "sign_and_encrypt")),
    ],
)
def test_security_is_never_weakened(tmp_path, policy, mode, expected):
    config, _ = convert(tmp_path, telegraf(f'security_policy = "{policy}"\nsecurity_mode = "{mode}"'))
    assert (config.sources[0].config.security_policy, config.sources[0].config.security_mode) == expected


def test_certificates(tmp_path):
    config, result = convert(
        tmp_path, telegraf('certificate="/t/c.pem"\nprivate_key="/t/k.pem"\nauth_method="Certificate"')
    )
    read = config.sources[0].config
    assert (read.cert.cert, read.auth.key, read.cert.ephemeral) == (Path("/t/c.pem"), Path("/t/k.pem"), False)
    assert any("files readable" in task for task in result.to_do)


@pytest.mark.parametrize(
    ("output", "url"),
    [
        ('servers = ["b:1883", "c:1883"]', "mqtt://b:1883"),
        ('servers = ["tcp://b:8883"]\ntls_ca = "ca.pem"', "mqtts://b:8883"),
        ('servers = ["b:8883"]\ninsecure_skip_verify = true', "mqtts://b:8883"),
        ('servers = ["wss://u:hunter2@b/mqtt"]', "wss://b/mqtt"),
        ('servers = ["tcp://${HOST}:1883"]', "mqtt://b:1883"),
    ],
)
def test_broker_url(tmp_path, output, url):
    assert convert(tmp_path, telegraf(output=output), {"HOST": "b"})[0].mqtt.url == url


def test_a_variable_for_the_whole_url_is_a_task(tmp_path):
    result = imported(tmp_path, telegraf(output='servers = ["${BROKER}"]'))
    assert any(task.startswith("${env:BROKER} must hold a URL") for task in result.to_do)


def test_a_bad_node_costs_only_itself(tmp_path):
    nodes = [("a,b", "1"), ("a,b", "2"), ("bad", "x")]
    text = "[[inputs.opcua]]\n" + "".join(
        f'[[inputs.opcua.nodes]]\nname="{name}"\nnamespace="0"\nidentifier_type="i"\nidentifier="{number}"\n'
        for name, number in nodes
    )
    config, result = convert(tmp_path, text)
    assert ids_and_names(groups(config)[0]) == [("i=1", "a_b"), ("i=2", "a_b_2")]
    assert "the node 'ns=0;i=x' is left out" in result.not_carried[0]
