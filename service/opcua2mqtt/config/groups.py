"""A source as the rest of the program sees it: one session, groups of nodes, and each group's streams.

The short forms of the file end here. `defaults` is merged, `config.nodes` is a group, and `publish` is resolved.
"""

from dataclasses import dataclass, field, replace

from opcua2mqtt.config.events import EventsConfig
from opcua2mqtt.config.publish import SNAPSHOT_FORMATS, SPARKPLUG, Attributes, Format
from opcua2mqtt.config.reading import Mode, SubscribeConfig
from opcua2mqtt.config.source import SourceConfig
from opcua2mqtt.config.trigger import TriggerConfig
from opcua2mqtt.model import NodeSpec

_FASTEST_TRIGGER_PUBLISHING = 0.05  # seconds; few servers grant less


@dataclass(frozen=True)
class Stream:
    """One group's messages in one format to one broker. No two of a group agree in broker, format and topic."""

    broker: str  # a key of Config.all_brokers, or SPARKPLUG for the edge node
    format: Format
    topic: str  # the only placeholders left in it are {subscription} and {name}
    qos: int
    retain: bool
    coalesce: bool
    attributes: Attributes
    fields: tuple[str, ...] = ()  # only with format: tag or state

    @property
    def is_snapshot(self) -> bool:
        return self.format in SNAPSHOT_FORMATS

    @property
    def retains_by_name(self) -> bool:
        return self.retain and "{name}" in self.topic

    @property
    def owns_topics(self) -> bool:
        """Whether what it retains is kept true, and is cleared when it goes."""
        return self.is_snapshot or (self.format == "tag" and self.retain)


@dataclass(frozen=True)
class Group:
    """Nodes that are read in one way, and the streams that carry their values."""

    id: str  # empty for the unnamed group, which is that of `config.nodes`
    mode: Mode
    interval: float | None  # only with mode: poll
    subscribe: SubscribeConfig
    nodes: tuple[NodeSpec, ...] = field(repr=False)
    streams: tuple[Stream, ...]
    trigger: TriggerConfig | None = None  # only with mode: trigger
    events: EventsConfig | None = None  # with mode: events, and only then

    @property
    def is_read_whole(self) -> bool:
        """Whether its values come from Reads of all its nodes. Those can wait for room without holding up others."""
        return self.mode in ("poll", "trigger")

    @property
    def subscribed(self) -> "Group":
        """The group as the server monitors it. Of a triggered group, that is the trigger alone."""
        if self.trigger is None:
            return self
        sampling = self.trigger.sampling_interval
        block = SubscribeConfig.model_construct(
            publishing_interval=max(sampling, _FASTEST_TRIGGER_PUBLISHING), sampling_interval=sampling
        )
        return replace(self, mode="subscribe", subscribe=block, nodes=(self.trigger.node,), streams=(), trigger=None)

    @property
    def keeps_types(self) -> bool:
        """Whether a stream needs each value's own type and exact form, which JSON does not hold."""
        return any(stream.format == SPARKPLUG for stream in self.streams)

    @property
    def publishes_alarm_list(self) -> bool:
        return any(stream.format == "alarms" for stream in self.streams)

    def history_of(self, stream: Stream) -> Stream | None:
        """The stream that carries what this one has missed, if there is one."""
        if self.mode != "subscribe" or self.subscribe.backfill is None or stream.is_snapshot:
            return None
        if stream.format == SPARKPLUG:
            return stream  # its metrics say that they are history
        return replace(stream, topic=f"{stream.topic}/history", retain=False)

    @property
    def names_in_topic(self) -> bool:
        return any("{name}" in stream.topic for stream in self.streams)


@dataclass(frozen=True)
class Source:
    """One OPC UA server, and all that is read on our one session with it. The unnamed group comes first."""

    id: str
    config: SourceConfig
    groups: tuple[Group, ...]
