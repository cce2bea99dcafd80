"""The request and the response of HistoryRead, for raw values (Part 4, 5.10.3 and Part 11, 6.5.3). No I/O."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from asyncua import ua

from opcua2mqtt.errors import DecodeError
from opcua2mqtt.model import TOO_LARGE, Batch, NodeId
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import Reader, TooManyElements, decoding
from opcua2mqtt.opcua.wire.decode import Values
from opcua2mqtt.opcua.wire.replies import result_count

_RAW_DETAILS = encode.node_id(NodeId(0, ua.ObjectIds.ReadRawModifiedDetails_Encoding_DefaultBinary))
_HISTORY_DATA = NodeId(0, ua.ObjectIds.HistoryData_Encoding_DefaultBinary)
_BINARY = b"\1"
_SOURCE_TIMESTAMPS = 0
_WHOLE_VALUE = struct.pack("<iHi", -1, 0, -1)  # no index range, and the default encoding


class Query(NamedTuple):
    """A span in the server's ticks. Both ends are always given, since servers differ where one is missing.

    With the end before the start, the newest values come first.
    """

    start: int
    end: int
    count: int  # type: ignore[assignment]  # the most values for each node; 0 for all


class Page(NamedTuple):
    """One node's part of a response."""

    status: int
    point: bytes | None  # the continuation point, if more follows
    batch: Batch


def request(query: Query, nodes: Sequence[tuple[NodeId, bytes | None]], *, release: bool = False) -> encode.Request:
    """Each node comes with its continuation point. `release` only gives those back."""
    details = struct.pack("<?qqI?", False, query.start, query.end, query.count, False)
    items = [encode.node_id(node) + _WHOLE_VALUE + encode.byte_string(point) for node, point in nodes]
    head = _RAW_DETAILS + _BINARY + encode.byte_string(details) + struct.pack("<I?", _SOURCE_TIMESTAMPS, release)
    return encode.Request("HistoryRead", head + encode.array(items))


def pages(reader: Reader, expected: int) -> list[Page]:
    """Raises TooManyElements where a smaller response might decode."""
    with decoding():
        return [_page(reader) for _ in range(result_count(reader, expected))]


def _page(reader: Reader) -> Page:
    status = reader.uint32()
    point = reader.byte_string() or None
    encoding, kind, end = reader.extension_header()
    values = Values()
    if encoding == _HISTORY_DATA and kind == 1 and end != reader.pos:
        values.read(reader, reader.count(), handles=False)
        if end is not None and reader.pos != end:
            raise DecodeError("the server's history is not of the length that it declares")
    elif end != reader.pos:
        raise DecodeError("the server answered HistoryRead with data of another type")
    batch = values.batch()
    if TOO_LARGE in batch.unsupported.values():
        raise TooManyElements("the server's history has more elements than the limit")
    return Page(status, point, batch)
