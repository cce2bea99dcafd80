"""Telegraf's TOML: inputs.opcua, inputs.opcua_listener and outputs.mqtt."""

from collections import Counter
from typing import Any

# Not tomllib: Telegraf lets an inline table run over several lines, which only TOML 1.1 allows.
import tomli

from opcua2mqtt.config.problems import printable
from opcua2mqtt.config.values import parse_choice
from opcua2mqtt.errors import ConfigError
from opcua2mqtt.importers import connection
from opcua2mqtt.importers.draft import Draft, NodeDraft, SourceDraft, deadband, node_id_of
from opcua2mqtt.importers.table import Table, count, number
from opcua2mqtt.importers.telegraf_mqtt import read_broker
from opcua2mqtt.importers.telegraf_values import file_setting, go_duration, setting
from opcua2mqtt.model import NodeId


def read_telegraf(text: str, name: str, draft: Draft) -> list[Table]:
    try:
        root = Table(tomli.loads(text))
    except tomli.TOMLDecodeError as error:
        # Its message can quote the file.
        hint = "; put a variable in quotes, or its value in its place" if text[error.pos :].startswith("$") else ""
        raise ConfigError(printable(f"{name}:{error.lineno}: not valid TOML at column {error.colno}{hint}")) from None
    except ValueError:
        raise ConfigError(printable(f"{name}: holds a number that is too long")) from None
    inputs, agent = root.table("inputs"), root.table("agent")
    brokers = root.table("outputs").tables("mqtt")
    publish = read_broker(brokers[0], draft) if brokers else {}
    for other in brokers[1:]:
        other.drop_all("one bridge publishes to one broker")

    for plugin in inputs.tables("opcua"):
        source = _read_input(plugin, draft, polled=True)
        source.poll_interval = plugin.take("interval", go_duration) or agent.take("interval", go_duration) or 10
    for plugin in inputs.tables("opcua_listener"):
        source = _read_input(plugin, draft, polled=False)
        source.publishing_interval = plugin.take("subscription_interval", go_duration) or 0.1
    for source in draft.sources:
        source.publish = publish
    draft.changed("messages are our JSON, with a key for each node, whatever data_format Telegraf wrote")
    return [root]


def _read_input(plugin: Table, draft: Draft, *, polled: bool) -> SourceDraft:
    name = plugin.text("alias") or plugin.text("name") or ("opcua" if polled else "opcua_listener")
    source = SourceDraft(name, _read_connection(plugin, draft))
    source.request_timeout = plugin.take("request_timeout", go_duration) or None
    plugin.skip_if("timestamp", "source")
    plugin.drop("timestamp", "ts_us is the source timestamp")

    groups = [(Table({}), plugin.tables("nodes", numbered=False))]
    groups += [(group, group.tables("nodes", numbered=False)) for group in plugin.tables("group")]
    found = [
        (group, node) for group, tables in groups for table in tables if (node := _read_node(table, group, polled))
    ]
    # In Telegraf the group's name tells equal field names apart. Here all are keys of one message.
    uses = Counter(node.name for _, node in found)
    for group, node in found:
        if node.name and uses[node.name] > 1 and (prefix := group.text("name")):
            node.name = f"{prefix}.{node.name}"
            draft.changed("a name that occurs more than once has its group's name in front")
        source.nodes.append(node)
    if not found:
        plugin.note("is left out, as it has no node that we can read")
    draft.sources.append(source)
    return source


def _read_connection(plugin: Table, draft: Draft) -> dict[str, Any]:
    endpoint = connection.endpoint(setting(plugin, "endpoint", draft) or "opc.tcp://localhost:4840", draft)
    policy, mode = plugin.text("security_policy"), plugin.text("security_mode")
    files: dict[str, Any] = {}
    if connection.is_secured(policy, mode) and plugin.has("certificate") and plugin.has("private_key"):
        files = {"cert": file_setting(plugin, "certificate", draft), "key": file_setting(plugin, "private_key", draft)}
    config = {"endpoint": endpoint} | connection.security(policy, mode, draft, files or None)
    plugin.drop("remote_certificate", "to trust that certificate, list it in cert.trust_server_certs")

    method = plugin.take("auth_method", lambda value: parse_choice(value, ("anonymous", "username", "certificate")))
    if method == "username":
        username, password = setting(plugin, "username", draft), setting(plugin, "password", draft)
        config["auth"] = connection.login(username, password, config, draft)
    elif method == "certificate":
        config["auth"] = {"kind": "certificate", **files}
    return config


def _read_node(table: Table, group: Table, polled: bool) -> NodeDraft | None:
    node_id = node_id_of(table.text("id") or _node_id_text(table, group), table)
    if node_id is None:
        return None
    node = NodeDraft(node_id, table.text("name") or table.text("field_name"))
    if polled:
        return node
    params = table.table("monitoring_params")
    node.sampling_interval = (
        params.take("sampling_interval", go_duration) or group.take("sampling_interval", go_duration) or 0
    )
    node.queue_size = params.take("queue_size", count)
    params.skip_if("discard_oldest", True)
    change_filter = params.table("data_change_filter")
    change_filter.skip_if("trigger", "StatusValue")
    node.deadband = deadband(change_filter, "deadband_type", change_filter.take("deadband_value", number))
    return node


def _node_id_text(table: Table, group: Table) -> str:
    owner = table if table.has("namespace") or table.has("namespace_uri") else group
    uri = owner.text("namespace_uri")
    prefix = str(NodeId(uri, 0)).removesuffix("i=0") if uri else f"ns={(owner.text('namespace') or '').strip()};"
    letter = table.text("identifier_type") or group.text("identifier_type") or ""
    return f"{prefix}{letter.strip().lower()}={table.text('identifier') or ''}"
