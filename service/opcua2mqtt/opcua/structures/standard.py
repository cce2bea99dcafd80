"""The data types of namespace 0, from asyncua's classes. Many PLCs leave their definitions out."""

import dataclasses
import enum
import re
from typing import Any

from asyncua import ua

from opcua2mqtt.model import NodeId
from opcua2mqtt.opcua.structures.shapes import EXTENSION_OBJECT, INT32, VARIANT, Unusable

STRUCTURE = NodeId(0, 22)
ENUMERATION = NodeId(0, 29)

# Number, Integer, UInteger, Enumeration and Decimal, which are not what their parents are (Part 6, 5.1).
_SPECIAL = {26: VARIANT, 27: VARIANT, 28: VARIANT, 29: INT32, 50: EXTENSION_OBJECT}
# The classes do not say. Those without fields are abstract too.
_ABSTRACT = {"UserIdentityToken", "DataTypeDescription", "DataTypeSchemaHeader", "NetworkAddressDataType"}
_TYPE_NAME = re.compile(r"ua\.(\w+)")
_OTHER_NAMES = {"ExtensionObject": "Structure", "Variant": "BaseDataType", "CharArray": "String", "Char": "Byte"}


def by_name(name: str) -> NodeId | None:
    number = getattr(ua.ObjectIds, _OTHER_NAMES.get(name, name), None)
    node = NodeId(0, number) if isinstance(number, int) else None
    return node if node and knows(node) else None


def by_encoding(encoding: NodeId) -> NodeId | None:
    name, _, rest = _name(encoding).partition("_")
    node = by_name(name) if rest == "Encoding_DefaultBinary" else None
    return node if node and is_structure(node) else None


def knows(node: NodeId) -> bool:
    return builtin_type(node) is not None or is_structure(node)


def is_enumeration(node: NodeId) -> bool:
    kind = _class(node)
    return node == ENUMERATION or (kind is not None and issubclass(kind, enum.Enum))


def builtin_type(node: NodeId) -> int | None:
    """How a standard type that is not a structure is encoded."""
    if node.namespace != 0 or not isinstance(node.identifier, int):
        return None
    if node.identifier <= 25:
        return node.identifier or None
    if node.identifier in _SPECIAL:
        return _SPECIAL[node.identifier]
    kind = _class(node)
    if kind is None:
        return None
    if issubclass(kind, enum.Enum):
        return int(ua.VariantType[kind.datatype()].value) if hasattr(kind, "datatype") else INT32
    # A simple type, such as Duration, is another name for its built-in type's class.
    return int(ua.VariantType[kind.__name__].value) if kind.__name__ in ua.VariantType.__members__ else None


def is_structure(node: NodeId) -> bool:
    return dataclasses.is_dataclass(_class(node)) and builtin_type(node) is None


def is_abstract(node: NodeId) -> bool:
    return _name(node) in _ABSTRACT or not dataclasses.fields(_class(node))


def members(node: NodeId) -> list[tuple[str, NodeId, int, bool]]:
    """A structure's fields, inherited ones too: name, data type, value rank, and whether it is optional."""
    found = []
    for field in dataclasses.fields(_class(node)):
        if field.init:  # the other one is the mask of optional fields
            hint = str(field.type)  # such as "list[ua.String] | None", or "type[ua.QosDataType]" with subtypes allowed
            named = _TYPE_NAME.search(hint)
            data_type = STRUCTURE if "type[" in hint else named and by_name(named[1])
            if not data_type:
                raise Unusable(f"{_name(node)} is part of a service, and no data type")
            found.append((field.name, data_type, 1 if "list[" in hint else -1, "| None" in hint))
    return found


def _name(node: NodeId) -> str:
    namespace, number = node
    return ua.ObjectIdNames.get(number, "") if namespace == 0 and isinstance(number, int) else ""


def _class(node: NodeId) -> Any:
    kind = getattr(ua.uaprotocol_auto, _name(node), None)
    return kind if isinstance(kind, type) else None
