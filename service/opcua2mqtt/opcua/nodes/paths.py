"""Finds nodes by their browse names.

TranslateBrowsePathsToNodeIds cannot do it, because it wants each name's namespace index, which a download may move.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from asyncua import ua

from opcua2mqtt.codes import StatusCodes, status_name
from opcua2mqtt.config.problems import nearest
from opcua2mqtt.model import NodeId, format_path
from opcua2mqtt.opcua.session.browsing import OBJECT, VARIABLE, Reference, browse
from opcua2mqtt.opcua.session.calls import Session

Parts = tuple[str, ...]

_ROOT = Reference(NodeId(0, ua.ObjectIds.RootFolder), "", OBJECT, NodeId(0, 0), NodeId(0, 0))
_VIEW = 128
_CLASSES = OBJECT | VARIABLE | _VIEW
# Comparing spellings is slow.
_MAX_HINTS = 20
_MAX_NAMES_COMPARED = 5000


class Refusal(NamedTuple):
    """Why a node was not found: a status code, and the reason in words."""

    status: int
    reason: str


async def find_paths(session: Session, paths: Collection[Parts]) -> dict[Parts, Reference | Refusal]:
    """Goes down one level at a time, so that a folder is browsed once however many paths lead through it.

    Two folders may share a name. A path is ambiguous only if all of it fits more than one node.
    """
    found: dict[Parts, list[Reference] | Refusal] = {(): [_ROOT]}
    for depth in range(max(map(len, paths), default=0)):
        wanted: dict[Parts, set[str]] = defaultdict(set)
        for path in paths:
            if len(path) > depth:
                wanted[path[:depth]].add(path[depth])
        found |= await _step_down(session, wanted, found)
    return {path: _only(found[path]) for path in paths}


async def _step_down(
    session: Session, wanted: dict[Parts, set[str]], found: dict[Parts, list[Reference] | Refusal]
) -> dict[Parts, list[Reference] | Refusal]:
    fits = {prefix: fitting for prefix in wanted if not isinstance(fitting := found[prefix], Refusal)}
    nodes = list({parent.node: None for fitting in fits.values() for parent in fitting})
    browsed = dict(zip(nodes, await browse(session, nodes, node_classes=_CLASSES), strict=True))
    below: dict[Parts, list[Reference] | Refusal] = {}
    hints_left = _MAX_HINTS
    for prefix, names in wanted.items():
        results = [browsed[parent.node] for parent in fits.get(prefix, ())]
        place = format_path(prefix) or "the root"
        # With part of the answer missing, a single match proves nothing.
        failure = next((result.status for result in results if result.status), 0)
        children: dict[str, dict[NodeId, Reference]] = defaultdict(dict)
        for result in results:
            for child in result.references:
                if child.node_class & _CLASSES:
                    children[child.name][child.node] = child
        for name in names:
            path = (*prefix, name)
            if prefix not in fits:
                below[path] = found[prefix]
            elif failure:
                below[path] = Refusal(failure, f"{place} could not be browsed: {status_name(failure)}")
            elif name in children:
                below[path] = list(children[name].values())
            else:
                hints_left -= 1
                similar = hints_left >= 0 and len(children) <= _MAX_NAMES_COMPARED and nearest(name, children)
                hint = f"; did you mean {similar!r}?" if similar else ""
                below[path] = Refusal(StatusCodes.BadNoMatch, f"{place} has nothing named {name!r}{hint}")
    return below


def _only(fitting: list[Reference] | Refusal) -> Reference | Refusal:
    if isinstance(fitting, Refusal):
        return fitting
    if len(fitting) == 1:
        return fitting[0]
    ids = ", ".join(sorted(str(each.node) for each in fitting)[:5])
    return Refusal(StatusCodes.BadTooManyMatches, f"the path is ambiguous: it fits {ids}")
