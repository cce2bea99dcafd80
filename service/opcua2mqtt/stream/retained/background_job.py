"""Work that a stream does beside its reader's commits."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

# Starts a task whose failure ends the process.
Spawn = Callable[[Coroutine[Any, Any, None]], "asyncio.Task[None]"]

_TRY_AGAIN = 0.5  # seconds


class BackgroundJob:
    """Makes attempts, one at a time, until one says that nothing is left to do. It has no task while it is idle."""

    def __init__(self, spawn: Spawn, attempt: Callable[[], Awaitable[bool]]) -> None:
        self._spawn = spawn
        self._attempt = attempt
        self._task: asyncio.Task[None] | None = None
        self._requested = asyncio.Event()
        self._not_before = 0.0

    def request(self, not_before: float = 0) -> None:
        """An attempt begins after this call. `not_before` is by `time.monotonic`, and replaces an earlier one."""
        self._not_before = not_before
        self._requested.set()
        if self._task is None:
            self._task = self._spawn(self._run())

    async def finish(self, seconds: float) -> None:
        """Waits so long at most for the work to be done."""
        if self._task:
            self.request()
            await asyncio.wait([self._task], timeout=seconds)

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()
            self._task = None

    async def _run(self) -> None:
        while self._requested.is_set():
            self._requested.clear()
            if (early := self._not_before - time.monotonic()) > 0:
                await self._pause(early)
            elif not await self._attempt():
                await self._pause(_TRY_AGAIN)
        self._task = None

    async def _pause(self, seconds: float) -> None:
        """A new request ends it."""
        timer = asyncio.get_running_loop().call_later(seconds, self._requested.set)
        try:
            await self._requested.wait()
        finally:
            timer.cancel()
