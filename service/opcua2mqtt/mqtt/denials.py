"""Topics whose messages the broker refuses. They wait in the outbox while the other topics go on."""

import time
from dataclasses import dataclass, field

import structlog

from opcua2mqtt.backoff import Backoff
from opcua2mqtt.status import BrokerStatus

log = structlog.get_logger()

_MAX_LOGGED = 100
_LONGEST_WAIT = 30.0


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

    def __contains__(self, topic: str) -> bool:
        return topic in self._holds

    def deny(self, topic: str, message_id: int, reason: str) -> None:
        hold = self._holds.setdefault(topic, _Hold(message_id))
        if message_id <= hold.first_id:
            hold.first_id, hold.retry_at = message_id, time.monotonic() + hold.backoff()
        if self._status.denied.get(topic) != reason and len(self._status.denied) < _MAX_LOGGED:
            log.error("broker.denied", topic=topic, reason=reason, effect="its messages stay in the outbox")
        self._status.denied[topic] = reason
        self._status.last_error = f"{topic}: {reason}"

    def due(self) -> list[tuple[str, int]]:
        """The topics to try now, with the id of each one's oldest message."""
        now = time.monotonic()
        return [(topic, hold.first_id) for topic, hold in self._holds.items() if hold.retry_at <= now]

    def move_on(self, topic: str, message_id: int) -> None:
        """The topic has no message before this one."""
        self._holds[topic].first_id = message_id

    def trying(self, topic: str) -> None:
        self._holds[topic].retry_at = time.monotonic() + _LONGEST_WAIT  # in case no answer comes

    def is_trial(self, topic: str, message_id: int) -> bool:
        return topic in self._holds and self._holds[topic].first_id == message_id

    def release(self, topic: str) -> None:
        del self._holds[topic], self._status.denied[topic]
        if len(self._holds) < _MAX_LOGGED:
            log.info("broker.allowed", topic=topic)
