"""Asks about many nodes at a time: their attributes, their properties and the ancestry of their types.

A server that refuses these questions may still serve a subscription. So a refusal gives empty answers, and only the
failure of the link or the session raises.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from asyncua import ua

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.config.node_ids import parse_node_id
from opcua2mqtt.errors import LinkError, ServiceError
from opcua2mqtt.model import MAX_DEPTH, Batch, NodeId
from opcua2mqtt.opcua.session.browsing import browse
from opcua2mqtt.opcua.session.calls import Session, with_structures
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import BUILTIN, DOUBLE, SLOW, Reader, Structures

STATE_TEXTS = ("EnumStrings", "EnumValues")  # the properties of enumerations and multi-state variables (Part 8, 5.3.3)

_HAS_PROPERTY = NodeId(0, ua.ObjectIds.HasProperty)
_HAS_SUBTYPE = NodeId(0, ua.ObjectIds.HasSubtype)
_AT_A_TIME = 10_000
_UNBOUNDED = 1e38


class Unit(NamedTuple):
    """What is used of an EUInformation (Part 8, 5.6.3)."""

    symbol: str


class Limits(NamedTuple):
    """A Range (Part 8, 5.6.2)."""

    low: float
    high: float


class StateText(NamedTuple):
    """What is used of an EnumValueType (Part 3, 8.40)."""

    value: int
    text: str


async def read_attribute(session: Session, nodes: Sequence[NodeId], attribute: int) -> list[Any]:
    """None where the server gives none. Of structures, it decodes a Unit, Limits and lists of StateText."""
    values = []
    for start in range(0, len(nodes), _AT_A_TIME):
        values += (await read_or_nothing(session, nodes[start : start + _AT_A_TIME], attribute, _STRUCTURES)).values
    return values


async def read_or_nothing(
    session: Session, nodes: Sequence[NodeId], attribute: int, structures: Structures | None = None
) -> Batch:
    value_ids = [encode.read_value_id(node, attribute) for node in nodes]
    try:
        return await session.read_encoded(value_ids, with_structures(structures or {}))
    except LinkError as error:
        await session.raise_unless_alive(error)
        return Batch.failed([error.status if isinstance(error, ServiceError) else StatusCodes.BadTimeout] * len(nodes))


async def data_types(session: Session, nodes: Sequence[NodeId]) -> list[NodeId | None]:
    texts = [
        text if isinstance(text, str) else "" for text in await read_attribute(session, nodes, ua.AttributeIds.DataType)
    ]
    parsed = {}
    for text in set(texts):
        with suppress(ValueError):
            parsed[text] = parse_node_id(text)
    return [node if (node := parsed.get(text)) and isinstance(node.namespace, int) else None for text in texts]


async def standard_ancestors(session: Session, types: Collection[NodeId]) -> dict[NodeId, NodeId]:
    """For each type, the nearest one of namespace 0 that it is derived from. Some servers hide a type's ancestry."""
    ancestors = {each: each for each in types}
    for _ in range(MAX_DEPTH):
        unknown = list({ancestor for ancestor in ancestors.values() if ancestor.namespace != 0})
        browsed = await browse(session, unknown, _HAS_SUBTYPE, inverse=True)
        parents = {
            child: each.references[0].node for child, each in zip(unknown, browsed, strict=True) if each.references
        }
        if not parents:
            break
        ancestors = {each: parents.get(ancestor, ancestor) for each, ancestor in ancestors.items()}
    return {each: ancestor for each, ancestor in ancestors.items() if ancestor.namespace == 0}


def standard_name(node: NodeId) -> str:
    """Empty unless the standard defines it. Small servers leave out the nodes of the standard types."""
    namespace, number = node
    return ua.ObjectIdNames.get(number, "") if namespace == 0 and isinstance(number, int) else ""


async def read_properties(session: Session, nodes: Sequence[NodeId], names: Collection[str]) -> list[dict[str, Any]]:
    """For each node, the values of those of these properties that it has."""
    browsed = await browse(session, nodes, _HAS_PROPERTY)
    found = [{each.name: each.node for each in result.references if each.name in names} for result in browsed]
    properties = list({node: None for by_name in found for node in by_name.values()})
    values = dict(zip(properties, await read_attribute(session, properties, encode.VALUE), strict=True))
    return [{name: values[node] for name, node in by_name.items()} for by_name in found]


def _read_unit(reader: Reader) -> Unit:
    reader.string()  # the namespace of the code
    reader.int32()  # the code
    symbol = reader.localized_text()
    reader.localized_text()  # the description
    return Unit(symbol or "")


def _read_limits(reader: Reader) -> Limits | None:
    low = BUILTIN[DOUBLE](reader)
    high = BUILTIN[DOUBLE](reader)
    # Some servers say "no range" with the least and greatest number of the type, or with two zeros.
    if low is None or high is None or not 0 < abs(high - low) < _UNBOUNDED:
        return None
    return Limits(low, high)


def _read_state_text(reader: Reader) -> StateText:
    value = reader.int64()
    text = reader.localized_text()
    reader.localized_text()  # the description
    return StateText(value, text or "")


def _read_enum_definition(reader: Reader) -> list[StateText] | None:
    return reader.array(_read_enum_field, SLOW)


def _read_enum_field(reader: Reader) -> StateText:
    value, text = _read_state_text(reader)
    name = reader.string()
    return StateText(value, text or name or "")


_STRUCTURES: Structures = {
    NodeId(0, ua.ObjectIds.EnumDefinition_Encoding_DefaultBinary): _read_enum_definition,
    NodeId(0, ua.ObjectIds.EUInformation_Encoding_DefaultBinary): _read_unit,
    NodeId(0, ua.ObjectIds.Range_Encoding_DefaultBinary): _read_limits,
    NodeId(0, ua.ObjectIds.EnumValueType_Encoding_DefaultBinary): _read_state_text,
}
