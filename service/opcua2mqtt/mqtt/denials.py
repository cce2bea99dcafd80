"""Topics that are held back. Their messages wait in the outbox while the other topics go on.

A held topic's oldest message is sent now and then, as a trial. Once one is accepted, the rest follow in order.
"""

import math
import time
from dataclasses import dataclass, field

import structlog

from opcua2mqtt.backoff import Backoff
from opcua2mqtt.model import Stored
from opcua2mqtt.status import BrokerStatus

log = structlog.get_logger()

_MAX_LOGGED = 100
_LONGEST_WAIT = 30.0
_LOOK_EVERY = 0.5


@dataclass(slots=True)
class _Hold:
    """One held topic."""

    # By queue, since streams may share a topic: the id before which that queue has no message of it.
    first_ids: dict[int, int] = field(default_factory=dict)
    retry_at: float = math.inf
    backoff: Backoff = field(default_factory=lambda: Backoff(1, _LONGEST_WAIT))
    logged_reason: str | None = None


class Denials:
    """The held topics of one broker, each with its oldest message and the time of its next trial."""

    def __init__(self, status: BrokerStatus, topics: set[str]) -> None:
        """`topics` is kept equal to the held topics, for the outbox to steer by."""
        self._status = status
        self._topics = topics
        self._holds: dict[str, _Hold] = {}
        self._logged = 0  # holds that are in the log
        self._due: list[str] = []
        self._none_due_before = math.inf  # there may be a hold for each of 200,000 topics

    def __contains__(self, topic: str) -> bool:
        return topic in self._holds

    def __len__(self) -> int:
        return len(self._holds)

    def hold(self, message: Stored, reason: str) -> None:
        """Holds a topic back from this message on. No trial is planned."""
        if message.topic not in self._holds:
            self._holds[message.topic] = _Hold()
            self._topics.add(message.topic)
        self.include(message)
        self._status.denied[message.topic] = reason

    def deny(self, message: Stored, reason: str) -> None:
        """Holds a topic back because the broker refused this message, and says so."""
        topic = message.topic
        self.hold(message, reason)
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

    def oldest(self, topic: str) -> tuple[int, int]:
        """The queue and the id at which to look for the topic's oldest message."""
        first_ids = self._holds[topic].first_ids
        queue = min(first_ids, key=first_ids.__getitem__)
        return queue, first_ids[queue]

    def move_on(self, topic: str, queue: int, message_id: int) -> None:
        """This queue has no message of the topic before this one."""
        self._holds[topic].first_ids[queue] = message_id

    def leave_queue(self, topic: str, queue: int) -> bool:
        """This queue has no message of the topic left. Returns whether another may have."""
        first_ids = self._holds[topic].first_ids
        del first_ids[queue]
        return bool(first_ids)

    def holds(self, message: Stored) -> bool:
        hold = self._holds.get(message.topic)
        return hold is not None and hold.first_ids.get(message.queue, math.inf) <= message.id

    def include(self, message: Stored) -> None:
        """A held topic has this message too, which may be older than the one that was refused."""
        first_ids = self._holds[message.topic].first_ids
        first_ids[message.queue] = min(first_ids.get(message.queue, message.id), message.id)

    def is_trial(self, message: Stored) -> bool:
        return message.topic in self._holds and self.oldest(message.topic) == (message.queue, message.id)

    def release(self, topic: str) -> dict[int, int]:
        """Returns, by queue, the id from which the topic's messages were held."""
        hold = self._holds.pop(topic)
        self._topics.remove(topic)
        del self._status.denied[topic]
        if hold.logged_reason:
            self._logged -= 1
            log.info("broker.allowed", broker=self._status.key, topic=topic)
        return hold.first_ids
