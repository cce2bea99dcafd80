import socket

import pytest

from tests.importers.helpers import convert, groups, topics

PLANT = """
[global_tags]
  site = "ulm"
  line = "all"
[agent]
  hostname = "edge1"
[[inputs.opcua]]
  alias = "not-the-name"
  name = "press"
  tags = {line = "4"}
  nodes = [{name = "temp", id = "i=1"}]
  [[inputs.opcua.group]]
    name = "motor"
    default_tags = {side = "left"}
    nodes = [{name = "speed", id = "ns=2;i=2", default_tags = {line = "5"}}]
[[outputs.mqtt]]
"""
STOCK = """topic = 'telegraf/{{ .Tag "host" }}/{{ .Name }}'"""


def values(*tags, output=""):
    """Nodes that are all named value."""
    nodes = "".join(f'{{name = "value", id = "ns=2;s=N{i}", {own}}},' for i, own in enumerate(tags))
    return f"[[inputs.opcua]]\n[[inputs.opcua.group]]\nname = 'line'\nnodes = [{nodes}]\n[[outputs.mqtt]]\n{output}"


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (STOCK, ["telegraf/edge1/press", "telegraf/edge1/motor"]),
        ("topic = 't/{{.Hostname}}/{{ .PluginName }}'", ["t/edge1/press", "t/edge1/motor"]),
        ("topic_prefix = 't'", ["t/edge1/press", "t/edge1/motor"]),
        ("", ["press", "motor"]),
        ("name_prefix = 'x_'", ["x_press", "x_motor"]),
        ("""topic = '/{{ .Tag "site" }}/{{ .Tag "side" }}/{{ .Tag "line" }}/'""", ["/ulm/4", "/ulm/left/5"]),
        ("""topic = 't/{{ .Tag "id" }}'""", ["t/ns=0;i=1", "t/ns=2;i=2"]),
        ("topic = 't/{{ .Name }}'\nlayout = 'field'", ["t/press/temp", "t/motor/speed"]),
    ],
)
def test_topics_stay_as_they_were(tmp_path, output, expected):
    config, _ = convert(tmp_path, PLANT + output)
    assert topics(config) == list(zip(["temp", "speed"], expected, strict=True))
    assert len(config.sources) == 1


def test_the_input_can_rename_its_metrics(tmp_path):
    text = PLANT.replace('alias = "not-the-name"', 'name_override = "plc"\nname_suffix = "_1"')
    assert {topic for _, topic in topics(convert(tmp_path, text)[0])} == {"plc_1"}


def test_a_listener_has_the_same_default_name(tmp_path):
    text = "[[inputs.opcua_listener]]\nnodes = [{name = 'a', id = 'i=1'}]\n[[outputs.mqtt]]"
    assert topics(convert(tmp_path, text)[0]) == [("a", "opcua")]


def test_without_a_hostname_it_is_this_machines(tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "box")
    config, result = convert(tmp_path, PLANT.replace('hostname = "edge1"', "") + STOCK)
    assert topics(config)[0] == ("temp", "telegraf/box/press")
    assert any("this machine's name, box" in task for task in result.to_do)
    config, _ = convert(tmp_path, PLANT.replace('hostname = "edge1"', "omit_hostname = true") + STOCK)
    assert topics(config)[0] == ("temp", "telegraf/press")


@pytest.mark.parametrize("template", ["t/{{ .Name | upper }}", "t/{source}", "t/+"])
def test_a_template_that_we_cannot_fill_is_listed_once(tmp_path, template):
    config, result = convert(tmp_path, f"{PLANT}topic = '{template}'")
    assert topics(config)[0][1].startswith("opcua/")
    (line,) = (line for line in result.not_carried if line.startswith("outputs"))
    assert line.startswith("outputs.mqtt[0].topic: ") and "times" not in line


def test_nodes_of_one_name_are_named_by_the_tags_that_differ(tmp_path):
    text = values(
        'default_tags = {plant = "ulm", machine = "press", sensor = "temp"}',
        'default_tags = {plant = "ulm", machine = "press", sensor = "force"}',
        'tags = [["plant", "ulm"], ["machine", "oven"]]',
    )
    config, result = convert(tmp_path, text)
    assert [name for name, _ in topics(config)] == ["press.temp.value", "press.force.value", "oven.value"]
    assert [line.split("[*].")[1] for line in result.not_carried] == ["default_tags.plant (2 times)", "tags.plant"]


@pytest.mark.parametrize(("tag", "expected"), [("sensor", "t/s{}/v"), ("id", "t/ns=2;s=N{}/v")])
def test_a_topic_for_each_node_costs_one_subscription(tmp_path, tag, expected):
    tags = [f'default_tags = {{sensor = "s{i}"}}' for i in range(200)]
    config, _ = convert(tmp_path, values(*tags, output=f"""topic = 't/{{{{ .Tag "{tag}" }}}}/v'"""))
    assert [topic for _, topic in topics(config)] == [expected.format(i) for i in range(200)]
    assert len(groups(config)) == 1
