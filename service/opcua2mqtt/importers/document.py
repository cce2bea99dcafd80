"""From a draft to the keys of our configuration file. Groups with the same connection share a source."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container
from typing import Any

from opcua2mqtt.config.document import MAX_GROUPS
from opcua2mqtt.config.names import safe_name, unique_name
from opcua2mqtt.config.problems import excerpt
from opcua2mqtt.config.yaml_writer import Expanding
from opcua2mqtt.importers.connection import host_of
from opcua2mqtt.importers.draft import Draft, GroupDraft, Seconds, duration
from opcua2mqtt.importers.events import events_keys
from opcua2mqtt.importers.references import like
from opcua2mqtt.importers.topics import fold_topics


def to_document(draft: Draft) -> dict[str, Any]:
    if "mqtt" not in draft.settings:
        draft.to_do("set mqtt.url to your broker; the file names none")
    by_connection = defaultdict(list)
    for group in fold_topics(draft):
        by_connection[repr(group.connection)].append(group)
    sources: dict[str, Any] = {}
    for sharing in by_connection.values():
        if len(sharing) > MAX_GROUPS:
            draft.changed(f"a source has at most {MAX_GROUPS} groups, so a server with more gets several sessions")
        for start in range(0, len(sharing), MAX_GROUPS):
            source = _source(sharing[start : start + MAX_GROUPS], sources, draft)
            sources[source["id"]] = source
    return {"mqtt": {"url": "mqtt://localhost:1883"}, **draft.settings, "sources": list(sources.values())}


def _source(groups: list[GroupDraft], taken_ids: Container[str], draft: Draft) -> dict[str, Any]:
    first = groups[0]
    agreed = all(group.source_id == first.source_id for group in groups)
    source_id = _free_id(first.source_id if agreed else host_of(first.connection), taken_ids)
    config = first.connection | {"request_timeout": duration(_request_timeout(groups, draft))}
    if len(groups) == 1 and not first.events:
        return {"id": source_id, "config": config | _reading(first, draft), "publish": _publish(first)}
    publish_alike = all(group.streams == first.streams and not group.events for group in groups)
    entries: dict[str, Any] = {}
    for group in groups:
        group_id = _free_id(group.id, entries)
        publish = None if publish_alike else _publish(group)
        entries[group_id] = {"id": group_id, **_reading(group, draft), "publish": publish}
    return {
        "id": source_id,
        "config": config,
        "groups": list(entries.values()),
        "publish": _publish(first) if publish_alike else None,
    }


def _request_timeout(groups: list[GroupDraft], draft: Draft) -> Seconds | None:
    timeouts = list(dict.fromkeys(group.request_timeout for group in groups if group.request_timeout))
    if len(timeouts) > 1:
        draft.changed("the groups of a source share its request_timeout, which is the longest that they had")
    return max(timeouts, key=lambda timeout: 0 if isinstance(timeout, Expanding) else timeout, default=None)


def _free_id(wanted: str, taken: Container[str]) -> str:
    if isinstance(wanted, Expanding):
        return like(wanted, unique_name(wanted, taken))
    return unique_name(re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFC", wanted[:100])), taken)


def _publish(group: GroupDraft) -> dict[str, Any] | list[dict[str, Any]] | None:
    entries = [{key: value for key, value in vars(stream).items() if value is not None} for stream in group.streams]
    return entries if len(entries) > 1 else entries[0] or None


def _reading(group: GroupDraft, draft: Draft) -> dict[str, Any]:
    """The mode, its keys and the nodes. What most nodes have in common moves up into the subscribe block."""
    if group.events:
        return events_keys(group.events)
    interval = Counter(node.sampling_interval for node in group.nodes).most_common(1)[0][0]
    sizes = Counter(node.queue_size for node in group.nodes)
    size = None if None in sizes else sizes.most_common(1)[0][0]
    nodes = []
    for node, name in zip(group.nodes, _names(group, draft), strict=True):
        entry = {
            "name": name,
            "sampling_interval": None if node.sampling_interval == interval else duration(node.sampling_interval),
            "queue_size": None if node.queue_size == size else node.queue_size,
            "deadband": node.deadband,
        }
        nodes.append({"node_id": node.node_id, **entry} if any(entry.values()) else node.node_id)
    if group.polled:
        return {"mode": "poll", "interval": duration(group.interval), "nodes": nodes}
    subscribe = {
        "publishing_interval": duration(group.interval),
        "sampling_interval": duration(interval),
        "queue_size": size,
        "keyframe_interval": duration(group.keyframe_interval),
    }
    return {"subscribe": subscribe, "nodes": nodes}


def _names(group: GroupDraft, draft: Draft) -> list[str | None]:
    """Each node's name, made valid and unique. A number never takes the name that another node asked for."""
    in_topic = any(stream.format == "record" for stream in group.streams)
    wanted = [node.name and safe_name(node.name, in_topic=in_topic) for node in group.nodes]
    taken = set(filter(None, wanted))
    seen: Counter[str] = Counter()
    names: list[str | None] = []
    for node, name in zip(group.nodes, wanted, strict=True):
        if not name or not node.name:
            names.append(None)
            continue
        seen[name] += 1
        if seen[name] > 1:
            name = unique_name(f"{name}_{seen[name]}", taken)
            taken.add(name)
        if name != node.name:
            draft.changed(
                f"{excerpt(str(node.node_id))} is named {excerpt(name)}, because {excerpt(node.name)} is taken or is "
                "no valid name"
            )
        names.append(like(node.name, name))
    return names
