import pytest

from opcua2mqtt.model import Deadband
from tests.importers.helpers import convert, ids_and_names, imported, topics
from tests.importers.test_telegraf import telegraf

EVERYWHERE = """
[[inputs.opcua_listener]]
  name = "${LINE}"  # a comment's ${NOT_ONE}
  endpoint = "opc.tcp://${PLC}:4840"
  subscription_interval = "${PACE}"
  request_timeout = "${WAIT}s"
  [[inputs.opcua_listener.nodes]]
    name = "${LINE}_speed"
    namespace = "${PLC_NS}"
    identifier_type = "s"
    identifier = "${PLC_PREFIX}Main.Speed"
    monitoring_params.queue_size = ${QUEUE}
    monitoring_params.data_change_filter = {deadband_type = "Percent", deadband_value = $BAND}
  [[inputs.opcua_listener.nodes]]
    name = "count"
    namespace_uri = "urn:$PLC:a;b"
    identifier_type = "${KIND}"
    identifier = "${NUMBER:-7}"
[[outputs.mqtt]]
  servers = ["${PLC}:1883"]
  topic = '${SITE}/{{ .Name }}'
  qos = ${QOS}
  retain = ${RETAIN}
"""
ENVIRON = {
    "LINE": "l4",
    "PLC": "plc",
    "PACE": "250ms",
    "WAIT": "3",
    "PLC_NS": "4",
    "PLC_PREFIX": "App.",
    "QUEUE": "20",
    "BAND": "2.5",
    "KIND": "i",
    "NUMBER": "9",
    "SITE": "ulm",
    "QOS": "2",
    "RETAIN": "true",
}


def test_a_variable_may_stand_anywhere(tmp_path):
    config, result = convert(tmp_path, EVERYWHERE, ENVIRON)
    (source,) = config.sources
    (group,) = source.groups
    assert (source.id, source.config.endpoint, source.config.request_timeout) == ("l4", "opc.tcp://plc:4840", 3)
    assert ids_and_names(group) == [("ns=4;s=App.Main.Speed", "l4_speed"), ("nsu=urn:plc:a%3Bb;i=9", "count")]
    assert group.subscribe.publishing_interval == 0.25
    assert group.nodes[0][3:5] == (20, Deadband(2.5, percent=True))
    assert (group.streams[0].qos, group.streams[0].retain, topics(config)[0][1]) == (2, True, "ulm/l4")
    assert result.not_carried == []
    assert "the variable NUMBER has no default any more" in result.changed
    tasks = {task for task in result.to_do if "cert trust" not in task}
    assert tasks == {f"set the environment variable {name}" for name in ENVIRON}


@pytest.mark.parametrize("key", ["security_policy", "security_mode", "auth_method"])
def test_a_variable_that_decides_other_keys_is_a_task(tmp_path, key):
    config, result = convert(tmp_path, telegraf(f'{key} = "${{CHOICE}}"'))
    assert config.sources[0].config.security_mode == "sign_and_encrypt"
    assert f"inputs.opcua[0].{key}: put the variable's value in its place, and import again" in result.to_do


def test_a_variable_of_many_nodes_is_named_once_and_hides_no_other(tmp_path):
    nodes = "".join(f'{{name="n{i}", id="ns=${{NS}};i={i}"}},' for i in range(300))
    result = imported(tmp_path, f'[[inputs.opcua]]\nsecurity_mode="None"\nnodes=[{nodes}{{name="z", id="${{Z}}"}}]')
    assert result.to_do[1:] == ["set the environment variable NS", "set the environment variable Z"]


def test_a_secret_becomes_a_variable(tmp_path):
    config, result = convert(
        tmp_path, telegraf(output='password = "@{vault:mqtt}"\nusername = "u"'), {"VAULT_MQTT": "p"}
    )
    assert config.mqtt.password.get_secret_value() == "p"
    assert "set the environment variable VAULT_MQTT" in result.to_do


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("a$hunter", "a$hunter"),
        ("a$HUNTER", "a$HUNTER"),
        ("a$$hunter", "a$hunter"),
        ("${HUNTER:+x}", "${HUNTER:+x}"),
        ("$${file:hunter}${A}", "${file:hunter}a"),
    ],
)
def test_a_doubtful_dollar_is_reported_without_the_password(tmp_path, typed, meant):
    config, result = convert(tmp_path, telegraf(output=f'username = "u"\npassword = "{typed}"'), {"A": "a"})
    assert config.mqtt.password.get_secret_value() == meant
    assert any(line.startswith("outputs.mqtt[0].password: ") for line in result.changed + result.to_do)
    assert "hunter" not in str(result[1:]).lower()
