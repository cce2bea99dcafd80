"""What the server says about variables: type, unit, range, description and the texts of their states.

For each 10,000 variables it takes four Reads and one Browse, each divided to fit the server, and a few for their types.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from asyncua import ua

from opcua2mqtt.model import ANY_RANK, NO_INFO, NodeId, TagInfo
from opcua2mqtt.opcua.nodes.attributes import (
    STATE_TEXTS,
    Limits,
    StateText,
    Unit,
    data_types,
    read_attribute,
    read_properties,
    standard_ancestors,
    standard_name,
)
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.structures import standard
from opcua2mqtt.opcua.structures.shapes import EXTENSION_OBJECT, INT32

_TWO_STATES = ("FalseState", "TrueState")  # Part 8, 5.3.3.2
_PROPERTIES = ("EngineeringUnits", "EURange", *STATE_TEXTS, *_TWO_STATES)
_AT_A_TIME = 10_000
# These are kept for the session and go into messages, so their size must not be the server's to choose.
_MAX_TEXT = 200
_MAX_DESCRIPTION = 1000
_MAX_STATES = 10_000


async def read_infos(session: Session, nodes: Sequence[NodeId]) -> list[TagInfo]:
    """One for each node. What the server refuses is left out; it raises only if the link or the session fails."""
    of_types: dict[NodeId | None, TagInfo] = {None: NO_INFO}
    infos: list[TagInfo] = []
    for start in range(0, len(nodes), _AT_A_TIME):
        part = nodes[start : start + _AT_A_TIME]
        types = await data_types(session, part)
        new_types = [each for each in set(types) if each and each not in of_types]
        of_types.update((await _read_types(session, new_types)).items())
        ranks = await read_attribute(session, part, ua.AttributeIds.ValueRank)
        descriptions = await read_attribute(session, part, ua.AttributeIds.Description)
        properties = await read_properties(session, part, _PROPERTIES)
        infos += map(_info, [of_types[each] for each in types], ranks, descriptions, properties)
    return infos


async def _read_types(session: Session, types: Sequence[NodeId]) -> dict[NodeId, TagInfo]:
    """What each data type says about all of its variables."""
    ancestors = await standard_ancestors(session, types)
    own = [each for each in types if not standard_name(each)]
    names = dict(zip(own, await read_attribute(session, own, ua.AttributeIds.DisplayName), strict=True))
    # A type whose ancestry is hidden may be an enumeration too.
    enumerations = [each for each in types if each not in ancestors or standard.is_enumeration(ancestors[each])]
    texts = dict(zip(enumerations, map(_texts, await read_properties(session, enumerations, STATE_TEXTS)), strict=True))
    # The definition of an option set looks the same, but it names bits, and its type is never Int32.
    bare = [each for each in enumerations if not texts[each] and _builtin_type(ancestors.get(each)) == INT32]
    for each, fields in zip(bare, await read_attribute(session, bare, ua.AttributeIds.DataTypeDefinition), strict=True):
        texts[each] = _texts({"EnumValues": fields})
    return {
        each: TagInfo(
            builtin_type=_builtin_type(ancestors.get(each)),
            type_name=standard_name(each) or _text(names[each]) or _text(str(each)),
            texts=texts.get(each, {}),
        )
        for each in types
    }


def _info(of_type: TagInfo, rank: Any, description: Any, properties: Mapping[str, Any]) -> TagInfo:
    units = properties.get("EngineeringUnits")
    unit = _text(units.symbol if isinstance(units, Unit) else units)  # some servers give plain text
    limits = properties.get("EURange")
    return TagInfo(
        builtin_type=of_type.builtin_type,
        value_rank=rank if type(rank) is int else ANY_RANK,
        type_name=of_type.type_name,
        unit=unit,
        server_unit=unit,
        range=(limits.low, limits.high) if isinstance(limits, Limits) else None,
        description=_text(description, _MAX_DESCRIPTION),
        texts=_texts(properties) or of_type.texts,
    )


def _texts(properties: Mapping[str, Any]) -> dict[int, str]:
    if not properties:
        return {}
    states: list[tuple[int, Any]]
    if isinstance(listed := properties.get("EnumValues"), list):
        states = [each for each in listed[:_MAX_STATES] if isinstance(each, StateText)]
    elif isinstance(listed := properties.get("EnumStrings"), list):
        states = list(enumerate(listed[:_MAX_STATES]))
    else:
        states = list(enumerate(map(properties.get, _TWO_STATES)))
    return {value: text for value, given in states if (text := _text(given))}


def _builtin_type(ancestor: NodeId | None) -> int:
    if ancestor is None:
        return 0
    return standard.builtin_type(ancestor) or (EXTENSION_OBJECT if standard.is_structure(ancestor) else 0)


def _text(value: Any, most: int = _MAX_TEXT) -> str:
    return value[:most].strip() if isinstance(value, str) else ""
