"""From the entries of `sources` to Source objects, with their groups and streams.

- A finding is reported where its value was typed. So one in `defaults` is said once, however many sources share it.
- A list of nodes that several sources share is read once, and they share the result.
- Nodes are read even if the rest of their source is refused, so that the user learns all at once.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from opcua2mqtt.config.advice import retained_changes, short_queues
from opcua2mqtt.config.broker_topics import BrokerTopics
from opcua2mqtt.config.defaults import MergedSource
from opcua2mqtt.config.document import MAX_GROUPS, GroupEntry, SourceEntry
from opcua2mqtt.config.fields import Context
from opcua2mqtt.config.groups import Group, Source, Stream
from opcua2mqtt.config.layers import list_at, mapping_at, value_at
from opcua2mqtt.config.nodes import read_nodes
from opcua2mqtt.config.problems import MAX_LISTED, Finding, KeyPath, Report, excerpt
from opcua2mqtt.config.publish import DEFAULT_TOPICS, EVENT_FORMATS
from opcua2mqtt.config.retained import Retainer, on_status_topics, shared_topics
from opcua2mqtt.config.source import SourceConfig
from opcua2mqtt.config.streams import for_events, make_stream, misfits, same_messages
from opcua2mqtt.model import MAX_NODES, NodeSpec

MAX_STREAMS = 50_000  # of all sources. `defaults` multiplies them, so the file's size is no bound.


class _TypedGroup(NamedTuple):
    """Where a group's keys stand in its source."""

    position: int | None  # in `groups`; None for the unnamed group
    path: KeyPath
    publish_paths: list[KeyPath]  # one for each stream


class SourcesReader:
    """Reads `sources` over `defaults`. With `without_nodes`, each group's nodes stay unread and empty."""

    def __init__(self, document: dict[str, Any], context: Context, report: Report, *, without_nodes: bool) -> None:
        self._entries = list_at(document, ("sources",))
        self._defaults = mapping_at(document, ("defaults",))
        self._context = context
        self._report = report
        self._without_nodes = without_nodes
        self._node_lists: dict[tuple[int, str, str], tuple[NodeSpec, ...]] = {}
        # Each finding in `defaults`, with the indexes of the sources that it holds for.
        self._refused_defaults: dict[Finding, set[int]] = defaultdict(set)
        self._unused_defaults: dict[Finding, set[int]] = defaultdict(set)
        self._retainers: list[Retainer] = []
        self._index = 0
        self._merged: MergedSource

    def read(self) -> list[Source]:
        """The sources that are right. The report gets what is wrong with the others."""
        for finding in _duplicate_ids(self._entries, "sources"):
            self._report.refuse(*finding)
        sources = []
        streams = 0
        for index, own in enumerate(self._entries):
            self._index = index
            self._merged = MergedSource(own, self._defaults, self._context)
            groups = list(_typed_groups(self._merged.data))
            streams += sum(len(group.publish_paths) for group in groups)
            if streams > MAX_STREAMS:
                text = f"have more than the limit of {MAX_STREAMS:,} streams; share them among several files"
                self._report.refuse(("sources",), text)
                break
            if source := self._source(groups):
                sources.append(source)
        self._report_on_defaults()
        return sources

    def check_retained(self, brokers: BrokerTopics) -> None:
        """Of the sources that have been read."""
        said = {problem.path for problem in self._report.problems}
        for place, text in chain(on_status_topics(self._retainers, brokers), shared_topics(self._retainers, brokers)):
            if not said & {place, (*place, "topic")}:
                said.add(place)
                self._report.refuse(place, text)

    def _source(self, groups: list[_TypedGroup]) -> Source | None:
        merged = self._merged
        for finding in (*merged.findings, *_duplicate_ids(list_at(merged.data, ("groups",)), "groups")):
            self._refuse(finding.path, finding.text)
        for finding in merged.left_out:
            self._unused_defaults[finding].add(self._index)
        nodes = self._nodes_of_all(groups)
        entry = merged.entry
        if entry is None:
            return None
        inherited = any(group.publish_paths[0][0] == "publish" for group in groups)
        if not inherited and value_at(merged.data, ("publish",)) and not merged.inherits(("publish",)):
            self._warn(("publish",), "has no effect, since every group has a publish of its own")
        session_keys = {key: getattr(entry.config, key) for key in SourceConfig.model_fields}
        return Source(
            id=entry.id,
            config=SourceConfig.model_construct(**session_keys),
            groups=tuple(self._group(entry, group, specs) for group, specs in zip(groups, nodes, strict=True)),
        )

    def _group(self, entry: SourceEntry, typed: _TypedGroup, nodes: tuple[NodeSpec, ...]) -> Group:
        named = None if typed.position is None else entry.groups[typed.position]
        reading = named or entry.config
        group = Group(
            id=named.id if named else "",
            mode=reading.mode,
            interval=reading.interval,
            subscribe=reading.subscribe,
            nodes=nodes,
            streams=self._streams(entry, named, typed.publish_paths),
            trigger=reading.trigger,
            events=named.events if named else None,
        )
        for finding in short_queues(group):
            self._warn((*typed.path, *finding.path), finding.text)
        for stream, path in zip(group.streams, typed.publish_paths, strict=False):
            if stream.retain and len(group.streams) == len(typed.publish_paths):
                self._retainers.append(Retainer(entry.id, group, stream, self._place(path)))
            for finding in retained_changes(group, stream):
                self._warn((*path, *finding.path), finding.text)
        return group

    def _streams(self, entry: SourceEntry, named: GroupEntry | None, paths: list[KeyPath]) -> tuple[Stream, ...]:
        placeholders = entry.vars | {"host": entry.config.host, "source": entry.id, "group": named.id if named else ""}
        streams: list[Stream] = []
        own = named.publish if named else ()
        of_events = named is not None and named.mode == "events"
        for publish, path in zip(for_events(own) if of_events else own or entry.publish, paths, strict=True):
            for key, text in misfits(publish, of_events=of_events):
                self._refuse((*path, key), text)
            try:
                stream = make_stream(publish, placeholders)
            except ValueError as error:
                self._refuse((*path, "topic"), str(error))
                continue
            if any(same_messages(stream, other) for other in streams):
                self._refuse(path, "has the broker, format and topic of an earlier entry; change one, or remove it")
            streams.append(stream)
        return tuple(streams)

    def _nodes_of_all(self, groups: list[_TypedGroup]) -> list[tuple[NodeSpec, ...]]:
        found: list[tuple[NodeSpec, ...]] = [()] * len(groups)
        if self._without_nodes:
            return found
        for number, group in enumerate(groups):
            found[number] = self._nodes(group)
            if sum(map(len, found)) > MAX_NODES:
                text = f"takes its source past the limit of {MAX_NODES:,} nodes; share them among several sources"
                self._refuse((*group.path, "nodes"), text)
                break
        return found

    def _nodes(self, group: _TypedGroup) -> tuple[NodeSpec, ...]:
        data = self._merged.data
        path = (*group.path, "nodes")
        entries = value_at(data, path)
        if entries is None:
            if group.position is None and isinstance(value_at(data, group.path), dict):
                self._refuse(path, "is required (what to read), unless the source has groups")
            return ()
        mode = _choice(value_at(data, (*group.path, "mode")) or "subscribe")
        topic = _strictest_topic([mapping_at(data, each) for each in group.publish_paths])
        key = (id(entries), mode, topic)
        if key not in self._node_lists:
            self._node_lists[key] = read_nodes(
                entries, self._place(path), self._report, folder=self._context.folder, mode=mode, topic=topic
            )
        return self._node_lists[key]

    def _place(self, path: KeyPath) -> KeyPath:
        return ("defaults", *path) if self._merged.inherits(path) else ("sources", self._index, *path)

    def _warn(self, path: KeyPath, text: str) -> None:
        self._report.warn(self._place(path), text)

    def _refuse(self, path: KeyPath, text: str) -> None:
        if not self._merged.inherits(path):
            self._report.refuse(self._place(path), text)
        elif (finding := Finding(path, text)) in self._refused_defaults or len(self._refused_defaults) <= MAX_LISTED:
            self._refused_defaults[finding].add(self._index)

    def _report_on_defaults(self) -> None:
        everyone = len(self._entries)
        for finding, indexes in self._unused_defaults.items():
            if len(indexes) == everyone:
                self._report.refuse(("defaults", *finding.path), finding.text)
        said = {problem.path for problem in self._report.problems}  # by the check of `defaults` alone
        for finding, indexes in self._refused_defaults.items():
            path = ("defaults", *finding.path)
            if path not in said:
                whom = "" if len(indexes) == everyone else f" (for {self._names(indexes)})"
                self._report.refuse(path, finding.text + whom)

    def _names(self, indexes: set[int]) -> str:
        first = min(indexes)
        source_id = value_at(self._entries, (first, "id"))
        name = f"the source {excerpt(source_id)}" if isinstance(source_id, str) else f"sources[{first}]"
        return name if len(indexes) == 1 else f"{name} and {len(indexes) - 1} more"


