"""From a draft to the keys of our configuration file."""

import re
import unicodedata
from collections import Counter
from collections.abc import Container
from typing import Any

from opcua2mqtt.config.names import safe_name, unique_name
from opcua2mqtt.config.problems import excerpt
from opcua2mqtt.config.yaml_writer import Expanding
from opcua2mqtt.importers.draft import Draft, GroupDraft, duration
from opcua2mqtt.importers.references import like
from opcua2mqtt.importers.topics import fold_topics


def to_document(draft: Draft) -> dict[str, Any]:
    if "mqtt" not in draft.settings:
        draft.to_do("set mqtt.url to your broker; the file names none")
    sources: dict[str, Any] = {}
    for group in fold_topics(draft):
        source_id = _free_id(group.source_id, sources)
        config = group.connection | {"request_timeout": duration(group.request_timeout)} | _reading(group, draft)
        sources[source_id] = {"id": source_id, "config": config, "publish": _publish(group)}
    return {"mqtt": {"url": "mqtt://localhost:1883"}, **draft.settings, "sources": list(sources.values())}


def _free_id(wanted: str, taken: Container[str]) -> str:
    if isinstance(wanted, Expanding):
        return like(wanted, unique_name(wanted, taken))
    return unique_name(re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFC", wanted[:100])), taken)


def _publish(group: GroupDraft) -> dict[str, Any] | None:
    return {key: value for key, value in vars(group.streams[0]).items() if value is not None} or None


def _reading(group: GroupDraft, draft: Draft) -> dict[str, Any]:
    """The mode, its keys and the nodes. What most nodes have in common moves up into the subscribe block."""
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
