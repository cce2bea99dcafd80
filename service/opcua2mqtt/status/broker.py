"""The status of the connection to a broker."""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Literal

from opcua2mqtt.status.part import PartStatus

BrokerState = Literal["connecting", "connected", "stopped"]
WillKind = Literal["retained", "unretained", "none"]
LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 60.0, 3600.0)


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
