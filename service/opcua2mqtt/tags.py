"""A source's tags by handle, with the last value of each."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from opcua2mqtt.model import Batch, Tag, now_us


class Reading(NamedTuple):
    tag: Tag
    value: Any
    status: int
    unsupported: str | None
    received_us: int  # 0 while no value has come


class TagTable:
    """A handle is never given to another tag, because values that carry it may still be on their way."""

    def __init__(self) -> None:
        self.tags: list[Tag] = []
        self.names: list[str] = []
        self.retired: set[int] = set()
        self._values: list[Any] = []
        self._source_ticks: list[int] = []
        self._server_ticks: list[int] = []
        self._received_us: list[int] = []
        self._statuses: dict[int, int] = {}
        self._unsupported: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self.tags) - len(self.retired)

    def add(self, tag: Tag) -> int:
        self.tags.append(tag)
        self.names.append(tag.name)
        self._values.append(None)
        for column in (self._source_ticks, self._server_ticks, self._received_us):
            column.append(0)
        return len(self.tags) - 1

    def adopt(self, tags: Sequence[Tag]) -> list[int]:
        """Makes these the current tags and returns their handles. One with a known name and node keeps its own."""
        known = {(tag.name, tag.node_id): handle for handle, tag in enumerate(self.tags)}
        handles = []
        for tag in tags:
            handle = known.get((tag.name, tag.node_id))
            if handle is None:
                handle = self.add(tag)
            self.tags[handle] = tag
            handles.append(handle)
        self.retired = set(range(len(self.tags))).difference(handles)
        for handle in self.retired:
            self._received_us[handle] = 0
        return handles

    def handles(self) -> Iterator[int]:
        return (handle for handle in range(len(self.tags)) if handle not in self.retired)

    def remember(self, batch: Batch) -> None:
        handles, now = batch.handles, batch.received_us
        values, sources, servers, received = self._values, self._source_ticks, self._server_ticks, self._received_us
        for handle, value, source, server in zip(
            handles, batch.values, batch.source_ticks, batch.server_ticks, strict=True
        ):
            values[handle] = value
            sources[handle] = source
            servers[handle] = server
            received[handle] = now
        _remember_sparse(self._statuses, batch.statuses, batch)
        _remember_sparse(self._unsupported, batch.unsupported, batch)

    def forget(self) -> None:
        """The last values can no longer be taken for the current ones."""
        self._received_us = [0] * len(self.tags)

    def has_value(self, handle: int) -> bool:
        return bool(self._received_us[handle])

    def reading(self, handle: int) -> Reading:
        tag = self.tags[handle]
        status = self._statuses.get(handle, tag.status)
        return Reading(tag, self._values[handle], status, self._unsupported.get(handle), self._received_us[handle])

    def keyframe(self, subscription_id: int) -> Batch:
        """The last value of every tag that has one."""
        everything = Batch(
            range(len(self.tags)),
            self._values,
            self._source_ticks,
            self._server_ticks,
            self._statuses,
            self._unsupported,
            now_us(),
            subscription_id,
            keyframe=True,
        )
        return everything.take([handle for handle in self.handles() if self._received_us[handle]])


def _remember_sparse(by_handle: dict[int, Any], by_position: dict[int, Any], batch: Batch) -> None:
    handles = batch.handles
    if by_handle:
        for handle in by_handle.keys() & handles:
            del by_handle[handle]
    if by_position:
        last = dict(zip(handles, range(len(handles)), strict=True))
        by_handle.update((handles[i], mark) for i, mark in by_position.items() if last[handles[i]] == i)
