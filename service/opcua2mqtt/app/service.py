"""The service. All its tasks are in one group, so that the death of any takes the process down."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack, closing
from pathlib import Path

import structlog

from opcua2mqtt.app.brokers import Brokers
from opcua2mqtt.app.reload import Reloader
from opcua2mqtt.app.runtime import collect_after_reconnects
from opcua2mqtt.app.sources import Sources
from opcua2mqtt.app.state import locked_state
from opcua2mqtt.errors import AuthFailed, BridgeError
from opcua2mqtt.outbox import Outbox
from opcua2mqtt.status import Status
from opcua2mqtt.stream import Destination, Printer
from opcua2mqtt.web import serve_http

log = structlog.get_logger()


class Service:
    """`opcua2mqtt run`: starts the parts in order, and stops them in the reverse."""

    def __init__(self, path: Path | None) -> None:
        """Raises ConfigError."""
        self._status = Status()
        self._reloader = Reloader(path, self._status)
        self._config = self._reloader.started_with
        self._stop = asyncio.Event()

    async def print_messages(self) -> int:
        """Returns the exit code."""
        self._take_signals()
        return await self._read(Printer(), None)

    async def publish_messages(self) -> int:
        """Returns the exit code."""
        self._take_signals()
        config = self._config
        async with AsyncExitStack() as stack:
            stack.enter_context(locked_state(config.state_dir))
            try:
                outbox = stack.enter_context(closing(Outbox(config.state_dir, config.buffer, self._status.outbox)))
            except OSError as error:
                raise BridgeError(f"cannot use state_dir {config.state_dir}: {error}") from None
            await stack.enter_async_context(serve_http(config.http, self._status))
            async with asyncio.TaskGroup() as tasks:
                brokers = Brokers(tasks, config, self._status, outbox)
                upkeep = tasks.create_task(outbox.maintain())
                exit_code = await self._read(outbox, brokers)
                await brokers.stop(config.shutdown_grace)
                upkeep.cancel()
            log.info("bridge.stopped", left_in_outbox=len(outbox))
        return exit_code

    async def _read(self, destination: Destination, brokers: Brokers | None) -> int:
        async with asyncio.TaskGroup() as tasks:
            on_start = brokers.watch if brokers else lambda _source: None
            devices = brokers.devices if brokers else None
            sources = Sources(tasks, self._config, self._status, destination, on_start, self._stop.set, devices)
            if brokers:
                brokers.on_connected = sources.broker_connected
            await sources.apply(self._config.own_sources())
            log.info("bridge.started", sources=len(self._status.sources))
            reloading = tasks.create_task(self._reloader.run(sources, brokers))
            collecting = tasks.create_task(collect_after_reconnects(self._status))
            await self._stop.wait()
            exit_code = AuthFailed.exit_code if sources.all_failed else 0
            reloading.cancel()
            collecting.cancel()
            await sources.stop()
        return exit_code

    def _take_signals(self) -> None:
        handlers: dict[int, Callable[[], None]] = {
            signal.SIGTERM: self._stop.set,
            signal.SIGINT: self._stop.set,
            signal.SIGHUP: self._reloader.ask,
        }
        for number, handler in handlers.items():
            asyncio.get_running_loop().add_signal_handler(number, handler)
