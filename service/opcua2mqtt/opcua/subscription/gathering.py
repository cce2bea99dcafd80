"""Lets the responses of many slow sources wait for each other. No I/O.

A small response costs several times as much after a pause as right after another, because the code has left the CPU's
caches and the process has to be woken for each step. So where such responses are frequent, they are taken together on
a common beat, and their messages share a write to the broker.

- Nothing waits in a bridge with few sources, since it would wait alone.
- Nothing waits for longer than a tenth of its source's shortest publishing interval.
- A source that is catching up, or is in the middle of a cycle, does not wait.
"""

import math

BEAT = 0.1  # seconds
_SHORTEST_INTERVAL = 10 * BEAT
_WORTH_IT = 4 / BEAT  # cycles a second, of all sources that may wait


class Gathering:
    """The sessions of one process whose responses may wait."""

    def __init__(self) -> None:
        self._intervals: dict[object, float] = {}
        self._cycles_a_second = 0.0

    def note(self, session: object, shortest_interval: float | None) -> None:
        """None is for a session that has no subscription, or has ended."""
        interval = shortest_interval if shortest_interval and shortest_interval >= _SHORTEST_INTERVAL else None
        if interval == self._intervals.get(session):
            return
        if interval:
            self._intervals[session] = interval
        else:
            del self._intervals[session]
        self._cycles_a_second = sum(1 / each for each in self._intervals.values())

    def take_at(self, session: object, now: float, previous_response_at: float) -> float | None:
        """When to take a response that has just come, or None for at once."""
        interval = self._intervals.get(session)
        if self._cycles_a_second < _WORTH_IT or interval is None or now - previous_response_at < interval / 2:
            return None
        return math.ceil(now / BEAT) * BEAT


GATHERING = Gathering()  # there is one for the process, as there is one CPU's worth of caches
