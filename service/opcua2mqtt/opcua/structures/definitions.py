"""Shapes from the DataTypeDefinition attribute (Part 3, 8.48) and the tree of data types."""

import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from opcua2mqtt.errors import DecodeError
from opcua2mqtt.model import MAX_DEPTH, NodeId
from opcua2mqtt.opcua.structures import standard
from opcua2mqtt.opcua.structures.shapes import (
    CONTROL,
    EXTENSION_OBJECT,
    INT32,
    MAX_FIELDS_IN_ALL,
    UINT32,
    Field,
    Structure,
    Switch,
    TypeKey,
    Unusable,
    check_field_count,
    check_name,
    generations_needed,
)
from opcua2mqtt.opcua.wire.builtin import NULL_NODE, SLOW, Reader, Structures

# The values of StructureType.
PLAIN, WITH_OPTIONAL, UNION, WITH_SUBTYPES, UNION_WITH_SUBTYPES = range(5)
MAX_DEFINITION_BYTES = 16 * 1024 * 1024  # in one look-up
_MAX_OPTIONAL = 32  # the bits of the mask


class Member(NamedTuple):
    """A StructureField: one field as the server defines it."""

    name: str
    data_type: NodeId
    value_rank: int = -1
    flag: bool = False  # IsOptional, which in the kinds with subtypes means that this field allows them
    dimensions: tuple[int, ...] = ()


class StructureDefinition(NamedTuple):
    """The definition of a structure or a union."""

    members: Sequence[Member]
    kind: int = PLAIN
    encoding: NodeId = NULL_NODE
    base: NodeId = NULL_NODE


class EnumDefinition:
    """The definition of an enumeration or an option set. Values go out as numbers, so its members are not kept."""


class DataType(NamedTuple):
    """What the server says about one data type."""

    definition: StructureDefinition | EnumDefinition | Unusable  # the last says why there is none
    parent: NodeId | None = None
    abstract: bool = False


