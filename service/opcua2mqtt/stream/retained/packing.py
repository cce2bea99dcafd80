"""Compressed JSON, for the records of this package."""

import zlib
from typing import Any

import orjson


def pack(value: object) -> bytes:
    """For a record that lists names or topics. They are much alike, and it takes room from the outbox."""
    return zlib.compress(orjson.dumps(value, default=list), 1)


def unpack(record: bytes) -> Any:
    return orjson.loads(zlib.decompress(record))
