"""Requests that are long or frequent, encoded by hand. asyncua's request types serve for the rest."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple
from uuid import UUID

from asyncua import ua
from asyncua.ua.ua_binary import struct_to_binary

from opcua2mqtt.model import NodeId

VALUE = 13  # the attribute's id
BOTH_TIMESTAMPS = 2

_NULL = b"\xff\xff\xff\xff"
_NO_STRUCTURE = b"\0\0\0"
_REPORTING = 2


class Request(NamedTuple):
    """An encoded request, short of its header."""

    service: str  # such as "Read"
    body: bytes  # what follows the request header


def from_asyncua(service: str, parameters: Any) -> Request:
    return Request(service, struct_to_binary(parameters))


def byte_string(raw: bytes | None) -> bytes:
    return _NULL if raw is None else struct.pack("<i", len(raw)) + raw


def array(items: Sequence[bytes]) -> bytes:
    return struct.pack("<i", len(items)) + b"".join(items)


def uint32_array(numbers: Sequence[int]) -> bytes:
    return struct.pack(f"<i{len(numbers)}I", len(numbers), *numbers)


def node_id(node: NodeId) -> bytes:
    namespace, identifier = node
    if isinstance(identifier, str):
        return struct.pack("<BH", 3, namespace) + byte_string(identifier.encode(errors="surrogateescape"))
    if isinstance(identifier, UUID):
        return struct.pack("<BH", 4, namespace) + identifier.bytes_le
    if isinstance(identifier, bytes):
        return struct.pack("<BH", 5, namespace) + byte_string(identifier)
    if namespace == 0 and identifier <= 0xFFFF:
        return struct.pack("<BBH", 1, 0, identifier) if identifier > 0xFF else bytes((0, identifier))
    return struct.pack("<BHI", 2, namespace, identifier)


def request_header(service: str, token: bytes, ticks: int, handle: int, timeout: float) -> bytes:
    """The request's type id and its RequestHeader."""
    type_id = getattr(ua.ObjectIds, f"{service}Request_Encoding_DefaultBinary")
    fields = struct.pack("<qIIiI", ticks, handle, 0, -1, min(int(timeout * 1000), 0xFFFF_FFFF))
    return struct.pack("<BBH", 1, 0, type_id) + token + fields + _NO_STRUCTURE


def read_value_id(node: NodeId, attribute: int = VALUE) -> bytes:
    return node_id(node) + struct.pack("<IiHi", attribute, -1, 0, -1)


def read(value_ids: Sequence[bytes]) -> Request:
    return Request("Read", struct.pack("<dI", 0, BOTH_TIMESTAMPS) + array(value_ids))


def publish(acknowledgements: Sequence[tuple[int, int]]) -> Request:
    return Request("Publish", array([struct.pack("<II", *pair) for pair in acknowledgements]))


def republish(subscription_id: int, sequence: int) -> Request:
    return Request("Republish", struct.pack("<II", subscription_id, sequence))


def monitoring_parameters(handle: int, sampling_interval: float, queue_size: int, deadband: float | None) -> bytes:
    data_filter = _NO_STRUCTURE
    if deadband is not None:
        # A DataChangeFilter (encoding 724, binary, 16 bytes) that triggers on status or value, with an absolute band.
        data_filter = struct.pack("<BBHBiIId", 1, 0, 724, 1, 16, 1, 1, deadband)
    return struct.pack("<Id", handle, sampling_interval * 1000) + data_filter + struct.pack("<I?", queue_size, True)


def item_to_create(node: NodeId, parameters: bytes) -> bytes:
    return read_value_id(node) + struct.pack("<I", _REPORTING) + parameters


def item_to_modify(item_id: int, parameters: bytes) -> bytes:
    return struct.pack("<I", item_id) + parameters


def monitored_items(service: str, subscription_id: int, items: Sequence[bytes]) -> Request:
    """CreateMonitoredItems or ModifyMonitoredItems."""
    return Request(service, struct.pack("<II", subscription_id, BOTH_TIMESTAMPS) + array(items))


def delete_monitored_items(subscription_id: int, item_ids: Sequence[int]) -> Request:
    return Request("DeleteMonitoredItems", struct.pack("<I", subscription_id) + uint32_array(item_ids))
