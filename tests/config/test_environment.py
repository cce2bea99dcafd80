from pathlib import Path

import pytest

from opcua2mqtt.config import load_config
from opcua2mqtt.errors import ConfigError
from tests.config.helpers import PLAIN, document, load, nodes_of, problem


def env(**variables):
    return {f"OPCUA2MQTT_{name}": value for name, value in variables.items()}


ALONE = env(
    SOURCE__ENDPOINT="opc.tcp://plc:4840",
    SOURCE__SECURITY_POLICY="None",
    SOURCE__SECURITY_MODE="NONE",
    SOURCE__NODES='["i=1", {"node_id": "i=2", "name": 1.50, "queue_size": 20}]',
)


def test_the_environment_alone_is_enough():
    more = env(
        SOURCE__AUTH__KIND="username",
        SOURCE__AUTH__USERNAME="null",
        SOURCE__AUTH__PASSWORD="[0123]",
        SOURCE__SUBSCRIBE='{"queue_size": 30}',
        SOURCE__SUBSCRIBE__SAMPLING_INTERVAL="100ms",
        PUBLISH__RETAIN="true",
    )
    config = load_config(None, ALONE | more)
    (source,) = config.sources
    (group,) = source.groups
    auth = source.config.auth
    subscribe = group.subscribe
    assert (source.id, group.streams[0].retain, config.state_dir) == ("plc", True, Path.cwd() / "opcua2mqtt.state")
    assert (auth.username, auth.password.get_secret_value()) == ("null", "[0123]")
    assert (subscribe.queue_size, subscribe.sampling_interval) == (30, 0.1)
    assert [(node.name, node.queue_size) for node in nodes_of(config)] == [("1", None), ("1.50", 20)]


@pytest.mark.parametrize(("text", "names"), [("plc", ("plc",)), ('["a", "b"]', ("a", "b"))])
def test_a_redundant_set_has_one_server_name_or_a_list(text, names):
    more = env(
        SOURCE__BACKUP_ENDPOINTS='["opc.tcp://standby:4840"]',
        SOURCE__SECURITY_POLICY="basic256sha256",
        SOURCE__SECURITY_MODE="sign",
        SOURCE__CERT='{"pki_dir": "pki", "ephemeral": true}',
        SOURCE__CERT__SERVER_NAME=text,
    )
    servers = load_config(None, ALONE | more).sources[0].config.servers
    assert [(each.host, each.cert.server_name) for each in servers] == [("plc", names), ("standby", names)]


def test_a_variable_beats_the_file_key_by_key(tmp_path):
    text = document(top="mqtt: {url: 'mqtt://file', username: u, password: '${env:UNSET}'}\nlog: {level: error}")
    variables = env(MQTT__URL="mqtt://env", MQTT__PASSWORD="${env:P}", SOURCE__REQUEST_TIMEOUT="9", LOG__LEVEL="")
    config = load(tmp_path, text, variables | {"P": "p"})
    assert (config.mqtt.host, config.mqtt.username, config.mqtt.password.get_secret_value()) == ("env", "u", "p")
    assert (config.sources[0].id, config.sources[0].config.request_timeout, config.log.level) == ("a", 9, "error")


def test_a_variable_can_name_the_file(tmp_path):
    expected = load(tmp_path, document())
    assert load_config(None, env(CONFIG=str(tmp_path / "bridge.yaml"))) == expected
    assert load(tmp_path, document(), env(CONFIG="other.yaml")) == expected


def test_the_image_changes_only_defaults(tmp_path):
    image = env(IN_CONTAINER="1")
    config = load(tmp_path, document(top="http:"), image)
    assert (config.state_dir, config.http.listen) == (Path("/var/lib/opcua2mqtt"), "0.0.0.0:9484")
    config = load(tmp_path, document(top="state_dir: /s\nhttp: {listen: off}"), image)
    assert (config.state_dir, config.http.address) == (Path("/s"), None)


def test_kubernetes_service_links_are_ignored():
    names = ["PORT", "PORT_9484_TCP_ADDR", "SERVICE_HOST", "SERVICE_PORT_HTTP", "MQTT_PORT", "LINE_4_SERVICE_PORT"]
    assert load_config(None, ALONE | env(**dict.fromkeys(names, "tcp://10.0.0.1:1"))) == load_config(None, ALONE)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("MQTT_URL", "x", "did you mean OPCUA2MQTT_MQTT__URL?"),
        ("STATEDIR", "x", "did you mean OPCUA2MQTT_STATE_DIR?"),
        ("ENDPOINT", "x", "did you mean OPCUA2MQTT_SOURCE__ENDPOINT?"),
        ("MQTT__PORT", "1883", "unknown variable"),
        ("MQTT__PASWORD", "SECRET", "did you mean OPCUA2MQTT_MQTT__PASSWORD?"),
        ("BROKERS__B__PASWORD", "SECRET", "did you mean OPCUA2MQTT_BROKERS__B__PASSWORD?"),
        ("DEFAULTS__CONFIG__REQUEST_TIMEOUT", "soon", "defaults.config.request_timeout: must be"),
        ("GROUPS", '[{"id": "g"}]', "sources[0].groups[0].nodes: is required"),
        ("MQTT__URL", "mqtt://u:SECRET@b", "mqtt.url: may not hold a user name or password"),
        ("MQTT", "SECRET", "must be a JSON object"),
        ("MQTT", '{"url": "a", "url": "b"}', "duplicate key"),
        ("SOURCE__NODES", "ns=2;s=Temp", "must be a JSON list"),
        ("SOURCE__NODES", '["i=x"]', "nodes[0]: 'i=x' is not a valid node id"),
        pytest.param("SOURCE__NODES", "[" * 70 + "]" * 70, "limit of 64 levels", id="deep"),
    ],
)
def test_a_bad_variable_is_named(tmp_path, name, value, expected):
    found = problem(tmp_path, document(), env(**{name: value}))
    assert found.startswith(f"OPCUA2MQTT_{name}: ") and expected in found and "SECRET" not in found


