"""`format: grouped`: the values of one scan in one message, by name."""

from typing import Any

import orjson

from opcua2mqtt.config import Stream
from opcua2mqtt.formats.attributes import flagged
from opcua2mqtt.formats.order import groups
from opcua2mqtt.formats.topics import fill_topic
from opcua2mqtt.model import MAX_TICKS, NOT_GOOD, Batch, Message, TagTable, ticks_to_us


def encode(stream: Stream, batch: Batch, tags: TagTable, attributes: dict[str, str]) -> list[Message]:
    topic = fill_topic(stream, batch.subscription_id)
    by_handle = tags.names
    handles = batch.handles

    def message(positions: list[int] | None, values: dict[str, Any]) -> Message:
        count = len(values)
        flags = {}
        if batch.statuses or batch.unsupported:
            part = batch if positions is None else batch.take(positions)
            values.update((by_handle[part.handles[i]], None) for i, code in part.statuses.items() if code & NOT_GOOD)
            flags = flagged(part, by_handle)
        values["ts_us"] = batch.triggered_us or _timestamp_us(batch, positions)
        return Message(topic, orjson.dumps(values), attributes, flags, count)

    # A server sends a node's values one after another, so a repeat often shows at once.
    if handles[:1] != handles[1:2]:
        values = {by_handle[handle]: value for handle, value in zip(handles, batch.values, strict=True)}
        if len(values) == len(handles):
            return [message(None, values)]
    names = [by_handle[handle] for handle in handles]
    return [message(positions, values) for positions, values in groups(batch, names)]


def _timestamp_us(batch: Batch, positions: list[int] | None) -> int:
    for column in (batch.source_ticks, batch.server_ticks):
        ticks = column if positions is None else [column[i] for i in positions]
        newest = max(ticks)
        if newest >= MAX_TICKS:
            newest = max((tick for tick in ticks if tick < MAX_TICKS), default=0)
        if (microseconds := ticks_to_us(newest)) is not None:
            return microseconds
    return batch.received_us
