from tests.importers.helpers import convert, groups, ids_and_names, sample

STEP = """\
  - commandName: opcua_source
    config:
      endpointUrl: opc.tcp://plc:4840
      username: u
      password: null
      nodeIds: [{namespaceIndex: 2, identifier: 0123, identifierType: STRING}]
"""


def test_every_key(tmp_path):
    config, result = convert(tmp_path, sample("pipeline.yaml"))
    (source,) = config.sources
    (group,) = source.groups
    read = source.config
    assert (source.id, group.streams[0].format, read.request_timeout) == ("press", "record", 1.5)
    assert (read.security_policy, read.security_mode) == ("basic256sha256", "sign_and_encrypt")
    assert read.cert.ephemeral and read.auth.password.get_secret_value() == "hunter2"
    assert list(dict(group.subscribe).values()) == [0.5, 0.1, 20, None, None]
    assert (config.buffer.capacity, config.buffer.offer_timeout, config.shutdown_grace) == (5000, 0.25, 8)
    assert [node_id for node_id, _ in ids_and_names(group)] == [
        "ns=2;s=Presse/Öl",
        "i=2258",
        "ns=3;g=09087e75-8e5e-499b-954f-f2a9603db28a",
        "ns=3;b=AQID",
    ]
    assert [line.split(":")[0] for line in result.not_carried] == ["name", "dag[0].outputs", "dag[1]"]


def test_their_defaults_and_several_steps(tmp_path):
    config, result = convert(tmp_path, f"dag:\n{STEP}{STEP}")
    read = config.sources[0].config
    assert [group.id for group in config.sources[0].groups] == ["opcua", "opcua_2"]
    assert [group.streams[0].format for group in groups(config)] == ["record", "record"]
    assert (read.security_policy, read.auth.password, read.request_timeout) == ("none", None, 5)
    assert list(dict(groups(config)[0].subscribe).values()) == [1, 1, None, None, None]
    assert (config.buffer.capacity, config.buffer.offer_timeout, config.shutdown_grace) == (20_000, 1, 5)
    assert ids_and_names(groups(config)[0]) == [("ns=2;s=0123", "0123")]
    assert result.not_carried == []


def test_steps_share_a_session_only_with_the_same_login(tmp_path):
    first = STEP.replace("- commandName", "- id: a\n    commandName") + "      requestTimeoutMs: 9000\n"
    config, result = convert(tmp_path, f"dag:\n{first}{STEP}{STEP.replace('username: u', 'username: v')}")
    found = [(source.id, source.config.request_timeout, len(source.groups)) for source in config.sources]
    assert found == [("plc", 9, 2), ("opcua", 5, 1)]
    assert any("request_timeout" in line for line in result.changed)
