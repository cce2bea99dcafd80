"""What commands show of a variable: its type and its current value."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import orjson
from asyncua import ua

from opcua2mqtt.codes import status_name
from opcua2mqtt.config.node_ids import parse_node_id
from opcua2mqtt.model import NOT_GOOD, NodeId
from opcua2mqtt.opcua.nodes.attributes import standard_name
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.structures import Catalog

_AT_A_TIME = 1000  # only this many whole values are in memory at once
_MAX_TEXT = 100


class Description(NamedTuple):
    """One variable's type and current value, as text for people."""

    type: str  # such as Double or Int16[]; empty if the server does not say
    value: str  # as JSON, cut short
    status: int
    unsupported: str | None  # the type that made the value, or part of it, null

    @property
    def shown(self) -> str:
        """The value, or why there is none."""
        if self.status & NOT_GOOD:
            return status_name(self.status)
        return f"{self.value} (unsupported: {self.unsupported})" if self.unsupported else self.value


async def describe(
    session: Session, nodes: Sequence[NodeId], progress: Callable[[int], None] | None = None
) -> list[Description]:
    catalog = Catalog(session)
    type_names: dict[str, str] = {}
    descriptions: list[Description] = []
    for first in range(0, len(nodes), _AT_A_TIME):
        part = nodes[first : first + _AT_A_TIME]
        catalog.variables[""] = part
        types = [str(text) for text in (await session.read(part, ua.AttributeIds.DataType)).values]
        ranks = (await session.read(part, ua.AttributeIds.ValueRank)).values
        type_names |= await _type_names(session, set(types) - type_names.keys())
        batch = await catalog.read(part)
        for i, (type_id, rank, value) in enumerate(zip(types, ranks, batch.values, strict=True)):
            type_name = type_names.get(type_id, "") + _brackets(rank)
            descriptions.append(
                Description(type_name, _short(value), batch.statuses.get(i, 0), batch.unsupported.get(i))
            )
        if progress:
            progress(len(descriptions))
    return descriptions


async def _type_names(session: Session, texts: set[str]) -> dict[str, str]:
    types = {}
    for text in texts:
        with suppress(ValueError):  # a node that is no variable has no type
            if isinstance((node := parse_node_id(text)).namespace, int):
                types[text] = node
    names = (await session.read(list(types.values()), ua.AttributeIds.DisplayName)).values
    return {
        text: standard_name(node) or (name[:_MAX_TEXT] if isinstance(name, str) else text)
        for (text, node), name in zip(types.items(), names, strict=True)
    }


def _brackets(rank: Any) -> str:
    return "[]" * min(max(rank, 1), 8) if isinstance(rank, int) and rank >= 0 else ""


def _short(value: Any) -> str:
    text = orjson.dumps(value).decode()
    return text if len(text) <= _MAX_TEXT else f"{text[: _MAX_TEXT - 3]}..."
