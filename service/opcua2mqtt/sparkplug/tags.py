"""One tag's metrics, and how a value becomes their bodies. No I/O.

- A tag has one metric, or one for each field of its structure.
- A metric never changes its data type: another takes its place.
- A bad or null value changes no type. A field that a value lacks is null, so that a union causes no birth each time.
- A tag or a field that keeps changing its type becomes JSON for good. Each change needs a birth, and the device's other
  tags would wait for those.
"""

import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import structlog

from opcua2mqtt.model import Native, TagInfo
from opcua2mqtt.sparkplug.datatypes import JSON, Codec, DataType, codec_of, declared_codec
from opcua2mqtt.sparkplug.metrics import BAD, NULL, STALE, Property, head_of, now_field, properties_of
from opcua2mqtt.sparkplug.names import Path

log = structlog.get_logger()

NO_KIND = -1

_NUMBERS = range(1, 12)  # built-in types, as is the next
_STRUCTURE = 22
_BAD = 0x8000_0000  # the severity bits of a status code, as is the next
_UNCERTAIN = 0x4000_0000
_MAX_FIELDS = 10_000  # metrics of one tag
_MAX_TYPE_CHANGES = 5
_TYPE_CHANGES_WITHIN = 60.0  # seconds
_KINDS_BY_CLASS = {bool: 1, int: 8, float: 11, str: 12}


@dataclass(slots=True, eq=False)
class Metric:
    """One metric of a device, with its current value."""

    path: Path
    datatype: DataType
    body: bytes
    write: Callable[[Any], bytes] = JSON.write
    kind: int = NO_KIND  # a Good number of this kind needs no more than `write`
    has_had_value: bool = False
    name: str = ""  # the device gives it
    head: bytes = b""

    def rename(self, name: str) -> None:
        if name != self.name:
            self.name = name
            self.head = head_of(name, self.datatype)


class Value(NamedTuple):
    """One value of a batch."""

    native: Native
    for_json: Any
    status: int
    undecodable: bool
    timestamp: bytes  # as a field


class _Leaf(NamedTuple):
    """The part of a value that one metric holds."""

    fields: tuple[str, ...]
    codec: Codec
    value: Any


