"""The running sources, kept in step with the configuration."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from opcua2mqtt.app.source_store import SourceFiles
from opcua2mqtt.config import Config, Source
from opcua2mqtt.config.broker_topics import BrokerTopics
from opcua2mqtt.opcua.source import SourceReader
from opcua2mqtt.status import SourceStatus, Status
from opcua2mqtt.stream import Destination, GroupWriter, Writers

if TYPE_CHECKING:
    from opcua2mqtt.sparkplug.device import Device


@dataclass(slots=True)
class _Running:
    """One source with its reader, and a writer for each group."""

    source: Source
    status: SourceStatus
    writers: dict[str, GroupWriter] = field(default_factory=dict)
    reader: SourceReader = field(init=False)
    task: "asyncio.Task[None]" = field(init=False)


class Sources:
    """Starts, edits and stops sources, and joins each group's reader to its writer."""

    def __init__(
        self,
        tasks: asyncio.TaskGroup,
        config: Config,
        status: Status,
        destination: Destination,
        on_start: Callable[[SourceStatus], None],
        on_all_failed: Callable[[], None],
        devices: "dict[str, Device] | None" = None,
    ) -> None:
        """`devices` is kept filled with the sources that publish Sparkplug."""
        self._devices = {} if devices is None else devices
        self._tasks = tasks
        self._status = status
        self._destination = destination
        self._state_dir: Path | None = config.state_dir if destination.durable else None
        self._on_start = on_start
        self._on_all_failed = on_all_failed
        own = config.own_sources()
        others = {source.id for source in config.sources} - {source.id for source in own}
        self.broker_topics = BrokerTopics(config)
        self._writers = Writers(
            destination, own, config.shard, spawn=tasks.create_task, of_other_shards=others, brokers=self.broker_topics
        )
        self._writers.warn_of_removed_brokers(config.all_brokers)
        self._running: dict[str, _Running] = {}
        self._stores: dict[str, SourceFiles] = {}  # each outlasts its readers, so that their writes stay in order

    @property
    def all_failed(self) -> bool:
        tasks = [running.task for running in self._running.values()]
        return bool(tasks) and all(task.done() and not task.cancelled() for task in tasks)

    async def apply(self, sources: Sequence[Source], *, retry_failed: bool = False) -> None:
        """A source keeps its session if only its groups have changed."""
        wanted = {source.id: source for source in sources}
        ending = [
            source_id
            for source_id, running in self._running.items()
            if source_id not in wanted
            or running.source.config != wanted[source_id].config
            or (retry_failed and running.reader.was_refused)
        ]
        for source_id in ending:
            self._running[source_id].reader.leave_session = False
        await self._stop(ending)
        for source_id in ending:
            self._devices.pop(source_id, None)
        if retry_failed:
            for kept in self._running.values():
                kept.reader.forgive()
        for source_id in self._status.sources.keys() - wanted.keys():
            self._status.sources.pop(source_id).enter("stopped")
            del self._stores[source_id]
        for source in sources:
            running = self._running.get(source.id)
            if running is None:
                self._start(source)
                continue
            if running.source != source:
                self._configure_groups(running, source)
            running.reader.edit(source)  # if it is unchanged, a name that it browsed may still have to give way
        self._writers.clear_unused_topics()
        self._check()

    async def stop(self) -> None:
        await self._stop(list(self._running))
        self._writers.stop()

    def broker_connected(self, broker: str) -> None:
        self._writers.broker_connected(broker)

    def _start(self, source: Source) -> None:
        running = _Running(source, SourceStatus(source.id, source.config.endpoint))
        self._status.sources[source.id] = running.status
        self._configure_groups(running, source)
        self._on_start(running.status)
        store = self._stores.setdefault(source.id, SourceFiles(source.id, self._destination, self._state_dir))
        running.reader = SourceReader(source, lambda group: running.writers[group.id], store, running.status)
        running.task = self._tasks.create_task(running.reader.run())
        running.task.add_done_callback(lambda _: self._check())
        self._running[source.id] = running

    def _configure_groups(self, running: _Running, source: Source) -> None:
        status = running.status
        running.source = source
        for group_id in running.writers.keys() - {group.id for group in source.groups}:
            self._writers.close(source.id, group_id)
            del running.writers[group_id]
        for group in source.groups:
            if group.id in running.writers:
                running.writers[group.id].configure(source, group)
            else:
                group_status = status.add_group(group.id, group.mode)
                running.writers[group.id] = self._writers.open(source, group, status, group_status)
        if source.id in self._devices or any(group.keeps_types for group in source.groups):
            from opcua2mqtt.app.edge_node import update_device

            update_device(self._devices, source.id, running.writers)
        status.groups = {group.id: status.groups[group.id] for group in source.groups}
        status.group_changed()

    def _check(self) -> None:
        if self.all_failed:
            self._on_all_failed()

    async def _stop(self, source_ids: list[str]) -> None:
        tasks = [self._running[source_id].task for source_id in source_ids]
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)
        await asyncio.gather(*(writer.stop() for each in source_ids for writer in self._running[each].writers.values()))
        for source_id in source_ids:
            for group_id in self._running.pop(source_id).writers:
                self._writers.close(source_id, group_id)
