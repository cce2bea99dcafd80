"""The streams that are watched, and which of them a message belongs to."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from opcua2mqtt.cli.watch.delivery import Delivery
from opcua2mqtt.cli.watch.labels import Labels, topic_pattern
from opcua2mqtt.cli.watch.tally import Tally
from opcua2mqtt.config import SPARKPLUG, Config, Group, Stream

_MAX_REMEMBERED = 100_000  # values of `opcua.stream`


@dataclass
class WatchedStream:
    """A configured stream, the name under which it is shown, and what has arrived of it."""

    source: str
    group: str
    stream: Stream
    label: str
    labels: Labels | None = None  # shared by the streams of a group; Sparkplug has its own names and units
    tally: Tally = field(default_factory=Tally)


def watched_streams(config: Config) -> list[WatchedStream]:
    streams = [each for source in config.sources for group in source.groups for each in _of_group(source.id, group)]
    # All Sparkplug streams of a source are one device.
    devices = {each.source: each.stream for each in streams if each.stream.format == SPARKPLUG}
    return [
        *(each for each in streams if each.stream.format != SPARKPLUG),
        *(WatchedStream(source_id, "", stream, f"{source_id} ({SPARKPLUG})") for source_id, stream in devices.items()),
    ]


def _of_group(source_id: str, group: Group) -> Iterator[WatchedStream]:
    labels = Labels(group)
    for stream in group.streams:
        label = _label(source_id, group, stream)
        yield WatchedStream(source_id, group.id, stream, label, labels)
        if history := group.history_of(stream):
            yield WatchedStream(source_id, group.id, history, f"{label} history", labels)


class Matcher:
    """Finds a message's stream among those of one broker. Its attributes name only the source and the group."""

    def __init__(self, streams: Iterable[WatchedStream]) -> None:
        self._of_group: dict[tuple[str, str], list[WatchedStream]] = defaultdict(list)
        for each in streams:
            self._of_group[each.source, each.group].append(each)
        self._known: dict[tuple[str, str, str], WatchedStream] = {}

    def find(self, delivery: Delivery, topic: str) -> WatchedStream | None:
        # The first message decides for all of its `opcua.stream`, so a topic that fits two streams makes no hole.
        key = (delivery.source, delivery.group, delivery.stream or topic)
        if key not in self._known:
            candidates = self._of_group.get((delivery.source, delivery.group))
            if not candidates:
                return None
            if len(self._known) >= _MAX_REMEMBERED:
                self._known.clear()
            self._known[key] = max(candidates, key=lambda each: _fit(each.stream, delivery, topic))
        return self._known[key]


def _fit(stream: Stream, delivery: Delivery, topic: str) -> tuple[bool, bool, int]:
    """Of two templates that give the topic, the longer says more about it."""
    return bool(re.fullmatch(topic_pattern(stream), topic)), stream.format == delivery.format, len(stream.topic)


def _label(source_id: str, group: Group, stream: Stream) -> str:
    """Such as `press`, `press/fast` or `press/fast (record, cloud)`: as much as tells the stream from the others."""
    details = []
    if any(other.format != stream.format for other in group.streams):
        details.append(str(stream.format))
    if any(other.broker not in (stream.broker, SPARKPLUG) for other in group.streams):
        details.append(stream.broker)
    if sum((other.format, other.broker) == (stream.format, stream.broker) for other in group.streams) > 1:
        details.append(stream.topic)
    name = f"{source_id}/{group.id}" if group.id else source_id
    return f"{name} ({', '.join(details)})" if details else name
