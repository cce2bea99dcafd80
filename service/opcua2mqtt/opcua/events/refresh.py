"""When to ask a server to repeat its alarms, and which events are those repeats (Part 9, 5.5.7). No I/O.

- A refresh is due while the list is in doubt, or a stream has lost events. It waits for the server's backlog.
- Each one loads the server and can overflow its queue, so the pause between them grows until one succeeds.
- After one has failed, a list that would fill the queue shows that the next would too, and would push out news. That
  one waits until the list is shorter, or until another loss may have left alarms on it that have ended.
- The repeats come between two markers. Some servers send those only to an item on the Server object. Elsewhere, a
  refresh without them runs from our call until the server has emptied its queue a good while after answering.
- News may come between the repeats. It is told apart by its time.
"""

import math
import time

from opcua2mqtt.model import AlarmList, Event, Instant

FIRST_PAUSE = 1.0  # seconds
LONGEST_PAUSE = 300.0
_PAUSE_WHILE_TOO_MANY = 3600.0
_MARKERS = 2  # they take room in the queue too
# Seconds after the answer.
_UNMARKED_LASTS = 1.0
_START_COMES = 5.0
_END_COMES = 60.0


class Refresh:
    """The refreshes of one subscription on one connection."""

    def __init__(self, alarms: AlarmList) -> None:
        self.expects_markers = True
        self.queue_size = math.inf  # as granted
        self.failures = 0  # refreshes in a row that were granted, and did not all arrive
        self._alarms = alarms
        self._pause = FIRST_PAUSE
        self._not_before = 0.0
        self._too_many_until = 0.0
        self._asking = False
        self._answered: Instant | None = None  # of a refresh whose end has not come
        self._marked = False  # whether its start has
        self._repeats_before_us: float | None = None  # by the server's clock; None outside a refresh

    def is_due(self, *, owed: bool) -> bool:
        """`owed` says that a stream wants the repeats, though the list may be right."""
        alarms = self._alarms
        in_doubt = not alarms.complete and (alarms.has_room or not alarms.overfull)
        is_idle = not (self._asking or self._answered)
        now = time.monotonic()
        cannot_fit = len(alarms) + _MARKERS >= self.queue_size and now < self._too_many_until
        return (owed or in_doubt) and is_idle and not cannot_fit and now >= self._not_before

    def ask(self, complete_us: int) -> None:
        """Every event until that time, by the server's clock, has come."""
        self._asking = True
        self._not_before = time.monotonic() + self._pause
        self._pause = min(2 * self._pause, LONGEST_PAUSE)
        if not self.expects_markers:
            self._alarms.begin_refresh()
        if not self._marked:
            self._repeats_before_us = complete_us

    def answered(self, *, granted: bool) -> None:
        """Its events may have come before the answer, or a loss."""
        self._asking = False
        if not granted:
            self._repeats_before_us = None
            self._alarms.settle()
        elif self._repeats_before_us is not None:
            self._answered = Instant.now()

    def start_marker(self, ts_us: int | None) -> None:
        self.expects_markers = True
        self._marked = True
        self._repeats_before_us = math.inf if ts_us is None else ts_us
        self._alarms.begin_refresh()

    def end_marker(self) -> None:
        self.expects_markers = True
        self._end(whole=self._marked)

    def time_passed(self, complete: Instant) -> None:
        """The server has sent all that it had until then."""
        patience = _END_COMES if self._marked else _START_COMES if self.expects_markers else _UNMARKED_LASTS
        if self._answered and complete.seconds_since(self._answered) >= patience:
            self._end(whole=not self.expects_markers)

    def lost(self) -> None:
        """Events may be missing here. Repeats can still follow, and are known as such until the end."""
        self._alarms.doubt()
        self._too_many_until = 0.0
        self._marked = False

    def is_repeat(self, event: Event) -> bool:
        """For an event with a condition, before the list has it."""
        assert event.condition is not None
        is_old = self._repeats_before_us is not None and event.ts_us < self._repeats_before_us
        return event.condition.retain and (is_old or self._alarms.knows(event))

    def _end(self, *, whole: bool) -> None:
        alarms = self._alarms
        if whole:
            alarms.end_refresh()
        alarms.settle()
        if alarms.complete:
            self._pause = FIRST_PAUSE
            self._not_before = min(self._not_before, time.monotonic() + FIRST_PAUSE)
        self.failures = 0 if alarms.complete else self.failures + 1
        self._too_many_until = time.monotonic() + _PAUSE_WHILE_TOO_MANY if self.failures else 0.0
        self._answered = None
        self._marked = False
        self._repeats_before_us = None