class Definitions:
    """What one look-up has learned of a server's data types."""

    def __init__(self) -> None:
        self.types: dict[NodeId, DataType] = {}
        self.readers: Structures = {NodeId(0, 122): self._read_structure, NodeId(0, 123): _read_enum}
        self._fields_left = MAX_FIELDS_IN_ALL
        self._bytes_left = MAX_DEFINITION_BYTES
        self._encoded: dict[tuple[NodeId, bool], TypeKey] = {}
        self._needs: dict[NodeId, set[NodeId]] = {}

    def _read_structure(self, reader: Reader) -> StructureDefinition | Unusable:
        encoding = reader.node_id()
        base = reader.node_id()
        kind = reader.int32()
        count = max(reader.int32(), 0)
        declared_end = reader.body_end or reader.pos
        try:
            check_field_count(count)
            if count > self._fields_left:
                raise Unusable(f"the types in use have more than the limit of {MAX_FIELDS_IN_ALL} fields")
            if (size := declared_end - reader.pos) > self._bytes_left:
                raise Unusable(f"the definitions in use are larger than the limit of {MAX_DEFINITION_BYTES >> 20} MiB")
            if not PLAIN <= kind <= UNION_WITH_SUBTYPES:
                raise Unusable(f"it is of the unknown StructureType {kind}")
            self._fields_left -= count
            self._bytes_left -= size
            members = [_read_member(reader) for _ in range(count)]
            self._bytes_left -= max(reader.pos - declared_end, 0)  # without a length, the size shows only now
            return StructureDefinition(members, kind, encoding, base)
        except Unusable as reason:
            if reader.body_end is None:
                raise DecodeError(f"the server sent a definition with no length that is not usable: {reason}") from None
            reader.pos = reader.body_end
            return Unusable(str(reason))  # without the traceback, which holds the whole response

    def needs(self, node: NodeId) -> set[NodeId]:
        """The types that this one refers to, less the standard ones."""
        if node not in self._needs:
            definition, parent, _ = self._type(node)
            members = definition.members if isinstance(definition, StructureDefinition) else ()
            referred = {parent, *(member.data_type for member in members)}
            self._needs[node] = {other for other in referred if other and not standard.knows(other)}
        return self._needs[node]

    def shape(self, node: NodeId) -> Structure:
        """Raises Unusable."""
        kind, members = self._members(node)
        union = kind in (UNION, UNION_WITH_SUBTYPES)
        subtyped = kind in (WITH_SUBTYPES, UNION_WITH_SUBTYPES)
        fields = []
        optional = 0
        for number, member in enumerate(members, start=1):
            switch = Switch(CONTROL, operator.eq, number) if union else None
            if kind == WITH_OPTIONAL and member.flag:
                switch = Switch(CONTROL, operator.and_, 1 << optional)
                optional = optional + 1
            # A field's ValueRank must be -1 or above 0. Servers that give 0 mean an array.
            rank = max(member.value_rank, 1) if member.value_rank >= 0 else 0
            if (use := (member.data_type, subtyped and member.flag)) not in self._encoded:
                self._encoded[use] = self._encoded_as(*use)
            fields.append(Field(member.name, self._encoded[use], rank, switch, dimensions=member.dimensions))
        if optional > _MAX_OPTIONAL:
            raise Unusable(f"it has more than the {_MAX_OPTIONAL} optional fields that OPC UA allows")
        if union or kind == WITH_OPTIONAL:
            fields.insert(0, Field(CONTROL, UINT32, hidden=True))
        return Structure(tuple(fields), union)

    def _members(self, node: NodeId) -> tuple[int, Sequence[Member]]:
        kind: int | None = None
        lists = []
        for ancestor, data_type in self._lineage(node):
            definition = data_type.definition
            if isinstance(definition, StructureDefinition):
                # The mask of optional fields is inherited with them.
                kind = definition.kind if kind in (None, PLAIN) else kind
                lists.append(definition.members)
            elif isinstance(definition, Unusable) and kind is None:
                raise Unusable(f"{ancestor}: {definition}")
        if kind is None:
            raise Unusable(f"{node} is not a structure")
        return kind, [member for own in reversed(lists[: generations_needed(lists)]) for member in own]

    def _encoded_as(self, node: NodeId, subtypes: bool) -> TypeKey:
        """A field of this type: a built-in type, or the node of a structure that is written out in place."""
        if (builtin := standard.builtin_type(node)) is not None:
            return builtin
        lineage = list(self._lineage(node))
        own = lineage[0][1]
        top = lineage[-1][1]
        builtin = standard.builtin_type(top.parent) if top.parent else None
        if builtin == EXTENSION_OBJECT or any(isinstance(each.definition, StructureDefinition) for _, each in lineage):
            return EXTENSION_OBJECT if subtypes or own.abstract else node
        if builtin is not None:
            return builtin  # an option set has an EnumDefinition too, and the size of its parent
        if isinstance(own.definition, EnumDefinition):
            return INT32
        raise Unusable(f"{node}: {own.definition}")

    def _lineage(self, node: NodeId) -> Iterator[tuple[NodeId, DataType]]:
        """The type and its ancestors, short of the built-in one."""
        for _ in range(MAX_DEPTH):
            data_type = self._type(node)
            yield node, data_type
            if data_type.parent is None or standard.builtin_type(data_type.parent) is not None:
                return
            node = data_type.parent
        raise Unusable(f"it has more than the limit of {MAX_DEPTH} ancestors")

    def _type(self, node: NodeId) -> DataType:
        if node not in self.types and standard.is_structure(node):
            self.types[node] = _standard_type(node)
        return self.types.get(node) or DataType(Unusable("the server does not describe it"))


def _standard_type(node: NodeId) -> DataType:
    try:
        members = [Member(*member) for member in standard.members(node)]
    except Unusable as reason:
        return DataType(reason)
    definition = StructureDefinition(members, WITH_OPTIONAL if any(member.flag for member in members) else PLAIN)
    return DataType(definition, standard.STRUCTURE, standard.is_abstract(node))


def _read_member(reader: Reader) -> Member:
    name = check_name(reader.string())
    reader.localized_text()
    data_type = reader.node_id()
    value_rank = reader.int32()
    dimensions = reader.numbers(UINT32, reader.count()) or ()
    reader.skip(4)  # MaxStringLength
    return Member(name, data_type, value_rank, bool(reader.byte()), tuple(dimensions[:MAX_DEPTH]))


def _read_enum(reader: Reader) -> EnumDefinition:
    if reader.body_end is None:
        reader.array(_skip_enum_field, 3 * SLOW)
    else:
        reader.pos = reader.body_end
    return EnumDefinition()


def _skip_enum_field(reader: Reader) -> None:
    reader.skip(8)  # Value
    reader.localized_text()  # DisplayName
    reader.localized_text()  # Description
    reader.byte_string()  # Name
