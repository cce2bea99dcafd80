"""Events on their way from a response to a format. The names and the order of the keys are those of the payload."""

from dataclasses import dataclass
from typing import Any

from opcua2mqtt.model.batch import Origin


@dataclass(slots=True)
class Condition:
    """The state of an alarm, or of one of its branches, as one event gives it (Part 9). None is a state it lacks."""

    id: str | None
    name: str | None
    branch_id: str | None
    retain: bool  # whether it still deserves attention
    enabled: bool | None
    active: bool | None
    acked: bool | None
    confirmed: bool | None
    suppressed: bool | None
    limit: str | None
    comment: str | None


@dataclass(slots=True)
class Event:
    """One event. All of it is ready for JSON."""

    event_id: str | None
    event_type: str | None
    source_node: str | None
    source_name: str | None
    severity: int | None
    message: str | None
    ts_us: int
    condition: Condition | None = None
    fields: dict[str, Any] | None = None  # those that the configuration asks for
    bad_fields: dict[str, int] | None = None  # the status that the server gave in a field's place
    unsupported_fields: dict[str, str] | None = None  # the type that JSON cannot hold
    repeated: bool = False  # whether it comes of a refresh, and is no news

    @property
    def alarm_id(self) -> str:
        """Of an event with a condition: what all events of that alarm share. Not every server gives a ConditionId."""
        assert self.condition is not None
        return self.condition.id or f"{self.source_node} {self.source_name} {self.condition.name}"

    def as_json(self) -> dict[str, Any]:
        body: dict[str, Any] = {
            "event_id": self.event_id,
            "event_type": self.event_type,
            "source_node": self.source_node,
            "source_name": self.source_name,
            "severity": self.severity,
            "message": self.message,
            "ts_us": self.ts_us,
        }
        if self.condition is not None:
            body["condition"] = self.condition
        if self.fields is not None:
            body["fields"] = self.fields
        return body


@dataclass(slots=True)
class EventBatch:
    """The events of one response, in the server's order. It is the sibling of `Batch`."""

    events: list[Event]
    received_us: int
    subscription_id: int | None = None
    origin: Origin = "live"  # also with repeats, which are marked one by one, since news may come between them
    cycle_goes_on: bool = False
