"""Sockets that are read on a common beat, and not as soon as bytes arrive, so that the process is woken less often."""

import asyncio
import selectors
from collections.abc import Callable

BEAT = 0.1  # seconds


class Beat:
    """Watches sockets that the event loop does not. Its timer runs only while there are any."""

    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._timer: asyncio.TimerHandle | None = None

    def add(self, descriptor: int, read: Callable[[], None]) -> None:
        """`read` is called on each beat at which the socket has bytes waiting, or has ended."""
        self._selector.register(descriptor, selectors.EVENT_READ, read)
        if self._timer is None:
            self._start_timer()

    def remove(self, descriptor: int) -> None:
        """Before the socket is closed."""
        self._selector.unregister(descriptor)
        if self._timer and not self._selector.get_map():
            self._timer.cancel()
            self._timer = None

    def _start_timer(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(BEAT, self._read_all)

    def _read_all(self) -> None:
        self._start_timer()
        for key, _ in self._selector.select(0):
            key.data()


COMMON_BEAT = Beat()  # there is one for the process, as there is one CPU's worth of caches
