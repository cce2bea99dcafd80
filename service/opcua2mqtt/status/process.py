"""The status of the whole process, and whether it is ready."""

from dataclasses import dataclass, field

from opcua2mqtt.model import now_us
from opcua2mqtt.status.broker import BrokerStatus
from opcua2mqtt.status.part import PartStatus
from opcua2mqtt.status.source import SourceStatus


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
