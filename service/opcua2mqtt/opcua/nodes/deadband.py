"""What a configured deadband comes to for one variable: an absolute amount, or nothing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from asyncua import ua

from opcua2mqtt.model import MAX_DEPTH, Band, NodeId, Tag
from opcua2mqtt.opcua.nodes.refusals import REFUSALS
from opcua2mqtt.opcua.nodes.survey import data_types
from opcua2mqtt.opcua.session.browsing import browse
from opcua2mqtt.opcua.session.calls import Session, with_structures
from opcua2mqtt.opcua.structures import standard
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import BUILTIN, DOUBLE

_RANGE = {NodeId(0, ua.ObjectIds.Range_Encoding_DefaultBinary): lambda r: [BUILTIN[DOUBLE](r), BUILTIN[DOUBLE](r)]}
_HAS_PROPERTY = NodeId(0, ua.ObjectIds.HasProperty)
_HAS_SUBTYPE = NodeId(0, ua.ObjectIds.HasSubtype)
_STATE_TEXTS = {"EnumStrings", "EnumValues"}  # the properties of multi-state variables (Part 8, 5.3.3)
_UNBOUNDED = 1e38


class FoundBand(NamedTuple):
    """The outcome for one tag."""

    # `on_server` says whether to ask the server to filter. Some accept a filter on text, and then never report the tag.
    band: Band | None
    lacks_range: bool = False  # whether a percentage has nothing to be a percentage of


async def find_bands(session: Session, tags: Sequence[Tag]) -> list[FoundBand]:
    """For tags that have a node and a deadband. A percentage is converted here, as not every server honours one.

    The numbers of an enumeration are no measure of how far its states are apart, so it is never filtered.
    """
    asked = [(tag.node_id, tag.spec.deadband) for tag in tags if tag.node_id and tag.spec.deadband]
    nodes = [node for node, _ in asked]
    browsed = await browse(session, nodes, _HAS_PROPERTY)
    properties = [{reference.name: reference.node for reference in each.references} for each in browsed]
    ranges = {
        i: properties[i]["EURange"] for i in range(len(asked)) if asked[i][1].percent and "EURange" in properties[i]
    }
    spans = dict(zip(ranges, await _read_spans(session, list(ranges.values())), strict=True))
    types = await data_types(session, nodes)
    enumerations = await _enumerations(session, set(filter(None, types)))
    current = await session.read(nodes)
    found = []
    for i, (_, deadband) in enumerate(asked):
        on_server = _is_number(current.values[i])
        if types[i] in enumerations or _STATE_TEXTS & properties[i].keys():
            found.append(FoundBand(None))
        elif not deadband.percent:
            found.append(FoundBand(Band(deadband.amount, on_server)))
        elif span := spans.get(i):
            found.append(FoundBand(Band(deadband.amount * span / 100, on_server)))
        else:
            found.append(FoundBand(None, lacks_range=current.statuses.get(i) not in REFUSALS))
    return found


async def _enumerations(session: Session, types: set[NodeId]) -> set[NodeId]:
    """Those that are enumerations, or may be: a type whose ancestry the server hides is not known to be a number."""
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
    return {
        each for each, ancestor in ancestors.items() if ancestor.namespace != 0 or standard.is_enumeration(ancestor)
    }


async def _read_spans(session: Session, ranges: Sequence[NodeId]) -> list[float | None]:
    value_ids = [encode.read_value_id(node) for node in ranges]
    return [_span(limits) for limits in (await session.read_encoded(value_ids, with_structures(_RANGE))).values]


def _span(limits: Any) -> float | None:
    if isinstance(limits, list) and len(limits) == 2 and all(map(_is_number, limits)):
        span = abs(float(limits[1] - limits[0]))
        # Some servers say "no range" with the least and greatest number of the type.
        return span if span < _UNBOUNDED else None
    return None


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
