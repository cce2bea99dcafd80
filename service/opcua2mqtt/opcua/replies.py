"""What every response has in common: its header, and the errors that can come in its place."""

import struct
from typing import NamedTuple, TypeVar

from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import struct_from_binary
from cryptography.exceptions import InvalidSignature

from opcua2mqtt.codes import StatusCodes, is_bad, status_name
from opcua2mqtt.errors import DecodeError, ServiceError
from opcua2mqtt.model import NodeId, ticks_to_us
from opcua2mqtt.opcua.reader import Reader, decoding

T = TypeVar("T")

# What asyncua raises on bytes that make no sense.
ASYNCUA_FAULTS = (ua.UaError, InvalidSignature, ValueError, struct.error, LookupError, TypeError, AttributeError)

_SERVICE_FAULT = NodeId(0, 397)


class Reply(NamedTuple):
    data: bytes
    received_us: int


def open_reply(reply: Reply, service: str) -> tuple[Reader, int | None]:
    """The response's body and the server's time. Raises the error that the header holds."""
    reader = Reader(reply.data)
    with decoding():
        type_id, ticks = reader.node_id(), reader.int64()
        reader.skip(4)
        status = reader.uint32()
        if is_bad(status) or type_id == _SERVICE_FAULT:
            status = status or StatusCodes.BadUnknownResponse
            raise ServiceError(status, f"the server refused {service}: {status_name(status)}")
        if type_id != (0, getattr(ua.ObjectIds, f"{service}Response_Encoding_DefaultBinary")):
            raise DecodeError(f"the server answered {service} with a response of another type")
        reader.skip_diagnostic_info()
        reader.array(Reader.byte_string)
        reader.pos = reader.extension_header()[2]
    return reader, ticks_to_us(ticks)


def error_from(body: bytes, what: str) -> ServiceError:
    """The body of an Error frame or an Abort chunk."""
    reader = Reader(body)
    with decoding():
        status, reason = reader.uint32(), reader.string()
    return ServiceError(status, f"{what}: {status_name(status)}" + (f" ({reason[:200]!r})" if reason else ""))


def parse(reader: Reader, kind: type[T]) -> T:
    """Reads one of asyncua's types. Not for those with a DataValue, whose fields it has in the wrong order."""
    buffer = Buffer(bytes(reader.data), reader.pos)
    try:
        value: T = struct_from_binary(kind, buffer)
    except (*ASYNCUA_FAULTS, RecursionError, OverflowError):
        raise DecodeError(f"the server's {kind.__name__} cannot be decoded") from None
    reader.pos = buffer.cur_pos
    return value


def result_count(reader: Reader, expected: int) -> int:
    """Results are matched to what was asked by their order, so any other number would misname them."""
    count = reader.count()
    if count != expected:
        raise DecodeError(f"the server gave {count} results for {expected} items")
    return count
