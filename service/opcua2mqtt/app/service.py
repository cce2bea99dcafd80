"""The service. All its tasks are in one group, so that the death of any takes the process down."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack, closing
from pathlib import Path

import structlog

from opcua2mqtt.app.reload import Reloader
from opcua2mqtt.app.runtime import collect_after_reconnects
from opcua2mqtt.app.sinks import OutboxSink, PrintSink, SourceSink
from opcua2mqtt.app.sources import MakeSink, Sources
from opcua2mqtt.app.state import locked_state, service_client_id, session_path
from opcua2mqtt.config import Source
from opcua2mqtt.errors import AuthFailed, BridgeError
from opcua2mqtt.mqtt.publisher import Publisher
from opcua2mqtt.outbox import Outbox
from opcua2mqtt.status import SourceStatus, Status
from opcua2mqtt.web import serve_http

log = structlog.get_logger()


class Service:
    def __init__(self, path: Path | None) -> None:
        """Raises ConfigError."""
        self._status = Status()
        self._reloader = Reloader(path, self._status)
        self._config = self._reloader.started_with
        self._stop = asyncio.Event()

    async def print_messages(self) -> int:
        """Returns the exit code."""
        self._take_signals()
        return await self._read(PrintSink)

    async def publish_messages(self) -> int:
        """Returns the exit code."""
        self._take_signals()
        config, status = self._config, self._status
        async with AsyncExitStack() as stack:
            stack.enter_context(locked_state(config.state_dir))
            try:
                source_ids = [source.id for source in config.own_sources()]
                outbox = stack.enter_context(closing(Outbox(config.state_dir, config.buffer, source_ids, status)))
                status.broker.client_id = service_client_id(config)
            except OSError as error:
                raise BridgeError(f"cannot use state_dir {config.state_dir}: {error}") from None
            status.broker.url = config.mqtt.shown_url
            await stack.enter_async_context(serve_http(config.http, status))
            publisher = Publisher(config.mqtt, outbox, status.broker, status.sources)

            def make_sink(source: Source, source_status: SourceStatus) -> SourceSink:
                publisher.status_topics.watch(source_status)
                return OutboxSink(source, source_status, outbox, session_path(config.state_dir, source.id))

            async with asyncio.TaskGroup() as tasks:
                background = [tasks.create_task(publisher.run()), tasks.create_task(outbox.maintain())]
                exit_code = await self._read(make_sink)
                await publisher.drain(config.shutdown_grace)
                for task in background:
                    task.cancel()
            log.info("bridge.stopped", left_in_outbox=len(outbox))
        return exit_code

    async def _read(self, make_sink: MakeSink) -> int:
        async with asyncio.TaskGroup() as tasks:
            sources = Sources(tasks, self._status, make_sink, self._stop.set)
            await sources.apply(self._config.own_sources())
            log.info("bridge.started", sources=len(self._status.sources))
            reloading = tasks.create_task(self._reloader.run(sources))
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
