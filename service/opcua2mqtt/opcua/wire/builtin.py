"""OPC UA's built-in types (Part 6, 5.2), read straight into what JSON will show.

- The server chooses every length and depth, so each is checked against a limit before memory or time is spent on it.
- A value that JSON cannot hold becomes null and sets `unsupported`. Its neighbours are not harmed.
- Where the position of the next value cannot be known, reading raises.
"""

import base64
import math
import struct
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from opcua2mqtt.codes import status_name
from opcua2mqtt.errors import DecodeError
from opcua2mqtt.model import MAX_DEPTH, MAX_TICKS, TOO_LARGE, NodeId
from opcua2mqtt.opcua.wire.bodies import SERVICE_BODIES, Fields
from opcua2mqtt.opcua.wire.floats import shortest

# Reads one value. For a structure, that is its body.
Read = Callable[["Reader"], Any]
Structures = Mapping[NodeId, Read]  # by the id of the binary encoding

FLOAT = 10  # a built-in type id, as is the next
DOUBLE = 11
NUMBER_FORMATS = dict(enumerate("?bBhHiIqQfd", start=1))  # by built-in type id
NULL_NODE = NodeId(0, 0)

# An element can take one byte on the wire, or none, and forty in memory. All sources wait while a response is
# decoded, so what is slower than a number in an array counts as several.
MAX_ELEMENTS = 4 * 1024 * 1024
SLOW = 8
# By built-in type id. A Variant or DataValue pays when it is read, since it can hold another outside any array.
COSTS = (*[1] * 12, 2, SLOW, SLOW, 2, 2, SLOW, SLOW, 2, 4, 4, 4, 1, 1, 2, *[2] * 6)
_MAX_UNKNOWN = 10_000  # encodings noted for one response

_U16 = struct.Struct("<H")
_U32 = struct.Struct("<I")
_I32 = struct.Struct("<i")
_I64 = struct.Struct("<q")
_YEAR_1601 = datetime(1601, 1, 1)


class TooManyElements(DecodeError):
    """A response has used up its elements."""


