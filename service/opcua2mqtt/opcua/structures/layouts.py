"""Turns the shapes of structures into functions that read their values."""

import json
import math
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from opcua2mqtt.errors import DecodeError
from opcua2mqtt.model import ARRAY, MAX_DEPTH
from opcua2mqtt.opcua.structures.shapes import (
    EXTENSION_OBJECT,
    MAX_FIELDS_IN_ALL,
    MAX_TYPES,
    Field,
    Structure,
    Switch,
    TypeKey,
    Unusable,
)
from opcua2mqtt.opcua.wire.builtin import BUILTIN, COSTS, DOUBLE, FLOAT, NUMBER_FORMATS, Read, Reader, TooManyElements
from opcua2mqtt.opcua.wire.natives import NativeReader, native

# A structure may take no bytes at all, so thirty types that each hold the next twice make a billion objects of
# nothing. Hence a value gets a share of the response's elements in proportion to its size.
_ELEMENTS_FOR_FREE = 512
_ELEMENTS_PER_BYTE = 32
_OBJECT_COST = 4  # in elements, as is the next
_NAME_BYTES_PER_ELEMENT = 32  # names are not on the wire, but are repeated in the JSON of each object

Step = Callable[[Reader, dict[str, Any]], None]  # reads some fields into the object


@dataclass(slots=True)
class _Body:
    """One type with the function that reads it. It is made before that function, so that a type can hold itself."""

    shape: Structure
    read: Read = field(init=False)
    parts: frozenset[TypeKey] = field(init=False)
    fingerprint: int = field(init=False)


@dataclass(slots=True)
class Layout:
    """How to read the values of one structure type."""

    fingerprint: int  # differs when the definition does
    new_fields: int  # those that it does not share with an earlier layout
    _body: Read
    trouble: str | None = None  # the limit or rule that a value last broke

    def read(self, reader: Reader) -> Any:
        """The body of an ExtensionObject. One without a length may take all the bytes that are left."""
        share = _ELEMENTS_FOR_FREE + _ELEMENTS_PER_BYTE * (len(reader.data) - reader.pos)
        kept_back = max(reader.elements_left - share, 0)
        reader.elements_left -= kept_back
        try:
            return self._body(reader)
        except DecodeError as error:
            self.trouble = str(error)
            if kept_back and isinstance(error, TooManyElements):
                self.trouble = f"a value grows past the limit of {_ELEMENTS_PER_BYTE} elements for each of its bytes"
                raise DecodeError(self.trouble) from None  # the value is to blame, and not its response
            raise
        finally:
            reader.elements_left += kept_back


class Layouts:
    """Makes layouts from shapes. They share the functions of the types that they have in common."""

    def __init__(self, shape_of: Callable[[Any], Structure]) -> None:
        self._shape_of = shape_of
        self._bodies: dict[TypeKey, _Body] = {}
        self._built: set[TypeKey] = set()
        self._fields_left = MAX_FIELDS_IN_ALL
        self._refused: dict[TypeKey, Unusable] = {}
        self._charged: set[TypeKey] = set()

    def layout(self, root: TypeKey) -> Layout:
        """Raises Unusable. Walks without recursion, since the server decides how deep it goes."""
        reached = {root}
        waiting = [root]
        while waiting:
            new = self._build(waiting.pop()).parts - reached
            reached |= new
            waiting += new
            if len(reached) > MAX_TYPES:
                raise Unusable(f"it is made of more than the limit of {MAX_TYPES} types")
        new_fields = sum(len(self._bodies[key].shape.fields) + 1 for key in reached - self._charged)
        self._charged |= reached
        fingerprint = hash(frozenset(self._bodies[key].fingerprint for key in reached))
        return Layout(fingerprint, new_fields, self._bodies[root].read)

    def _body(self, key: TypeKey) -> _Body:
        if key not in self._bodies:
            if self._fields_left < 0:
                raise Unusable(f"the types in use have more than the limit of {MAX_FIELDS_IN_ALL} fields")
            with self._refused_only_once(key):
                self._bodies[key] = _Body(self._shape_of(key))
            self._fields_left -= len(self._bodies[key].shape.fields) + 1
        return self._bodies[key]

    def _build(self, key: TypeKey) -> _Body:
        body = self._body(key)
        if key not in self._built:
            with self._refused_only_once(key):
                body.read = _structure(body.shape, self._element)
            body.parts = frozenset(each.type for each in body.shape.fields if not isinstance(each.type, int))
            body.fingerprint = hash(body.shape)
            self._built.add(key)
        return body

    @contextmanager
    def _refused_only_once(self, key: TypeKey) -> Iterator[None]:
        """Hundreds of types may hold the same large one, which fails at its last field."""
        if key in self._refused:
            raise self._refused[key].with_traceback(None)
        try:
            yield
        except Unusable as reason:
            self._refused[key] = reason
            raise

    def _element(self, key: TypeKey) -> Read:
        if isinstance(key, int):
            return BUILTIN[key]
        body = self._body(key)
        return lambda reader: reader.nested(body.read)


