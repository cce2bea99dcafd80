from types import SimpleNamespace

import pytest
from asyncua import ua

from opcua2mqtt.cli import progress
from opcua2mqtt.cli.browse import endpoints
from opcua2mqtt.cli.browse.settings import carry_over
from opcua2mqtt.cli.browse.target import parse_target
from opcua2mqtt.config import load_config
from opcua2mqtt.config.yaml_writer import dump_config
from opcua2mqtt.errors import BridgeError, ConfigError

TWO_SOURCES = """
mqtt: {url: "wss://192.0.2.11/mqtt?token=secret-1", username: "007", password: "secret-2${env:WORD}", tls: {ca: ca.pem}}
http: {token: secret-3-long-enough}
shard: {count: 2, index: 1}
sources:
  - id: first
    config: {endpoint: "opc.tcp://192.0.2.10:4840", security_policy: none, security_mode: none}
  - id: second
    publish: {format: record, qos: 0, retain: true}
    config:
      endpoint: opc.tcp://192.0.2.12:4840
      security_policy: basic256sha256
      security_mode: sign
      cert: {pki_dir: pki, ephemeral: true, trust_server_certs: [plc.der]}
      auth: {kind: username, username: "$${env:literal}", password: "${file:word.txt}"}
      subscribe: {publishing_interval: 500ms}
      nodes: [TODO]
"""


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("WORD", "secret-4")
    (tmp_path / "word.txt").write_text("secret-5\n")
    (tmp_path / "b.yaml").write_text(TWO_SOURCES)
    return tmp_path / "b.yaml"


@pytest.mark.parametrize(
    ("text", "endpoint"),
    [
        ("192.0.2.10", "opc.tcp://192.0.2.10:4840"),
        ("plc:4841", "opc.tcp://plc:4841"),
        ("[2001:db8::1]", "opc.tcp://[2001:db8::1]:4840"),
        ("opc.tcp://plc/UA/Server", "opc.tcp://plc:4840/UA/Server"),
    ],
)
def test_an_address_may_lack_scheme_and_port(text, endpoint):
    assert parse_target(text, None).source.config.endpoint == endpoint


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("http://192.0.2.10:80", "must begin with opc.tcp://"),
        ("opc.tcp://user:secret@192.0.2.10:4840", "may not hold a user name"),
        ("192.0.2", "no valid host"),
        ("plc", "no such file"),
        ("missing.yaml", "missing.yaml"),
    ],
)
def test_a_bad_target(text, words):
    with pytest.raises(ConfigError, match=words) as caught:
        parse_target(text, None)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("id", [None, "third"])
def test_several_sources_need_a_choice(path, id):
    with pytest.raises(ConfigError, match="--source: first, second"):
        parse_target(str(path), id)


def test_the_printed_settings_hold_no_secret_and_mean_the_same_in_another_folder(path):
    target = parse_target(str(path), "second")
    data, notes = carry_over(target, [{"node_id": "i=1", "name": "a"}])
    text = dump_config(data)
    assert "secret" not in text + "".join(notes)
    (copy := path.parent / "elsewhere" / "c.yaml").parent.mkdir()
    copy.write_text(text)
    before = load_config(path, without_nodes=True)
    secrets = {
        "BROKER_URL": before.mqtt.url,
        "BROKER_PASSWORD": "secret-2secret-4",
        "HTTP_TOKEN": "secret-3-long-enough",
    }
    assert all(any(name in note for note in notes) for name in secrets)
    after = load_config(copy, secrets, without_nodes=True)
    assert (after.mqtt, after.http, after.own_sources()) == (before.mqtt, before.http, [target.source])


def endpoint(policy, mode, *logins):
    return ua.EndpointDescription(
        Server=ua.ApplicationDescription(ApplicationName=ua.LocalizedText("PLC\x1b[2J")),
        SecurityPolicyUri=f"http://opcfoundation.org/UA/SecurityPolicy#{policy}",
        SecurityMode=ua.MessageSecurityMode[mode],
        UserIdentityTokens=[ua.UserTokenPolicy(TokenType=ua.UserTokenType[login]) for login in logins],
    )


