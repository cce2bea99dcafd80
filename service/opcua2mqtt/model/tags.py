"""A group's tags by handle, with the last value of each."""

import itertools
import marshal
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from opcua2mqtt.model.batch import NO_NATIVE, Batch
from opcua2mqtt.model.clock import now_us
from opcua2mqtt.model.info import NO_INFO, TagInfo
from opcua2mqtt.model.nodes import Tag

_versions = itertools.count(1)


class Band(NamedTuple):
    """A tag's deadband as it applies in one session."""

    amount: float
    on_server: bool  # whether the server has accepted a filter for it


class Match(NamedTuple):
    """How some tags fit into a table. Finding that out is the slow part of adopting them."""

    handles: list[int]  # of each tag
    new: list[Tag]
    edited: dict[int, Tag]
    retired: set[int]


class Reading(NamedTuple):
    """A tag with its last value."""

    tag: Tag
    value: Any
    status: int
    unsupported: str | None
    received_us: int  # 0 while no value has come


@dataclass(slots=True, eq=False)
class _Packed:
    """A batch that is kept as bytes."""

    number: int  # rises with each batch
    size: int  # in values, of which a long one counts as several
    received_us: int
    handles: Sequence[int] | None  # a Read's response does not hold them
    unpack: Callable[[], Batch]


