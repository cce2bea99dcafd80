"""Asks the server for all that `browse` shows."""

from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

from opcua2mqtt.cli.progress import Progress
from opcua2mqtt.config.problems import printable
from opcua2mqtt.errors import BridgeError
from opcua2mqtt.model import NodeId, TagInfo, format_path
from opcua2mqtt.opcua.events.calls import SERVER, are_notifiers
from opcua2mqtt.opcua.inspect.describe import Description, describe
from opcua2mqtt.opcua.nodes.globs import Globs
from opcua2mqtt.opcua.nodes.metadata import read_infos
from opcua2mqtt.opcua.nodes.paths import Refusal, find_paths
from opcua2mqtt.opcua.nodes.refusals import REFUSALS
from opcua2mqtt.opcua.nodes.tree import Branch, Tree, TreeTooLarge, walk
from opcua2mqtt.opcua.session.browsing import VARIABLE
from opcua2mqtt.opcua.session.calls import Session


class Query(NamedTuple):
    """The part of the address space that the user asked for."""

    parts: tuple[str, ...]
    depth: int | None
    filters: tuple[str, ...]
    with_values: bool


class Findings(NamedTuple):
    """What the server answered."""

    tree: Tree
    descriptions: dict[NodeId, Description]
    infos: dict[NodeId, TagInfo]
    uris: dict[int, str]  # by namespace index
    notifiers: set[NodeId]  # the objects that give events; the Server object too, though it is not in the tree

    @property
    def incomplete(self) -> bool:
        """Whether a branch failed for a reason that may pass."""
        return any(branch.status not in REFUSALS for branch in self.tree.failed)


async def explore(session: Session, query: Query) -> Findings:
    start = (await find_paths(session, [query.parts]))[query.parts]
    if isinstance(start, Refusal):
        raise BridgeError(printable(start.reason))
    globs = Globs([text if "*" in text or "?" in text else f"*{text}*" for text in query.filters], any_case=True)
    try:
        with Progress("variables found") as progress:
            tree = await walk(session, start, globs, depth=query.depth, progress=progress)
    except TreeTooLarge as error:
        advice = "Look at a part with --path, --depth or --filter"
        raise BridgeError(printable(f"{format_path(query.parts)} is too large: {error}. {advice}")) from None
    if start.node_class == VARIABLE:  # whoever names a variable wants to see it
        tree.top.wanted = True
        tree.top.path = start.name
        tree.variables.insert(0, tree.top)
    nodes = [branch.node for branch in tree.variables] if query.with_values else []
    with Progress("values read", len(nodes)) as progress:
        descriptions = dict(zip(nodes, await describe(session, nodes, progress), strict=True))
    infos = dict(zip(nodes, await read_infos(session, nodes), strict=True))
    for branch in tree.variables:
        if (info := infos.get(branch.node)) and info.description == branch.name:  # the default of some servers
            infos[branch.node] = info._replace(description="")
    objects = [SERVER, *_objects(tree.top)] if query.with_values else []
    notifiers = set(compress(objects, await are_notifiers(session, objects)))
    uris = {index: uri for uri, index in (await session.namespaces()).items()}
    return Findings(tree, descriptions, infos, uris, notifiers)


def _objects(branch: Branch) -> Iterator[NodeId]:
    if not branch.is_variable:
        yield branch.node
    for child in branch.children or ():
        yield from _objects(child)
