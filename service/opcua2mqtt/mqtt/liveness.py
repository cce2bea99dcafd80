"""Telling a slow link from a dead one. No I/O.

- A position is a count of the bytes written to a connection. A broker reads them in order, so the answer to a packet
  shows that it has read all before it.
- A link is alive while answers come, or while the bytes that the next answer waits for leave this machine. Later bytes
  do not count, since a proxy may go on taking them after the broker is gone.
- A proxy may also take a large packet at once and pass it on slowly, so a packet is given time for its size.
"""

import time
from collections import deque

_PING_EARLY = 0.5  # seconds before the keep-alive is over, as we look only a few times a second
_PING_IF_OWED = 1.0  # seconds without an answer after which a ping shows whether the broker has read the packet
_SLOW_LINK = 10_000  # bytes a second that are allowed for from the start
_SLOWEST_LINK = 500  # bytes a second below which the keep-alive is not made longer
_YOUNG = 60.0  # seconds of a connection in which it sends again what the last one left
_LONGER_FOR = 3600.0
_LONGEST_KEEPALIVE = 0xFFFF


class Liveness:
    """What one connection has written, how far the broker is known to have read it, and when it last showed life."""

    def __init__(self, ping_interval: float, keepalive: float) -> None:
        self.written = 0
        self.confirmed = 0
        self.opened_at = time.monotonic()
        self.answered_at = self.opened_at
        self._ping_interval = ping_interval
        self._keepalive = keepalive
        self._written_at = self.opened_at
        self._pinged_at = self.opened_at
        self._moved_at = self.opened_at
        self._departed = 0  # the position up to which bytes had left this machine at the last look
        self._pings: deque[int] = deque()  # the positions of those that are unanswered

    def wrote(self, size: int) -> None:
        self.written += size
        self._written_at = time.monotonic()

    def pinged(self) -> None:
        """The last bytes written were a PINGREQ."""
        if not self._pings:
            self._pinged_at = time.monotonic()
        self._pings.append(self.written)

    def answered(self, position: int) -> None:
        self.confirmed = max(self.confirmed, position)
        self.answered_at = time.monotonic()

    def ping_answered(self) -> int:
        """Returns the ping's position."""
        position = self._pings.popleft() if self._pings else 0
        self.answered(position)
        return position

    @property
    def until_ping(self) -> float:
        """Seconds for which a connection on which no answer is owed needs no attention."""
        due = min(self._written_at, self.answered_at) + self._ping_interval - _PING_EARLY
        return max(due - time.monotonic(), _PING_EARLY / 2)

    def ping_due(self, *, answer_owed: bool) -> bool:
        now = time.monotonic()
        interval = self._ping_interval - _PING_EARLY
        if now - self._written_at >= interval:
            return True
        return not self._pings and now - self.answered_at >= (min(interval, _PING_IF_OWED) if answer_owed else interval)

    def awaited_bytes(self, oldest_unanswered: int | None) -> int:
        """How much the broker has yet to read before it can give its next answer."""
        next_ping = next((position for position in self._pings if position > self.confirmed), self.written)
        return max(min(next_ping, oldest_unanswered or self.written) - self.confirmed, 0)

    def is_dead(self, awaited_bytes: int, unsent_bytes: int) -> bool:
        now = time.monotonic()
        departed = self.written - unsent_bytes
        if self._departed < departed and self._departed < self.confirmed + awaited_bytes:
            self._moved_at = now
        self._departed = departed
        # Our own process may have stood still, and then the broker has not yet had its chance.
        if not self._pings or now - self._pinged_at < self._keepalive:
            return False
        # Bytes that leave count for less than an answer, since the ping itself is among them.
        silent_since = max(self.answered_at, self._moved_at - self._keepalive)
        return now - silent_since > 2 * self._keepalive + awaited_bytes / _SLOW_LINK


class KeepAlive:
    """The keep-alive to ask for: the configured one, or a longer one where a packet needs longer to cross the link.

    No ping can pass a packet that is under way, and some brokers count only whole packets as a sign of life.
    """

    def __init__(self, configured: int) -> None:
        self._configured = configured
        self._longer = configured
        self._longer_until = 0.0

    @property
    def seconds(self) -> int:
        return self._longer if time.monotonic() < self._longer_until else self._configured

    def timed_out(self, liveness: Liveness, awaited_bytes: int) -> None:
        """A connection ended after a keep-alive without an answer. If it had only just begun, that is no outage."""
        from_the_start = liveness.answered_at - liveness.opened_at < _YOUNG
        if from_the_start and awaited_bytes / _SLOWEST_LINK > self.seconds:
            self._longer = min(2 * self.seconds, _LONGEST_KEEPALIVE)
            self._longer_until = time.monotonic() + _LONGER_FOR
