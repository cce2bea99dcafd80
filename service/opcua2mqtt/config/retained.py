"""Keeps streams from retaining on one topic, or on a status topic, where each would overwrite or clear the other."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from opcua2mqtt.config.broker_topics import BrokerTopics
from opcua2mqtt.config.groups import Group, Stream
from opcua2mqtt.config.problems import KeyPath, excerpt
from opcua2mqtt.config.service import Config
from opcua2mqtt.model import Subtree


class Retainer(NamedTuple):
    """A stream that retains, and where it was typed."""

    source_id: str
    group: Group
    stream: Stream
    place: KeyPath

    def start(self, brokers: BrokerTopics) -> tuple[str, str]:
        """What all of its topics have in common."""
        return brokers.key(self.stream.broker, self.stream.topic.partition("{name}")[0])

    def topics(self) -> list[str]:
        return fixed_topics(self.group, self.stream)

    def __str__(self) -> str:
        group = f"the group {excerpt(self.group.id)} of " if self.group.id else ""
        return f"format: {self.stream.format} of {group}the source {excerpt(self.source_id)}"


def fixed_topics(group: Group, stream: Stream) -> list[str]:
    """Those that the configuration fixes. A name that browsing finds is kept off them when it is found."""
    if "{name}" not in stream.topic:
        return [stream.topic]
    return [stream.topic.replace("{name}", spec.name) for spec in group.nodes if not isinstance(spec.target, Subtree)]


class BrowsedNames:
    """Grants browsed names as a running bridge does, for a command that publishes nothing."""

    def __init__(self, config: Config) -> None:
        self._brokers = BrokerTopics(config)
        self._owners = {  # by broker and topic
            self._brokers.key(stream.broker, topic): (source.id, group.id, stream)
            for source in config.own_sources()
            for group in source.groups
            for stream in group.streams
            if stream.owns_topics
            for topic in fixed_topics(group, stream)
        }

    def claim(self, source_id: str, group: Group, name: str) -> bool:
        """Returns False if the name would retain on another stream's topic, or on a status topic."""
        keys = {
            stream: self._brokers.key(stream.broker, stream.topic.replace("{name}", name))
            for stream in group.streams
            if stream.retains_by_name
        }
        if not self._brokers.status.isdisjoint(keys.values()):
            return False
        wanted = {key: (source_id, group.id, stream) for stream, key in keys.items() if stream.owns_topics}
        if any(self._owners.get(topic, owner) != owner for topic, owner in wanted.items()):
            return False
        self._owners.update(wanted)
        return True


def on_status_topics(retainers: Sequence[Retainer], brokers: BrokerTopics) -> Iterator[tuple[KeyPath, str]]:
    """One finding at most for each."""
    status = sorted(brokers.status)
    for retainer in retainers:
        broker, start = retainer.start(brokers)
        # Only a status topic with this start can be met, which spares a fleet the listing of every topic.
        place = bisect_left(status, (broker, start))
        if place == len(status) or not status[place][1].startswith(start):
            continue
        if topic := next((topic for topic in retainer.topics() if brokers.is_status(broker, topic)), None):
            text = f"{retainer} would retain on {excerpt(topic)}, which is a status topic"
            yield retainer.place, f"{text}; change the topic, the node's name or status_prefix"


def shared_topics(retainers: Sequence[Retainer], brokers: BrokerTopics) -> Iterator[tuple[KeyPath, str]]:
    """One finding at most for each. Formats that only pass `retain` on to the broker may share among themselves."""
    for alike in _with_common_start(retainers, brokers):
        if len(alike) == 1 or not any(each.stream.owns_topics for each in alike):
            continue
        taken: dict[str, Retainer] = {}
        for retainer in sorted(alike, key=lambda each: not each.stream.owns_topics):
            topics = retainer.topics()
            if shared := next((topic for topic in topics if topic in taken), None):
                other = taken[shared]
                text = f"{retainer} would retain on {excerpt(shared)}, as {other} does"
                if other.stream.broker != retainer.stream.broker:
                    text += f" ({other.stream.broker} and {retainer.stream.broker} have one address)"
                yield retainer.place, f"{text}; change one of the topics, or the node's name"
            elif retainer.stream.owns_topics:
                taken.update(dict.fromkeys(topics, retainer))


def _with_common_start(retainers: Sequence[Retainer], brokers: BrokerTopics) -> Iterator[list[Retainer]]:
    """Only these can meet, which spares a fleet the listing of every topic."""
    alike: list[Retainer] = []
    for retainer in sorted(retainers, key=lambda each: each.start(brokers)):
        broker, start = retainer.start(brokers)
        first_broker, first_start = (alike[0] if alike else retainer).start(brokers)
        if broker != first_broker or not start.startswith(first_start):
            yield alike
            alike = []
        alike.append(retainer)
    if alike:
        yield alike
