"""What each part says about itself.

It is output only: the parts write it, and only probes, metrics, the page and the status topics read it.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Literal

from opcua2mqtt.model import AlarmList, TagTable, now_us

SourceState = Literal["connecting", "streaming", "dropping", "failed", "stopped"]
BrokerState = Literal["connecting", "connected", "stopped"]
WillKind = Literal["retained", "unretained", "none"]
GapState = Literal["declared", "filling", "filled", "partly_filled"]

LISTED_GAPS = 20
LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 60.0, 3600.0)


def _nobody() -> None:
    """Stands in until someone listens for changes."""


@dataclass(slots=True)
class PartStatus:
    """What a source, a broker and the outbox all have: a last error, which stays after the part has recovered."""

    _last_error: str | None = field(default=None, init=False)
    last_error_us: int = field(default=0, init=False)  # when it was last set

    @property
    def last_error(self) -> str | None:
        return self._last_error

    @last_error.setter
    def last_error(self, text: str | None) -> None:
        self._last_error = text
        self.last_error_us = now_us()


@dataclass(slots=True)
class StreamStatus:
    """One entry of a group's `publish`."""

    broker: str
    format: str
    topic: str
    waiting: int = 0  # messages in the outbox
    dropping: str | None = None  # why it loses readings now
    messages: int = 0
    dropped_messages: int = 0
    gaps: int = 0
    changed: Callable[[], None] = _nobody  # to be called when `dropping` changes


@dataclass(frozen=True, slots=True)
class GapStatus:
    """A gap, and what has become of it."""

    group: str
    from_us: int
    to_us: int
    cause: str
    state: GapState
    unfilled: tuple[str, ...] = ()  # the first of the tags for which some of it cannot be had
    unfilled_count: int = 0


@dataclass(slots=True)
class GroupStatus:
    """One group of a source. The unnamed group has the id ""."""

    id: str
    mode: str
    streaming: bool = False
    reason: str | None = None  # why it has stopped while the source's session goes on
    values: int = 0
    gaps: int = 0
    events: int = 0  # less those that were filtered out, and a refresh's repeats
    alarms: AlarmList | None = None  # only with mode: events
    tags: TagTable = field(default_factory=TagTable)  # replaced with each new set of handles
    refused: dict[str, str] = field(default_factory=dict)  # the status's name, by tag name
    reasons: dict[str, str] = field(default_factory=dict)  # why a refused tag was not found, by tag name
    appeared: list[str] = field(default_factory=list)  # at the last change of the set of nodes
    vanished: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # those of the vanished that no edit has removed
    revised: list[str] = field(default_factory=list)  # sentences on what the server granted in place of what we asked
    streams: list[StreamStatus] = field(default_factory=list)
    history: list[StreamStatus] = field(default_factory=list)  # the streams that carry the history of those
    last_gaps: list[GapStatus] = field(default_factory=list)  # oldest first
    unfilled_us: int = 0  # the time whose history is still to be read
    changed: Callable[[], None] = _nobody  # to be called after a change that the status topic shows

    @property
    def dropping(self) -> str | None:
        return next((stream.dropping for stream in self.streams if stream.dropping), None)

    def qualified(self, name: str) -> str:
        """A tag's name, told apart from those of the source's other groups."""
        return f"{self.id}/{name}" if self.id else name


@dataclass(frozen=True, slots=True)
class ServerStatus:
    """One server of a redundant set, as it was at the last contact."""

    endpoint: str
    in_use: bool
    service_level: int | None
    condition: str | None  # the level in words, or why the last attempt failed; None if it has not been contacted


