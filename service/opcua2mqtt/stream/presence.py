"""Whether a group is being read, for the streams that tell their subscribers how current their data is.

- A group is `away` once it has not been read for AWAY_AFTER, also from the start on. A shorter break is not told.
- Listeners hear of `present` before the first value that follows is encoded.
- `stopped` is the last state. Listeners hear of it while they can still store messages.
"""

import asyncio
from collections.abc import Callable
from typing import Literal

AWAY_AFTER = 5.0  # seconds

PresenceState = Literal["starting", "present", "away", "stopped"]


class Presence:
    """One group's state as its reader reports it, and the news that a broker has come back. Listeners do not wait."""

    def __init__(self) -> None:
        self.state: PresenceState = "starting"
        self._listeners: list[Callable[[PresenceState], None]] = []
        self._broker_listeners: list[Callable[[str], None]] = []
        self._timer: asyncio.TimerHandle | None = None

    def subscribe(self, listener: Callable[[PresenceState], None]) -> None:
        """It gets each new state."""
        self._listeners.append(listener)

    def subscribe_to_brokers(self, listener: Callable[[str], None]) -> None:
        """It gets the name of a broker that is connected again, and may have forgotten what it retained."""
        self._broker_listeners.append(listener)

    def reading_began(self) -> None:
        self._enter("present")

    def reading_ended(self, seconds_ago: float) -> None:
        if self._timer is None and self.state in ("starting", "present"):
            self._timer = asyncio.get_running_loop().call_later(AWAY_AFTER - seconds_ago, self._enter, "away")

    def stop(self) -> None:
        self._enter("stopped")

    def broker_came_back(self, broker: str) -> None:
        for listener in self._broker_listeners:
            listener(broker)

    def _enter(self, state: PresenceState) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self.state not in (state, "stopped"):
            self.state = state
            for listener in self._listeners:
                listener(state)
