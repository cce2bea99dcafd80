"""One group's way into its device: from batches to stored messages, and the current values for births. No I/O.

- The metrics of a message are in the order of their timestamps, and each name has one data type in it.
- A message is either of values that became the current ones, or is marked as PAST.
- Its attribute ORDER tells whether it is from before or after a birth, even if it had to wait for room.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

from opcua2mqtt.codes import STRUCTURE_CHANGED
from opcua2mqtt.config import Stream
from opcua2mqtt.formats.order import time_order
from opcua2mqtt.model import EPOCH_TICKS, MAX_TICKS, NO_NATIVE, Batch, Message, TagTable
from opcua2mqtt.sparkplug.datatypes import DataType
from opcua2mqtt.sparkplug.metrics import framed, runs, timestamp_field, timestamp_of
from opcua2mqtt.sparkplug.names import Path
from opcua2mqtt.sparkplug.tags import Metric, TagMetrics, Value

ORDER = "sparkplug.order"
PAST = "sparkplug.past"

PATIENCE = 2.0  # seconds that a birth waits for the next of the first values
_MESSAGE_BYTES = 32 * 1024
_READ_LEADS_FOR = 10.0  # seconds in which a subscription may still bring what is older than a value that was read
_NOT_A_NUMBER = Metric(Path("", ""), DataType.String, b"")  # stands for a tag whose values need a closer look


class GroupView(NamedTuple):
    """What a feed needs to know of its group between batches."""

    presence: str  # starting, present, away or stopped
    table: TagTable | None
    dropped: int  # messages of its stream


class Owner(Protocol):
    """What a feed needs of its device. `Device` says what each of these does."""

    def metrics_changed(self) -> None: ...
    def give_names(self, metrics: Sequence[Metric]) -> None: ...
    def next_order(self) -> int: ...


class Feed:
    """The encoder of one Sparkplug stream. It lasts through the sessions with the PLC."""

    def __init__(self, group_id: str, device: Owner, look: Callable[[], GroupView]) -> None:
        self.view = look()
        self.tags: dict[str, TagMetrics] = {}  # by name
        self._group_id = group_id
        self._device = device
        self._look = look
        self._table: TagTable | None = None
        self._version = 0
        self._numbers: list[Metric] = []  # by handle
        self._awaited: set[int] = set()  # handles that have had no value in this table
        self._progress_at = time.monotonic()
        self._read_ms: dict[int, int] = {}  # by handle: the timestamp of a value that did not come by subscription
        self._read_at = 0.0

    @property
    def awaits_values(self) -> bool:
        """Whether a birth would be the better for waiting a moment."""
        return (self._table is None or bool(self._awaited)) and time.monotonic() - self._progress_at < PATIENCE

    def refresh(self) -> None:
        """Takes up what has changed without a value."""
        before = self.view
        self.view = self._look()
        if self.view.presence != before.presence:
            self._progress_at = time.monotonic()
        if (table := self.view.table) is None:
            return
        self._follow(table)
        # After a restart the subscription goes on without first values, and its reader has read them instead.
        if self._awaited and (known := [handle for handle in self._awaited if table.has_value(handle)]):
            batch = table.keyframe(known)
            if batch.natives:
                stamps = _milliseconds(batch)
                self._take_current(batch, stamps, table)
                self._note_read(batch, stamps)
                self._device.metrics_changed()  # no data holds them

    def encode(self, stream: Stream, batch: Batch, table: TagTable, attributes: dict[str, str]) -> list[Message]:
        if batch.origin != "history":
            self._follow(table)
        batch, stamps = _in_time_order(batch)
        attributes = attributes | {ORDER: str(self._device.next_order())}
        messages: list[Message] = []
        if past := self._past_positions(batch, stamps, table):
            metrics = self._take_past(batch.take(past), [stamps[i] for i in past], table)
            messages += self._messages(stream, metrics, [metric.body for metric in metrics], attributes | {PAST: ""})
            rest = sorted(set(range(len(batch))).difference(past))
            batch = batch.take(rest)
            stamps = [stamps[i] for i in rest]
        if batch.origin == "keyframe":
            self._note_read(batch, stamps)
        metrics, bodies, regular = self._take_current(batch, stamps, table)
        regular = regular and stamps == sorted(stamps)
        return messages + self._messages(stream, metrics, bodies, attributes, regular=regular)

    def _follow(self, table: TagTable) -> None:
        if table.version == self._version:
            return
        before = self.tags
        if table is not self._table:
            self._numbers = []
            self._awaited = set()
            self._read_ms = {}
        first_new = len(self._numbers)
        self._table = table
        self._version = table.version
        self._numbers = [_NOT_A_NUMBER] * len(table.tags)
        self.tags = {}
        for handle in table.handles():
            name = table.names[handle]
            info = table.info(handle)
            tag = before.get(name) or TagMetrics(Path(self._group_id, name), info, self._device.metrics_changed)
            tag.describe(info)
            self.tags[name] = tag
            if handle >= first_new or name not in before:
                tag.expect_new_layout()
                if table.tags[handle].node_id:
                    self._awaited.add(handle)
                    self._progress_at = time.monotonic()
        self._awaited -= table.retired
        if self.tags.keys() != before.keys():
            self._device.metrics_changed()

    def _note_read(self, batch: Batch, stamps: list[int]) -> None:
        self._read_ms.update(zip(batch.handles, stamps, strict=True))
        self._read_at = time.monotonic()

    def _past_positions(self, batch: Batch, stamps: list[int], table: TagTable) -> Sequence[int]:
        if batch.origin == "history":
            return range(len(batch))
        if self._read_ms and time.monotonic() - self._read_at > _READ_LEADS_FOR:
            self._read_ms = {}
        read_ms = self._read_ms if batch.origin == "live" else {}
        retired = table.retired
        if not read_ms and (not retired or retired.isdisjoint(batch.handles)):
            return ()
        return [i for i, handle in enumerate(batch.handles) if handle in retired or stamps[i] < read_ms.get(handle, 0)]

    def _take_past(self, batch: Batch, stamps: list[int], table: TagTable) -> list[Metric]:
        metrics = []
        for i, handle in enumerate(batch.handles):
            name = table.names[handle]
            tag = self.tags.get(name) or TagMetrics(Path(self._group_id, name), table.info(handle), lambda: None)
            metrics += tag.past(_value(batch, i, timestamp_field(stamps[i])))
        return metrics

    def _take_current(self, batch: Batch, stamps: list[int], table: TagTable) -> tuple[list[Metric], list[bytes], bool]:
        """The metrics with their bodies, and whether all were Good numbers of the types that they had before."""
        natives = list(batch.natives or [NO_NATIVE] * len(batch))
        for i in batch.statuses:
            natives[i] = NO_NATIVE
        fields = {stamp: timestamp_field(stamp) for stamp in set(stamps)}
        numbers = self._numbers
        metrics: list[Metric] = []
        bodies: list[bytes] = []
        regular = True
        for i, (handle, (kind, value), stamp) in enumerate(zip(batch.handles, natives, stamps, strict=True)):
            metric = numbers[handle]
            if kind == metric.kind:
                metric.body = body = fields[stamp] + metric.write(value)
                metrics.append(metric)
                bodies.append(body)
            else:
                taken = self._take_one(handle, table.names[handle], _value(batch, i, fields[stamp]))
                metrics += taken
                bodies += [each.body for each in taken]
                regular = regular and all(each.name for each in taken)
        return metrics, bodies, regular

    def _take_one(self, handle: int, name: str, value: Value) -> list[Metric]:
        tag = self.tags[name]
        if value.status & STRUCTURE_CHANGED:
            tag.expect_new_layout()
        metrics = tag.take(value)
        self._numbers[handle] = tag.metrics.get((), _NOT_A_NUMBER)
        if handle in self._awaited:
            self._awaited.remove(handle)
            self._progress_at = time.monotonic()
        return metrics

    def _messages(
        self,
        stream: Stream,
        metrics: list[Metric],
        bodies: list[bytes],
        attributes: dict[str, str],
        *,
        regular: bool = False,
    ) -> list[Message]:
        """`regular` says that none of the metrics is new, and that their timestamps never fall."""
        self._device.give_names(() if regular else metrics)
        encoded = framed([metric.head + body for metric, body in zip(metrics, bodies, strict=True)])
        cuts = [0, *(() if regular else _cuts(metrics, bodies)), len(encoded)]
        return [
            Message(stream.topic, b"".join(run), attributes, {}, len(run))
            for start, end in pairwise(cuts)
            for run in runs(encoded[start:end], _MESSAGE_BYTES)
        ]


def _value(batch: Batch, i: int, timestamp: bytes) -> Value:
    native = batch.natives[i] if batch.natives else NO_NATIVE
    return Value(native, batch.values[i], batch.statuses.get(i, 0), i in batch.unsupported, timestamp)


def _milliseconds(batch: Batch) -> list[int]:
    """Each value's source time, or else its server time, or else when it was received."""
    first = EPOCH_TICKS
    last = MAX_TICKS
    received = batch.received_us // 1000
    return [
        (source - first) // 10_000
        if first <= source < last
        else (server - first) // 10_000
        if first <= server < last
        else received
        for source, server in zip(batch.source_ticks, batch.server_ticks, strict=True)
    ]


def _in_time_order(batch: Batch) -> tuple[Batch, list[int]]:
    """With each value's timestamp. A tag's own values keep their order, even where its clock stepped back."""
    stamps = _milliseconds(batch)
    if stamps == sorted(stamps):
        return batch, stamps
    has_repeats = len(set(batch.handles)) < len(batch)
    order = time_order(batch) if has_repeats else sorted(range(len(stamps)), key=stamps.__getitem__)
    return batch.take(order), [stamps[i] for i in order]


def _cuts(metrics: Sequence[Metric], bodies: Sequence[bytes]) -> Iterator[int]:
    """Where a new message must begin, because time steps back or a name gets another type."""
    heads: dict[str, bytes] = {}
    before = 0
    for index, (metric, body) in enumerate(zip(metrics, bodies, strict=True)):
        stamp = timestamp_of(body)
        if heads.setdefault(metric.name, metric.head) != metric.head or stamp < before:
            heads = {metric.name: metric.head}
            yield index
        before = stamp
