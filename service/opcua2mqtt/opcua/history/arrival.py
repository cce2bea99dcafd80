"""Whether a gap's values have reached the server's history yet, since a historian may buffer them. No I/O.

- A history is written in order. So it has all of a gap once it reaches the gap's end, or the tag's live value.
- Some servers stamp an unchanged value anew when they start or are subscribed to, and their history never gets that
  stamp. So a history that still ends with the live value, after the wait, counts as complete.
- The wait is bounded, and counts from the gap's end. So the waits of several gaps do not add up.
"""

import time
from collections.abc import Collection, Iterable, Mapping

from opcua2mqtt.model import TagTable, now_us
from opcua2mqtt.opcua.history.slicing import SECOND, Entry, times_of, whole_ms

PATIENCE = 30.0  # seconds
# For a stamp that a new subscription may have made. A short history forgets its oldest values while we wait.
_SHORT_PATIENCE = 5.0
_NEAR_THE_END = 5 * SECOND
_SHORTEST_PAUSE = 0.5


class Deadlines:
    """Those of one gap, by the steady clock."""

    def __init__(self, to_us: int) -> None:
        self._began = time.monotonic()
        ended = self._began - max(now_us() - to_us, 0) / 1e6
        self.short = ended + _SHORT_PATIENCE
        self.long = ended + PATIENCE
        self.for_live_values = self._began + PATIENCE  # after a restart they come late, however old the gap is

    def pause(self) -> float:
        """Until the next look. The pauses double, and one look falls on each deadline."""
        now = time.monotonic()
        left = [each - now for each in (self.short, self.long, self.for_live_values) if each > now]
        return max(min([now - self._began, *left]), _SHORTEST_PAUSE)


class Arrival:
    """What one server's history has shown of one gap. `start` and `end` are its ticks."""

    def __init__(self, handles: Iterable[int], start: int, end: int, deadlines: Deadlines) -> None:
        self.awaited = set(handles)
        self.missing: set[int] = set()  # those whose history may lack some of the gap
        self.end = end
        self._start = start
        self._deadlines = deadlines
        self._live: dict[int, Entry] = {}  # the first that was seen, since a history that lags never has the newest

    def note_live(self, tags: TagTable) -> None:
        """Before each look. A tag that has not changed since the gap began needs none."""
        batch = tags.keyframe(self.awaited - self._live.keys())
        for handle, ticks, value in zip(batch.handles, times_of(batch, self.end), batch.values, strict=True):
            self._live[handle] = Entry(ticks, value)
            if ticks < self._start:
                self.awaited.remove(handle)

    def note_newest(self, newest: Mapping[int, Entry | None], monitored: Collection[int]) -> None:
        """How far each history reaches that may have entries, if known. `monitored` has those with live values."""
        now = time.monotonic()
        for handle in list(self.awaited):
            if handle in newest:
                is_complete, from_when = self._judge(handle, newest[handle], is_monitored=handle in monitored)
            else:  # then it does not reach back to the gap's start either
                is_complete, from_when = False, 0
            if now >= from_when:
                self.awaited.remove(handle)
                if not is_complete:
                    self.missing.add(handle)

    def give_up(self) -> None:
        self.missing |= self.awaited
        self.awaited = set()

    def _judge(self, handle: int, newest: Entry | None, *, is_monitored: bool) -> tuple[bool, float]:
        """Whether it counts as complete if nothing changes, and until when a change is waited for."""
        live = self._live.get(handle)
        deadlines = self._deadlines
        if newest is None:
            return False, deadlines.long
        if newest.ticks >= whole_ms(min(live.ticks, self.end) if live else self.end):
            return True, 0
        if live is None:
            return False, deadlines.for_live_values if is_monitored else deadlines.long
        if newest.value != live.value:
            return False, deadlines.long
        return True, deadlines.short if live.ticks >= self.end - _NEAR_THE_END else deadlines.long
