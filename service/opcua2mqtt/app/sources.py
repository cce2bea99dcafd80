"""The running sources, kept in step with the configuration."""

import asyncio
from collections.abc import Callable, Sequence
from typing import NamedTuple

from opcua2mqtt.app.sinks import SourceSink
from opcua2mqtt.config import Source
from opcua2mqtt.opcua.supervisor import Supervisor
from opcua2mqtt.status import SourceStatus, Status

MakeSink = Callable[[Source, SourceStatus], SourceSink]


class _Running(NamedTuple):
    sink: SourceSink
    supervisor: Supervisor
    task: "asyncio.Task[None]"


class Sources:
    def __init__(
        self, tasks: asyncio.TaskGroup, status: Status, make_sink: MakeSink, none_left: Callable[[], None]
    ) -> None:
        self._tasks, self._status, self._make_sink, self._none_left = tasks, status, make_sink, none_left
        self._running: dict[str, _Running] = {}

    @property
    def all_failed(self) -> bool:
        return {source.state for source in self._status.sources.values()} == {"failed"}

    async def apply(self, sources: Sequence[Source], *, retry_failed: bool = False) -> None:
        """A source keeps its session if only its nodes or its way of publishing have changed."""
        wanted = {source.id: source for source in sources}
        ending = [
            source_id
            for source_id, running in self._running.items()
            if source_id not in wanted
            or not _same_session(running.sink.source, wanted[source_id])
            or (retry_failed and running.task.done())
        ]
        for source_id in ending:
            self._running[source_id].supervisor.leave_session = False
        await self._stop(ending)
        for source_id in self._status.sources.keys() - wanted.keys():
            self._status.sources.pop(source_id).enter("stopped")
        for source in sources:
            running = self._running.get(source.id)
            if running is None:
                self._start(source)
            elif running.sink.source != source:
                running.sink.source = source
                running.supervisor.nodes.edit(source)
        self._check()

    async def stop(self) -> None:
        await self._stop(list(self._running))

    def _start(self, source: Source) -> None:
        status = self._status.sources[source.id] = SourceStatus(source.id, source.config.endpoint, source.config.mode)
        sink = self._make_sink(source, status)
        supervisor = Supervisor(source, sink, status)
        task = self._tasks.create_task(supervisor.run())
        task.add_done_callback(lambda _: self._check())
        self._running[source.id] = _Running(sink, supervisor, task)

    def _check(self) -> None:
        if self.all_failed:
            self._none_left()

    async def _stop(self, source_ids: list[str]) -> None:
        tasks = [self._running[source_id].task for source_id in source_ids]
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)
        for source_id in source_ids:
            del self._running[source_id]


def _same_session(old: Source, new: Source) -> bool:
    return old.config.model_copy(update={"nodes": ()}) == new.config.model_copy(update={"nodes": ()})
