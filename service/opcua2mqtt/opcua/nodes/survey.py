"""How much room the values of each variable take, which decides the size of its queue and of responses."""

from collections.abc import Sequence
from typing import NamedTuple

from asyncua import ua

from opcua2mqtt.model import SCALAR, NodeId
from opcua2mqtt.opcua.nodes.attributes import data_types, read_attribute, read_or_nothing
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.structures import standard

# Boolean, the numbers, DateTime, Guid and StatusCode.
_FIXED_TYPES = frozenset([*range(1, 12), 13, 14, 19])
_FIRST_VALUES = 8
_MOST_VALUES = 500
_BYTES_AT_A_TIME = 4 * 1024 * 1024


class Bulk(NamedTuple):
    """The room that one variable's values take."""

    fixed: bool  # whether they are always a few bytes; not so for text, arrays and structures
    size: int = 0  # bytes on the wire, rounded up; 0 while they are small

    @staticmethod
    def of_size(size: int) -> "Bulk":
        """Rounding to a power of two keeps a value that grows a little from changing anything."""
        return Bulk(fixed=False, size=size and 1 << (size - 1).bit_length())


FIXED = Bulk(fixed=True)


async def survey(session: Session, nodes: Sequence[NodeId]) -> list[Bulk]:
    """Values are read only where the type leaves it open, because a gateway may have to fetch each from its device."""
    types = await data_types(session, nodes)
    ranks = await read_attribute(session, nodes, ua.AttributeIds.ValueRank)
    fixed_types = {each for each in set(types) if each and standard.builtin_type(each) in _FIXED_TYPES}
    bulks = [FIXED] * len(nodes)
    left = [i for i in range(len(nodes)) if types[i] not in fixed_types or ranks[i] != SCALAR]
    count = _FIRST_VALUES
    while left:
        part = left[:count]
        del left[:count]
        batch = await read_or_nothing(session, [nodes[i] for i in part], ua.AttributeIds.Value)
        for position, i in enumerate(part):
            if not isinstance(batch.values[position], int | float):
                bulks[i] = Bulk.of_size(batch.sizes.get(position, 0))
        largest = max(batch.sizes.values(), default=1)
        count = max(min(4 * count, _MOST_VALUES, _BYTES_AT_A_TIME // largest), 1)
    return bulks
