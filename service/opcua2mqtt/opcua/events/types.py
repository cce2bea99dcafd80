"""A server's event types: their names, what each is a subtype of, and where their fields are."""

import math
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from asyncua import ua

from opcua2mqtt.config.node_ids import parse_path
from opcua2mqtt.config.problems import nearest
from opcua2mqtt.model import NodeId
from opcua2mqtt.opcua.events.selection import BASE_EVENT_TYPE
from opcua2mqtt.opcua.session.browsing import OBJECT, VARIABLE, Reference, browse
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.subscription.monitored import QualifiedPath, SelectedField

_HAS_SUBTYPE = NodeId(0, ua.ObjectIds.HasSubtype)
_AGGREGATES = NodeId(0, ua.ObjectIds.Aggregates)
_DATA_TYPE = 14  # an attribute's id
_STATUS_CODE = str(NodeId(0, ua.ObjectIds.StatusCode))

_MAX_TYPES = 10_000
_MAX_LEVELS = 32
_MAX_REFERENCES = 100_000  # for one level
_MAX_CLAUSES_OF_FIELD = 8
_LOOK_AGAIN = 5.0  # seconds, at the least, before the next unknown type has us browse again


class _Type(NamedTuple):
    """One event type."""

    node: NodeId
    name: str
    lineage: frozenset[NodeId | str]  # its id and name, and those of all that it is a subtype of


class EventTypes:
    """The event types of one session. They are browsed when first needed, and when an event has a new one."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._types: dict[str, _Type] = {}  # by node id as text, which is how an event gives it
        self._namespaces: dict[str, int] = {}
        self._absent: set[str] = set()  # in events, but not among the server's nodes
        self._loaded_at = -math.inf

    async def load(self) -> None:
        base = _Type(BASE_EVENT_TYPE, "BaseEventType", frozenset({BASE_EVENT_TYPE, "BaseEventType"}))
        types = {str(base.node): base}
        level = [base]
        for _ in range(_MAX_LEVELS):
            results = await browse(self._session, [each.node for each in level], _HAS_SUBTYPE, most=_MAX_REFERENCES)
            parents = level
            level = []
            for parent, result in zip(parents, results, strict=True):
                for child in result.references:
                    if str(child.node) not in types and len(types) < _MAX_TYPES:
                        level.append(_Type(child.node, child.name, parent.lineage | {child.node, child.name}))
                        types[str(child.node)] = level[-1]
            if not level:
                break
        self._namespaces = await self._session.namespaces(afresh=bool(self._types))
        self._types = types
        self._loaded_at = time.monotonic()

    async def meet(self, type_ids: Iterable[str | None], *, with_lineage: bool) -> None:
        """Takes the types of some events. The names of the standard's own are known without asking."""
        new = {each for each in type_ids if each and each not in self._types and each not in self._absent}
        if not with_lineage:
            new = {each for each in new if not _standard_name(each)}
        if new and time.monotonic() >= self._loaded_at + _LOOK_AGAIN:
            await self.load()
            if len(self._absent) < _MAX_TYPES:
                self._absent.update(each for each in new if each not in self._types and len(each) < 5000)

    def name(self, type_id: str | None) -> str | None:
        known = self._types.get(type_id or "")
        return known.name if known else type_id and (_standard_name(type_id) or type_id)

    def is_among(self, type_id: str | None, wanted: Collection[NodeId | str]) -> bool:
        """A type that the server does not describe may be a subtype of any, so its events are not hidden."""
        known = self._types.get(type_id or "")
        return known is None or not known.lineage.isdisjoint(map(self._with_index, wanted))

    def unknown(self, wanted: Collection[NodeId | str]) -> dict[str, str]:
        """Those that the server lacks, each with the reason. After `load`."""
        known = {key for each in self._types.values() for key in (each.node, each.name)}
        names = [each.name for each in self._types.values()]
        return {
            str(each): "the server has no such event type" + _hint(str(each), names)
            for each in wanted
            if self._with_index(each) not in known
        }

    async def find_fields(self, names: Sequence[str]) -> tuple[tuple[SelectedField, ...], dict[str, str]]:
        """The clauses for these browse paths, and the reason for each that no type has. After `load`.

        A clause needs the namespace of each step, which only the types' own nodes can tell.
        """
        children: dict[NodeId, list[Reference]] = {}
        fields = []
        unknown = {}
        for name in names:
            found: dict[QualifiedPath, list[NodeId]] = {(): [each.node for each in self._types.values()]}
            for step in parse_path(f"/{name}"):
                await self._browse_new([node for nodes in found.values() for node in nodes], children)
                below = [(path, child) for path, nodes in found.items() for node in nodes for child in children[node]]
                found = defaultdict(list)
                for path, child in below:
                    if child.name == step:
                        found[*path, (child.name_namespace, step)].append(child.node)
                if not found:
                    hint = _hint(step, {child.name for _, child in below})
                    unknown[name] = f"no event type of the server has {step!r} there{hint}"
                    break
            for path in sorted(found)[:_MAX_CLAUSES_OF_FIELD]:
                data_types = (await self._session.read(found[path], _DATA_TYPE)).values
                fields.append(SelectedField(name, path, is_status=_STATUS_CODE in data_types))
        return tuple(fields), unknown

    async def _browse_new(self, nodes: list[NodeId], children: dict[NodeId, list[Reference]]) -> None:
        new = [node for node in dict.fromkeys(nodes) if node not in children]
        results = await browse(self._session, new, _AGGREGATES, node_classes=OBJECT | VARIABLE, most=_MAX_REFERENCES)
        children.update((node, result.references) for node, result in zip(new, results, strict=True))

    def _with_index(self, wanted: NodeId | str) -> NodeId | str:
        if isinstance(wanted, NodeId) and isinstance(wanted.namespace, str):
            return NodeId(self._namespaces.get(wanted.namespace, wanted.namespace), wanted.identifier)
        return wanted


def _standard_name(type_id: str) -> str | None:
    number = type_id.removeprefix("i=")
    is_standard = type_id.startswith("i=") and number.isdecimal() and len(number) <= 10
    return ua.ObjectIdNames.get(int(number)) if is_standard else None


def _hint(name: str, known: Collection[str]) -> str:
    similar = len(known) <= _MAX_TYPES and nearest(name, known)
    return f"; did you mean {similar!r}?" if similar else ""