class TagTable:
    """The tags of one group. A handle is a tag's place here.

    A handle is never given to another tag, because values that carry it may still be on their way.

    Last values are seldom asked for, and keeping an object for each would cost a quarter of the bridge's CPU time in
    cache misses. So a batch is kept packed for as long as it is some tag's newest, and is unpacked only on demand.
    """

    def __init__(self) -> None:
        self.tags: list[Tag] = []
        self.names: list[str] = []
        self.retired: set[int] = set()  # handles of tags that are no longer read
        self.bands: dict[int, Band] = {}
        self.infos: dict[int, TagInfo] = {}  # filled only where a stream uses them
        # Rises when the infos or the tags change. No two tables share one, so it also tells a new table.
        self.version = next(_versions)
        self._last = Batch((), [], [], [])  # by handle, as of the last unpacking
        self._received_us: list[int] = []
        self._newest: list[_Packed | None] = []
        self._batches = 0  # packed since the last unpacking
        self._unweighed = 0  # values packed since the last look at how many are held

    def __len__(self) -> int:
        return len(self.tags) - len(self.retired)

    def add(self, tag: Tag) -> int:
        self.extend([tag])
        return len(self.tags) - 1

    def extend(self, tags: Sequence[Tag]) -> None:
        self.version = next(_versions)
        self.tags += tags
        self.names += [tag.name for tag in tags]
        self._last.values += [None] * len(tags)
        if self._last.natives:
            self._last.natives += [NO_NATIVE] * len(tags)
        self._newest += [None] * len(tags)
        for column in (self._last.source_ticks, self._last.server_ticks, self._received_us):
            column += [0] * len(tags)

    def match(self, tags: Sequence[Tag]) -> Match:
        """A tag with a known name and node keeps its handle. It changes nothing."""
        known = {(tag.name, tag.node_id): handle for handle, tag in enumerate(self.tags)}
        match = Match([], [], {}, set(range(len(self.tags))))
        for tag in tags:
            handle = known.get((tag.name, tag.node_id))
            if handle is None:
                handle = len(self.tags) + len(match.new)
                match.new.append(tag)
            elif tag != self.tags[handle]:
                match.edited[handle] = tag
            match.handles.append(handle)
            match.retired.discard(handle)
        return match._replace(retired=set(match.retired))  # a set does not shrink

    def adopt(self, tags: Sequence[Tag], match: Match | None = None) -> list[int]:
        """Makes these the current tags and returns their handles. `match` is theirs, for the table as it is now."""
        handles, new, edited, retired = match or self.match(tags)
        if new or edited or retired != self.retired:
            self.extend(new)  # which raises the version, also with nothing new
        for handle, tag in edited.items():
            self.tags[handle] = tag
        if returned := self.retired - retired:  # what they held when they left is no longer current
            self._unpack()
            for handle in returned:
                self._received_us[handle] = 0
        self.retired = retired
        return handles

    def handles(self) -> Iterator[int]:
        return (handle for handle in range(len(self.tags)) if handle not in self.retired)

    def current_names(self) -> frozenset[str]:
        return frozenset(self.names[handle] for handle in self.handles())

    def info(self, handle: int) -> TagInfo:
        return self.infos.get(handle, NO_INFO)

    def describe(self, infos: dict[int, TagInfo]) -> None:
        if not infos.items() <= self.infos.items():
            self.infos.update(infos)
            self.version = next(_versions)

    def forget_infos(self) -> None:
        if self.infos:
            self.infos.clear()
            self.version = next(_versions)

    def remember(self, batch: Batch) -> None:
        self._batches += 1
        packed = _pack(batch, self._batches)
        newest = self._newest
        for handle in batch.handles:
            newest[handle] = packed
        self._unweighed += packed.size
        if self._unweighed > 4 * len(newest):
            self._unweighed = 0
            # Each tag that seldom changes can hold on to a whole batch.
            if sum(held.size for held in set(newest) if held) > 4 * len(newest) + packed.size:
                self._unpack()

    def _unpack(self) -> None:
        if not self._batches:
            return
        last = self._last
        received = self._received_us
        for packed in sorted(filter(None, set(self._newest)), key=lambda packed: packed.number):
            batch = packed.unpack()
            handles = packed.handles or batch.handles
            for handle, value, source, server in zip(
                handles, batch.values, batch.source_ticks, batch.server_ticks, strict=True
            ):
                last.values[handle] = value
                last.source_ticks[handle] = source
                last.server_ticks[handle] = server
                received[handle] = packed.received_us
            if batch.natives or last.natives:
                last.natives = last.natives or [NO_NATIVE] * len(self.tags)
                for handle, native in zip(handles, batch.natives or itertools.repeat(NO_NATIVE), strict=False):
                    last.natives[handle] = native
            _update_sparse(last.statuses, batch.statuses, handles)
            _update_sparse(last.unsupported, batch.unsupported, handles)
        self._newest = [None] * len(self.tags)
        self._batches = 0

    def forget(self) -> None:
        """The last values can no longer be taken for the current ones."""
        self._unpack()
        self._received_us = [0] * len(self.tags)

    def has_value(self, handle: int) -> bool:
        return bool(self._newest[handle] or self._received_us[handle])

    def reading(self, handle: int) -> Reading:
        self._unpack()
        tag = self.tags[handle]
        last = self._last
        status = last.statuses.get(handle, tag.status)
        return Reading(tag, last.values[handle], status, last.unsupported.get(handle), self._received_us[handle])

    def keyframe(self, handles: Iterable[int]) -> Batch:
        """The last value of each of these tags that has one."""
        self._unpack()
        self._last.handles = range(len(self.tags))
        batch = self._last.take([each for each in handles if self._received_us[each] and each not in self.retired])
        batch.received_us = now_us()
        batch.origin = "keyframe"
        return batch


def _pack(batch: Batch, number: int) -> _Packed:
    handles = batch.handles if batch.subscription_id is None else None
    if batch.decode_again:
        return _Packed(number, len(batch), batch.received_us, handles, batch.decode_again)
    # marshal would give an array back as bytes.
    columns = list(batch.handles), batch.values, list(batch.source_ticks), list(batch.server_ticks)
    # Version 2 seeks no shared objects.
    blob = marshal.dumps((batch.natives, *columns, batch.statuses, batch.unsupported), 2)
    size = max(len(batch), len(blob) // 64)
    return _Packed(number, size, batch.received_us, handles, lambda: _unmarshal(blob))


def _unmarshal(blob: bytes) -> Batch:
    natives, *columns = marshal.loads(blob)
    batch = Batch(*columns)
    batch.natives = natives
    return batch


def _update_sparse(by_handle: dict[int, Any], by_position: dict[int, Any], handles: Sequence[int]) -> None:
    if by_handle:
        for handle in by_handle.keys() & handles:
            del by_handle[handle]
    if by_position:
        last = dict(zip(handles, range(len(handles)), strict=True))
        by_handle.update((handles[i], mark) for i, mark in by_position.items() if last[handles[i]] == i)
