"""Walks everything below a node."""

from collections.abc import Callable
from dataclasses import dataclass, field

from asyncua import ua

from opcua2mqtt.errors import BridgeError
from opcua2mqtt.model import MAX_DEPTH, MAX_NODES, NodeId
from opcua2mqtt.opcua.nodes.globs import Globs
from opcua2mqtt.opcua.pacing import paced
from opcua2mqtt.opcua.session.browsing import (
    MAX_REFERENCES,
    OBJECT,
    TEXT_PER_REFERENCE,
    TOO_MANY,
    VARIABLE,
    Browsed,
    Reference,
    browse,
    weight,
)
from opcua2mqtt.opcua.session.calls import Session

# The standard's own objects, which are about the server and hold no process data.
_PASSED_OVER = {NodeId(0, number) for number in (ua.ObjectIds.Server, ua.ObjectIds.Aliases, ua.ObjectIds.Locations)}
_HAS_PROPERTY = NodeId(0, ua.ObjectIds.HasProperty)
# These count as hierarchical, but they lead to where events come from, which may be anywhere.
_EVENT_REFERENCES = {NodeId(0, ua.ObjectIds.HasEventSource), NodeId(0, ua.ObjectIds.HasNotifier)}
# Part 11, 5.2 and 5.3. Some servers give the object that name, but an ordinary reference.
_HAS_HISTORICAL_CONFIGURATION = NodeId(0, ua.ObjectIds.HasHistoricalConfiguration)
_HA_CONFIGURATION = "HA Configuration"
_AT_A_TIME = 1000


class TreeTooLarge(BridgeError):
    """A walk has passed one of our limits, which the message names."""


@dataclass(slots=True)
class Branch:
    """One object or variable that a walk has met."""

    name: str  # the browse name
    path: str  # the names from the start of the walk, joined with slashes
    node: NodeId
    is_variable: bool
    wanted: bool = False  # whether it is one of the tree's variables
    children: "list[Branch] | None" = None  # None if it was not browsed
    status: int = 0  # why it could not be


@dataclass(slots=True)
class Tree:
    """The result of a walk: its start, the variables it wants, and the branches that could not be browsed."""

    top: Branch
    variables: list[Branch] = field(default_factory=list)  # the shallowest first
    failed: list[Branch] = field(default_factory=list)


async def walk(
    session: Session,
    start: Reference,
    globs: Globs,
    *,
    depth: int | None = None,
    progress: Callable[[int], None] | None = None,
) -> Tree:
    """Each node appears once, by its shortest path, and among those by the first in order of names.

    The order in which the server lists references has no effect. `progress` gets the count of variables so far.
    """
    walker = _Walker(Branch(start.name, "", start.node, start.node_class == VARIABLE), globs)
    uris = {index: uri for uri, index in (await session.namespaces()).items()}

    def order(child: Reference) -> tuple[str, str, str]:
        namespace, identifier = child.node
        return child.name, uris.get(int(namespace), str(namespace)), repr(identifier)

    level = [walker.tree.top]
    references_left = MAX_REFERENCES
    for _ in range(depth or MAX_DEPTH + 1):
        below = []
        for first in range(0, len(level), _AT_A_TIME):
            parents = level[first : first + _AT_A_TIME]
            nodes = [parent.node for parent in parents]
            results = await browse(session, nodes, node_classes=OBJECT | VARIABLE, most=references_left)
            browsed = list(zip(parents, results, strict=True))
            async for parent, (_, references) in paced(browsed, _references_in):
                # Each child's path repeats its parent's.
                references_left -= weight(references) + len(references) * len(parent.path) // TEXT_PER_REFERENCE
            if references_left < 0 or any(result.status == TOO_MANY for result in results):
                raise TreeTooLarge(
                    f"it has more than the limit of {MAX_REFERENCES:,} folders, variables and properties,"
                    " where long names count as several"
                )
            async for parent, (status, references) in paced(browsed, _references_in):
                below += walker.add(parent, status, sorted(references, key=order))
            if len(walker.tree.variables) > MAX_NODES:
                raise TreeTooLarge(f"it has more than the limit of {MAX_NODES:,} variables")
            if progress:
                progress(len(walker.tree.variables))
        level = below
    if level and depth is None:
        raise TreeTooLarge(f"it is deeper than the limit of {MAX_DEPTH} levels")
    return walker.tree


def _references_in(browsed: tuple[Branch, Browsed]) -> int:
    return len(browsed[1].references)


class _Walker:
    """Builds a tree from browse results, and takes each node only once."""

    def __init__(self, top: Branch, globs: Globs) -> None:
        self.tree = Tree(top)
        self._globs = globs
        self._entered = {top.node, *_PASSED_OVER}
        self._taken = {top.node}

    def add(self, parent: Branch, status: int, references: list[Reference]) -> list[Branch]:
        """Returns the children that are to be browsed in turn."""
        parent.children = []
        parent.status = status
        to_enter = []
        if status:
            self.tree.failed.append(parent)
        for reference in references:
            if not _is_part(reference, parent):
                continue
            path = reference.name if parent is self.tree.top else f"{parent.path}/{reference.name}"
            child = Branch(reference.name, path, reference.node, reference.node_class == VARIABLE)
            child.wanted = child.is_variable and child.node not in self._taken and self._globs.wants(path)
            enter = child.node not in self._entered and self._globs.may_want_below(path)
            if child.wanted:
                self._taken.add(child.node)
                self.tree.variables.append(child)
            if enter:
                self._entered.add(child.node)
                to_enter.append(child)
            if child.wanted or enter:
                parent.children.append(child)
        return to_enter


def _is_part(reference: Reference, parent: Branch) -> bool:
    """A variable's properties, such as EURange, and its history's settings describe it.

    An object's properties, such as SerialNumber, are its data.
    """
    if reference.node_class not in (OBJECT, VARIABLE) or reference.kind in _EVENT_REFERENCES:
        return False
    if reference.kind == _HAS_HISTORICAL_CONFIGURATION:
        return False
    return not (parent.is_variable and (reference.kind == _HAS_PROPERTY or reference.name == _HA_CONFIGURATION))
