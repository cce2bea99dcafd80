"""Which server a source tries next, whether it reads from that one, and when it leaves. No I/O.

- A search tries each server once, in order, and ends at the first healthy one. Failing that it takes the highest level
  above 1, and failing that it begins again. It passes over a server that rests after a failure or for maintenance.
- The server in use goes first after a restart, and once after a lost link, since only there can a gap be avoided.
- While the server in use is healthy, no other is contacted. So the bridge never goes back merely because it could.
- Level 0 is left at once. Any other low level must last before a search begins, and longer after each such move.
- The source ends only when every server has refused it for good, and lately: an old refusal may have been mended.

A source without backups is a set of one, whose level nobody asks for.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence

from opcua2mqtt.errors import AuthFailed, BridgeError, LinkError, PasswordRefused
from opcua2mqtt.model import Instant
from opcua2mqtt.opcua.redundancy.health import HEALTHY, MAINTENANCE, NO_DATA, Health
from opcua2mqtt.opcua.redundancy.server import Server

# All in seconds.
PATIENCE = 2.0  # with a low level. It doubles for each recent move.
SEARCH_AGAIN = 10.0  # while the level stays low and no other is higher
_RECENT = 600.0
_MAX_DOUBLINGS = 5
_MAINTENANCE_REST = 300.0
_LONGEST_MAINTENANCE = 86_400.0
_RETURN_MARGIN = 1.0  # to come early would cost another rest
_GIVEN_UP_REST = 300.0


class PassedOver(LinkError):
    """The server works, but its service level speaks against reading from it."""


class ServerChoice:
    """Chooses among one source's servers, from what it is told about each attempt."""

    def __init__(
        self, servers: Sequence[Server], in_use: Server | None = None, clock: Callable[[], Instant] = Instant.now
    ) -> None:
        self.servers = servers
        self.in_use = in_use  # the one that is being read, or was last
        self.reason = "it was in use before the restart" if in_use else None
        self.changes = 0
        self._clock = clock
        self._reading = False
        self._first = in_use  # goes before the order
        self._tried: set[Server] = set()  # in this search
        self._low_since = math.inf
        self._searched_at = -math.inf
        self._moves: deque[float] = deque(maxlen=_MAX_DOUBLINGS)

    @property
    def _now(self) -> float:
        return self._clock().steady_us / 1e6

    def next_server(self) -> Server | None:
        """The one to connect to, after `wait_for` it. None if all have refused us for good."""
        if all(server.given_up and self.rest_of(server) for server in self.servers):
            return None
        self._first = self._first or self._untried() or self._best()
        if self._first is None:
            self._tried.clear()
            self._first = min(self.servers, key=self.wait_for)
        return self._first

    def rest_of(self, server: Server) -> float:
        return max(server.rests_until - self._now, 0)

    def wait_for(self, server: Server) -> float:
        """Seconds until it may be contacted."""
        return max(self.rest_of(server), server.retry.wait_for_turn(self._clock().wall_us))

    def note_attempt(self, server: Server) -> None:
        server.retry.attempts.attempt_us = self._clock().wall_us
        server.refused = False

    def note_failure(self, server: Server, failure: BridgeError, streamed: float = 0) -> None:
        """`streamed` is for how long the attempt brought values."""
        wait = server.retry.after(failure, server.peer, streamed)
        server.health = None
        server.failure = str(failure)
        server.failures = 1 if server.retry.is_steady(streamed) else server.failures + 1
        server.refused = isinstance(failure, AuthFailed)
        server.given_up = wait is None
        if wait is None:
            # Someone may mend the trust while another server serves. Only a password must not be tried again.
            wait = math.inf if isinstance(failure, PasswordRefused) else _GIVEN_UP_REST
        server.rests_until = max(server.rests_until, self._now + wait)  # it may have announced maintenance just before
        self._first = None
        if self._is_read(server):
            self._stop_reading()
            self._first = server if server.failures == 1 else None
        self._tried.add(server)

    def note_health(self, server: Server, health: Health) -> None:
        server.health = health
        server.given_up = False
        self._tried.add(server)
        if health.level == MAINTENANCE:
            rest = health.returns_in + _RETURN_MARGIN if health.returns_in else _MAINTENANCE_REST
            server.rests_until = self._now + min(rest, _LONGEST_MAINTENANCE)
        if self._is_read(server):
            self._low_since = math.inf if health.level >= HEALTHY else min(self._low_since, self._now)
        elif health.level == NO_DATA:
            server.rests_until = self._now + server.retry.backoff()

    def accepts(self, server: Server, *, resumed: bool) -> bool:
        """After `note_health`. A resumed session holds values, which are worth fetching at any level but 0."""
        self._first = None
        if server.level >= HEALTHY or (resumed and server.level > MAINTENANCE):
            return True
        best = self._best()
        return best is not None and server.level == best.level and self._untried() is None

    def begin_reading(self, server: Server) -> None:
        left = self.in_use
        if left is None:
            healthy = server.level >= HEALTHY
            self.reason = "it is the first healthy server" if healthy else "it has the highest service level"
        elif left is not server:
            self.reason = f"{left.endpoint} was left: {left.condition}"
            self.changes += 1
        self.in_use = server
        server.given_up = False
        server.rests_until = -math.inf
        self._reading = True
        self._first = None
        self._low_since = math.inf
        self._searched_at = -math.inf

    def forgive(self) -> None:
        """Servers that have refused us may be asked again."""
        for server in self.servers:
            if server.refused:
                server.rests_until = -math.inf
                if self._first not in self._tried:  # it was only the one with the shortest wait
                    self._first = None

    # While one server is being read:

    def is_search_due(self) -> bool:
        now = self._now
        patience = PATIENCE * (1 << sum(now - moved < _RECENT for moved in self._moves))
        return now - self._low_since >= patience and now - self._searched_at >= SEARCH_AGAIN

    def begin_search(self) -> None:
        self._tried = {server for server in self.servers if server is self.in_use}
        self._searched_at = self._now

    def next_standby(self) -> Server | None:
        """The next whose level this search has to learn."""
        return None if any(server.level >= HEALTHY for server in self._tried) else self._untried()

    def better_server(self) -> Server | None:
        """The one to move to, by what this search has found."""
        best = self._best()
        level = self.in_use.level if self.in_use else HEALTHY
        return best if best and level < min(best.level, HEALTHY) else None

    def leave(self, better: Server | None = None) -> None:
        """For a better server, or else because the one in use has gone into maintenance."""
        if better:
            self._reading = False  # the search goes on, in case that one fails us
            self._moves.append(self._now)
        else:
            self._stop_reading()
        self._first = better

    def _is_read(self, server: Server) -> bool:
        return self._reading and server is self.in_use

    def _stop_reading(self) -> None:
        self._reading = False
        self._tried.clear()

    def _untried(self) -> Server | None:
        return next((each for each in self.servers if each not in self._tried and not self.rest_of(each)), None)

    def _best(self) -> Server | None:
        usable = [server for server in self.servers if server in self._tried and server.level > NO_DATA]
        return max(usable, key=lambda server: server.level, default=None)
