"""Topic templates."""

import re

from opcua2mqtt.config import Source

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def fill_topic(source: Source, subscription_id: int | None, name: str = "") -> str:
    """In one pass, so that braces in a name stay text."""
    subscription = "poll" if subscription_id is None else str(subscription_id)
    values = {"host": source.config.host, "source": source.id, "subscription": subscription, "name": name}
    return _PLACEHOLDER.sub(lambda match: values[match[1]], source.publish.topic)


def topic_filter(source: Source) -> str:
    """Matches all of the source's messages. A name may hold slashes, so it stands for all levels from its own on."""
    levels: list[str] = []
    for level in source.publish.topic.split("/"):
        if "{name}" in level:
            return "/".join([*levels, "#"])
        known = level.replace("{host}", source.config.host).replace("{source}", source.id)
        levels.append("+" if "{subscription}" in level else known)
    return "/".join(levels)
