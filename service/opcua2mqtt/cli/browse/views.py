"""The tree as text. Whatever came from the server passes through `printable`."""

from collections.abc import Iterator

from opcua2mqtt.cli.browse.columns import Row, fitted
from opcua2mqtt.cli.browse.explore import Findings, Query
from opcua2mqtt.codes import status_name
from opcua2mqtt.config.problems import printable
from opcua2mqtt.model import NOT_GOOD, format_path
from opcua2mqtt.opcua.events.calls import SERVER
from opcua2mqtt.opcua.nodes.tree import Branch

_MAX_NOTES = 20


def in_tree_order(branch: Branch) -> Iterator[Branch]:
    """The variables at and below the branch."""
    if branch.wanted:
        yield branch
    for child in branch.children or ():
        yield from in_tree_order(child)


def tree_lines(found: Findings, query: Query, width: int) -> Iterator[str]:
    return fitted([Row(*map(printable, row)) for row in _rows(found.tree.top, 0, found, query)], width)


def _rows(branch: Branch, level: int, found: Findings, query: Query) -> list[Row]:
    below = [row for child in branch.children or () for row in _rows(child, level + 1, found, query)]
    label = "  " * level + branch.name if level else format_path(query.parts)
    if branch.wanted:
        about = found.descriptions[branch.node]
        info = found.infos[branch.node]
        unit = "" if about.status & NOT_GOOD else info.unit
        return [Row(label, str(branch.node), about.type, about.shown, unit, info.description), *below]
    if level and query.filters and not below:
        return []
    if branch.status:
        return [Row(f"{label}/  ({status_name(branch.status)})")]
    more = " ..." if level == query.depth else ""
    events = f"  (gives events: {branch.node})" if branch.node in found.notifiers else ""
    return [Row(f"{label}/{more}{events}"), *below]


def shortcomings(found: Findings) -> list[str]:
    failed = found.tree.failed
    notes = [f"{each.path or each.name} could not be browsed: {status_name(each.status)}" for each in failed]
    return notes[:_MAX_NOTES] + ([f"nor could {len(notes) - _MAX_NOTES:,} more"] if len(notes) > _MAX_NOTES else [])


def about_events(found: Findings) -> list[str]:
    return ["The Server object gives events. A group with mode: events reads them."] * (SERVER in found.notifiers)


def summary(found: Findings, query: Query) -> str:
    count = len(found.tree.variables)
    if count:
        return f"{count:,} variable{'s' if count > 1 else ''}. --format yaml prints a configuration that reads them."
    if query.filters or query.depth:
        return "No variables. Try a wider --filter or a larger --depth."
    return "No variables. On the PLC, check that the tags are exposed to OPC UA and that this user may see them."
