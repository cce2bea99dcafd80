"""How the task that feeds a connection waits, between two turns and at the end."""

import asyncio
from contextlib import suppress

import aiomqtt

from opcua2mqtt.mqtt.connection import Connection
from opcua2mqtt.mqtt.window import Window

_LONGEST_REST = 2.0  # seconds; a status message that was throttled is repeated at a turn
_LEAVE_TIMEOUT = 1.0  # seconds for the last messages
_LEAVE_TIMEOUT_AT_MAX_RATE = 4.0


class Waiter:
    """Waits until `wake` is set, or a window's next turn has come. It is kept across reconnections."""

    def __init__(self, wake: asyncio.Event, *, has_max_rate: bool) -> None:
        self._wake = wake
        self._leave_timeout = _LEAVE_TIMEOUT_AT_MAX_RATE if has_max_rate else _LEAVE_TIMEOUT
        self._timer: asyncio.TimerHandle | None = None

    async def catch_up_before_leaving(self, connection: Connection, window: Window) -> bool:
        """Waits only briefly. Returns whether the broker has taken everything."""
        with suppress(aiomqtt.MqttError, TimeoutError):
            async with asyncio.timeout(self._leave_timeout):
                await self.catch_up(connection, window)
                return True
        return False

    async def catch_up(self, connection: Connection, window: Window) -> None:
        """Until the broker has taken everything in the window. Raises MqttError if the connection ends first."""
        while True:
            self._wake.clear()
            connection.raise_if_ended()
            window.flush()
            if window.caught_up:
                return
            await self.wait(window)

    async def wait(self, window: Window, *, idle: bool = False) -> None:
        """`idle` says that the caller has nothing waiting, and so no timers of its own that are urgent."""
        if self._wake.is_set():
            await asyncio.sleep(0)
            return
        loop = asyncio.get_running_loop()
        # Waking up costs as much as 300 values do, so with nothing to watch over it is left until the next ping.
        resting = idle and window.caught_up
        due = loop.time() + (min(window.liveness.until_ping, _LONGEST_REST) if resting else window.next_turn)
        # An earlier turn does no harm, and a new timer for each window of packets would cost as much as two of them.
        if resting or self._timer is None or self._timer.when() > due:
            if self._timer:
                self._timer.cancel()
            self._timer = loop.call_at(due, self._take_turn)
        await self._wake.wait()

    def _take_turn(self) -> None:
        self._timer = None
        self._wake.set()
