"""Shapes from the type dictionaries of OPC UA 1.03: XML in the OPC Binary schema."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.parsers import expat

from opcua2mqtt.model import MAX_DEPTH, NodeId
from opcua2mqtt.opcua.structures import standard
from opcua2mqtt.opcua.structures.definitions import Definitions
from opcua2mqtt.opcua.structures.shapes import (
    BYTE,
    EXTENSION_OBJECT,
    INT32,
    MAX_FIELDS_IN_ALL,
    Field,
    Structure,
    Switch,
    TypeKey,
    Unusable,
    check_name,
    generations_needed,
)

MAX_DICTIONARY_BYTES = 16 * 1024 * 1024  # for all that one session holds

_SCHEMA = "http://opcfoundation.org/BinarySchema/"
_UA = "http://opcfoundation.org/UA/"
_BIT = (_SCHEMA, "Bit")
_UNSIGNED = {8: 3, 16: 5, 32: 7, 64: 9}  # built-in type ids by width
_WHOLE_NUMBERS = range(1, 10)
_TESTS = {
    "Equals": operator.eq,
    "Equal": operator.eq,
    "NotEqual": operator.ne,
    "GreaterThan": operator.gt,
    "GreaterThanOrEqual": operator.ge,
    "LessThan": operator.lt,
    "LessThanOrEqual": operator.le,
}
_FIELD_ATTRIBUTES = (
    *("Name", "TypeName", "Length", "LengthField", "SwitchField", "SwitchValue", "SwitchOperand"),
    *("IsLengthInBytes", "Terminator"),
)

Name = tuple[str, str]  # namespace URI and local name


class _Field(NamedTuple):
    """A Field element, with its attributes as they are written."""

    name: str | None
    type: Name
    length: str | None
    length_field: str | None
    switch_field: str | None
    switch_value: str | None
    switch_operand: str | None
    length_in_bytes: str | None
    terminator: str | None


@dataclass(slots=True)
class _Type:
    """A type's element, such as StructuredType, with its fields."""

    element: str
    base: Name = ("", "")
    bits: str = "32"
    option_set: bool = False
    big_endian: bool = False
    fields: list[_Field] = field(default_factory=list)


class Dictionary:
    """One parsed type dictionary.

    Raises Unusable for the whole text only where it is no dictionary. A type is judged when it is needed.
    """

    def __init__(self, xml: bytes) -> None:
        self.namespace = ""
        self.types: dict[str, _Type] = {}
        self.ambiguous: set[str] = set()
        self._byte_order: str | None = None
        self._depth = 0
        self._elements_left = MAX_FIELDS_IN_ALL
        self._prefixes: dict[str | None, list[str]] = {}
        self._open: tuple[str, _Type] | None = None
        parser = expat.ParserCreate(namespace_separator=" ")
        parser.StartDoctypeDeclHandler = _refuse_doctype  # and with it entities, inner and outer
        parser.StartNamespaceDeclHandler = lambda prefix, uri: self._prefixes.setdefault(prefix, []).append(uri or "")
        parser.EndNamespaceDeclHandler = lambda prefix: self._prefixes[prefix].pop()
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        try:
            parser.Parse(xml.rstrip(b"\0"), True)  # servers written in C may send their string's terminator
        except (expat.ExpatError, LookupError, ValueError) as error:  # the last two for the declared encoding
            raise Unusable(f"the type dictionary is not well-formed XML: {str(error)[:100]}") from None

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        self._elements_left -= 1
        if self._depth > MAX_DEPTH or self._elements_left < 0:
            limit = f"{MAX_FIELDS_IN_ALL} elements or {MAX_DEPTH} levels"
            raise Unusable(f"the type dictionary has more than the limit of {limit}")
        element = tag.rpartition(" ")[2]
        get = attributes.get
        if self._depth == 1:
            self.namespace = get("TargetNamespace", "")
            self._byte_order = get("DefaultByteOrder")
        elif self._depth == 2 and "Name" in attributes:
            base = self._name(get("BaseType"))
            big_endian = get("DefaultByteOrder", self._byte_order) == "BigEndian"
            entry = _Type(element, base, get("LengthInBits", "32"), get("IsOptionSet") == "true", big_endian)
            self._open = attributes["Name"], entry
        elif self._depth == 3 and self._open and element == "Field":
            name, type_name, *rest = map(get, _FIELD_ATTRIBUTES)
            self._open[1].fields.append(_Field(name, self._name(type_name), *rest))

    def _end(self, _tag: str) -> None:
        self._depth -= 1
        if self._depth == 1 and self._open:
            name, entry = self._open
            self._open = None
            if self.types.setdefault(name, entry) != entry:
                self.ambiguous.add(name)

    def _name(self, qualified: str | None) -> Name:
        """Not always a proper XML name: Siemens writes tns:"DB"."Part", quotes included."""
        prefix, colon, local = (qualified or "").partition(":")
        if colon and self._prefixes.get(prefix):
            return self._prefixes[prefix][-1], local
        return (self._prefixes.get(None) or [self.namespace])[-1], qualified or ""


def _refuse_doctype(*_: object) -> None:
    raise Unusable("the type dictionary has a DOCTYPE, which is not accepted")


class Entry(NamedTuple):
    """A type in a dictionary. Its name alone will not do, since another dictionary may use it too."""

    dictionary: NodeId
    name: str


class Missing(Unusable):
    """A type that no dictionary defines. One that has not been read yet may have it."""


