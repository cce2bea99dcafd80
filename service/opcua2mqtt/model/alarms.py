"""The conditions that a server retains, each as its newest event (Part 9, 4.5 and 5.5.7). No I/O.

- An alarm is known by its id and its branch. An event with `retain` puts it on the list, and one without takes it off.
- The list is `complete` from the end of a refresh until something may have been missed.
- A refresh removes the alarms that it does not repeat, but only from a list that is in doubt. Some servers leave out
  branches, and show us the refreshes of other clients.
- Events may come during a refresh, and count as its repeats do.
- Past the limits, new alarms are not kept, and the list stays in doubt until a refresh has fitted.
"""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import orjson

from opcua2mqtt.model.events import Event

MAX_KEPT = 50_000
MAX_KEPT_BYTES = 32 * 1024 * 1024
MAX_LISTED = 1000
MAX_LISTED_BYTES = 1024 * 1024

_Key = tuple[str, str | None]


class _Alarm(NamedTuple):
    """One entry. Its first fields are its rank."""

    active: bool
    severity: int
    ts_us: int
    json: bytes
    identity: int  # of its event


class Listing(NamedTuple):
    """The most urgent alarms, first to last, as JSON."""

    alarms: list[bytes]
    omitted: int


class AlarmList:
    """One group's alarms. It outlives connections, but not the process."""

    def __init__(self, changed: Callable[[], None] = lambda: None) -> None:
        """`changed` is called after each change of what is shown."""
        self.complete = False
        self.settled = False  # whether a first refresh has ended or failed; until then the list says nothing
        self.overfull = False  # whether an alarm was turned away since the last refresh began
        self.active = 0  # how many are
        self._changed = changed
        self._alarms: dict[_Key, _Alarm] = {}
        self._bytes = 0
        self._unconfirmed: set[_Key] | None = None  # during a refresh: those that it has yet to repeat

    def __len__(self) -> int:
        return len(self._alarms)

    @property
    def has_room(self) -> bool:
        """Enough to make another refresh worth its load on the server."""
        return len(self._alarms) <= MAX_KEPT // 2 and self._bytes <= MAX_KEPT_BYTES // 2

    def knows(self, event: Event) -> bool:
        """Whether this very event is on the list."""
        alarm = self._alarms.get(_key(event))
        return alarm is not None and event.event_id is not None and alarm.identity == _identity(event)

    def update(self, event: Event) -> None:
        """Takes an event that has a condition."""
        assert event.condition is not None
        key = _key(event)
        if self._unconfirmed:
            self._unconfirmed.discard(key)
        if not event.condition.retain:
            self._remove(key)
            return
        json = bytes(memoryview(orjson.dumps(event.as_json())))  # a copy, since orjson's own keeps spare room
        alarm = _Alarm(bool(event.condition.active), event.severity or 0, event.ts_us, json, _identity(event))
        if self._alarms.get(key) == alarm:
            return
        self._remove(key)
        if len(self._alarms) >= MAX_KEPT or self._bytes + len(json) > MAX_KEPT_BYTES:
            self.overfull = True
            self._set_complete(False)
            return
        self._alarms[key] = alarm
        self._bytes += len(json)
        self.active += alarm.active
        self._changed()

    def doubt(self) -> None:
        """Events may have been missed, also those of a refresh that is under way."""
        self._unconfirmed = None
        self._set_complete(False)

    def begin_refresh(self) -> None:
        self._unconfirmed = set() if self.complete else set(self._alarms)
        self.overfull = False

    def end_refresh(self) -> None:
        """It counts for nothing unless all of it has come."""
        if self._unconfirmed is not None:
            for key in self._unconfirmed:
                self._remove(key)
            self._unconfirmed = None
            self._set_complete(not self.overfull)
        self.settle()

    def settle(self) -> None:
        if not self.settled:
            self.settled = True
            self._changed()

    def listing(self, most: int = MAX_LISTED) -> Listing:
        """Active ones come first, then the more severe, then the newer."""
        listed = []
        room = MAX_LISTED_BYTES
        for alarm in heapq.nlargest(most, self._alarms.values()):
            if len(alarm.json) <= room:
                listed.append(alarm.json)
                room -= len(alarm.json)
        return Listing(listed, len(self._alarms) - len(listed))

    def _remove(self, key: _Key) -> None:
        if alarm := self._alarms.pop(key, None):
            self._bytes -= len(alarm.json)
            self.active -= alarm.active
            self._changed()

    def _set_complete(self, complete: bool) -> None:
        if complete != self.complete:
            self.complete = complete
            self._changed()


def _key(event: Event) -> _Key:
    return event.alarm_id, event.condition.branch_id if event.condition else None


def _identity(event: Event) -> int:
    return hash((event.event_id, event.ts_us))
