"""What every response has in common: its header, and the errors that can come in its place."""

import dataclasses
import struct
from typing import Any, NamedTuple, TypeVar

from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.crypto import uacrypto
from asyncua.ua.ua_binary import struct_from_binary
from cryptography.exceptions import InvalidSignature

from opcua2mqtt.codes import StatusCodes, is_bad, status_name
from opcua2mqtt.errors import DecodeError, ServiceError
from opcua2mqtt.model import NodeId, ticks_to_us
from opcua2mqtt.opcua.wire.builtin import MAX_ELEMENTS, Reader, TooManyElements, decoding

T = TypeVar("T")

# What asyncua raises on bytes that make no sense.
ASYNCUA_FAULTS = (
    *(ua.UaError, ValueError, struct.error, LookupError, TypeError, AttributeError),
    *(InvalidSignature, uacrypto.InvalidSignature),  # unrelated classes: for RSA, and for the symmetric keys
)

_SERVICE_FAULT = NodeId(0, 397)
# Nearly every response begins like this: a four-byte type id, and no diagnostics, strings or additional header.
_PLAIN_HEADER = struct.Struct("<HHq4xI8s")
_NO_EXTRAS = (bytes(8), b"\0\xff\xff\xff\xff\0\0\0")  # the array of strings may be empty or null
_FIELD_COST = 32  # in elements. asyncua is slower than our reader, and what it reads is never large.


class Reply(NamedTuple):
    """A whole response, not yet decoded, with the time at which it arrived."""

    data: bytes
    received_us: int


def open_reply(reply: Reply, service: str) -> tuple[Reader, int | None]:
    """The response's body and the server's time. Raises the error that the header holds."""
    expected = getattr(ua.ObjectIds, f"{service}Response_Encoding_DefaultBinary")
    if len(reply.data) >= _PLAIN_HEADER.size:
        form, type_number, ticks, status, extras = _PLAIN_HEADER.unpack_from(reply.data)
        if (form, type_number, status) == (1, expected, 0) and extras in _NO_EXTRAS:
            return Reader(reply.data, _PLAIN_HEADER.size), ticks_to_us(ticks)
    reader = Reader(reply.data)
    with decoding():
        type_id = reader.node_id()
        ticks = reader.int64()
        reader.skip(4)
        status = reader.uint32()
        if is_bad(status) or type_id == _SERVICE_FAULT:
            status = status or StatusCodes.BadUnknownResponse
            raise ServiceError(status, f"the server refused {service}: {status_name(status)}")
        if type_id != (0, expected):
            raise DecodeError(f"the server answered {service} with a response of another type")
        reader.skip_diagnostic_info()
        reader.array(Reader.byte_string)
        reader.skip_extension_object()
    return reader, ticks_to_us(ticks)


def error_from(body: bytes, what: str) -> ServiceError:
    """The body of an Error frame or an Abort chunk."""
    reader = Reader(body)
    with decoding():
        status = reader.uint32()
        reason = reader.string()
    return ServiceError(status, f"{what}: {status_name(status)}" + (f" ({reason[:200]!r})" if reason else ""))


class _StrictBuffer(Buffer):
    """A buffer for asyncua's parser that keeps to our limits.

    asyncua's own steps backwards on a negative length, so that 8 bytes can be an array of 2 billion strings.
    """

    def __init__(self, reader: Reader) -> None:
        super().__init__(bytes(reader.data), reader.pos)
        self._reader = reader

    def read(self, size: int) -> bytes:
        self._reader.spend(_FIELD_COST)
        return super().read(max(size, 0))


def parse(reader: Reader, kind: type[T]) -> T:
    """Reads one of asyncua's types. Not for those with a Variant or ExtensionObject, which escape our limits."""
    buffer = _StrictBuffer(reader)
    try:
        value: T = struct_from_binary(kind, buffer)
    except TooManyElements:
        limit = MAX_ELEMENTS // _FIELD_COST
        raise DecodeError(f"the server's {kind.__name__} is past the limit of {limit} fields in a response") from None
    except (*ASYNCUA_FAULTS, RecursionError, OverflowError):
        raise DecodeError(f"the server's {kind.__name__} cannot be decoded") from None
    reader.pos = buffer.cur_pos
    _mend_text(value)
    return value


def _mend_text(value: Any) -> None:
    """asyncua keeps invalid UTF-8 as surrogates, which can be neither logged nor published."""
    if isinstance(value, list):
        for i, each in enumerate(value):
            if isinstance(each, str):
                value[i] = _valid(each)
            _mend_text(each)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            if isinstance(each := getattr(value, field.name), str):
                object.__setattr__(value, field.name, _valid(each))  # some are frozen
            _mend_text(each)


def _valid(text: str) -> str:
    return text.encode(errors="surrogateescape").decode(errors="replace")


def result_count(reader: Reader, expected: int) -> int:
    """Results are matched to what was asked by their order, so any other number would misname them."""
    count = reader.count()
    if count != expected:
        raise DecodeError(f"the server gave {count} results for {expected} items")
    return count