class decoding:  # a class, because a generator would cost more than the headers that it guards
    """A block in which running off the end of a response becomes a DecodeError, so that reads need no checks."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is not None and isinstance(error, struct.error | IndexError):
            raise DecodeError("the server's response ends in the middle of a value") from None


class Reader:
    """A position in one response. Use it inside `decoding()`."""

    __slots__ = (
        "body_end",
        "data",
        "depth",
        "elements_left",
        "folds",
        "pos",
        "structures",
        "unknown",
        "unsupported",
        "with_natives",
    )

    def __init__(
        self, data: bytes, pos: int = 0, structures: Structures | None = None, with_natives: bool = False
    ) -> None:
        self.data: bytes | memoryview = data
        self.pos = pos
        self.structures = structures or {}
        self.with_natives = with_natives  # whether the batches that are read from it get `natives`
        self.unknown: set[NodeId] = set()  # encodings met that have no layout, or do not fit theirs
        self.unsupported: str | None = None  # the last type that had to become null
        self.body_end: int | None = None  # of the structure being read, if the server gave its length
        self.depth = 0
        self.folds = 0  # levels that matrices have added, which are known only after their elements
        self.elements_left = MAX_ELEMENTS

    def unpack(self, layout: struct.Struct) -> tuple[Any, ...]:
        fields = layout.unpack_from(self.data, self.pos)
        self.pos += layout.size
        return fields

    def byte(self) -> int:
        self.pos += 1
        return self.data[self.pos - 1]

    def uint16(self) -> int:
        return int(self.unpack(_U16)[0])

    def uint32(self) -> int:
        return int(self.unpack(_U32)[0])

    def int32(self) -> int:
        return int(self.unpack(_I32)[0])

    def int64(self) -> int:
        return int(self.unpack(_I64)[0])

    def take(self, size: int) -> bytes:
        self.skip(size)
        return bytes(self.data[self.pos - size : self.pos])

    def skip(self, size: int) -> None:
        if size > len(self.data) - self.pos:
            raise DecodeError(f"the server declares {size} bytes and sends fewer")
        self.pos += size

    def byte_string(self) -> bytes | None:
        size = self.int32()
        return None if size < 0 else self.take(size)

    def string(self) -> str | None:
        raw = self.byte_string()
        return None if raw is None else raw.decode(errors="replace")

    def guid(self) -> UUID:
        return UUID(bytes_le=self.take(16))

    def node_id(self, form: int | None = None) -> NodeId:
        form = self.byte() if form is None else form
        if form == 0:
            return NodeId(0, self.byte())
        if form == 1:
            return NodeId(self.byte(), self.uint16())
        namespace = self.uint16()
        if form == 2:
            return NodeId(namespace, self.uint32())
        if form == 3:
            # Not mended like other text, since the server knows the node only by these very bytes.
            return NodeId(namespace, (self.byte_string() or b"").decode(errors="surrogateescape"))
        if form == 4:
            return NodeId(namespace, self.guid())
        if form == 5:
            return NodeId(namespace, self.byte_string() or b"")
        raise DecodeError(f"the server sent a node id of unknown form {form}")

    def expanded_node_id(self) -> tuple[NodeId, int]:
        """The node, and the index of its server: 0 for this one."""
        flags = self.byte()
        node = self.node_id(flags & 0x3F)
        if flags & 0x80 and (uri := self.string()):
            node = NodeId(uri, node.identifier)
        return node, self.uint32() if flags & 0x40 else 0

    def qualified_name(self) -> tuple[int, str]:
        return self.uint16(), self.string() or ""

    def localized_text(self) -> str | None:
        mask = self.byte()
        if mask & 1:
            self.byte_string()
        return self.string() if mask & 2 else None

    def skip_diagnostic_info(self) -> None:
        for _ in range(MAX_DEPTH):
            mask = self.byte()
            self.skip(4 * (mask & 0x0F).bit_count())
            if mask & 0x10:
                self.byte_string()
            if mask & 0x20:
                self.skip(4)
            if not mask & 0x40:
                return
            self.spend(1)
        raise _too_deep()

    def extension_header(self) -> tuple[NodeId, int, int | None]:
        """The id and kind of the encoding (0 no body, 1 binary, 2 XML), and where the body, which comes next, ends.

        The end is None for a binary body of the length -1, which a server writes that cannot go back to fill the
        length in. Only its type tells where such a body ends.
        """
        encoding = self.node_id()
        kind = self.byte()
        if kind > 2:
            raise DecodeError(f"the server sent a structure of unknown encoding {kind}")
        size = self.int32() if kind else 0
        if size < 0:
            return encoding, kind, None if kind == 1 and encoding != NULL_NODE else self.pos
        self.skip(size)
        self.pos -= size
        return encoding, kind, self.pos + size

    def skip_body(self, encoding: NodeId, end: int | None) -> None:
        """Passes over the whole body that `extension_header` has just announced."""
        if end is not None:
            self.pos = end
        elif encoding in SERVICE_BODIES:
            self._skip_fields(SERVICE_BODIES[encoding])
        else:
            self._body_without_length(encoding)

    def skip_extension_object(self) -> None:
        encoding, _, end = self.extension_header()
        self.skip_body(encoding, end)

    def _skip_fields(self, fields: Fields) -> None:
        if isinstance(fields, int):
            BUILTIN[fields](self)
        elif isinstance(fields, list):
            self.array(lambda reader: reader._skip_fields(fields[0]), SLOW)
        else:
            for field in fields:
                self._skip_fields(field)

    def structure(self) -> Any:
        """An ExtensionObject. Where its size is known, one that does not decode costs only itself."""
        encoding, kind, end = self.extension_header()
        if end is None:
            return self._body_without_length(encoding)
        if end == self.pos and encoding == NULL_NODE:
            return None
        data = self.data
        depth = self.depth
        outer_end = self.body_end
        read = self.structures.get(encoding) if kind == 1 else None
        try:
            if read is not None:
                self.data = memoryview(data)[:end]
                self.body_end = end
                value = self.nested(read)
                if self.pos == end:
                    return value
        except TooManyElements:
            self.unsupported = TOO_LARGE
            return None
        except (DecodeError, struct.error, IndexError):
            pass
        finally:
            self.data = data
            self.depth = depth
            self.body_end = outer_end
            self.pos = end
        if kind == 1:
            self._note_unknown(encoding)
        self.unsupported = "ExtensionObject"
        return None

    def _body_without_length(self, encoding: NodeId) -> Any:
        """Raises unless it decodes, since nothing else shows where the next value begins."""
        outer_end = self.body_end
        self.body_end = None
        try:
            if encoding not in self.structures:
                raise DecodeError(f"the server sent a structure of the unknown type {encoding!s:.100} with no length")
            return self.nested(self.structures[encoding])
        except TooManyElements:
            raise
        except (DecodeError, struct.error, IndexError):
            self._note_unknown(encoding)
            raise
        finally:
            self.body_end = outer_end

    def _note_unknown(self, encoding: NodeId) -> None:
        if len(self.unknown) < _MAX_UNKNOWN:
            self.unknown.add(encoding)

    def nested(self, read: Read) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise _too_deep()
        value = read(self)
        self.depth -= 1
        return value

    def count(self, cost: int = 1) -> int:
        """An array's length, with null as 0."""
        return self.spend(max(self.int32(), 0), cost)

    def spend(self, elements: int, cost: int = 1) -> int:
        if elements * cost > self.elements_left:
            self.unsupported = TOO_LARGE
            raise TooManyElements(f"the server declares more than the limit of {MAX_ELEMENTS} elements in one response")
        self.elements_left -= elements * cost
        return elements

    def array(self, read: Read, cost: int = 2) -> list[Any] | None:
        count = self.int32()
        if self.spend(max(count, 0), cost) > len(self.data):  # some elements have no size
            raise DecodeError(f"the server declares {count} elements and sends fewer")
        return None if count < 0 else [read(self) for _ in range(count)]

    def numbers(self, type_id: int, count: int) -> list[Any] | None:
        """That many of one type in NUMBER_FORMATS."""
        code = NUMBER_FORMATS[type_id]
        start = self.pos
        self.skip(count * struct.calcsize(f"<{code}"))
        try:
            return self.for_json(type_id, struct.unpack_from(f"<{self.spend(count)}{code}", self.data, start))
        except TooManyElements:
            return None  # their size is known, so they cost only themselves

    def for_json(self, type_id: int, numbers: Sequence[Any]) -> list[Any]:
        if type_id == FLOAT:
            result = shortest(numbers, self._spend_slow)
            if not math.isfinite(sum(numbers)):
                self.unsupported = "Float"
            return result
        # Finite numbers can overflow the sum too, hence the second look.
        if type_id == DOUBLE and not math.isfinite(sum(numbers)) and not all(map(math.isfinite, numbers)):
            self.unsupported = "Double"
            return [x if math.isfinite(x) else None for x in numbers]
        return list(numbers)

    def _spend_slow(self, elements: int) -> None:
        self.spend(elements, SLOW)

    def variant(self) -> Any:
        flags = self.byte()
        type_id = flags & 0x3F
        if type_id >= len(BUILTIN):
            raise DecodeError(f"the server sent a value of unknown type {type_id}")
        if not flags & 0x80:
            return BUILTIN[type_id](self)
        outer_folds = self.folds
        self.folds = 0
        if type_id not in NUMBER_FORMATS:
            elements = self.array(BUILTIN[type_id], COSTS[type_id])
        else:
            count = self.int32()
            elements = None if count < 0 else self.numbers(type_id, count)
        dimensions = self.array(Reader.int32) if flags & 0x40 else None
        inner_folds = self.folds
        self.folds = max(outer_folds, inner_folds + len(dimensions or ()))
        return self.fold(elements, dimensions, inner_folds) if elements and dimensions else elements

    def fold(self, elements: list[Any], dimensions: Sequence[int], inner_folds: int = 0) -> list[Any] | None:
        """A matrix as nested arrays. The last index varies fastest."""
        levels = self.depth + len(dimensions) + inner_folds
        if levels > MAX_DEPTH or min(dimensions) < 1 or math.prod(dimensions) != len(elements):
            self.unsupported = "Matrix"
            return None
        for size in reversed(dimensions[1:]):
            self.spend(len(elements) // size)
            elements = [elements[start : start + size] for start in range(0, len(elements), size)]
        return elements

    def data_value(self) -> tuple[Any, int, int, int]:
        """Value, status, source time and server time. Each time is followed by its picoseconds, which we skip."""
        mask = self.byte()
        value = self.variant() if mask & 0x01 else None
        status = self.uint32() if mask & 0x02 else 0
        source = self.int64() if mask & 0x04 else 0
        if mask & 0x10:
            self.skip(2)
        server = self.int64() if mask & 0x08 else 0
        if mask & 0x20:
            self.skip(2)
        return value, status, source, server


def _too_deep() -> DecodeError:
    return DecodeError(f"the server nests values deeper than the limit of {MAX_DEPTH} levels")


def _number(type_id: int) -> Read:
    layout = struct.Struct(f"<{NUMBER_FORMATS[type_id]}")
    if type_id < FLOAT:
        return lambda reader: reader.unpack(layout)[0]
    return lambda reader: reader.for_json(type_id, reader.unpack(layout))[0]


def _date_time(reader: Reader) -> str:
    ticks = min(max(reader.int64(), 0), MAX_TICKS + 9_999_999)
    return (_YEAR_1601 + timedelta(microseconds=ticks // 10)).isoformat(timespec="microseconds") + "Z"


def _base64(reader: Reader) -> str | None:
    raw = reader.byte_string()
    return None if raw is None else base64.b64encode(raw).decode()


def _expanded_node_id(reader: Reader) -> str:
    node, server = reader.expanded_node_id()
    return f"svr={server};{node}" if server else str(node)


def _unsupported(name: str, skip: Read) -> Read:
    def read(reader: Reader) -> None:
        skip(reader)
        reader.unsupported = name

    return read


def _inner(read: Read) -> Read:
    def read_inner(reader: Reader) -> Any:
        reader.spend(SLOW)
        return reader.nested(read)

    return read_inner


# By built-in type id.
BUILTIN: tuple[Read, ...] = (
    lambda reader: None,
    *map(_number, NUMBER_FORMATS),
    Reader.string,
    _date_time,
    lambda reader: str(reader.guid()),
    _base64,
    Reader.string,  # XmlElement
    lambda reader: str(reader.node_id()),
    _expanded_node_id,
    lambda reader: status_name(reader.uint32()),
    _unsupported("QualifiedName", Reader.qualified_name),
    Reader.localized_text,
    Reader.structure,
    _inner(lambda reader: reader.data_value()[0]),
    _inner(lambda reader: reader.variant()),
    _unsupported("DiagnosticInfo", Reader.skip_diagnostic_info),
    *[_base64] * 6,  # reserved ids, which Part 6, 5.2.2.16 says to read as ByteString
)
