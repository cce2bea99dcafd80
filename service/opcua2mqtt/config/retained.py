"""Keeps streams from retaining on one topic, where each would overwrite or clear what the other keeps true."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from opcua2mqtt.config.groups import Group, Source, Stream
from opcua2mqtt.config.problems import KeyPath, excerpt
from opcua2mqtt.model import Subtree


class Retainer(NamedTuple):
    """A stream that retains, and where it was typed."""

    source_id: str
    group: Group
    stream: Stream
    place: KeyPath

    @property
    def start(self) -> tuple[str, str]:
        """What all of its topics have in common."""
        return self.stream.broker, self.stream.topic.partition("{name}")[0]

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

    def __init__(self, sources: Sequence[Source]) -> None:
        self._owners = {  # by broker and topic
            (stream.broker, topic): (source.id, group.id, stream)
            for source in sources
            for group in source.groups
            for stream in group.streams
            if stream.owns_topics
            for topic in fixed_topics(group, stream)
        }

    def claim(self, source_id: str, group: Group, name: str) -> bool:
        """Returns False if the name would retain on another stream's topic."""
        wanted = {
            (stream.broker, stream.topic.replace("{name}", name)): (source_id, group.id, stream)
            for stream in group.streams
            if stream.owns_topics and not stream.is_snapshot
        }
        if any(self._owners.get(topic, owner) != owner for topic, owner in wanted.items()):
            return False
        self._owners.update(wanted)
        return True


def shared_topics(retainers: Sequence[Retainer]) -> Iterator[tuple[KeyPath, str]]:
    """One finding at most for each. Formats that only pass `retain` on to the broker may share among themselves."""
    for alike in _with_common_start(retainers):
        if len(alike) == 1 or not any(each.stream.owns_topics for each in alike):
            continue
        taken: dict[str, Retainer] = {}
        for retainer in sorted(alike, key=lambda each: not each.stream.owns_topics):
            topics = retainer.topics()
            if shared := next((topic for topic in topics if topic in taken), None):
                text = f"{retainer} would retain on {excerpt(shared)}, as {taken[shared]} does"
                yield retainer.place, f"{text}; change one of the topics, or the node's name"
            elif retainer.stream.owns_topics:
                taken.update(dict.fromkeys(topics, retainer))


def _with_common_start(retainers: Sequence[Retainer]) -> Iterator[list[Retainer]]:
    """Only these can meet, which spares a fleet the listing of every topic."""
    alike: list[Retainer] = []
    for retainer in sorted(retainers, key=lambda each: each.start):
        broker, start = retainer.start
        if alike and not (broker == alike[0].start[0] and start.startswith(alike[0].start[1])):
            yield alike
            alike = []
        alike.append(retainer)
    if alike:
        yield alike
