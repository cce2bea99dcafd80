"""The event loop as a long-running service needs it."""

import asyncio
import ctypes
import gc
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from opcua2mqtt.status import Status

T = TypeVar("T")

_COLLECT_EVERY = 20.0
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it


class _DaemonThreads(ThreadPoolExecutor):
    """A name lookup or a TLS handshake that hangs cannot be cancelled, and must not hold up the exit."""

    def submit(self, work: Callable[..., T], /, *arguments: Any, **options: Any) -> "Future[T]":
        future: Future[T] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work(*arguments, **options))
                except BaseException as error:  # noqa: BLE001 (whoever waits for the result gets it)
                    future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return future


async def collect_after_reconnects(status: Status) -> None:
    """An ended connection leaves reference cycles, and a steady data path hardly ever sets off the collector."""
    collected_at = 0
    while True:
        await asyncio.sleep(_COLLECT_EVERY)
        reconnects = sum(each.reconnects for each in status.brokers.values())
        reconnects += sum(each.reconnects for each in status.sources.values())
        if reconnects != collected_at:
            collected_at = reconnects
            gc.collect()
            if _malloc_trim:  # catching up leaves holes in the heap, which glibc would keep for ever
                _malloc_trim(0)


def run_loop(main: Coroutine[Any, Any, T]) -> T:
    # What exists now lives as long as the process, so the collector need not look at it again and again.
    gc.freeze()
    gc.set_threshold(20_000)
    # While a thread computes, the loop waits this long for the interpreter after each of its system calls.
    sys.setswitchinterval(0.0005)
    with asyncio.Runner() as runner:
        runner.get_loop().set_default_executor(_DaemonThreads())
        return runner.run(main)
