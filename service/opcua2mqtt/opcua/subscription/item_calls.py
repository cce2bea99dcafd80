"""The services that create, modify and delete monitored items, for any number of items."""

import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.errors import ServiceError
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.session.sizes import TOO_MUCH
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import Reader, decoding
from opcua2mqtt.opcua.wire.replies import result_count

NO_ROOM = StatusCodes.BadTooManyMonitoredItems
NO_MEMORY = frozenset({StatusCodes.BadOutOfMemory, StatusCodes.BadResourceUnavailable})

_CREATED = struct.Struct("<IIdI")
_MODIFIED = struct.Struct("<IdI")


class Grant(NamedTuple):
    """The server's answer for one item."""

    status: int
    id: int = 0  # of a new item
    sampling_ms: float = 0
    queue_size: int = 0


async def create_items(session: Session, subscription_id: int, items: Sequence[bytes]) -> list[Grant]:
    """Once the subscription is full, the rest get NO_ROOM without being sent."""
    full = False

    async def create(part: Sequence[bytes]) -> list[Grant]:
        nonlocal full
        if full:
            return [Grant(NO_ROOM)] * len(part)
        try:
            reader = await session.channel.call(encode.monitored_items("CreateMonitoredItems", subscription_id, part))
            grants = _read_grants(reader, len(part), _created)
        except ServiceError as error:
            if error.status == StatusCodes.BadResourceUnavailable:
                return [Grant(error.status)] * len(part)
            if error.status != NO_ROOM:
                raise
            if len(part) > 1:  # a server that refuses the whole call may have room for some of it
                return await create(part[: len(part) // 2]) + await create(part[len(part) // 2 :])
            grants = [Grant(NO_ROOM)]
        full = grants[-1].status == NO_ROOM
        return grants

    parts = await session.in_parts("MonitoredItems", items, create, lambda status: [Grant(status)])
    return [grant for part in parts for grant in part]


async def modify_items(session: Session, subscription_id: int, items: Sequence[bytes]) -> list[Grant]:
    async def modify(part: Sequence[bytes]) -> list[Grant]:
        try:
            reader = await session.channel.call(encode.monitored_items("ModifyMonitoredItems", subscription_id, part))
        except ServiceError as error:
            if error.status in TOO_MUCH:
                raise
            session.raise_if_fatal(error)
            return [Grant(error.status)] * len(part)
        return _read_grants(reader, len(part), _modified)

    parts = await session.in_parts("MonitoredItems", items, modify, lambda status: [Grant(status)])
    return [grant for part in parts for grant in part]


async def delete_items(session: Session, subscription_id: int, item_ids: Sequence[int]) -> None:
    async def delete(part: Sequence[int]) -> None:
        await session.channel.call(encode.delete_monitored_items(subscription_id, part))

    await session.in_parts("MonitoredItems", item_ids, delete)


def _created(reader: Reader) -> Grant:
    return Grant(*reader.unpack(_CREATED))


def _modified(reader: Reader) -> Grant:
    status, sampling_ms, queue_size = reader.unpack(_MODIFIED)
    return Grant(status, 0, sampling_ms, queue_size)


def _read_grants(reader: Reader, count: int, read: Callable[[Reader], Grant]) -> list[Grant]:
    grants = []
    with decoding():
        for _ in range(result_count(reader, count)):
            grants.append(read(reader))
            reader.skip_extension_object()  # the filter's result
    return grants
