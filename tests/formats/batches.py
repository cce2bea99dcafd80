from pathlib import Path

import orjson

from opcua2mqtt.config import config_from_data
from opcua2mqtt.model import EPOCH_TICKS, Batch, Tag, TagTable
from opcua2mqtt.status import StreamStatus
from opcua2mqtt.stream.cursor import Cursor
from opcua2mqtt.stream.stream import StreamWriter

NAMES = "abcd"
RECEIVED_US = 999_000_000


def ticks(microseconds):
    return EPOCH_TICKS + microseconds * 10


def make_source(**publish):
    config = {
        "endpoint": "opc.tcp://plc.example:4840",
        "security_policy": "none",
        "security_mode": "none",
        "nodes": [{"node_id": f"ns=2;i={i}", "name": name} for i, name in enumerate(NAMES)],
    }
    return config_from_data({"sources": [{"id": "press", "config": config, "publish": publish}]}, Path(), {}).sources[0]


def stream_of(source):
    return source.groups[0].streams[0]


def make_table(source):
    table = TagTable()
    table.adopt([Tag(spec.name, spec.target, spec) for spec in source.groups[0].nodes])
    return table


def make_batch(*changes, **fields):
    """Each change is (name, value, microseconds)."""
    columns = {
        "handles": [NAMES.index(name) for name, _, _ in changes],
        "values": [value for _, value, _ in changes],
        "source_ticks": [ticks(at) for _, _, at in changes],
        "server_ticks": [0] * len(changes),
    }
    return Batch(**columns | {"received_us": RECEIVED_US, "subscription_id": 7} | fields)


def messages_of(batch, source):
    writer = StreamWriter(stream_of(source), Cursor(1, "mqtt"), StreamStatus("mqtt", "", ""))
    return writer.encode([batch], make_table(source), {"opcua.source": source.id})


def payloads_of(batch, source):
    return [orjson.loads(message.payload) for message in messages_of(batch, source)]
