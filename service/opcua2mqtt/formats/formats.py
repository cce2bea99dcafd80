"""The payload formats. Each turns one batch into messages."""

from collections.abc import Callable
from typing import Any

import orjson

from opcua2mqtt.config import Source
from opcua2mqtt.formats.attributes import flagged
from opcua2mqtt.formats.order import groups, last_values, time_order
from opcua2mqtt.formats.topics import fill_topic
from opcua2mqtt.model import MAX_TICKS, NOT_GOOD, Batch, Message, NodeId, ticks_to_us
from opcua2mqtt.tags import TagTable


def to_messages(source: Source, batch: Batch, tags: TagTable) -> list[Message]:
    if not batch:
        return []
    attributes = {"opcua.endpoint": source.config.endpoint, "opcua.source": source.id}
    if batch.subscription_id is not None:
        attributes["opcua.subscription_id"] = str(batch.subscription_id)
    if batch.keyframe:
        attributes["opcua.keyframe"] = "true"
    if source.publish.coalesce:
        batch = last_values(batch)
    return _FORMATS[source.publish.format](source, batch, tags, attributes)


def _grouped(source: Source, batch: Batch, tags: TagTable, attributes: dict[str, str]) -> list[Message]:
    topic, by_handle = fill_topic(source, batch.subscription_id), tags.names
    names = [by_handle[handle] for handle in batch.handles]

    def message(positions: list[int] | None, values: dict[str, Any]) -> Message:
        count, flags = len(values), {}
        if batch.statuses or batch.unsupported:
            group = batch if positions is None else batch.take(positions)
            values.update((by_handle[group.handles[i]], None) for i, code in group.statuses.items() if code & NOT_GOOD)
            flags = flagged(group, by_handle)
        values["ts_us"] = _timestamp_us(batch, positions)
        return Message(topic, orjson.dumps(values), attributes | flags, count)

    # A server sends a node's values one after another, so a repeat often shows at once.
    if names[:1] != names[1:2] and len(values := dict(zip(names, batch.values, strict=True))) == len(names):
        return [message(None, values)]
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


def _records(source: Source, batch: Batch, tags: TagTable, attributes: dict[str, str]) -> list[Message]:
    messages = []
    for i in time_order(batch) if batch.subscription_id is not None else range(len(batch)):
        tag, status = tags.tags[batch.handles[i]], batch.statuses.get(i, 0)
        node = tag.node_id or tag.spec.target
        record = {
            "node_id": tag.address,
            "namespace_index": tag.node_id and tag.node_id.namespace,
            "identifier": node.identifier_text if isinstance(node, NodeId) else tag.address,
            "value": batch.values[i],
            "status_code": status,
            "status_good": not status & NOT_GOOD,
            "source_timestamp_ms": _milliseconds(batch.source_ticks[i]),
            "server_timestamp_ms": _milliseconds(batch.server_ticks[i]),
            "received_at_ms": batch.received_us // 1000,
        }
        flags = flagged(batch.take([i]), tags.names) if status or i in batch.unsupported else {}
        topic = fill_topic(source, batch.subscription_id, tag.name)
        messages.append(Message(topic, orjson.dumps(record), attributes | flags, 1, tag.name))
    return messages


def _milliseconds(ticks: int) -> int | None:
    microseconds = ticks_to_us(ticks)
    return None if microseconds is None else microseconds // 1000


_FORMATS: dict[str, Callable[[Source, Batch, TagTable, dict[str, str]], list[Message]]] = {
    "grouped": _grouped,
    "record": _records,
}