@dataclass(slots=True)
class SourceStatus(PartStatus):
    """One source. Its counters include groups that have since been removed, so that they never fall."""

    id: str
    endpoint: str  # of the server in use
    state: SourceState = "connecting"
    reason: str | None = None  # why it is not streaming
    since_us: int = field(default_factory=now_us)
    values: int = 0
    bad_values: int = 0
    history_values: int = 0
    messages: int = 0
    dropped_values: int = 0
    dropped_messages: int = 0
    gaps: int = 0
    reconnects: int = 0
    servers: list[ServerStatus] = field(default_factory=list)  # empty without backup_endpoints
    server_reason: str | None = None  # why that one is in use
    server_changes: int = 0
    session_revised: list[str] = field(default_factory=list)
    certificate_expiry: dict[str, float] = field(default_factory=dict)  # Unix time, by "client", "server" or "user"
    groups: dict[str, GroupStatus] = field(default_factory=dict)
    changed: Callable[[], None] = _nobody  # to be called after a change that the status topic shows

    @property
    def reading(self) -> bool:
        """Whether values come from the server, whatever then becomes of them."""
        return self.state in ("streaming", "dropping")

    @property
    def tag_count(self) -> int:
        return sum(len(group.tags) for group in self.groups.values())

    @property
    def last_gaps(self) -> list[GapStatus]:
        gaps = [gap for group in self.groups.values() for gap in group.last_gaps]
        return sorted(gaps, key=lambda gap: gap.to_us)[-LISTED_GAPS:]

    @property
    def refused_count(self) -> int:
        return sum(len(group.refused) for group in self.groups.values())

    @property
    def refused(self) -> Iterator[tuple[str, str]]:
        return ((group.qualified(name), why) for group in self.groups.values() for name, why in group.refused.items())

    @property
    def appeared(self) -> list[str]:
        return [group.qualified(name) for group in self.groups.values() for name in group.appeared]

    @property
    def vanished(self) -> list[str]:
        return [group.qualified(name) for group in self.groups.values() for name in group.vanished]

    @property
    def missing(self) -> list[str]:
        return [group.qualified(name) for group in self.groups.values() for name in group.missing]

    @property
    def revised(self) -> list[str]:
        sentences = list(self.session_revised)
        for group in self.groups.values():
            sentences += [f"{group.id}: {sentence}" if group.id else sentence for sentence in group.revised]
        return sentences

    @property
    def redundancy(self) -> dict[str, object]:
        """What the status topic and the page add for a redundant set."""
        if not self.servers:
            return {}
        return {"endpoint": self.endpoint, "server_reason": self.server_reason, "servers": [*map(asdict, self.servers)]}

    def is_streaming(self, group: GroupStatus) -> bool:
        """Whether that group's values are current."""
        return self.reading and group.streaming

    def add_group(self, group_id: str, mode: str) -> GroupStatus:
        self.groups[group_id] = GroupStatus(group_id, mode, changed=self.group_changed)
        return self.groups[group_id]

    def enter(self, state: SourceState, reason: str | None = None) -> bool:
        """Returns whether this is news, so that callers log changes and not repeats."""
        if state == "streaming":
            reason = next((group.dropping for group in self.groups.values() if group.dropping), None)
            state = "dropping" if reason else "streaming"
        if (state, reason) == (self.state, self.reason):
            return False
        if state != self.state:
            self.since_us = now_us()
        if reason or self.reason:
            self.last_error = reason or self.reason  # one that ends here has lasted until now
        self.state = state
        self.reason = reason
        self.changed()
        return True

    def group_changed(self) -> None:
        if self.reading:
            self.enter("streaming")
        self.changed()


@dataclass(slots=True)
class BrokerStatus(PartStatus):
    """The connection to one broker, and what has been published on it."""

    key: str = "mqtt"  # the broker's place in the configuration, such as "brokers.cloud"
    url: str = ""
    client_id: str = ""
    state: BrokerState = "connecting"
    reason: str | None = None
    denied: dict[str, str] = field(default_factory=dict)  # the broker's reason, by topic
    will: WillKind | None = None  # of the last connection
    will_refusal: str | None = None  # why that is not a retained one, unless status_prefix is off
    published: int = 0
    reconnects: int = 0
    # Seconds from a response's arrival to the broker's acknowledgement. Not cumulative; the last is for the rest.
    latency_counts: list[int] = field(default_factory=lambda: [0] * (len(LATENCY_BUCKETS) + 1))
    latency_sum: float = 0.0

    def count_published(self, latency: float, messages: int = 1) -> None:
        self.published += messages
        self.latency_counts[bisect_left(LATENCY_BUCKETS, latency)] += messages
        self.latency_sum += latency * messages


@dataclass(slots=True)
class OutboxStatus(PartStatus):
    """The outbox, which all brokers share."""

    messages: int = 0
    disk_bytes: int = 0  # the database and its write-ahead log
    max_bytes: int = 0  # buffer.max_size, or less where the disk has less
    oldest_us: int | None = None
    full: bool = False  # whether some stream finds no room
    disk_error: str | None = None  # while the disk refuses to write or to sync


@dataclass(slots=True)
class Status:
    """The whole process."""

    sources: dict[str, SourceStatus] = field(default_factory=dict)
    brokers: dict[str, BrokerStatus] = field(default_factory=dict)  # by name; the default one is "mqtt"
    outbox: OutboxStatus = field(default_factory=OutboxStatus)
    started_us: int = field(default_factory=now_us)
    config_error: str | None = None  # why the last edit of the configuration was not taken
    needs_restart: list[str] = field(default_factory=list)  # edited keys that a reload cannot apply

    @property
    def ready(self) -> bool:
        return not self.problems

    @property
    def problems(self) -> list[str]:
        """Why the bridge is not ready."""
        problems = []
        if self.sources and not any(source.reading for source in self.sources.values()):
            problems.append("no source is streaming")
        if self.outbox.disk_error:
            problems.append("the outbox's disk fails")
        elif self.outbox.full:
            problems.append("the outbox is full")
        for name, broker in self.brokers.items():
            if broker.state != "connected":
                problems.append(f"broker {name} is not connected")
            elif broker.denied:
                problems.append(f"broker {name} denies messages")
        return problems
