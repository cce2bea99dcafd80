"""Telegraf's TOML: inputs.opcua, inputs.opcua_listener and outputs.mqtt."""

from opcua2mqtt.importers.draft import Draft
from opcua2mqtt.importers.table import Table
from opcua2mqtt.importers.telegraf.inputs import read_input
from opcua2mqtt.importers.telegraf.metrics import Agent
from opcua2mqtt.importers.telegraf.outputs import read_outputs
from opcua2mqtt.importers.telegraf.settings import read_toml


def read_telegraf(text: str, name: str, draft: Draft) -> list[Table]:
    root = read_toml(text, name, draft)
    inputs = root.table("inputs")
    agent = Agent(root, draft)
    outputs = read_outputs(root.table("outputs").tables("mqtt"), draft)
    for plugin in inputs.tables("opcua"):
        read_input(plugin, agent, outputs, draft, polled=True)
    for plugin in inputs.tables("opcua_listener"):
        read_input(plugin, agent, outputs, draft, polled=False)
    draft.changed("messages are our JSON, with a key for each node, whatever data_format Telegraf wrote")
    return [root]
