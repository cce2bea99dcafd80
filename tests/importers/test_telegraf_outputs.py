import pytest

from tests.importers.helpers import convert, groups

INPUTS = """
[[inputs.opcua]]
  name = "energy"
  endpoint = "opc.tcp://plc"
  nodes = [{name = "kwh", id = "i=1", default_tags = {share = "yes"}}]
[[inputs.opcua_listener]]
  name = "press"
  endpoint = "opc.tcp://plc:4840"
  nodes = [{name = "force", id = "i=2"}]
"""


def output(server, more=""):
    return f'[[outputs.mqtt]]\nservers = ["{server}:1883"]\n{more}\n'


def streams(config):
    return {group.id: [(each.broker, each.topic) for each in group.streams] for group in groups(config)}


def test_inputs_of_one_server_share_a_session_and_keep_their_topics(tmp_path):
    config, _ = convert(tmp_path, INPUTS + output("local", "topic = 't/{{ .Name }}'"))
    (source,) = config.sources
    assert (source.id, [group.mode for group in source.groups]) == ("plc", ["poll", "subscribe"])
    assert streams(config) == {"energy": [("mqtt", "t/energy")], "press": [("mqtt", "t/press")]}


def test_each_output_is_a_stream_and_each_connection_a_broker(tmp_path):
    outputs = [
        output("local"),
        output("cloud", "alias = 'Our Cloud'\ntopic = 'c/{{ .Name }}'\nqos = 2\nusername = 'u'"),
        output("local", "topic = 'all'"),
        output("spare", "alias = 'MQTT'"),
    ]
    config, result = convert(tmp_path, INPUTS + "".join(outputs))
    hosts = {name: broker.host for name, broker in config.all_brokers.items()}
    assert hosts == {"mqtt": "local", "our_cloud": "cloud", "mqtt_2": "spare"}
    expected = [("mqtt", "press"), ("our_cloud", "c/press"), ("mqtt", "all"), ("mqtt_2", "press")]
    assert streams(config)["press"] == expected
    assert (config.brokers["our_cloud"].username, groups(config)[0].streams[1].qos) == ("u", 2)
    assert not any(line.startswith("outputs") for line in result.not_carried)


def test_an_output_that_would_send_the_same_again_is_listed(tmp_path):
    config, result = convert(tmp_path, INPUTS + output("local") + output("local"))
    assert streams(config)["press"] == [("mqtt", "press")]
    assert result.not_carried[-1].startswith("outputs.mqtt[1]: is left out")


@pytest.mark.parametrize(
    "rule", ['namepass = ["en*"]', 'namedrop = ["press"]', 'tagpass = {share = ["y?s"]}', 'tagdrop = {id = ["*=2"]}']
)
def test_a_broker_gets_only_what_its_filter_let_through(tmp_path, rule):
    config, _ = convert(tmp_path, INPUTS + output("local") + output("cloud", rule))
    assert streams(config) == {"energy": [("mqtt", "energy"), ("broker", "energy")], "press": [("mqtt", "press")]}


def test_what_no_broker_got_is_left_out_and_listed(tmp_path):
    config, result = convert(tmp_path, INPUTS + output("cloud", 'namepass = ["energy"]'))
    assert [node.name for group in groups(config) for node in group.nodes] == ["kwh"]
    assert any(line.startswith("inputs.opcua_listener[0]: 1 of its nodes") for line in result.not_carried)


def test_a_filter_with_a_variable_is_a_task(tmp_path):
    _, result = convert(tmp_path, INPUTS + output("local") + output("cloud", 'namepass = ["${SHARED}"]'))
    assert any("filter depends on a variable" in task for task in result.to_do)