class TagMetrics:
    """The metrics of one tag."""

    def __init__(self, path: Path, info: TagInfo, on_change: Callable[[], None]) -> None:
        """`on_change` is called when they differ from what a birth has said."""
        self.metrics: dict[tuple[str, ...], Metric] = {(): _placeholder(path, info)}
        self.properties: tuple[Property, ...] = properties_of(info)
        self._path = path
        self._info = info
        self._on_change = on_change
        self._keeps_absent = True
        self._type_changes: dict[tuple[str, ...], list[float]] = {}  # by fields: the times of the latest
        self._as_json: tuple[tuple[str, ...], ...] = ()

    def describe(self, info: TagInfo) -> None:
        if info == self._info:
            return
        self._info = info
        properties = properties_of(info)
        if properties != self.properties:
            self.properties = properties
            self._on_change()
        whole = self.metrics.get(())
        if whole and not whole.has_had_value and whole.datatype != declared_codec(info).datatype:
            self.metrics[()] = _placeholder(self._path, info)
            self._on_change()

    def expect_new_layout(self) -> None:
        """The PLC may have a new program, so the next value says which fields there are."""
        self._keeps_absent = False
        for metric in self.metrics.values():
            metric.kind = NO_KIND

    def take(self, value: Value) -> list[Metric]:
        """Makes it the current value. Returns the metrics that hold it."""
        start = value.timestamp + _quality(value)
        leaves = _leaves_of(value, self._as_json)
        if len(leaves) == 1 and not leaves[0].fields and leaves[0].value is None and () not in self.metrics:
            leaves = []
        held = {leaf.fields: self._hold(leaf, start) for leaf in leaves}
        if held and len(held) < len(self.metrics):
            is_same_shape = () not in self.metrics and len(self.metrics) <= _MAX_FIELDS
            if not (self._keeps_absent and is_same_shape):
                if not is_same_shape:
                    self._count_type_change(())
                self.metrics = held
                self._on_change()
        if held:
            self._keeps_absent = True
        for fields, metric in self.metrics.items():
            if fields not in held:
                metric.body = start + NULL
        kind, exact = value.native
        if () in held and exact is not None:
            held[()].kind = kind if kind in _NUMBERS and () not in self._as_json else NO_KIND
        return list(self.metrics.values())

    def past(self, value: Value) -> list[Metric]:
        """Unnamed metrics for a value that is not the current one. Nothing is changed."""
        start = value.timestamp + _quality(value)
        leaves = [leaf for leaf in _leaves_of(value, self._as_json) if leaf.value is not None]
        if not leaves:
            return [Metric(metric.path, metric.datatype, start + NULL) for metric in self.metrics.values()]
        return [
            Metric(self._path._replace(fields=fields), codec.datatype, start + codec.write(part))
            for fields, codec, part in leaves
        ]

    def _hold(self, leaf: _Leaf, start: bytes) -> Metric:
        metric = self.metrics.get(leaf.fields)
        is_null = leaf.value is None
        if metric is None or (metric.datatype != leaf.codec.datatype and not (is_null and metric.has_had_value)):
            if metric and metric.has_had_value:
                self._count_type_change(leaf.fields)
            metric = Metric(self._path._replace(fields=leaf.fields), leaf.codec.datatype, b"")
            self.metrics[leaf.fields] = metric
            self._on_change()
        if is_null:
            metric.body = start + NULL
        else:
            metric.body = start + leaf.codec.write(leaf.value)
            metric.write = leaf.codec.write
            metric.has_had_value = True
        return metric

    def _count_type_change(self, fields: tuple[str, ...]) -> None:
        now = time.monotonic()
        recent = [at for at in self._type_changes.get(fields, ()) if now - at < _TYPE_CHANGES_WITHIN]
        self._type_changes[fields] = [*recent, now]
        if len(recent) >= _MAX_TYPE_CHANGES and fields not in self._as_json:
            self._as_json += (fields,)
            name = "/".join(self._path._replace(fields=fields).levels)
            log.warning("sparkplug.type_unsteady", name=name, effect="it goes as JSON in a String until a restart")


def _placeholder(path: Path, info: TagInfo) -> Metric:
    return Metric(path, declared_codec(info).datatype, now_field() + BAD + NULL)


def _quality(value: Value) -> bytes:
    if value.status & _BAD or (value.undecodable and value.native[1] is None):
        return BAD
    return STALE if value.status & _UNCERTAIN else b""


def _leaves_of(value: Value, as_json: Collection[tuple[str, ...]]) -> list[_Leaf]:
    """There are none for a value that says nothing of its type."""
    if value.status & _BAD:
        return []
    native = value.native
    if not native[0] and value.for_json is not None:  # it was decoded just before an edit added the stream
        native = _KINDS_BY_CLASS.get(type(value.for_json), 0), value.for_json
    leaves = list(_leaves((), native, value.for_json, as_json))
    return leaves if len(leaves) <= _MAX_FIELDS else [_Leaf((), JSON, value.for_json)]


def _leaves(
    fields: tuple[str, ...], native: Native, for_json: Any, as_json: Collection[tuple[str, ...]]
) -> Iterator[_Leaf]:
    kind, exact = native
    is_typed = fields not in as_json
    if is_typed and kind == _STRUCTURE and exact and for_json:
        for name, inner in exact.items():
            yield from _leaves((*fields, name), inner, for_json.get(name), as_json)
    elif is_typed and (codec := codec_of(kind, exact)) is not JSON:
        yield _Leaf(fields, codec, exact)
    elif for_json is not None:
        yield _Leaf(fields, JSON, for_json)
