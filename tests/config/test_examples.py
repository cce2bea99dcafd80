"""The examples and the manual's complete configurations pass both the loader and the schema."""

import re
from pathlib import Path

import pytest
import yaml
from asyncua import Client
from jsonschema import Draft202012Validator

from opcua2mqtt.config import load_config
from opcua2mqtt.config.schema import json_schema
from opcua2mqtt.model import Deadband, NodeId
from tests.config.helpers import EPHEMERAL, PLAIN, document, load, nodes_of

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted((ROOT / "examples").glob("*.yaml"))
MANUAL = (ROOT / "docs/configuration.md").read_text(encoding="utf-8")
BLOCKS = [
    pytest.param(block, id=f"{page.name}-{number}")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for number, block in enumerate(re.findall(r"(?ms)^```ya?ml\n(.*?)^```", page.read_text(encoding="utf-8")))
    if re.search(r"(?m)^sources:", block) and "endpoint:" in block
]


@pytest.fixture(scope="module")
def schema():
    schema = json_schema()
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def variables(text):
    return dict.fromkeys(re.findall(r"\$\{env:(\w+)", text), "x")


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_example(path, schema):
    text = path.read_text(encoding="utf-8")
    assert load_config(path, variables(text)).warnings == []
    schema.validate(yaml.safe_load(text))


async def test_the_examples_name_nodes_that_the_simulator_has(simulator):
    local = [path for path in EXAMPLES if "opc.tcp://127.0.0.1" in path.read_text(encoding="utf-8")]
    configs = [load_config(path, variables(path.read_text(encoding="utf-8"))) for path in local]
    groups = [group for config in configs for group in config.sources[0].groups]
    node_ids = {node.target for group in groups for node in group.nodes if type(node.target) is NodeId}
    assert len(node_ids) > 3
    async with Client(simulator.endpoint) as client:
        for namespace, identifier in node_ids:
            index = namespace if isinstance(namespace, int) else await client.get_namespace_index(namespace)
            assert await client.get_node(str(NodeId(index, identifier))).read_value() is not None


@pytest.mark.parametrize("block", BLOCKS)
def test_configuration_in_the_manual(tmp_path, block, schema):
    schema.validate(yaml.safe_load(block))
    for number, name in enumerate(re.findall(r"file: ([\w.-]+\.csv)", block)):
        (tmp_path / name).write_text(f"i={number}")
    text = re.sub(r"\$\{file:[^}]*\}", "secret", block)
    assert load(tmp_path, text, variables(text)).warnings == []


def test_sheet_in_the_manual(tmp_path):
    (tmp_path / "tags.csv").write_text(re.search(r"(?s)```csv\n(.*?)```", MANUAL)[1])
    oven, door = nodes_of(load(tmp_path, document(nodes=["file: tags.csv"])))
    assert (oven.name, oven.sampling_interval, oven.deadband, door.name) == (
        "oven_temp",
        0.5,
        Deadband(0.5),
        "Oven/Door",
    )


def test_every_key_is_described_in_the_schema_and_the_manual(schema):
    blocks = [schema.schema, schema.schema["properties"]["sources"]["items"], *schema.schema["$defs"].values()]
    blocks += schema.schema["$defs"]["Node"]["anyOf"][1:]
    for block in blocks:
        for key, field in block.get("properties", {}).items():
            assert field.get("description") or "$ref" in field
            assert re.search(rf"[`.{{ ]{key}[`.:]", MANUAL), key
            if "default" in field:
                schema.evolve(schema=field).validate(field["default"])


def test_the_schema_takes_what_the_loader_takes(tmp_path, schema):
    text = document(
        f"{EPHEMERAL.replace('mode: sign', 'mode: SignAndEncrypt')}, request_timeout: '${{env:T}}', "
        "subscribe: {keyframe_interval: off, sampling_interval: 0}",
        nodes=[
            "{node_id: i=1, name: on, deadband: 2%, queue_size: auto}",
            "{namespace_index: 1, identifier: 7, identifier_type: NUMERIC}",
        ],
        publish="retain: yes, qos: '2'",
        top="x-a: 1\nmqtt: {protocol: 5, username: 1, password: 0123}\n"
        "http: {listen: off}\nshard: {count: 3, index: b-2}",
    )
    assert load(tmp_path, text, {"T": "1"}).sources
    schema.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    "text",
    [
        document(top="mqt: {}"),
        document(top="buffer: {max_size: 5}"),
        document(top="shutdown_grace: 0.5"),
        document(PLAIN.replace("security_mode: none", "security_mode: best")),
        document("endpoint: x"),
        document(nodes=["Temp"]),
        document(nodes=["{node_id: i=1, path: /A}"]),
        document(nodes=["{identifier: 1}"]),
        document(publish="qos: 3"),
        document(top="    groups: [{id: g}]"),
        document(top="    groups: [{id: g, nodes: [i=1], publish: [{qos: 3}]}]"),
        document(top="brokers: {cloud: {username: u}}"),
        document(top="defaults: {id: a}"),
        document(top="defaults: {config: {mode: push}}"),
        f"sources: [{{id: a, config: {{{PLAIN}}}}}]",
    ],
    ids=lambda text: "",
)
def test_the_schema_refuses(schema, text):
    assert not schema.is_valid(yaml.safe_load(text))
