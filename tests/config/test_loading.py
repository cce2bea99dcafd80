import pytest

from opcua2mqtt.config import load_config
from opcua2mqtt.errors import ConfigError
from tests.config.helpers import PLAIN, SECURED, document, load, nodes_of, problem, problems


def with_password(text):
    return document(top=f"mqtt:\n  username: u\n  password: {text}")


def test_all_problems_come_at_once_in_the_order_of_the_file(tmp_path):
    text = """\
mqtt:
  usrname: x
  keepalive: 1
  keepalive: 2
sources:
  - id: a
    request_timeout: 1s
    config:
      endpoint: opc.tcp://plc
      security_policy: none
      security_mode: sign
      mode: poll
      nodes:
        - i=x
        - {node_id: i=1, nmae: n}
shutdown_grace: ${env:GRACE}
"""
    assert problems(tmp_path, text) == [
        "bridge.yaml:2: mqtt.usrname: unknown key; did you mean username?",
        "bridge.yaml:4: mqtt.keepalive: duplicate key; remove one of the two",
        "bridge.yaml:7: sources[0].request_timeout: unknown key here; it belongs at sources[].config.request_timeout",
        "bridge.yaml:8: sources[0].config.interval: is required with mode: poll, as in interval: 1s",
        "bridge.yaml:9: sources[0].config.endpoint: has no port; write it out, as in opc.tcp://host:4840",
        "bridge.yaml:11: sources[0].config.security_mode: must be none with security_policy: none; "
        "to secure the connection, choose a policy",
        "bridge.yaml:14: sources[0].config.nodes[0]: 'i=x' is not a valid node id: "
        "a numeric identifier is a whole number from 0 to 4294967295",
        "bridge.yaml:15: sources[0].config.nodes[1].nmae: unknown key; did you mean name?",
        "bridge.yaml:16: shutdown_grace: the environment variable GRACE is not set",
    ]


def test_missing_certificates_can_be_named_along_with_other_problems(tmp_path):
    config = f"{SECURED}, cert: {{pki_dir: pki, cert: c.der, key: k.pem}}"
    found = problems(tmp_path, document(config, top="log: x"), name_missing_files=True)
    assert [line.rpartition(" ")[2] for line in found] == ["pki/c.der", "pki/k.pem", "format"]
    assert load(tmp_path, document(config), name_missing_files=True).sources


@pytest.mark.parametrize("typed", ["0123", "on", "1:30", "1e3", "null", "~", "2026-01-01", "0x10", "a#b", "$x"])
def test_text_stays_as_typed(tmp_path, typed):
    assert load(tmp_path, with_password(typed)).mqtt.password.get_secret_value() == typed
    assert nodes_of(load(tmp_path, document(nodes=[f"node_id: i=1\n          name: {typed}"])))[0].name == typed


def test_a_key_without_a_value_takes_its_default(tmp_path):
    assert load(tmp_path, document(top="mqtt:\nhttp: {token: null}\nstate_dir: ~")) == load(tmp_path, document())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_means_the_same(tmp_path, encoding):
    text = document(nodes=["ns=2;s=Temp °C"])
    saved = text.replace("\n", "\r\n").replace("none", "None").encode(encoding)
    assert load(tmp_path, saved).sources == load(tmp_path, text).sources


def test_sources_can_share_settings_through_anchors(tmp_path):
    text = f"""\
---
sources:
  - {{id: a, config: &base {{{PLAIN}, nodes: [{{node_id: i=1, name: '${{env:N}}'}}]}}}}
  - {{id: b, config: {{<<: *base, request_timeout: 9}}}}
"""
    first, second = load(tmp_path, text, {"N": "${env:M}"}).sources
    assert (first.config.request_timeout, second.config.request_timeout) == (5, 9)
    assert first.groups[0].nodes[0].name == second.groups[0].nodes[0].name == "${env:M}"


@pytest.mark.parametrize(
    "text",
    [
        *(with_password(slip) for slip in ["*SECRET", "!SECRET", "&SECRET", "@SECRET", '"SECRET', "SECRET: x"]),
        *(with_password(slip) for slip in ["{SECRET}", "[SECRET]", r'"\qSECRET"', "SECRET\1", "${env:A:-SECRET}"]),
        with_password("a\n  password: SECRET"),
        document(top="mqtt: {username: u, password:SECRET}"),
        document(top="mqtt: {username: u, password: a,SECRET}"),
        document(top="mqtt: {username: u, pasword: SECRET}"),
        document(top="mqtt: {url: 'mqtt://u:SECRET@b'}"),
        document(top="mqtt: {url: 'ws://u:1/SECRET@b'}"),
        document(top="mqtt: SECRET"),
        document(top="shutdown_grace: SECRET"),
        document(PLAIN.replace("//plc", "//u:SECRET@plc")),
        document(f"{PLAIN}, auth: {{kind: SECRET}}"),
        document(nodes=["SECRET"]),
        "SECRET",
    ],
    ids=lambda text: "",
)
def test_no_error_shows_a_secret(tmp_path, text):
    found = problem(tmp_path, text)
    assert found.startswith("bridge.yaml:") and "SECRET" not in found


def test_an_error_cannot_move_the_cursor(tmp_path):
    assert "'i=\\x1b[2J'" in problem(tmp_path, document(nodes=[r'"i=\e[2J"']))


