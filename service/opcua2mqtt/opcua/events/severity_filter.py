"""`min_severity`, which never hides a later change of an alarm that has passed. No I/O.

Servers give a return to normal or an acknowledgement a low severity, so this remembers the alarms that it has let
through. That is stored with each checkpoint, as short digests, and so holds across a restart.

- An alarm that has passed is followed, with its branches, until it has ended and then begins anew below the minimum.
- At a minimum of 0 every alarm passes, and is remembered too, since an edit may raise the minimum while it is open.
- If more are open than can be remembered, all alarms pass, until a refresh finds none left.
"""

import hashlib
from base64 import b64encode

from opcua2mqtt.model import Event

MAX_OPEN = 20_000
MAX_ENDED = 1000
_ALL = "*"


class SeverityFilter:
    """Judges one group's events by their severity, in the server's order."""

    def __init__(self, dumped: str) -> None:
        still_open, _, ended = dumped.partition(";")
        self._open = set(still_open.split())
        self._ended = dict.fromkeys(ended.split())  # the oldest first
        self._dumped: str | None = dumped

    def dump(self) -> str:
        if self._dumped is None:
            self._dumped = f"{' '.join(self._open)};{' '.join(self._ended)}"
        return self._dumped

    def passes(self, event: Event, min_severity: int) -> bool:
        """An event that gives no severity passes."""
        is_severe = event.severity is None or event.severity >= min_severity
        condition = event.condition
        if condition is None:
            return is_severe
        alarm = b64encode(hashlib.blake2b(event.alarm_id.encode(), digest_size=6).digest()).decode()
        is_trunk = condition.branch_id is None
        if is_severe or alarm in self._open:
            if is_trunk and not condition.retain:
                self._end(alarm)
            elif is_trunk or not (alarm in self._open or alarm in self._ended):
                self._begin(alarm)
            return True
        if alarm in self._ended and is_trunk and condition.retain and condition.active:
            del self._ended[alarm]
            self._dumped = None
        return alarm in self._ended or _ALL in self._open

    def none_retained(self) -> None:
        """The server has no alarm left. So those that are open here have ended while we were away."""
        self._open.discard(_ALL)
        for alarm in list(self._open):
            self._end(alarm)
        self._dumped = None

    def _begin(self, alarm: str) -> None:
        if alarm not in self._open:
            self._ended.pop(alarm, None)
            self._open.add(alarm if len(self._open) < MAX_OPEN else _ALL)
            self._dumped = None

    def _end(self, alarm: str) -> None:
        self._open.discard(alarm)
        self._ended[alarm] = None
        if len(self._ended) > MAX_ENDED:
            del self._ended[next(iter(self._ended))]
        self._dumped = None
