"""Topic templates. The configuration has filled in every placeholder but {subscription} and {name}."""

from opcua2mqtt.config import Stream


def fill_topic(stream: Stream, subscription_id: int | None, name: str = "") -> str:
    subscription = "poll" if subscription_id is None else str(subscription_id)
    # The name goes in last, so that braces in it stay text.
    return stream.topic.replace("{subscription}", subscription).replace("{name}", _without_wildcards(name))


def fill_topics(stream: Stream, subscription_id: int | None, names: list[str]) -> list[str]:
    around_names = fill_topic(stream, subscription_id, "{name}").split("{name}")
    return [_without_wildcards(name).join(around_names) for name in names]


def _without_wildcards(name: str) -> str:
    """A browsed name may be older than the stream that puts it in a topic, and no broker would ever take that."""
    return name.replace("+", "_").replace("#", "_")


def topic_filter(stream: Stream) -> str:
    """Matches all of the stream's messages. A name may hold slashes, so it stands for all levels from its own on."""
    levels: list[str] = []
    for level in stream.topic.split("/"):
        if "{name}" in level:
            return "/".join([*levels, "#"])
        levels.append("+" if "{subscription}" in level else level)
    return "/".join(levels)