@pytest.mark.parametrize(
    ("node", "hint"),
    [
        ('{node_id: ns=3;s="DB"."M"[2]}', "whole node id in single quotes"),
        ('"ns=3;s="DB"."M""', "whole node id in single quotes"),
        ("{node_id: ns=2;s=DB1,REAL4}", "holds a comma, put it in single quotes"),
        ("ns=2;s=Tank: level", "whole id in single quotes"),
        ("ns=2;s=A\n            - ns=2;s=B", "runs on into the next line"),
        ("{node_id: ${env:ID}}", "a reference needs quotes"),
        ("{node_id:\u00a0'i=1', name: [}", "no-break space"),
    ],
)
def test_a_quoting_slip_gets_a_hint(tmp_path, node, hint):
    found = problem(tmp_path, document(nodes=[node]))
    assert found.startswith("bridge.yaml:6: ") and hint in found


def test_an_id_cut_by_a_comment_gets_a_warning(tmp_path):
    (warning,) = load(tmp_path, document(nodes=["ns=2;s=Öl # a comment", "ns=2;s=Tank #1"])).warnings
    assert "bridge.yaml:7: " in warning and "comment" in warning


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "sources: is required"),
        ("sources: []", "sources: is empty"),
        ("sources: {id: a}", "must be a list"),
        ("- a", "must be a YAML mapping"),
        ("mqtt:\n\turl: x", "not tabs"),
        ("mqtt: {url: x\nlog: {}", "bracket in line 1"),
        ("a: 1\n---\nb: 2", "second YAML document"),
        ("a: !!python/object/apply:os.getcwd []", "YAML tag"),
        ("a: &a [*a]", "has no anchor"),
        (b"PK\3\4\0\0\x81", "is not text"),
    ],
)
def test_a_file_that_is_no_configuration(tmp_path, text, expected):
    assert expected in problem(tmp_path, text)


def test_a_missing_file_is_an_error(tmp_path):
    with pytest.raises(ConfigError, match=r"absent\.yaml: cannot be read: No such file"):
        load_config(tmp_path / "absent.yaml", {})


def test_a_refusal_names_the_files_that_were_looked_for(tmp_path):
    with pytest.raises(ConfigError) as caught:
        load(tmp_path, document(nodes=["file: absent.csv"], top="http: {token: '${file:token}'}"))
    assert list(caught.value.files) == [tmp_path / name for name in ("bridge.yaml", "token", "absent.csv")]


def test_references(tmp_path):
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbf a${env:HOST}\n\r\n")
    top = "mqtt:\n  url: mqtt://${env:HOST}:${env:PORT}\n  username: $${env:HOST}\n  password: ${file:secret}"
    config = load(tmp_path, document(top=top), {"HOST": "b", "PORT": "1"})
    assert (config.mqtt.url, config.mqtt.username) == ("mqtt://b:1", "${env:HOST}")
    assert config.mqtt.password.get_secret_value() == " a${env:HOST}\n"
    assert config.files == [tmp_path / "bridge.yaml", tmp_path / "secret"]


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("${env:NOPE}", "NOPE is not set"),
        ("${env:BYTES}", "not valid UTF-8"),
        ("${env:NOPE", "unfinished reference"),
        ("${file:nope}", "there is no file nope"),
        ("${file:.}", "there is no file"),
    ],
)
def test_a_bad_reference(tmp_path, reference, expected):
    assert expected in problem(tmp_path, with_password(reference), {"BYTES": "\udcff"})


def test_another_tools_reference_gets_a_warning(tmp_path):
    config = load(tmp_path, with_password("${PASSWORD}"))
    assert config.mqtt.password.get_secret_value() == "${PASSWORD}"
    assert "taken as typed" in config.warnings[0]


def test_a_swapped_link_is_not_resolved(tmp_path):
    (tmp_path / "v1").mkdir()
    (tmp_path / "v1/bridge.yaml").write_text(document())
    (tmp_path / "link.yaml").symlink_to("v1/bridge.yaml")
    config = load_config(tmp_path / "link.yaml", {})
    assert (config.files, config.state_dir) == ([tmp_path / "link.yaml"], tmp_path / "link.state")


def test_an_alias_bomb_is_refused(tmp_path):
    text = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))
    assert "passes the limit of 32 MiB" in problem(tmp_path, text)


def test_a_reference_bomb_is_refused(tmp_path):
    assert "limit of 32 MiB" in problem(tmp_path, with_password("${env:BIG}" * 100_000), {"BIG": "x" * 100_000})


@pytest.mark.parametrize(
    "text",
    ["a: " + "[" * 64 + "]" * 64, "a: " + "[" * 100_000, f"a: &a {'[' * 40}{']' * 40}\nb: {'[' * 40}*a{']' * 40}"],
    ids=["closed", "endless", "through an alias"],
)
def test_deep_nesting_is_refused(tmp_path, text):
    assert "limit of 64 levels" in problem(tmp_path, text)


def test_an_oversized_file_is_refused(tmp_path):
    assert "larger than the limit of 32 MiB" in problem(tmp_path, b"#" * (2**25 + 1))


def test_the_list_of_problems_has_an_end(tmp_path):
    found = problems(tmp_path, document(nodes=["x"] * 1000))
    assert (len(found), found[-1]) == (201, "stopped after 200 problems")
