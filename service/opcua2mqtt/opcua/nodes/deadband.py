"""What a configured deadband comes to for one variable: an absolute amount, or nothing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from opcua2mqtt.model import Band, Tag
from opcua2mqtt.opcua.nodes.attributes import STATE_TEXTS, Limits, data_types, read_properties, standard_ancestors
from opcua2mqtt.opcua.nodes.refusals import REFUSALS
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.structures import standard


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
    properties = await read_properties(session, nodes, ("EURange", *STATE_TEXTS))
    types = await data_types(session, nodes)
    declared = set(filter(None, types))
    ancestors = await standard_ancestors(session, declared)
    # A type whose ancestry the server hides is not known to be a number.
    enumerations = {each for each in declared if each not in ancestors or standard.is_enumeration(ancestors[each])}
    current = await session.read(nodes)
    found = []
    for i, (_, deadband) in enumerate(asked):
        on_server = _is_number(current.values[i])
        if types[i] in enumerations or properties[i].keys() & STATE_TEXTS:
            found.append(FoundBand(None))
        elif not deadband.percent:
            found.append(FoundBand(Band(deadband.amount, on_server)))
        elif isinstance(limits := properties[i].get("EURange"), Limits):
            span = abs(limits.high - limits.low)
            found.append(FoundBand(Band(deadband.amount * span / 100, on_server)))
        else:
            found.append(FoundBand(None, lacks_range=current.statuses.get(i) not in REFUSALS))
    return found


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
