"""`format: record`: one message for each value, with its node, status and times."""

from itertools import repeat

import orjson

from opcua2mqtt.config import Stream
from opcua2mqtt.formats.attributes import flagged_each
from opcua2mqtt.formats.columns import TagTexts, each_as_json, joined, milliseconds
from opcua2mqtt.formats.order import in_time_order
from opcua2mqtt.formats.topics import fill_topics
from opcua2mqtt.model import NOT_GOOD, Batch, Message, NodeId, TagTable, from_columns


def encode(stream: Stream, batch: Batch, tags: TagTable, attributes: dict[str, str]) -> list[Message]:
    if batch.origin != "poll":
        batch = in_time_order(batch)
    statuses = [_status(0)] * len(batch)
    for position, status in batch.statuses.items():
        statuses[position] = _status(status)
    payloads = joined(
        _OPENINGS.of(tags, batch.handles),
        each_as_json(batch.values),
        statuses,
        each_as_json(milliseconds(batch.source_ticks)),
        b',"server_timestamp_ms":',
        each_as_json(milliseconds(batch.server_ticks)),
        b',"received_at_ms":%d}' % (batch.received_us // 1000),
    )
    names = list(map(tags.names.__getitem__, batch.handles))
    topics = fill_topics(stream, batch.subscription_id, names)
    flags = flagged_each(batch, tags.names)
    return from_columns(Message, topics, payloads, repeat(attributes), flags, repeat(1), names, repeat(0))


def _opening(tags: TagTable, handle: int) -> bytes:
    """A record up to its value."""
    tag = tags.tags[handle]
    node = tag.node_id or tag.spec.target
    keys = {
        "node_id": tag.address,
        "namespace_index": tag.node_id and tag.node_id.namespace,
        "identifier": node.identifier_text if isinstance(node, NodeId) else tag.address,
    }
    return orjson.dumps(keys)[:-1] + b',"value":'


def _status(status: int) -> bytes:
    """What stands between a record's value and its first time."""
    good = b"false" if status & NOT_GOOD else b"true"
    return b',"status_code":%d,"status_good":%b,"source_timestamp_ms":' % (status, good)


_OPENINGS = TagTexts(_opening)
