from collections import Counter
from pathlib import Path

import pytest

from opcua2mqtt.config import HttpConfig, MqttConfig, ShardConfig, Stream
from tests.config.helpers import EPHEMERAL, PLAIN, SECURED, document, load, problem, problems


def test_defaults(tmp_path):
    config = load(tmp_path, document())
    assert config.model_dump(exclude={"sources"}) == {
        "mqtt": {
            "url": "mqtt://localhost:1883",
            "username": None,
            "password": None,
            "tls": {"ca": None, "cert": None, "key": None, "alpn": None},
            "client_id": None,
            "protocol": "5",
            "keepalive": 15,
            "status_prefix": "opcua2mqtt/{client_id}",
            "max_rate": None,
            "max_packet_size": None,
        },
        "brokers": {},
        "state_dir": tmp_path / "bridge.state",
        "buffer": {"max_size": 2**30, "capacity": None, "offer_timeout": 1, "on_full": "drop_newest"},
        "sparkplug": None,
        "shutdown_grace": 5,
        "http": {"listen": "127.0.0.1:9484", "token": None},
        "log": {"level": "info", "format": "auto"},
        "shard": {"count": 1, "index": 0},
        "files": [tmp_path / "bridge.yaml"],
        "warnings": [],
    }
    (source,) = config.own_sources()
    (group,) = source.groups
    read = source.config
    assert (read.host, read.port, group.mode, read.request_timeout) == ("plc", 4840, "subscribe", 5)
    assert read.auth.kind == "anonymous"
    assert list(dict(group.subscribe).values()) == [1, 0.25, None, None, None]
    assert list(dict(read.reconnect).values()) == [1, 30, 12, 60]
    assert group.streams == (Stream("mqtt", "grouped", "opcua/plc/a", 1, False, False, "properties"),)


def test_record_has_a_topic_for_each_node(tmp_path):
    config = load(tmp_path, document(publish="format: RECORD"))
    assert config.sources[0].groups[0].streams[0].topic == "opcua/plc/a/{name}"