def test_source_variables_need_a_single_source(tmp_path):
    text = document() + f"  - {{id: b, config: {{{PLAIN}, nodes: [i=1]}}}}"
    assert "but there are 2" in problem(tmp_path, text, env(PUBLISH__QOS="0"))


def test_without_a_file_a_missing_key_is_named_by_its_variable():
    with pytest.raises(ConfigError, match=r"^OPCUA2MQTT_SOURCE__SECURITY_MODE: .* is required"):
        load_config(None, ALONE | env(SOURCE__SECURITY_MODE=""))
    with pytest.raises(ConfigError, match="no configuration: name a YAML file"):
        load_config(None, {})


def test_the_only_sources_variables_beat_its_defaults(tmp_path):
    text = f"defaults:\n  config: {{{PLAIN}, nodes: [i=1]}}\n  publish: {{topic: t, qos: 2}}\nsources: [{{id: a}}]"
    (source,) = load(tmp_path, text, env(SOURCE__ENDPOINT="opc.tcp://other:1", PUBLISH__QOS="0")).sources
    (stream,) = source.groups[0].streams
    assert (source.config.host, stream.topic, stream.qos) == ("other", "t", 0)


def test_variables_set_defaults_for_several_sources(tmp_path):
    text = document() + f"  - {{id: b, config: {{{PLAIN}, nodes: [i=1]}}, vars: {{site: own}}}}"
    variables = env(DEFAULTS__VARS__SITE="true", DEFAULTS__PUBLISH__TOPIC="{site}/{source}")
    assert [each.groups[0].streams[0].topic for each in load(tmp_path, text, variables).sources] == ["true/a", "own/b"]


def test_the_environment_alone_gives_groups_and_brokers():
    variables = env(
        SOURCE__NODES="",
        GROUPS='[{"id": "g", "nodes": ["i=1"]}]',
        VARS__AREA="4",
        PUBLISH='[{"broker": "cloud", "topic": "{area}/{group}"}, {"broker": "Far"}]',
        BROKERS='{"Far": {"url": "mqtt://far"}}',
        BROKERS__FAR__CLIENT_ID="c",
        BROKERS__CLOUD__URL="mqtt://cloud",
    )
    config = load_config(None, ALONE | variables)
    assert [stream.topic for stream in config.sources[0].groups[0].streams] == ["4/g", "opcua/plc/plc/g"]
    brokers = {name: (broker.host, broker.client_id) for name, broker in config.all_brokers.items()}
    assert brokers == {"Far": ("far", "c"), "cloud": ("cloud", None)}


def test_a_variable_finds_a_broker_whose_name_it_cannot_spell(tmp_path):
    text = document(top="brokers: {Cloud-EU: {url: 'mqtt://b', username: u}}")
    config = load(tmp_path, text, env(BROKERS__CLOUD_EU__PASSWORD="[0123]"))
    assert config.all_brokers["Cloud-EU"].password.get_secret_value() == "[0123]"
    found = problem(tmp_path, text, env(BROKERS__CLOUD_EU__PROTOCOL="4"))
    assert found.startswith("OPCUA2MQTT_BROKERS__CLOUD_EU__PROTOCOL: brokers.Cloud-EU.protocol: must be")


def test_a_misspelt_broker_is_blamed_on_its_variable(tmp_path):
    found = problem(tmp_path, document(), env(BROKERS__CLOD__USERNAME="u"))
    assert found.startswith("OPCUA2MQTT_BROKERS__CLOD__USERNAME: brokers.clod.url: is required")


@pytest.mark.parametrize(
    "text",
    [
        document().replace("publish: {}", "publish: [{}, {format: record}]"),
        document(top="defaults: {publish: [{}, {format: record}]}").replace("publish: {}", ""),
    ],
    ids=["own", "default"],
)
def test_a_publish_variable_never_replaces_a_list_of_streams(tmp_path, text):
    assert "publish is a list" in problem(tmp_path, text, env(PUBLISH__QOS="0"))