@pytest.mark.parametrize(
    ("offered", "expected"),
    [
        ([endpoint("None", "None_", "UserName")], ("none", "username")),
        ([endpoint("None", "None_", "Anonymous", "UserName")], ("none", "username")),
        ([endpoint("Basic256Sha256", "Sign", "Anonymous", "UserName")], ("basic256sha256", "anonymous")),
        (
            [endpoint("Basic256Sha256", "SignAndEncrypt", "Certificate"), endpoint("Basic256", "Sign", "Anonymous")],
            ("basic256sha256", "certificate"),
        ),
        ([endpoint("Basic256", "Sign", "UserName"), endpoint("None", "None_", "UserName")], ("basic256", "username")),
        (
            [endpoint("Basic256", "SignAndEncrypt", "UserName"), endpoint("Basic256Sha256", "Sign", "UserName")],
            ("basic256sha256", "username"),
        ),
    ],
)
def test_the_starter_configuration_is_valid_and_suits_the_server(offered, expected, tmp_path):
    starter, steps = endpoints.first_steps(parse_target("192.0.2.10", None).source.config, offered, "refused")
    (tmp_path / "b.yaml").write_text(starter)
    config = load_config(tmp_path / "b.yaml", {"PLC_USER": "u", "PLC_PASSWORD": "p"}).sources[0].config
    assert (config.security_policy, config.auth.kind) == expected
    assert ("cert create" in steps) == (config.cert is not None)


def test_a_server_with_only_outdated_policies():
    offered = [endpoint("Basic128Rsa15", "Sign", "Anonymous")] * 2
    assert endpoints.table(offered).count("Basic128Rsa15 (not supported)") == 1
    assert "\x1b" not in endpoints.table(offered)
    with pytest.raises(BridgeError, match="switch on one of basic256sha256"):
        endpoints.first_steps(parse_target("192.0.2.10", None).source.config, offered, "refused")


def test_progress_goes_to_stderr_and_only_for_long_work(monkeypatch, capsys):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    with progress.Progress("values read", 9000) as show:
        for clock.now, count in [(0.5, 1000), (2, 2000), (3, 3000), (8, 8000)]:
            show(count)
    assert capsys.readouterr() == ("", "values read: 2,000 of 9,000\nvalues read: 8,000 of 9,000\n")


def test_the_printed_settings_of_a_fleet_are_whole_and_hold_no_secret(tmp_path):
    (tmp_path / "b.yaml").write_text("""
x-login: &login {kind: username, username: u, password: secret-1}
brokers: {cloud.eu: {url: "mqtts://cloud.example", username: u, password: secret-2, tls: {ca: ca.pem}}}
defaults:
  config: {security_policy: none, security_mode: none, auth: *login, cert: {pki_dir: pki, ephemeral: true}}
  groups: [{id: slow, mode: poll, interval: 1m, nodes: [i=5]}, {id: fast, nodes: [i=6]}]
  publish: {broker: cloud.eu, topic: "p/{group}"}
sources:
  - {id: open, config: {endpoint: "opc.tcp://192.0.2.10:4840"}}
  - {id: secured, config: {endpoint: "opc.tcp://192.0.2.11:4840", security_policy: basic256sha256, security_mode: sign}}
""")
    target = parse_target(str(tmp_path / "b.yaml"), "open")
    data, notes = carry_over(target, [{"node_id": "i=1", "name": "a"}])
    text = dump_config(data)
    assert "secret" not in text and "other groups are left out" in "".join(notes)
    (copy := tmp_path / "elsewhere" / "c.yaml").parent.mkdir()
    copy.write_text(text)
    after = load_config(copy, {"PLC_PASSWORD": "secret-1", "BROKER_PASSWORD_CLOUD_EU": "secret-2"})
    (source,) = after.sources
    (group,) = source.groups
    assert (source.config, group.streams) == (target.source.config, target.source.groups[0].streams)
    assert (group.id, group.interval, [node.name for node in group.nodes]) == ("slow", 60, ["a"])
    assert after.all_brokers["cloud.eu"].tls.ca == tmp_path / "ca.pem"


@pytest.mark.parametrize(
    ("keys", "group_id", "format_name"),
    [
        ("groups: [{id: alarms, mode: events}, {id: fast, nodes: [i=5]}]", "fast", "grouped"),
        ("groups: [{id: alarms, mode: events}]", "", "grouped"),
        ("groups: [{id: fast, nodes: [i=5]}], publish: {format: sparkplug}", "fast", "sparkplug"),
    ],
)
def test_the_printed_settings_are_valid_beside_events_and_sparkplug(tmp_path, keys, group_id, format_name):
    (tmp_path / "b.yaml").write_text(f"""
sparkplug: {{group_id: g, edge_node_id: n}}
defaults:
  config: {{endpoint: "opc.tcp://192.0.2.10:4840", security_policy: none, security_mode: none}}
  publish: {{qos: 2}}
sources:
  - {{id: a, {keys}}}
  - {{id: b, config: {{nodes: [i=5]}}}}
""")
    data, _ = carry_over(parse_target(str(tmp_path / "b.yaml"), "a"), [{"node_id": "i=1", "name": "x"}])
    (tmp_path / "c.yaml").write_text(dump_config(data))
    (group,) = load_config(tmp_path / "c.yaml", {}).sources[0].groups
    assert (group.id, group.streams[0].format, [node.name for node in group.nodes]) == (group_id, format_name, ["x"])
