"""The status of a source, which sums up its groups."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Literal

from opcua2mqtt.model import now_us
from opcua2mqtt.status.group import LISTED_GAPS, GapStatus, GroupStatus
from opcua2mqtt.status.part import PartStatus, no_listener

SourceState = Literal["connecting", "streaming", "dropping", "failed", "stopped"]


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
    changed: Callable[[], None] = no_listener  # to be called after a change that the status topic shows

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
