"""`format: tag`: one message for each change, with the keys that `fields` chooses."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any, cast

import orjson

from opcua2mqtt.codes import is_bad, status_name
from opcua2mqtt.config import Stream
from opcua2mqtt.formats.attributes import flagged_each
from opcua2mqtt.formats.columns import TagTexts, each_as_json, joined, milliseconds
from opcua2mqtt.formats.topics import fill_topics
from opcua2mqtt.model import NO_INFO, NOT_GOOD, Batch, Message, Tag, TagInfo, TagTable, from_columns

_FROM_SERVER = frozenset({"unit", "text", "type", "range", "description"})


class TagEncoder:
    """Makes the payloads of one tag for one stream. What is the same in all of them is encoded once."""

    __slots__ = ("_constant", "_fields", "_states", "good_tail")

    def __init__(self, fields: Sequence[str], tag: Tag, info: TagInfo) -> None:
        known = {
            "unit": info.unit,
            "name": tag.name,
            "node_id": tag.address,
            "type": info.type_name,
            "range": info.range and {"low": info.range[0], "high": info.range[1]},
            "description": info.description,
        }
        self._fields = fields
        self._states = info if "text" in fields else NO_INFO
        self._constant = {key: known[key] for key in fields if known.get(key)}
        self.good_tail = b""  # in the usual case, all that follows the value and the timestamp
        if "value" in fields and "timestamp_ms" in fields and not self._states.texts:
            rest = ({"quality": "Good"} if "quality" in fields else {}) | self._constant
            self.good_tail = b"," + orjson.dumps(rest)[1:] if rest else b"}"

    def is_like(self, other: "TagEncoder") -> bool:
        return self._constant == other._constant and not (self._states.texts or other._states.texts)

    def payload(self, value: Any, timestamp_ms: int, status: int) -> bytes:
        if self.good_tail and not status:
            return b'{"value":%b,"timestamp_ms":%d%b' % (orjson.dumps(value), timestamp_ms, self.good_tail)
        fields = self._fields
        # Without its quality, an Uncertain value would pass for a Good one.
        if is_bad(status) or (status & NOT_GOOD and "quality" not in fields):
            value = None
        varying = {"value": value, "timestamp_ms": timestamp_ms, "quality": status_name(status)}
        body = {key: each for key, each in varying.items() if key in fields}
        if text := self._states.text_of(value):
            body["text"] = text
        return orjson.dumps(body | self._constant)


def needs_infos(stream: Stream) -> bool:
    return not _FROM_SERVER.isdisjoint(stream.fields)


def encode(stream: Stream, batch: Batch, tags: TagTable, attributes: dict[str, str]) -> list[Message]:
    encoders = _encoders(stream.fields).of(tags, batch.handles)
    times = times_ms(batch, tags)
    tails = [encoder.good_tail for encoder in encoders]
    payloads = joined(b'{"value":', each_as_json(batch.values), b',"timestamp_ms":', each_as_json(times), tails)
    without_tail = () if all(tails) else (position for position, tail in enumerate(tails) if not tail)
    for i in {*batch.statuses, *without_tail}:
        payloads[i] = encoders[i].payload(batch.values[i], times[i], batch.statuses.get(i, 0))
    names = list(map(tags.names.__getitem__, batch.handles))
    topics = fill_topics(stream, None, names)
    flags = flagged_each(batch, tags.names)
    return from_columns(Message, topics, payloads, repeat(attributes), flags, repeat(1), names, repeat(0))


@lru_cache(maxsize=64)
def _encoders(fields: tuple[str, ...]) -> TagTexts[TagEncoder]:
    previous: TagEncoder | None = None

    def make(tags: TagTable, handle: int) -> TagEncoder:
        """Neighbours are often alike, and then share one."""
        nonlocal previous
        encoder = TagEncoder(fields, tags.tags[handle], tags.info(handle))
        if previous is None or not previous.is_like(encoder):
            previous = encoder
        return previous

    return TagTexts(make)


def times_ms(batch: Batch, tags: TagTable) -> list[int]:
    """Each value's own time: that of its source, else of the server, else when it was first received."""
    times = milliseconds(batch.source_ticks)
    if None in times:
        for i, server_ms in enumerate(milliseconds(batch.server_ticks)):
            if times[i] is None:
                times[i] = _received_us(batch, tags, i) // 1000 if server_ms is None else server_ms
    return cast(list[int], times)


def _received_us(batch: Batch, tags: TagTable, position: int) -> int:
    is_repeat = batch.origin == "keyframe"
    return (is_repeat and tags.reading(batch.handles[position]).received_us) or batch.received_us
