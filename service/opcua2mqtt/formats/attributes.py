"""The attributes that go with a message."""

from collections.abc import Sequence

import orjson

from opcua2mqtt.codes import overflowed, status_name
from opcua2mqtt.model import NOT_GOOD, Batch

BAD_STATUS = "opcua.bad_status"
UNSUPPORTED = "opcua.unsupported"
OVERFLOW = "opcua.overflow"
# Lists with an entry for each of some tags: `name` or `name=text`, joined by commas.
LISTS = (BAD_STATUS, UNSUPPORTED, OVERFLOW)


def flagged(batch: Batch, names: Sequence[str]) -> dict[str, str]:
    """The lists that name tags of this batch."""
    if not batch.statuses and not batch.unsupported:
        return {}
    handles = batch.handles
    statuses = batch.statuses.items()
    lists = {
        BAD_STATUS: [f"{names[handles[i]]}={status_name(code)}" for i, code in statuses if code & NOT_GOOD],
        UNSUPPORTED: [f"{names[handles[i]]}={kind}" for i, kind in sorted(batch.unsupported.items())],
        OVERFLOW: [names[handles[i]] for i, code in statuses if overflowed(code) and batch.origin != "keyframe"],
    }
    return {key: ",".join(entries) for key, entries in lists.items() if entries}


def flagged_each(batch: Batch, names: Sequence[str]) -> list[dict[str, str]]:
    """The same for each value by itself."""
    flags: list[dict[str, str]] = [{}] * len(batch)
    for position in batch.statuses.keys() | batch.unsupported.keys():
        flags[position] = flagged(batch.take([position]), names)
    return flags


def embed(payload: bytes, attributes: dict[str, str]) -> bytes:
    """The payload with the attributes under `_attributes`, without parsing it again."""
    comma = b"" if payload == b"{}" else b","
    return b'%b%b"_attributes":%b}' % (payload[:-1], comma, orjson.dumps(attributes))
