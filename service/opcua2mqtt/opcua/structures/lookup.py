"""Asks a server for the DataTypeDefinitions behind some encodings. Each level of nesting takes two requests."""

import time
from collections.abc import Collection, Sequence
from contextlib import suppress

from opcua2mqtt.codes import is_bad, status_name
from opcua2mqtt.config.node_ids import parse_node_id
from opcua2mqtt.model import MAX_DEPTH, NodeId
from opcua2mqtt.opcua.session.browsing import browse
from opcua2mqtt.opcua.session.calls import Session, with_structures
from opcua2mqtt.opcua.structures import standard
from opcua2mqtt.opcua.structures.definitions import DataType, Definitions, EnumDefinition, StructureDefinition
from opcua2mqtt.opcua.structures.layouts import Layout, Layouts
from opcua2mqtt.opcua.structures.shapes import MAX_TYPES, Unusable
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import NULL_NODE

_HAS_ENCODING = NodeId(0, 38)
_HAS_SUBTYPE = NodeId(0, 45)

# Attribute ids.
_IS_ABSTRACT = 8
_DATA_TYPE = 14
_DEFINITION = 23

_MAX_TYPES_IN_ALL = 10 * MAX_TYPES  # for one look-up
_VARIABLES_GOOD_FOR = 3600.0  # seconds

Outcomes = dict[NodeId, Layout | str]  # by encoding: its layout, or why it has none


class VariableTypes:
    """The data types of the variables being read. Kept, because there may be 200,000 to ask about."""

    def __init__(self) -> None:
        self._known: set[NodeId] = set()
        self._types: set[NodeId] = set()
        self._since = time.monotonic()

    async def of(self, session: Session, variables: Sequence[NodeId]) -> set[NodeId]:
        if time.monotonic() - self._since > _VARIABLES_GOOD_FOR:
            self._known = set()
            self._types = set()
            self._since = time.monotonic()
        new = [node for node in variables if node not in self._known]
        texts = (await session.read(new, _DATA_TYPE)).values if new else []
        self._known.update(node for node, text in zip(new, texts, strict=True) if isinstance(text, str))
        for text in {text for text in texts if isinstance(text, str)}:
            with suppress(ValueError):
                self._types.add(parse_node_id(text))
        return {node for node in self._types if isinstance(node.namespace, int)}


