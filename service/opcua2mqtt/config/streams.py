"""From a group's `publish` entries to its streams."""

from collections.abc import Mapping

from opcua2mqtt.config.groups import Stream
from opcua2mqtt.config.names import PLACEHOLDER, check_filled_topic
from opcua2mqtt.config.publish import DEFAULT_TOPICS, PublishConfig


def make_stream(publish: PublishConfig, placeholders: Mapping[str, str]) -> Stream:
    """Fills in the placeholders that are known before a connection. Raises ValueError over the topic."""
    topic = publish.topic or _default_topic(publish.format, named_group=bool(placeholders["group"]))
    if "{group}" in topic and not placeholders["group"]:
        raise ValueError("has {group}, but config.nodes belong to no named group; move them into one of groups")
    topic = PLACEHOLDER.sub(lambda match: placeholders.get(match[1], match[0]), topic)
    check_filled_topic(topic)
    return Stream(
        broker=publish.broker,
        format=publish.format,
        topic=topic,
        qos=publish.qos,
        retain=publish.retain,
        coalesce=publish.coalesce,
        attributes=publish.attributes,
    )


def same_messages(first: Stream, second: Stream) -> bool:
    """Whether a subscriber would get each reading twice, with nothing to tell why."""
    return (first.broker, first.format, first.topic) == (second.broker, second.format, second.topic)


def _default_topic(format_name: str, *, named_group: bool) -> str:
    topic = DEFAULT_TOPICS[format_name]
    return topic.replace("{source}", "{source}/{group}") if named_group else topic
