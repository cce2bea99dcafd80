"""From the configured nodes to this session's node ids."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from opcua2mqtt.codes import StatusCodes, status_name
from opcua2mqtt.model import MAX_NODES, BrowsePath, NodeId, NodeSpec, Subtree, Tag
from opcua2mqtt.opcua.nodes.globs import Globs
from opcua2mqtt.opcua.nodes.naming import settle_names, settling
from opcua2mqtt.opcua.nodes.paths import Parts, Refusal, find_paths
from opcua2mqtt.opcua.nodes.refusals import FORBIDDEN, MISSING
from opcua2mqtt.opcua.nodes.tree import TreeTooLarge, walk
from opcua2mqtt.opcua.pacing import paced
from opcua2mqtt.opcua.session.browsing import TOO_MANY, Reference
from opcua2mqtt.opcua.session.calls import Session

# A branch that answers one of these is not there for us. Any other failure may pass.
_CLOSED = MISSING | FORBIDDEN
_GONE = {StatusCodes.BadNoMatch, StatusCodes.BadTooManyMatches, *_CLOSED}
_NARROW = "start it further down, narrow it with include or exclude, or share the nodes among several sources"


class _Found(NamedTuple):
    """What the last walk of one subtree gave."""

    variables: dict[NodeId, str]  # each one's path below the start
    refusal: Refusal | None = None  # beside variables, it means that there may be more
    closed: tuple[str, ...] = ()


class Resolver:
    """Turns configured nodes into tags. It belongs to one session, and remembers the paths and subtrees it found."""

    def __init__(self, session: Session, claim: Callable[[str], bool] = lambda _name: True) -> None:
        """`claim` says whether a variable that browsing has found may have a name."""
        self._claim = claim
        self.reasons: dict[str, str] = {}  # by name, why a tag of the last result was not found
        self.closed: list[str] = []  # branches that the server does not let us browse, each with its status
        self.changed = False  # whether the last call found that a subtree had gained or lost variables
        self._session = session
        self._paths: dict[Parts, Reference | Refusal] = {}
        self._subtrees: dict[Subtree, _Found] = {}

    async def resolve(
        self, specs: Sequence[NodeSpec], *, in_topic: bool, again: Collection[NodeSpec] = ()
    ) -> list[Tag]:
        """Every tag, found or not. What this session has looked up before is reused, except for `again`."""
        namespaces: dict[str, int] = {}
        if any(not isinstance(spec.target, NodeId) or isinstance(spec.target.namespace, str) for spec in specs):
            namespaces = await self._session.namespaces(afresh=bool(again))
        await self._look_up([spec for spec in specs if not isinstance(spec.target, NodeId)], again)
        self.reasons = {}
        tags = []
        async for spec in paced(specs):
            if isinstance(spec.target, NodeId):
                tags.append(self._tag(spec.name, _with_index(spec.target, namespaces), spec))
            elif isinstance(spec.target, BrowsePath):
                found = self._paths[spec.target.parts]
                tags.append(self._tag(spec.name, found if isinstance(found, Refusal) else found.node, spec))
        if self._subtrees:
            await self._add_subtrees(specs, tags, in_topic)
        return tags

    async def _look_up(self, specs: list[NodeSpec], again: Collection[NodeSpec]) -> None:
        """Forgets what is no longer configured."""
        stale = {spec.target.parts for spec in again if not isinstance(spec.target, NodeId)}
        wanted = {spec.target.parts for spec in specs if not isinstance(spec.target, NodeId)}
        known = {parts: self._paths[parts] for parts in (wanted - stale) & self._paths.keys()}
        self._paths = known | await find_paths(self._session, wanted - known.keys())
        earlier = self._subtrees
        self._subtrees = {}
        for spec in specs:
            target = spec.target
            if isinstance(target, Subtree) and target not in self._subtrees:
                fresh = target in earlier and target.parts in known
                self._subtrees[target] = earlier[target] if fresh else await self._walk(target, earlier.get(target))
        both = earlier.keys() & self._subtrees.keys()
        self.changed = any(earlier[target].variables != self._subtrees[target].variables for target in both)
        self.closed = [branch for found in self._subtrees.values() for branch in found.closed]

    async def _walk(self, subtree: Subtree, earlier: _Found | None) -> _Found:
        """While a look-up fails for a reason that may pass, what was found earlier stays."""
        start = self._paths[subtree.parts]
        kept = earlier.variables if earlier else {}
        if isinstance(start, Refusal):
            return _Found({} if start.status in _GONE else kept, start)
        try:
            tree = await walk(self._session, start, Globs(subtree.include, subtree.exclude))
        except TreeTooLarge as error:
            return _Found({}, Refusal(TOO_MANY, f"{error}; {_NARROW}"))
        variables = {branch.node: branch.path async for branch in paced(tree.variables)}
        failures = [(branch.status, branch.path or branch.name) for branch in tree.failed]
        closed = tuple(f"{path} ({status_name(status)})" for status, path in failures if status in _CLOSED)
        for status, path in failures:
            if status not in _CLOSED or not variables:
                refusal = Refusal(status, f"{path} could not be browsed: {status_name(status)}")
                return _Found(variables if status in _CLOSED else kept | variables, refusal, closed)
        if not variables:
            patterns = " that passes include and exclude" if subtree.include or subtree.exclude else ""
            return _Found({}, Refusal(StatusCodes.BadNoMatch, f"there is no variable below it{patterns}"))
        return _Found(variables, closed=closed)

    async def _add_subtrees(self, specs: Sequence[NodeSpec], tags: list[Tag], in_topic: bool) -> None:
        """Configured names go first, then each subtree's in the configuration's order."""
        taken = {tag.name for tag in tags}
        present = {(tag.name, tag.node_id) async for tag in paced(tags)}
        for spec in specs:
            if not isinstance(spec.target, Subtree):
                continue
            variables, refusal, _ = self._subtrees[spec.target]
            # A variable that is listed by itself under the same name keeps that entry's settings.
            new = {node: path async for node, path in paced(variables.items()) if (path, node) not in present}
            if len(tags) + len(new) > MAX_NODES:
                reason = f"with it the source has more than the limit of {MAX_NODES:,} nodes; {_NARROW}"
                new = {}
                refusal = Refusal(TOO_MANY, reason)
            steps = settling(list(new.values()), taken, in_topic=in_topic, claim=self._claim)
            names = {place: name async for place, name in paced(steps)}
            async for name, (node, path) in paced(zip(names.values(), new.items(), strict=True)):
                tags.append(Tag(name, node, spec))
                present.add((path, node))
            if refusal:
                tags.append(self._tag(settle_names([spec.name], taken, in_topic=in_topic)[0], refusal, spec))

    def _tag(self, name: str, found: NodeId | Refusal, spec: NodeSpec) -> Tag:
        if isinstance(found, NodeId):
            return Tag(name, found, spec)
        self.reasons[name] = found.reason
        return Tag(name, None, spec, found.status)


def is_in_doubt(tag: Tag) -> bool:
    """Whether its look-up has failed without showing that there is nothing to read."""
    return tag.node_id is None and tag.status not in _GONE


def _with_index(node: NodeId, namespaces: dict[str, int]) -> NodeId | Refusal:
    if isinstance(node.namespace, int):
        return node
    if node.namespace in namespaces:
        return NodeId(namespaces[node.namespace], node.identifier)
    return Refusal(StatusCodes.BadNodeIdUnknown, f"the server has no namespace {node.namespace}")