class DefinitionLookup:
    """Finds layouts by DataTypeDefinitions. It serves one look-up, so it never uses those of an earlier program."""

    def __init__(self, session: Session) -> None:
        self.owners: dict[NodeId, NodeId] = {}  # data types by encoding
        self.names: dict[NodeId, str] = {}  # their names by encoding, for the log
        self._session = session
        self._definitions = Definitions()
        self._layouts = Layouts(self._definitions.shape)

    async def by_reference(self, encodings: Sequence[NodeId]) -> Outcomes:
        """The way that Part 3 provides: from the encoding's node to its type. Standard types need no request."""
        self.owners.update((each, owner) for each in encodings if (owner := standard.by_encoding(each)))
        others = [each for each in encodings if each not in self.owners]
        for encoding, result in zip(others, await self._browse(others, _HAS_ENCODING, inverse=True), strict=True):
            if result:
                self.owners[encoding], self.names[encoding] = result[0]
        return await self._outcomes(encodings)

    async def by_search(self, encodings: Sequence[NodeId], variable_types: set[NodeId]) -> Outcomes:
        """For a server without nodes for its encodings: from the variables' types, and failing that among all."""
        missing = set(encodings)
        seen: set[NodeId] = set()
        for frontier in (
            {node for node in variable_types if standard.builtin_type(node) is None},
            {standard.STRUCTURE},
        ):
            for _ in range(MAX_DEPTH):
                nodes = list(frontier - seen)[: _MAX_TYPES_IN_ALL - len(seen)]
                if not nodes or not missing:
                    break
                seen.update(nodes)
                await self._match(nodes, missing)
                subtypes = await self._browse(nodes, _HAS_SUBTYPE) if missing else []
                frontier = {node for result in subtypes for node, _ in result}
                frontier.update(*map(self._definitions.needs, nodes))
        return await self._outcomes(encodings)

    async def _match(self, nodes: list[NodeId], missing: set[NodeId]) -> None:
        await self._fetch(nodes)
        nodes = [node for node in nodes if node in self._definitions.types and not standard.knows(node)]
        # Some servers mark a value with the id of its type, in place of the encoding's.
        owners = {node: node for node in nodes}
        for node in nodes:
            if isinstance(definition := self._definitions.types[node].definition, StructureDefinition):
                owners[definition.encoding] = node
        if not missing <= owners.keys():
            for node, result in zip(nodes, await self._browse(nodes, _HAS_ENCODING), strict=True):
                owners.update((encoding, node) for encoding, _ in result)
        self.owners.update((encoding, owners[encoding]) for encoding in missing & owners.keys())
        missing.difference_update(owners)

    async def _outcomes(self, encodings: Sequence[NodeId]) -> Outcomes:
        refused = await self._load({self.owners[each] for each in encodings if each in self.owners})
        outcomes: Outcomes = {}
        for encoding in encodings:
            if owner := self.owners.get(encoding):
                try:
                    outcomes[encoding] = refused.get(owner) or self._layouts.layout(owner)
                except Unusable as reason:
                    outcomes[encoding] = str(reason)
        return outcomes

    async def _load(self, roots: set[NodeId]) -> dict[NodeId, str]:
        """Fetches all that the types are made of. Each has its own limits, so a huge one costs the others nothing."""
        reached = {root: {root} for root in roots}
        frontiers = {root: {root} for root in roots}
        refused = {}
        for _ in range(MAX_DEPTH):
            await self._fetch(set[NodeId]().union(*frontiers.values()))
            for root, frontier in list(frontiers.items()):
                frontiers[root] = set[NodeId]().union(*map(self._definitions.needs, frontier)) - reached[root]
                reached[root] |= frontiers[root]
                if len(reached[root]) > MAX_TYPES:
                    refused[root] = f"it is made of more than the limit of {MAX_TYPES} types"
                if root in refused or not frontiers[root]:
                    del frontiers[root]
            if not frontiers:
                break
        return refused | dict.fromkeys(frontiers, f"its types nest deeper than the limit of {MAX_DEPTH} levels")

    async def _fetch(self, wanted: Collection[NodeId]) -> None:
        types = self._definitions.types
        nodes = [node for node in wanted if node not in types and not standard.knows(node)]
        if not (nodes := nodes[: max(_MAX_TYPES_IN_ALL - len(types), 0)]):
            return
        asked = [encode.read_value_id(node, attribute) for node in nodes for attribute in (_DEFINITION, _IS_ABSTRACT)]
        batch = await self._session.read_encoded(asked, with_structures(self._definitions.readers))
        parents = await self._browse(nodes, _HAS_SUBTYPE, inverse=True)
        for i, node in enumerate(nodes):
            definition = batch.values[2 * i]
            status = batch.statuses.get(2 * i, 0)
            if not isinstance(definition, StructureDefinition | EnumDefinition | Unusable):
                why = status_name(status) if is_bad(status) else "empty or malformed"
                definition = Unusable(f"the server gives no DataTypeDefinition ({why})")
            parent = parents[i][0][0] if parents[i] else None
            if (
                parent is None
                and isinstance(definition, StructureDefinition)
                and definition.base not in (NULL_NODE, node)
            ):
                parent = definition.base
            types[node] = DataType(definition, parent, batch.values[2 * i + 1] is True)

    async def _browse(
        self, nodes: Sequence[NodeId], kind: NodeId, *, inverse: bool = False
    ) -> list[list[tuple[NodeId, str]]]:
        results = await browse(self._session, nodes, kind, inverse=inverse, most=4 * _MAX_TYPES_IN_ALL)
        return [[(each.node, each.name) for each in result.references] for result in results]
