"""Topics that are held back. Their messages wait in the outbox while the other topics go on.

A held topic's oldest message is sent now and then, as a trial. Once one is accepted, the rest follow in order.
"""

import math
import time
from dataclasses import dataclass, field

import structlog

from opcua2mqtt.backoff import Backoff
from opcua2mqtt.status import BrokerStatus

log = structlog.get_logger()

_MAX_LOGGED = 100
_LONGEST_WAIT = 30.0
_LOOK_EVERY = 0.5


@dataclass(slots=True)
class _Hold:
    """One held topic."""

    first_id: int  # the topic has no message before this one
    retry_at: float = math.inf
    backoff: Backoff = field(default_factory=lambda: Backoff(1, _LONGEST_WAIT))
    logged_reason: str | None = None


class Denials:
    """The held topics of one broker, each with its oldest message and the time of its next trial."""

    def __init__(self, status: BrokerStatus) -> None:
        self._status = status
        self._holds: dict[str, _Hold] = {}
        self._logged = 0  # holds that are in the log
        self._due: list[str] = []
        self._none_due_before = math.inf  # there may be a hold for each of 200,000 topics

    def __contains__(self, topic: str) -> bool:
        return topic in self._holds

    def __len__(self) -> int:
        return len(self._holds)

    def hold(self, topic: str, message_id: int, reason: str) -> None:
        """Holds a topic back from this message on. No trial is planned."""
        self._holds.setdefault(topic, _Hold(message_id))
        self.include(topic, message_id)
        self._status.denied[topic] = reason

    def deny(self, topic: str, message_id: int, reason: str) -> None:
        """Holds a topic back because the broker refused this message, and says so."""
        self.hold(topic, message_id, reason)
        self._status.last_error = f"{topic}: {reason}"
        hold = self._holds[topic]
        if hold.logged_reason != reason and (hold.logged_reason or self._logged < _MAX_LOGGED):
            self._logged += hold.logged_reason is None
            hold.logged_reason = reason
            effect = "its messages stay in the outbox"
            log.error("broker.denied", broker=self._status.key, topic=topic, reason=reason, effect=effect)

    def plan_trial(self, topic: str, *, at_once: bool) -> None:
        hold = self._holds[topic]
        self._retry_in(hold, 0 if at_once else hold.backoff())

    def cancel_trial(self, topic: str) -> None:
        self._holds[topic].retry_at = math.inf

    def hasten_trials(self) -> None:
        """Every trial that is planned becomes due."""
        for hold in self._holds.values():
            if hold.retry_at < math.inf:
                self._retry_in(hold, 0)

    def _retry_in(self, hold: _Hold, seconds: float) -> None:
        hold.retry_at = time.monotonic() + seconds
        self._none_due_before = min(self._none_due_before, hold.retry_at)

    def take_due(self) -> str | None:
        """A topic whose planned trial is due."""
        now = time.monotonic()
        if not self._due and now >= self._none_due_before:
            self._due = [topic for topic, hold in reversed(self._holds.items()) if hold.retry_at <= now]
            later = (hold.retry_at for hold in self._holds.values() if hold.retry_at > now)
            self._none_due_before = max(min(later, default=math.inf), now + _LOOK_EVERY)
        while self._due:
            topic = self._due.pop()
            if (hold := self._holds.get(topic)) and hold.retry_at <= now:
                self._retry_in(hold, _LONGEST_WAIT)  # in case no answer comes
                return topic
        return None

    def first_id(self, topic: str) -> int:
        return self._holds[topic].first_id

    def move_on(self, topic: str, message_id: int) -> None:
        """The topic has no message before this one."""
        self._holds[topic].first_id = message_id

    def holds(self, topic: str, message_id: int) -> bool:
        return topic in self._holds and self._holds[topic].first_id <= message_id

    def include(self, topic: str, message_id: int) -> None:
        """A held topic has this message too, which may be older than the one that was refused."""
        hold = self._holds[topic]
        hold.first_id = min(hold.first_id, message_id)

    def is_trial(self, topic: str, message_id: int) -> bool:
        return topic in self._holds and self._holds[topic].first_id == message_id

    def release(self, topic: str) -> int:
        """Returns the id from which the topic's messages were held."""
        hold = self._holds.pop(topic)
        del self._status.denied[topic]
        if hold.logged_reason:
            self._logged -= 1
            log.info("broker.allowed", broker=self._status.key, topic=topic)
        return hold.first_id