def _structure(shape: Structure, element: Callable[[TypeKey], Read]) -> Read:
    fields, union = shape
    if len({each.name for each in fields}) != len(fields):
        raise Unusable("two of its fields have the same name")
    steps: list[Step] = []
    for kind, group in groupby(fields, _kind):
        if kind == "number":
            steps.append(_numbers(list(group)))
        elif kind == "bits":
            steps.append(_bits(list(group)))
        else:
            steps += [_switched(each.switch, _single(each, element(each.type))) for each in group]
    kinds = {each.name: _native_kind(each) for each in fields}
    hidden = [each.name for each in fields if each.hidden]
    cost = _OBJECT_COST + sum(
        _cost(each.type) + len(json.dumps(each.name)) // _NAME_BYTES_PER_ELEMENT for each in fields
    )

    def read(reader: Reader) -> dict[str, Any] | None:
        reader.spend(cost)
        values: dict[str, Any] = {}
        for step in steps:
            step(reader, values)
        if union and len(values) == 1:
            if values[fields[0].name]:
                raise DecodeError("a union selects a member that it does not have")
            return None
        for name in hidden:
            values.pop(name, None)
        if type(reader) is NativeReader:
            return {name: native(kinds[name], value) for name, value in values.items()}
        return values

    return read


def _native_kind(each: Field) -> int:
    if each.bits:
        return 1 if each.bits == 1 else 7 if each.bits <= 32 else 9  # Boolean, UInt32 or UInt64
    kind = each.type if isinstance(each.type, int) else EXTENSION_OBJECT
    return kind | ARRAY if each.rank or each.length is not None else kind


def _cost(key: TypeKey) -> int:
    return COSTS[key] if isinstance(key, int) else 1


def _kind(each: Field) -> str:
    if each.bits:
        return "bits"
    plain = each.type in NUMBER_FORMATS and not each.rank and each.length is None and each.switch is None
    return "number" if plain else "other"


def _numbers(fields: Sequence[Field]) -> Step:
    """A run of plain numbers, with one call."""
    layout = struct.Struct("<" + "".join(NUMBER_FORMATS[each.type] for each in fields))  # type: ignore[index]
    names = [each.name for each in fields]
    reals = [
        (type_id, some)
        for type_id in (FLOAT, DOUBLE)
        if (some := [each.name for each in fields if each.type == type_id])
    ]

    def step(reader: Reader, values: dict[str, Any]) -> None:
        values.update(zip(names, reader.unpack(layout), strict=True))
        for type_id, some in reals:
            values.update(zip(some, reader.for_json(type_id, [values[name] for name in some]), strict=True))

    return step


def _bits(fields: Sequence[Field]) -> Step:
    """The first field is in the lowest bits, and the run is padded to whole bytes."""
    places = []
    width = 0
    for each in fields:
        places.append((each.name, width // 8, (width + each.bits + 7) // 8, width % 8, (1 << each.bits) - 1))
        width += each.bits

    def step(reader: Reader, values: dict[str, Any]) -> None:
        raw = reader.take((width + 7) // 8)
        for name, start, end, shift, mask in places:
            number = int.from_bytes(raw[start:end], "little") >> shift & mask
            values[name] = bool(number) if mask == 1 else number

    return step


def _switched(switch: Switch | None, step: Step) -> Step:
    if switch is None:
        return step
    name, test, operand = switch

    def switched(reader: Reader, values: dict[str, Any]) -> None:
        if test(values.get(name, 0), operand):
            step(reader, values)

    return switched


def _single(each: Field, element: Read) -> Step:
    name = each.name
    type_id = each.type
    length = each.length

    def elements(reader: Reader, count: int) -> list[Any] | None:
        if count < 0:
            return None
        if isinstance(type_id, int) and type_id in NUMBER_FORMATS:
            return reader.numbers(type_id, count)
        return [element(reader) for _ in range(reader.spend(count, _cost(type_id)))]

    def matrix(reader: Reader) -> list[Any] | None:
        """Part 6, 5.2.5: the dimensions, and then the elements with no count of their own."""
        count = reader.int32()
        if count < 0:
            return None
        # node-opcua writes the number of elements in place of the dimensions.
        flat = count != each.rank == len(each.dimensions) and count == math.prod(each.dimensions)
        dimensions = each.dimensions if flat else [reader.int32() for _ in range(reader.spend(count))]
        if not dimensions or min(dimensions) < 1:
            return []
        if reader.depth + len(dimensions) > MAX_DEPTH:
            raise DecodeError(f"the server nests values deeper than the limit of {MAX_DEPTH} levels")
        reader.depth += len(dimensions)
        values = elements(reader, math.prod(dimensions))
        reader.depth -= len(dimensions)
        return values and reader.fold(values, dimensions)

    def scalar(reader: Reader, values: dict[str, Any]) -> None:
        values[name] = element(reader)

    def array(reader: Reader, values: dict[str, Any]) -> None:
        if each.rank > 1:
            values[name] = matrix(reader)
        elif length is None:
            values[name] = elements(reader, reader.int32())
        else:
            # Without its length field, which may be switched off, an array has one element.
            values[name] = elements(reader, length if isinstance(length, int) else values.get(length, 1))

    return array if each.rank or length is not None else scalar
