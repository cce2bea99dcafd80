"""Topics whose messages the broker refuses. They wait in the outbox while the other topics go on."""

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
    first_id: int  # of the oldest message known to be held
    retry_at: float = 0
    backoff: Backoff = field(default_factory=lambda: Backoff(1, _LONGEST_WAIT))


class Denials:
    """A held topic's oldest message is tried now and then. Once one is accepted, the rest follow in order."""

    def __init__(self, status: BrokerStatus) -> None:
        self._status = status
        self._holds: dict[str, _Hold] = {}
        self._due: list[str] = []
        self._none_due_before = math.inf  # there may be a hold for each of 200,000 topics

    def __contains__(self, topic: str) -> bool:
        return topic in self._holds

    def deny(self, topic: str, message_id: int, reason: str, *, retry_now: bool = False) -> None:
        hold = self._holds.setdefault(topic, _Hold(message_id))
        if message_id <= hold.first_id:
            hold.first_id = message_id
            self._retry_in(hold, 0 if retry_now else hold.backoff())
        if self._status.denied.get(topic) != reason and len(self._status.denied) < _MAX_LOGGED:
            log.error("broker.denied", topic=topic, reason=reason, effect="its messages stay in the outbox")
        self._status.denied[topic] = reason
        self._status.last_error = f"{topic}: {reason}"

    def _retry_in(self, hold: _Hold, seconds: float) -> None:
        hold.retry_at = time.monotonic() + seconds
        self._none_due_before = min(self._none_due_before, hold.retry_at)

    def retry_now(self, *, but_not: str) -> None:
        """Every topic, except those that are held for this reason."""
        for topic, hold in self._holds.items():
            if self._status.denied[topic] != but_not:
                self._retry_in(hold, 0)

    def take_due(self) -> tuple[str, int] | None:
        """A topic to try now, with the id of its oldest message."""
        now = time.monotonic()
        if not self._due and now >= self._none_due_before:
            self._due = [topic for topic, hold in reversed(self._holds.items()) if hold.retry_at <= now]
            later = (hold.retry_at for hold in self._holds.values() if hold.retry_at > now)
            self._none_due_before = max(min(later, default=math.inf), now + _LOOK_EVERY)
        while self._due:
            if hold := self._holds.get(topic := self._due.pop()):
                self._retry_in(hold, _LONGEST_WAIT)  # in case no answer comes
                return topic, hold.first_id
        return None

    def put_back(self, topic: str, message_id: int) -> None:
        """It is still due, and has no message before this one."""
        self._holds[topic].first_id = message_id
        self._due.append(topic)

    def move_on(self, topic: str, message_id: int) -> None:
        """The topic has no message before this one."""
        self._holds[topic].first_id = message_id

    def is_trial(self, topic: str, message_id: int) -> bool:
        return topic in self._holds and self._holds[topic].first_id == message_id

    def release(self, topic: str) -> None:
        del self._holds[topic], self._status.denied[topic]
        if len(self._holds) < _MAX_LOGGED:
            log.info("broker.allowed", topic=topic)
