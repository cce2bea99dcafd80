"""The EventFilter of a node in OPC Publisher's file."""

import re
from collections.abc import Callable

from opcua2mqtt.config.yaml_writer import Expanding
from opcua2mqtt.importers.draft import Draft, EventsDraft
from opcua2mqtt.importers.events import further_fields
from opcua2mqtt.importers.table import Table, as_texts, count
from opcua2mqtt.model import NodeId

ParseId = Callable[[str, Table], NodeId | Expanding | None]

_NAMESPACE = re.compile(r"^(?:.*#|nsu=[^;]*;|[0-9]+:)", re.DOTALL)  # before a browse name, where we need none
_MAX_SEVERITY = 1000


def read_event_filter(node: Table, notifier: NodeId | Expanding, parse_id: ParseId, draft: Draft) -> EventsDraft:
    events = EventsDraft(notifier, queue_size=node.take("QueueSize", count))
    event_filter = node.table("EventFilter")
    if (text := event_filter.text("TypeDefinitionId")) and (type_id := parse_id(text, event_filter)):
        events.types.append(type_id)
        draft.to_do("list under events.fields those fields of an event type that you need; OPC Publisher sent them all")
    events.fields = further_fields(map(_selected_path, event_filter.tables("SelectClauses", numbered=False)))
    where = event_filter.table("WhereClause")
    if not _read_where(where.tables("Elements"), events, parse_id):
        where.drop_all("is left out, so more events are published; we filter only by type and by a least severity")
    return events


def _selected_path(clause: Table) -> str:
    for key in ("TypeDefinitionId", "AttributeId"):  # we ask every event for every field
        clause.text(key)
    return "/".join(_NAMESPACE.sub("", step).replace("/", "\\/") for step in clause.take("BrowsePath", as_texts) or ())


def _read_where(elements: list[Table], events: EventsDraft, parse_id: ParseId) -> bool:
    """Takes all of it or nothing: any number of types joined by Or, or one type And a least severity."""
    types = []
    severities = []
    joins = set()
    for element in elements:
        operator = (element.text("FilterOperator") or "").lower()
        operands = element.tables("FilterOperands")
        if operator in ("and", "or"):
            joins.add(operator)
            for operand in operands:
                operand.text("Index")
        elif operator == "oftype" and len(operands) == 1:
            types.append(parse_id(operands[0].text("Value") or "", element))
        elif operator in ("greaterthan", "greaterthanorequal") and len(operands) == 2:
            operands[0].text("NodeId")
            least = operands[1].take("Value", count) if _selected_path(operands[0]) == "Severity" else None
            severities.append(least and least + (operator == "greaterthan"))
        else:
            return False
    is_known = not severities if "or" in joins else len(types) <= 1
    if not (is_known and joins != {"and", "or"} and all(types) and all(severities)):
        return False
    events.types += filter(None, types)
    events.min_severity = min(max(filter(None, severities), default=0), _MAX_SEVERITY) or None
    return True
