"""Telegraf's inputs.opcua and inputs.opcua_listener."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from opcua2mqtt.config.values import parse_choice
from opcua2mqtt.importers import connection
from opcua2mqtt.importers.draft import Draft, EventsDraft, GroupDraft, NodeDraft, StreamDraft
from opcua2mqtt.importers.events import add_events, further_fields
from opcua2mqtt.importers.nodes import deadband, node_id_of, uri_prefix
from opcua2mqtt.importers.references import join, like
from opcua2mqtt.importers.table import Table, as_fixed_text, as_texts, count, or_reference
from opcua2mqtt.importers.telegraf.metrics import Agent, Metric, tags_of, tell_apart
from opcua2mqtt.importers.telegraf.outputs import Output, streams_of
from opcua2mqtt.importers.telegraf.settings import file_setting, go_duration

_EVENT_METRIC = "opcua_event"


def read_input(plugin: Table, agent: Agent, outputs: list[Output], draft: Draft, *, polled: bool) -> None:
    """Adds a group to the draft for each topic that the plugin's nodes went to."""
    plugin_id = plugin.text("alias") or plugin.text("name") or ("opcua" if polled else "opcua_listener")
    config = _read_connection(plugin, draft)
    timeout = plugin.take("request_timeout", go_duration) or None
    if polled:
        interval = plugin.take("interval", go_duration) or agent.settings.take("interval", go_duration) or 10
    else:
        interval = plugin.take("subscription_interval", go_duration) or 0.1
    plugin.skip_if("timestamp", "source")
    plugin.drop("timestamp", "ts_us is the source timestamp")

    by_streams: dict[tuple[StreamDraft, ...], list[Metric]] = defaultdict(list)
    plugin_tags = plugin.table("tags")
    for metric in _read_metrics(plugin, plugin_tags, agent, polled):
        by_streams[streams_of(metric, outputs)].append(metric)
    events = [] if polled else list(_read_events(plugin))
    for each in events:
        metric = Metric(NodeDraft(each.notifier), agent, plugin, Table({"name": _EVENT_METRIC}), [plugin_tags])
        # `layout = "field"` has no meaning for events.
        of_events = [
            replace(stream, format=None, topic=_without_name(stream.topic)) for stream in streams_of(metric, outputs)
        ]
        if of_events:
            add_events(draft, plugin_id, config, each, of_events).request_timeout = timeout
        else:
            plugin.note("its events are left out, as the filters of every outputs.mqtt hold them back")
    if not by_streams and not events:
        plugin.note("is left out, as it has no node that we can read")
    if unsent := by_streams.pop((), None):
        plugin.note(f"{len(unsent)} of its nodes are left out, as the filters of every outputs.mqtt hold them back")
    for streams, metrics in by_streams.items():
        tell_apart(metrics, draft)
        nodes = [metric.node for metric in metrics]
        group_id = (len(by_streams) > 1 and metrics[0].group.text("name")) or plugin_id
        draft.groups.append(
            GroupDraft(group_id, plugin_id, config, streams, polled, interval, nodes, request_timeout=timeout)
        )


def _read_events(plugin: Table) -> Iterator[EventsDraft]:
    """One for each notifier."""
    for table in plugin.tables("events"):
        type_node = table.table("event_type_node")
        type_id = node_id_of(_node_id_text(type_node, table), type_node) if type_node.given_keys() else None
        fields = further_fields(table.take("fields", as_texts) or ())
        queue_size = table.take("queue_size", or_reference(count))
        table.drop("source_names", "we do not filter by source, so more events are published; choose a closer notifier")
        for node in table.tables("node_ids", numbered=False):
            if notifier := node_id_of(_node_id_text(node, table), node):
                yield EventsDraft(notifier, [type_id] if type_id else [], fields, queue_size=queue_size)


def _without_name(topic: str | None) -> str | None:
    return topic and like(topic, topic.removesuffix("/{name}"))


def _read_connection(plugin: Table, draft: Draft) -> dict[str, Any]:
    endpoint = connection.endpoint(plugin.text("endpoint") or "opc.tcp://localhost:4840", draft)
    policy = plugin.take("security_policy", as_fixed_text)
    mode = plugin.take("security_mode", as_fixed_text)
    files: dict[str, Any] = {}
    if connection.is_secured(policy, mode) and plugin.has("certificate") and plugin.has("private_key"):
        files = {"cert": file_setting(plugin, "certificate", draft), "key": file_setting(plugin, "private_key", draft)}
    config = {"endpoint": endpoint} | connection.security(policy, mode, draft, files or None)
    plugin.drop("remote_certificate", "to trust that certificate, list it in cert.trust_server_certs")

    method = plugin.take("auth_method", lambda value: parse_choice(value, ("anonymous", "username", "certificate")))
    if method == "username":
        config["auth"] = connection.login(plugin.text("username"), plugin.text("password"), config, draft)
    elif method == "certificate":
        config["auth"] = {"kind": "certificate", **files}
    return config


def _read_metrics(plugin: Table, plugin_tags: Table, agent: Agent, polled: bool) -> Iterator[Metric]:
    # The plugin's own nodes are as those of a group with no settings.
    groups = [(Table({}), plugin.tables("nodes", numbered=False))]
    groups += [(group, group.tables("nodes", numbered=False)) for group in plugin.tables("group")]
    for group, tables in groups:
        group_tags = tags_of(group)
        for table in tables:
            if node := _read_node(table, group, polled):
                yield Metric(node, agent, plugin, group, [tags_of(table), group_tags, plugin_tags])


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
    node.queue_size = params.take("queue_size", or_reference(count))
    params.skip_if("discard_oldest", True)
    change_filter = params.table("data_change_filter")
    change_filter.skip_if("trigger", "StatusValue")
    node.deadband = deadband(change_filter, "deadband_type", "deadband_value")
    return node


def _node_id_text(table: Table, group: Table) -> str:
    owner = table if table.has("namespace") or table.has("namespace_uri") else group
    if uri := owner.text("namespace_uri"):
        prefix = uri_prefix(uri)
    else:
        index = owner.text("namespace") or ""
        prefix = like(index, f"ns={index.strip()};")
    letter = (table.text("identifier_type") or group.text("identifier_type")) or ""
    if type(letter) is str:
        letter = letter.strip().lower()
    return join([prefix, letter, "=", table.text("identifier") or ""])
