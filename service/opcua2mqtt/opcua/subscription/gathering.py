"""Which sessions' responses may wait for each other. No I/O.

A small response costs several times as much after a pause as right after another, because the code has left the CPU's
caches and the process has to be woken for it. So where such responses are frequent, they are read together on a common
beat, and their messages share a write to the broker.

- Nothing waits in a bridge with few sources, since it would wait alone.
- Nothing waits for longer than a tenth of its source's shortest publishing interval.
"""

from opcua2mqtt.opcua.wire.beat import BEAT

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

    def may_wait(self, session: object) -> bool:
        return self._cycles_a_second >= _WORTH_IT and session in self._intervals


GATHERING = Gathering()  # there is one for the process, as there is one beat