class Dictionaries:
    """Gives the shapes of types from a server's dictionaries, which may refer to each other."""

    def __init__(self, by_node: dict[NodeId, Dictionary]) -> None:
        self._by_node = by_node
        self._standard = Definitions()

    def shape(self, key: Entry | NodeId) -> Structure:
        """Raises Unusable."""
        if isinstance(key, NodeId):
            return self._standard.shape(key)
        lineage = self._lineage(key)
        lists = [(self.shape(each) if isinstance(each, NodeId) else self._entry(each)).fields for each in lineage]
        fields: list[Field] = []
        for each in reversed(lineage[: generations_needed(lists)]):
            fields += self.shape(each).fields if isinstance(each, NodeId) else self._fields(each)
        return _with_controls_hidden(fields)

    def _lineage(self, key: Entry) -> list[Entry | NodeId]:
        lineage: list[Entry | NodeId] = [key]
        while len(lineage) <= MAX_DEPTH:
            entry = self._entry(key)
            if entry.element != "StructuredType":
                raise Unusable(f"{key.name[:100]!r} is not a structure")
            # Many servers list inherited fields, and name a parent that they do not define.
            base = self._find(key.dictionary, entry.base) if entry.base[1] else None
            if not isinstance(base, Entry):
                return [*lineage, base] if base and standard.is_structure(base) else lineage
            lineage.append(key := base)
        raise Unusable(f"it has more than the limit of {MAX_DEPTH} ancestors")

    def _entry(self, key: Entry) -> _Type:
        dictionary = self._by_node[key.dictionary]
        if key.name not in dictionary.types:
            raise Unusable(f"the type dictionary lacks {key.name[:100]!r}")
        if key.name in dictionary.ambiguous:
            raise Unusable(f"the type dictionary defines {key.name[:100]!r} in two ways")
        if dictionary.types[key.name].big_endian:
            raise Unusable("it is big-endian, which is not supported")
        return dictionary.types[key.name]

    def _find(self, home: NodeId, name: Name) -> Entry | NodeId | None:
        namespace, local = name
        if namespace in (_SCHEMA, _UA) and (node := standard.by_name(local)):
            return node
        for node in (home, *self._by_node):
            if self._by_node[node].namespace == namespace and local in self._by_node[node].types:
                return Entry(node, local)
        # A slip in the prefixes, where the meaning is plain.
        at_home = namespace in (_SCHEMA, _UA) and local in self._by_node[home].types
        return Entry(home, local) if at_home else None

    def _fields(self, key: Entry) -> list[Field]:
        return [self._field(key.dictionary, each) for each in self._entry(key).fields]

    def _field(self, home: NodeId, given: _Field) -> Field:
        name = check_name(given.name)
        if given.terminator is not None or given.length_in_bytes in ("true", "1"):
            raise Unusable(f"its field {name!r} has a terminator or a length in bytes, which is not supported")
        length = None if given.length is None else _number(given.length)
        type_key, bits = self._encoded_as(home, given.type)
        if given.type == _BIT and length is not None:
            bits = length
            length = None
        result = Field(name, type_key, switch=_switch(given), length=given.length_field or length, bits=bits or 0)
        if bits is not None and (not 1 <= bits <= 64 or result.switch or result.length is not None):
            raise Unusable(f"its field {name!r} packs bits in a way that is not supported")
        return result

    def _encoded_as(self, home: NodeId, name: Name) -> tuple[TypeKey, int | None]:
        """With the width in bits, if it is not that of a built-in type."""
        if name == _BIT:
            return BYTE, 1
        key = self._find(home, name)
        if key is None:
            raise Missing(f"no type dictionary defines {name[1][:100]!r}")
        if isinstance(key, NodeId):
            return standard.builtin_type(key) or (EXTENSION_OBJECT if standard.is_abstract(key) else key), None
        entry = self._entry(key)
        if entry.element == "StructuredType":
            return key, None
        if entry.element != "EnumeratedType":
            raise Unusable(f"the type dictionary does not say what is in {key.name[:100]!r}")
        bits = _number(entry.bits)
        if bits == 32 and not entry.option_set:
            return INT32, None
        return (_UNSIGNED[bits], None) if bits in _UNSIGNED else (BYTE, bits)


def _switch(given: _Field) -> Switch | None:
    if not given.switch_field:
        return None
    if given.switch_value is None:
        return Switch(given.switch_field, operator.ne, 0)
    if (test := _TESTS.get(given.switch_operand or "Equals")) is None:
        raise Unusable(f"its field {given.name!r} has an unknown SwitchOperand")
    return Switch(given.switch_field, test, _number(given.switch_value))


def _number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 10):
        raise Unusable(f"the type dictionary has {text[:20]!r} in place of a number")
    return int(text)


def _with_controls_hidden(fields: Sequence[Field]) -> Structure:
    """Leaves out of the value what only serves the encoding, so that it looks as with a DataTypeDefinition."""
    numbers: set[str] = set()
    controls: set[str] = set()
    for each in fields:
        for name in (each.switch and each.switch.field, each.length):
            if isinstance(name, str):
                if name not in numbers:
                    raise Unusable(f"its field {each.name!r} depends on one that is not an earlier whole number")
                controls.add(name)
        if each.type in _WHOLE_NUMBERS and each.length is None and not each.rank:
            numbers.add(each.name)
        if each.hidden or (each.bits and each.name.startswith("Reserved")):
            controls.add(each.name)
    union = len(fields) > 1 and not fields[0].bits
    union = union and all(each.switch and each.switch[:2] == (fields[0].name, operator.eq) for each in fields[1:])
    return Structure(tuple(each._replace(hidden=each.name in controls) for each in fields), union)