def _typed_groups(source: Any) -> Iterator[_TypedGroup]:
    of_source = _publish_paths(source, ("publish",))
    if value_at(source, ("config", "nodes")) or not value_at(source, ("groups",)):
        yield _TypedGroup(None, ("config",), of_source)
    for index, group in enumerate(list_at(source, ("groups",))[:MAX_GROUPS]):
        path = ("groups", index)
        if value_at(group, ("publish",)) is not None:
            yield _TypedGroup(index, path, _publish_paths(source, (*path, "publish")))
        elif _choice(value_at(group, ("mode",))) == "events":
            yield _TypedGroup(index, path, [(*path, "publish")] * len(EVENT_FORMATS))
        else:
            yield _TypedGroup(index, path, of_source)


def _publish_paths(source: Any, path: KeyPath) -> list[KeyPath]:
    return [(*path, index) for index in range(len(list_at(source, path)))] or [path]


def _strictest_topic(publish: list[dict[str, Any]]) -> str:
    """A topic that asks as much of the nodes' names as the topics of all these entries do."""
    topics = [str(each.get("topic") or DEFAULT_TOPICS.get(_choice(each.get("format")), "")) for each in publish]
    if any(topic.strip().startswith("{name}") for topic in topics):
        return "{name}"
    return "/{name}" if any("{name}" in topic for topic in topics) else ""


def _choice(value: object) -> str:
    return str(value).strip().lower()


def _duplicate_ids(entries: list[Any], key: str) -> Iterator[Finding]:
    first: dict[str, int] = {}
    for index, entry in enumerate(entries):
        entry_id = value_at(entry, ("id",))
        if isinstance(entry_id, str) and (other := first.setdefault(entry_id.strip(), index)) != index:
            yield Finding((key, index, "id"), f"duplicate id: {key}[{other}] has it too; rename one of them")
