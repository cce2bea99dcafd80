"""`format: state`: one message with every tag of the group, each as `format: tag` has it."""

from collections.abc import Iterable

import orjson

from opcua2mqtt.config import Stream
from opcua2mqtt.model import Batch, Message, TagTable


def encode(_stream: Stream, _batch: Batch, _tags: TagTable, _attributes: dict[str, str]) -> list[Message]:
    """A batch holds only what has changed, so it gives no message. `stream/retained` makes the snapshots."""
    return []


def member(name: str, tag_payload: bytes) -> bytes:
    return b"%b:%b" % (orjson.dumps(name), tag_payload)


def payload(members: Iterable[bytes], made_us: int) -> bytes:
    return b'{"tags":{%b},"ts_us":%d}' % (b",".join(members), made_us)