def test_paths_start_at_the_file_or_at_pki_dir(tmp_path):
    text = document(
        f"{SECURED}, auth: {{kind: certificate, cert: u.der, key: /keys/u.pem}}, "
        "cert: {pki_dir: pki, cert: own/c.der, key: k.pem, trust_server_certs: [plc.der], trust_ca_certs: ca.pem}",
        top="state_dir: state\nmqtt: {url: 'mqtts://b', tls: {ca: ca.pem}}",
    )
    config = load(tmp_path, text)
    cert, auth, pki = config.sources[0].config.cert, config.sources[0].config.auth, tmp_path / "pki"
    assert (config.state_dir, config.mqtt.tls.ca) == (tmp_path / "state", tmp_path / "ca.pem")
    assert (cert.pki_dir, cert.cert, cert.key) == (pki, pki / "own/c.der", pki / "k.pem")
    assert (cert.trust_server_certs, cert.trust_ca_certs) == ((pki / "plc.der",), (pki / "ca.pem",))
    assert (auth.cert, auth.key) == (pki / "u.der", Path("/keys/u.pem"))


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (PLAIN.replace("mode: none", "mode: sign"), "security_mode: must be none"),
        (EPHEMERAL.replace("mode: sign", "mode: none"), "security_mode: must be sign or sign_and_encrypt"),
        (EPHEMERAL.replace("256sha256", "256sha265"), "did you mean basic256sha256?"),
        (PLAIN.replace("security_policy: none,", ""), "security_policy: is required"),
        (SECURED, "cert: is required"),
        (f"{PLAIN}, cert: {{pki_dir: p}}", "cert: is not used with security_policy: none"),
        (f"{SECURED}, cert: {{ephemeral: true}}", "cert.pki_dir: is required"),
        (f"{SECURED}, cert: {{pki_dir: p, cert: c}}", "cert.key: is required unless ephemeral"),
        (f"{SECURED}, cert: {{pki_dir: p, ephemeral: yes, key: k}}", "cert.key: cannot be used with ephemeral"),
        (f"{SECURED}, cert: {{pki_dir: p, cert: c, key: '-----BEGIN KEY'}}", "not its content"),
        (f"{EPHEMERAL[:-1]}, accept_unknown_server_cert: true, trust_ca_certs: [a]}}", "trust_ca_certs pointless"),
        (f"{EPHEMERAL[:-1]}, accept_unknown_server_cert: true, trust_server_certs: [a]}}", "pointless"),
        (f"{EPHEMERAL[:-1]}, server_name: 'opc.tcp://plc'}}", "server_name: must be a host name"),
        (f"{EPHEMERAL[:-1]}, server_name: [plc, 'a/b']}}", "server_name: must be a host name"),
        (f"{PLAIN}, backup_endpoints: ['opc.tcp://PLC:4840/']", "backup_endpoints: names a server twice"),
        (f"{PLAIN}, backup_endpoints: ['opc.tcp://other']", "backup_endpoints[0]: has no port"),
        (f"{PLAIN}, backup_endpoints: {[f'opc.tcp://plc:{port}' for port in range(1, 9)]}", "the limit is 7"),
        (f"{PLAIN}, auth: {{kind: username}}", "auth.username: is required"),
        (f"{PLAIN}, auth: {{username: u}}", "auth.username: is not used with kind: anonymous"),
        (f"{PLAIN}, auth: {{kind: certificate, cert: c, key: k}}", "needs a security_policy"),
        (f"{EPHEMERAL}, auth: {{kind: certificate, cert: c}}", "auth.key: is required"),
        (f"{EPHEMERAL}, auth: {{kind: certificate, cert: c, key: k, password: p}}", "auth.password: is not used"),
        (f"{PLAIN}, mode: poll", "interval: is required"),
        (f"{PLAIN}, mode: poll, interval: 0", "interval: must be above 0"),
        (f"{PLAIN}, interval: 1s", "interval: is only used with mode: poll"),
        (f"{PLAIN}, mode: poll, interval: 1, subscribe: {{}}", "subscribe: is not used with mode: poll"),
        (f"{PLAIN}, subscribe: {{publishing_interval: 0ms}}", "must be above 0"),
        (f"{PLAIN}, subscribe: {{queue_size: 0}}", "from 1 to"),
        (f"{PLAIN}, reconnect: {{min_backoff: 1m}}", "max_backoff: is 30s, which is less than min_backoff"),
        (PLAIN.replace(":4840", ""), "has no port"),
        (PLAIN.replace("4840", "70000"), "no number from 1 to 65535"),
        (PLAIN.replace("opc.tcp", "http"), "must begin with opc.tcp://"),
        (PLAIN.replace("plc", "192.168.010.1"), "no valid host name"),
        (PLAIN.replace("plc", "a+b"), "no valid host name"),
        (PLAIN.replace("plc", "::1"), "goes in brackets"),
    ],
)
def test_a_source_is_refused(tmp_path, config, expected):
    assert expected in problem(tmp_path, document(config))


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ("mqtt: {url: 'tcp://b'}", "must begin with mqtt://"),
        ("mqtt: {url: 'b:1883'}", "must be a URL"),
        ("mqtt: {url: 'mqtt://b/topic'}", "may have a path only with ws://"),
        ("mqtt: {tls: {ca: ca.pem}}", "mqtt.tls: is not used with a plain URL"),
        ("mqtt: {url: 'wss://b', tls: {cert: c.pem}}", "mqtt.tls.key: is required with cert"),
        ("mqtt: {password: p}", "mqtt.password: needs username"),
        ("mqtt: {client_id: 'a#'}", "may not hold '#'"),
        ("mqtt: {protocol: 4}", "must be one of 5, 3.1.1"),
        ("mqtt: {keepalive: 1500ms}", "whole seconds from 1 to 65535"),
        ("buffer: {max_size: 63KiB}", "at least 64KiB"),
        ("buffer: {capacity: 0}", "or be unlimited"),
        ("http: {listen: 9484}", "must be host:port"),
        ("http: {token: ''}", "not empty"),
        ("shard: {count: 2, index: bridge-2}", "is 2, but must be below shard.count"),
        ("log: debug", "log: must be a mapping"),
        ("warnings: []", "unknown key"),
    ],
)
def test_a_top_level_setting_is_refused(tmp_path, top, expected):
    assert expected in problem(tmp_path, document(top=top))


