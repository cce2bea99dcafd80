"""From a group's `publish` entries to its streams."""

from collections.abc import Iterator, Mapping

from opcua2mqtt.config.groups import Stream
from opcua2mqtt.config.names import PLACEHOLDER, check_filled_topic
from opcua2mqtt.config.publish import CURRENT_FORMATS, DEFAULT_TOPICS, EVENT_FORMATS, SPARKPLUG, PublishConfig


def for_events(entries: tuple[PublishConfig, ...]) -> tuple[PublishConfig, ...]:
    """An events group's own `publish`, with the defaults that differ from those of values."""
    filled = []
    for entry in entries or [PublishConfig(format=each) for each in EVENT_FORMATS]:
        given = entry.model_fields_set
        format_name = entry.format if "format" in given else "event"
        retain = entry.retain if "retain" in given else format_name == "alarms"
        filled.append(entry.model_copy(update={"format": format_name, "retain": retain}))
    return tuple(filled)


def misfits(publish: PublishConfig, *, of_events: bool) -> Iterator[tuple[str, str]]:
    """Each key that does not suit what the group reads, with the reason."""
    if publish.format in CURRENT_FORMATS:
        yield from _misfits_of_current(publish)
    elif "fields" in publish.model_fields_set:
        advice = "move it under events" if of_events else "choose one of those, or remove it"
        yield "fields", f"is only for format: tag and format: state; {advice}"
    if not of_events:
        if publish.format in EVENT_FORMATS:
            yield "format", f"{publish.format} is only for the own publish of a group with mode: events"
        return
    if publish.format not in EVENT_FORMATS:
        yield "format", "must be event or alarms with mode: events"
    if publish.coalesce:
        yield "coalesce", "is not used with mode: events, where no event stands for another; remove it"
    if "{name}" in (publish.topic or ""):
        yield "topic", "has {name}, but events have no names"
    if publish.format == "alarms" and not publish.retains:
        yield "retain", "cannot be false with format: alarms, which is always retained; remove it"
    if publish.format == "alarms" and "{subscription}" in (publish.topic or ""):
        yield "topic", "has {subscription}, so each new subscription would leave an old list of alarms behind"


def _misfits_of_current(publish: PublishConfig) -> Iterator[tuple[str, str]]:
    topic = publish.topic or DEFAULT_TOPICS[publish.format]
    if "{subscription}" in topic:
        yield "topic", f"has {{subscription}}, which changes, but format: {publish.format} keeps to its topics"
    if publish.format == "state":
        if not publish.retains:
            yield "retain", "cannot be false with format: state, which is always retained; remove it"
    elif "{name}" not in topic and publish.retains:
        yield "topic", "needs {name}, or each tag would be retained in the place of the others"
    elif "{name}" not in topic and not {"name", "node_id"} & set(publish.fields):
        yield "topic", "needs {name}, unless fields has name or node_id to tell the tags apart"


def make_stream(publish: PublishConfig, placeholders: Mapping[str, str]) -> Stream:
    """Fills in the placeholders that are known before a connection. Raises ValueError over the topic."""
    topic = publish.topic or _default_topic(publish.format, named_group=bool(placeholders["group"]))
    if "{group}" in topic and not placeholders["group"]:
        raise ValueError("has {group}, but config.nodes belong to no named group; move them into one of groups")
    topic = PLACEHOLDER.sub(lambda match: placeholders.get(match[1], match[0]), topic)
    check_filled_topic(topic)
    return Stream(
        broker=SPARKPLUG if publish.format == SPARKPLUG else publish.broker,
        format=publish.format,
        topic=topic,
        qos=0 if publish.format == SPARKPLUG else publish.qos,
        retain=publish.retains,
        coalesce=publish.coalesce,
        attributes=publish.attributes,
        fields=publish.fields if publish.format in CURRENT_FORMATS else (),
    )


def same_messages(first: Stream, second: Stream) -> bool:
    """Whether a subscriber would get each reading twice, with nothing to tell why."""
    return (first.broker, first.format, first.topic) == (second.broker, second.format, second.topic)


def _default_topic(format_name: str, *, named_group: bool) -> str:
    topic = DEFAULT_TOPICS[format_name]
    return topic.replace("{source}", "{source}/{group}") if named_group else topic
