"""`format: record`: one message for each value, with its node, status and times."""

import orjson

from opcua2mqtt.config import Stream
from opcua2mqtt.formats.attributes import flagged
from opcua2mqtt.formats.order import time_order
from opcua2mqtt.formats.topics import fill_topic
from opcua2mqtt.model import NOT_GOOD, Batch, Message, NodeId, TagTable, ticks_to_us


def encode(stream: Stream, batch: Batch, tags: TagTable, attributes: dict[str, str]) -> list[Message]:
    messages = []
    for i in range(len(batch)) if batch.origin == "poll" else time_order(batch):
        tag = tags.tags[batch.handles[i]]
        status = batch.statuses.get(i, 0)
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
        topic = fill_topic(stream, batch.subscription_id, tag.name)
        messages.append(Message(topic, orjson.dumps(record), attributes, flags, 1, tag.name))
    return messages


def _milliseconds(ticks: int) -> int | None:
    microseconds = ticks_to_us(ticks)
    return None if microseconds is None else microseconds // 1000