@pytest.mark.parametrize(
    ("topic", "expected"),
    [
        ("'a/+/b'", "may not hold '+'"),
        ("'a/#'", "may not hold '#'"),
        ("'$SYS/a'", "may not begin with '$'"),
        ("''", "1 to 1024"),
        (r'"a\x01b"', "U+0001"),
        (r'"a\uFFFE"', "U+FFFE"),
        ("'a/{hots}'", "{hots} is no placeholder"),
        ("'a/{host.real}'", "stray brace"),
        ("'a/{name}'", "needs format: record"),
        ("{source}", "put it in single quotes"),
        ("a/" * 100, "topic levels"),
    ],
)
def test_a_topic_is_refused(tmp_path, topic, expected):
    assert expected in problem(tmp_path, document(publish=f"topic: {topic}"))


@pytest.mark.parametrize("source_id", ["a/b", "a+", "$a", "{host}", " "])
def test_an_id_must_be_one_topic_level(tmp_path, source_id):
    assert "sources[0].id: " in problem(tmp_path, document().replace("id: a", f"id: '{source_id}'"))


def test_ids_are_unique(tmp_path):
    text = document() + document().removeprefix("sources:\n")
    assert problems(tmp_path, text) == [
        "bridge.yaml:9: sources[1].id: duplicate id: sources[0] has it too; rename one of them"
    ]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("mqtt://b", ("b", 1883, False, False)),
        ("MQTTS://b/", ("b", 8883, True, False)),
        ("ws://[::1]", ("::1", 80, False, True)),
        ("wss://my_broker:9001/x", ("my_broker", 9001, True, True)),
    ],
)
def test_broker_address(url, expected):
    mqtt = MqttConfig(url=url)
    assert (mqtt.host, mqtt.port, mqtt.secure, mqtt.websocket) == expected


def test_websocket_path():
    assert [MqttConfig(url=url).path for url in ("ws://b", "ws://b/", "ws://b/x?y=1")] == ["/mqtt", "/", "/x?y=1"]


def test_listen_address():
    assert [HttpConfig(listen=text).address for text in ("OFF", "[::]:80")] == [None, ("::", 80)]


def test_a_short_queue_gets_a_warning(tmp_path):
    text = document(f"{PLAIN}, subscribe: {{queue_size: 3}}", nodes=["i=1", "{node_id: i=2, sampling_interval: 10ms}"])
    block, node = load(tmp_path, text).warnings
    assert "subscribe.queue_size: a queue_size of 3" in block and "raise it to 4" in block
    assert "raise it to 100" in node
    exact = f"{PLAIN}, subscribe: {{publishing_interval: 2100ms, sampling_interval: 300ms, queue_size: 7}}"
    assert load(tmp_path, document(exact)).warnings == []


def test_each_source_runs_on_exactly_one_shard(tmp_path):
    sources = "".join(f"  - {{id: s{n}, config: {{{PLAIN}, nodes: [i=1]}}}}\n" for n in range(30))
    shares = [
        [
            source.id
            for source in load(tmp_path, f"shard: {{count: 3, index: b-{n}}}\nsources:\n{sources}").own_sources()
        ]
        for n in range(3)
    ]
    assert all(shares)
    assert Counter(each for share in shares for each in share) == {f"s{n}": 1 for n in range(30)}


def test_a_new_shard_takes_only_its_own_share():
    ids = [f"plc{n}" for n in range(400)]
    before, after = ShardConfig(count=3), ShardConfig(count=4)
    moved = [each for each in ids if before.owner_of(each) != after.owner_of(each)]
    assert {after.owner_of(each) for each in moved} == {3}
    assert 70 < len(moved) < 130


def test_off_survives_a_tool_that_rewrites_it_as_false(tmp_path):
    config = load(tmp_path, document(f"{PLAIN}, subscribe: {{keyframe_interval: false}}", top="http: {listen: False}"))
    assert (config.http.address, config.sources[0].groups[0].subscribe.keyframe_interval) == (None, None)


def test_a_file_cannot_be_the_state_dir(tmp_path):
    assert problem(tmp_path, document(top="state_dir: bridge.yaml")).endswith("bridge.yaml is a file; name a folder")
