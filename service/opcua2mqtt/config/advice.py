"""Warnings of settings that are valid, but do not do what most people expect of them."""

import math
from collections.abc import Iterator

from opcua2mqtt.config.groups import Group, Stream
from opcua2mqtt.config.problems import Finding
from opcua2mqtt.config.reading import AUTO_QUEUE
from opcua2mqtt.config.values import format_duration


def short_queues(group: Group) -> Iterator[Finding]:
    """Queues that cannot hold the samples of one cycle. The paths start at the group."""
    if group.mode != "subscribe":
        return
    block = group.subscribe
    for own_interval, own_size in dict.fromkeys((node.sampling_interval, node.queue_size) for node in group.nodes):
        interval = block.sampling_interval if own_interval is None else own_interval
        size = block.queue_size if own_size is None else own_size
        if size is None or size == AUTO_QUEUE:
            continue
        needed = math.ceil(round(block.publishing_interval / interval, 6)) if interval else 1
        if size < needed:
            yield Finding(
                ("subscribe", "queue_size") if own_interval is own_size is None else ("nodes",),
                f"a queue_size of {size} loses changes when a node is sampled every {format_duration(interval)} and "
                f"published every {format_duration(block.publishing_interval)}; raise it to {needed} to keep them all",
            )


def retained_changes(group: Group, stream: Stream) -> Iterator[Finding]:
    """A retained message that is taken for the current state, but is not. The path starts at the `publish` entry."""
    if stream.retain and stream.format == "grouped" and group.mode == "subscribe":
        yield Finding(
            ("retain",),
            "a grouped message holds only the tags that changed, so a late subscriber gets only those that changed "
            "last; to retain every tag, use format: tag or format: state",
        )
