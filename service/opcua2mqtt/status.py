"""What each part says about itself. The parts write it; probes, metrics, the page and status topics read it."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from opcua2mqtt.model import now_us
from opcua2mqtt.tags import TagTable

SourceState = Literal["connecting", "streaming", "failed", "stopped"]
BrokerState = Literal["connecting", "connected", "stopped"]
WillKind = Literal["retained", "unretained", "none"]

LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 60.0, 3600.0)


def _nobody() -> None:
    """Stands in until someone listens for changes."""


@dataclass(slots=True)
class SourceStatus:
    id: str
    endpoint: str
    mode: str
    state: SourceState = "connecting"
    reason: str | None = None  # why it is not streaming
    since_us: int = field(default_factory=now_us)
    last_error: str | None = None  # stays after the source has recovered
    values: int = 0
    bad_values: int = 0
    messages: int = 0
    dropped_values: int = 0
    dropped_messages: int = 0
    gaps: int = 0
    reconnects: int = 0
    refused: dict[str, str] = field(default_factory=dict)  # the status's name, by tag name
    appeared: list[str] = field(default_factory=list)  # at the last change of the set of nodes
    vanished: list[str] = field(default_factory=list)
    revised: list[str] = field(default_factory=list)  # sentences on what the server granted in place of our wish
    certificate_expiry: dict[str, float] = field(default_factory=dict)  # Unix time, by "client", "server" or "user"
    tags: TagTable = field(default_factory=TagTable)  # replaced with each new set of handles
    changed: Callable[[], None] = _nobody  # to be called after a change that the status topic shows

    def enter(self, state: SourceState, reason: str | None = None) -> bool:
        """Returns whether this is news, so that callers log changes and not repeats."""
        if (state, reason) == (self.state, self.reason):
            return False
        if state != self.state:
            self.since_us = now_us()
        self.state, self.reason = state, reason
        self.last_error = reason or self.last_error
        self.changed()
        return True


@dataclass(slots=True)
class BrokerStatus:
    """The connection to one broker, and what has been published on it."""

    key: str = "mqtt"  # the broker's place in the configuration, such as "brokers.cloud"
    url: str = ""
    client_id: str = ""
    state: BrokerState = "connecting"
    reason: str | None = None
    last_error: str | None = None
    denied: dict[str, str] = field(default_factory=dict)  # the broker's reason, by topic
    will: WillKind | None = None  # of the last connection
    will_refusal: str | None = None  # why that is not a retained one, unless status_prefix is off
    published: int = 0
    reconnects: int = 0
    # Seconds from a response's arrival to the broker's acknowledgement. Not cumulative; the last is for the rest.
    latency_counts: list[int] = field(default_factory=lambda: [0] * (len(LATENCY_BUCKETS) + 1))
    latency_sum: float = 0.0

    def count_published(self, latency: float) -> None:
        self.published += 1
        self.latency_counts[bisect_left(LATENCY_BUCKETS, latency)] += 1
        self.latency_sum += latency


@dataclass(slots=True)
class OutboxStatus:
    messages: int = 0
    disk_bytes: int = 0  # the database and its write-ahead log
    max_bytes: int = 0  # buffer.max_size, or less where the disk has less
    oldest_us: int | None = None
    full: bool = False
    last_error: str | None = None


@dataclass(slots=True)
class Status:
    sources: dict[str, SourceStatus] = field(default_factory=dict)
    broker: BrokerStatus = field(default_factory=BrokerStatus)
    outbox: OutboxStatus = field(default_factory=OutboxStatus)
    started_us: int = field(default_factory=now_us)
    config_error: str | None = None  # why the last edit of the configuration was not taken
    needs_restart: list[str] = field(default_factory=list)  # edited keys that a reload cannot apply

    @property
    def ready(self) -> bool:
        reading = not self.sources or any(source.state == "streaming" for source in self.sources.values())
        return reading and self.broker.state == "connected" and not self.broker.denied
