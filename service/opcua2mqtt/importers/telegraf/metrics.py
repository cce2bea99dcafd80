"""Telegraf makes a metric of each value. Its name and tags choose the topic, and tell equal field names apart."""

import socket
from collections import defaultdict
from dataclasses import dataclass

from opcua2mqtt.importers.draft import Draft, NodeDraft
from opcua2mqtt.importers.references import join
from opcua2mqtt.importers.table import Table


class Agent:
    """The settings that hold for every input."""

    def __init__(self, root: Table, draft: Draft) -> None:
        self.settings = root.table("agent")
        self.tags = root.table("global_tags")
        self._draft = draft

    def host(self) -> str | None:
        """The tag `host`."""
        if self.settings.flag("omit_hostname"):
            return self.tags.text("host")
        if name := self.settings.text("hostname"):
            return name
        name = socket.gethostname()
        self._draft.to_do(f"topics hold this machine's name, {name}; if Telegraf ran on another, put that one's there")
        return name


@dataclass(slots=True)
class Metric:
    """One node as Telegraf saw it. A setting is taken only when it is used, so that the others are listed."""

    node: NodeDraft
    agent: Agent
    plugin: Table
    group: Table
    tag_tables: list[Table]  # the node's, its group's and its plugin's; the first that has a tag wins

    @property
    def name(self) -> str:
        plugin = self.plugin
        # Both plugins have this default.
        return renamed(self.group.text("name") or plugin.text("name") or "opcua", plugin)

    def tag(self, key: str) -> str | None:
        for table in self.tag_tables:
            if key in table.given_keys():
                return table.text(key)
        if key == "id":
            node_id = self.node.node_id
            if isinstance(node_id, str):
                return node_id
            return str(node_id) if node_id.namespace else f"ns=0;{node_id}"
        if key == "host":
            return self.agent.host()
        return self.agent.tags.text(key) if key in self.agent.tags.given_keys() else None


def renamed(name: str, plugin: Table) -> str:
    """A metric's name after the keys that any input or output may have."""
    parts = [plugin.text("name_prefix"), plugin.text("name_override") or name, plugin.text("name_suffix")]
    return join(filter(None, parts))


def tags_of(table: Table) -> Table:
    """The tags of a node or a group, which older files give as a list of pairs."""
    if table.has("default_tags"):
        return table.table("default_tags")
    return table.table("tags", _pairs)


def _pairs(value: object) -> dict[str, object]:
    if not isinstance(value, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in value):
        raise ValueError("is not a list of pairs")
    return {str(key): text for key, text in value}


def tell_apart(metrics: list[Metric], draft: Draft) -> None:
    """Puts in front of each name that repeats what its metrics differ in, since here all are keys of one message."""
    by_name = defaultdict(list)
    for metric in metrics:
        by_name[metric.node.name].append(metric)
    for name, namesakes in by_name.items():
        if not name or len(namesakes) == 1:
            continue
        group_names = [metric.group.text("name") for metric in namesakes]
        columns = [group_names] if len(set(group_names)) > 1 else []
        tags = [_own_tags(metric) for metric in namesakes]
        for key in dict.fromkeys(key for own in tags for key in own):
            if len({own.get(key) for own in tags}) > 1:
                columns.append([m.tag(key) if key in own else None for m, own in zip(namesakes, tags, strict=True)])
        for metric, *words in zip(namesakes, *columns, strict=True):
            metric.node.name = join([*filter(None, words), name], ".")
        if columns:
            draft.changed("a name that occurs more than once has in front the group's name and the tags that differ")


def _own_tags(metric: Metric) -> dict[str, str]:
    """For comparing only, so nothing is taken. The group's tags come before the node's."""
    return {key: str(table.peek(key)) for table in reversed(metric.tag_tables) for key in table.given_keys()}
