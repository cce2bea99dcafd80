"""The other tool's topics, as topics of ours."""

from collections import defaultdict
from dataclasses import replace
from itertools import takewhile

from opcua2mqtt.config.names import check_topic, safe_name
from opcua2mqtt.config.yaml_writer import Expanding
from opcua2mqtt.importers.draft import Draft, GroupDraft
from opcua2mqtt.importers.references import REFERENCE, join, like

# Each topic costs the PLC a subscription, and small ones have few.
_MAX_GROUPS_OF_ONE_NODE = 4


def literal_topic(topic: str) -> str:
    """Raises ValueError if we cannot publish on it."""
    text = REFERENCE.sub("_", topic) if isinstance(topic, Expanding) else topic
    if "{" in text or "}" in text:
        raise ValueError("holds a placeholder that we cannot fill, so the topic is our default")
    check_topic(text)
    return topic


def fold_topics(draft: Draft) -> list[GroupDraft]:
    """The draft's groups, with one in the record format in place of many that give one node a topic of its own."""
    alike: dict[object, list[GroupDraft]] = defaultdict(list)
    for group in draft.groups:
        alike[_all_but_the_topic(group)].append(group)
    result = []
    for groups in alike.values():
        if len(groups) > _MAX_GROUPS_OF_ONE_NODE and (folded := _as_records(groups)):
            draft.changed("nodes with a topic each have format: record, and are named by the end of that topic")
            result.append(folded)
        else:
            result += groups
    return result


def _all_but_the_topic(group: GroupDraft) -> object:
    stream = group.streams[0]
    if len(group.nodes) != 1 or len(group.streams) != 1 or stream.format or not stream.topic:
        return id(group)
    return repr(replace(group, id="", nodes=[], streams=(replace(stream, topic=None),)))


def _as_records(groups: list[GroupDraft]) -> GroupDraft | None:
    """None unless the rest of each topic, after the beginning that all share, can be its node's name."""
    topics = [group.streams[0].topic or "" for group in groups]
    pairs = zip(min(topics), max(topics), strict=False)
    shared = "".join(letter for letter, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    # A name begins with a level, or with the identifier of a node id.
    prefix = like(topics[0], shared[: max(shared.rfind("/"), shared.rfind("=")) + 1])
    names = [like(topic, topic.removeprefix(prefix)) for topic in topics]
    if len(set(names)) < len(names) or any(safe_name(name, in_topic=True) != name for name in names):
        return None
    stream = replace(groups[0].streams[0], format="record", topic=join([prefix, "{name}"]))
    nodes = [replace(group.nodes[0], name=name) for group, name in zip(groups, names, strict=True)]
    return replace(groups[0], streams=(stream,), nodes=nodes)
