"""The tree as text. Whatever came from the server passes through `printable`."""

from collections.abc import Iterator

from opcua2mqtt.cli.browse.explore import Findings, Query
from opcua2mqtt.codes import status_name
from opcua2mqtt.config.problems import printable
from opcua2mqtt.model import format_path
from opcua2mqtt.opcua.nodes.tree import Branch

_WIDEST = (40, 50, 24)  # a longer cell pushes its own line out, and not the whole column
_MAX_NOTES = 20


def in_tree_order(branch: Branch) -> Iterator[Branch]:
    """The variables at and below the branch."""
    if branch.wanted:
        yield branch
    for child in branch.children or ():
        yield from in_tree_order(child)


def tree_lines(found: Findings, query: Query) -> Iterator[str]:
    rows = [[printable(cell) for cell in row] for row in _rows(found.tree.top, 0, found, query)]
    full = [row for row in rows if len(row) > 1]
    widths = [min(max((len(row[i]) for row in full), default=0), most) for i, most in enumerate(_WIDEST)]
    for *cells, last in rows:
        yield "  ".join([*map(str.ljust, cells, widths), last]).rstrip()


def _rows(branch: Branch, level: int, found: Findings, query: Query) -> list[list[str]]:
    below = [row for child in branch.children or () for row in _rows(child, level + 1, found, query)]
    label = "  " * level + branch.name if level else format_path(query.parts)
    if branch.wanted:
        about = found.descriptions[branch.node]
        return [[label, str(branch.node), about.type, about.shown], *below]
    if level and query.filters and not below:
        return []
    if branch.status:
        return [[f"{label}/  ({status_name(branch.status)})"]]
    return [[f"{label}/" + (" ..." if level == query.depth else "")], *below]


def shortcomings(found: Findings) -> list[str]:
    failed = found.tree.failed
    notes = [f"{each.path or each.name} could not be browsed: {status_name(each.status)}" for each in failed]
    return notes[:_MAX_NOTES] + ([f"nor could {len(notes) - _MAX_NOTES:,} more"] if len(notes) > _MAX_NOTES else [])


def summary(found: Findings, query: Query) -> str:
    count = len(found.tree.variables)
    if count:
        return f"{count:,} variable{'s' if count > 1 else ''}. --format yaml prints a configuration that reads them."
    if query.filters or query.depth:
        return "No variables. Try a wider --filter or a larger --depth."
    return "No variables. On the PLC, check that the tags are exposed to OPC UA and that this user may see them."
