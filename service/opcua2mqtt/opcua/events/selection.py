"""The fields that we ask of each event (Part 4, 7.22.3), and how they become an Event. No I/O.

- A server sends fields by position, with no names. The order is STANDARD, the configured fields, and ConditionId.
- Each clause names BaseEventType, which every server has. Only ConditionId cannot, so it alone may be missing.
- A field of the wrong type counts as absent, and costs only itself.
- There is no where clause, since some servers would apply it to the markers of a refresh too.
"""

import struct
from collections.abc import Sequence
from typing import Any

from asyncua import ua

from opcua2mqtt.codes import is_bad, status_name
from opcua2mqtt.model import Condition, Event, NodeId
from opcua2mqtt.opcua.subscription.monitored import QualifiedPath, Selection
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.event_fields import Fields

BASE_EVENT_TYPE = NodeId(0, ua.ObjectIds.BaseEventType)
CONDITION_TYPE = NodeId(0, ua.ObjectIds.ConditionType)

_LIMITS = ("HighHigh", "LowLow", "High", "Low")  # of a non-exclusive alarm, which can be past two: the outer one counts
STANDARD = (
    "Time",
    "EventId",
    "EventType",
    "SourceNode",
    "SourceName",
    "Severity",
    "Message",
    "ConditionName",
    "BranchId",
    "Retain",
    "EnabledState/Id",
    "ActiveState/Id",
    "AckedState/Id",
    "ConfirmedState/Id",
    "SuppressedState/Id",
    "Comment",
    "LimitState/CurrentState",
    *(f"{limit}State/Id" for limit in _LIMITS),
)
(
    _TIME,
    _EVENT_ID,
    _EVENT_TYPE,
    _SOURCE_NODE,
    _SOURCE_NAME,
    _SEVERITY,
    _MESSAGE,
    _NAME,
    _BRANCH,
    _RETAIN,
    _ENABLED,
    _ACTIVE,
    _ACKED,
    _CONFIRMED,
    _SUPPRESSED,
    _COMMENT,
    _LIMIT,
    _FIRST_LIMIT_STATE,
) = range(len(STANDARD) - len(_LIMITS) + 1)

_NODE_ID = 1  # an attribute's id
_EVENT_FILTER = NodeId(0, ua.ObjectIds.EventFilter_Encoding_DefaultBinary)
# Part 3, 8.2.4 lets each kind of identifier be null.
_NULL_IDS = frozenset({"i=0", "s=", "b=", "g=00000000-0000-0000-0000-000000000000"})


def event_filter(selection: Selection) -> bytes:
    """As an ExtensionObject."""
    paths = [tuple((0, name) for name in path.split("/")) for path in STANDARD]
    paths += [field.path for field in selection.fields]
    clauses = [_clause(BASE_EVENT_TYPE, path, encode.VALUE) for path in paths]
    if selection.condition_id:
        clauses.append(_clause(CONDITION_TYPE, (), _NODE_ID))
    body = encode.array(clauses) + encode.array([])
    return encode.node_id(_EVENT_FILTER) + b"\1" + encode.byte_string(body)


def _clause(event_type: NodeId, path: QualifiedPath, attribute: int) -> bytes:
    names = [struct.pack("<H", namespace) + encode.byte_string(name.encode()) for namespace, name in path]
    return encode.node_id(event_type) + encode.array(names) + struct.pack("<I", attribute) + encode.byte_string(None)


def type_id(fields: Fields) -> str | None:
    """The node id of the event's type."""
    return _node(fields.values[_EVENT_TYPE]) if len(fields.values) > _EVENT_TYPE else None


def field_count(selection: Selection) -> int:
    return len(STANDARD) + len(selection.fields) + selection.condition_id


def make_event(fields: Fields, selection: Selection, names: Sequence[str], type_name: str | None, ts_us: int) -> Event:
    """`names` are the configured fields, of which the selection has those that the server knows."""
    values = fields.values
    severity = values[_SEVERITY]
    event = Event(
        _text(values[_EVENT_ID]),
        type_name,
        _node(values[_SOURCE_NODE]),
        _text(values[_SOURCE_NAME]),
        severity if type(severity) is int else None,
        _text(values[_MESSAGE]),
        ts_us,
    )
    if type(values[_RETAIN]) is bool or type(values[_ENABLED]) is bool:
        event.condition = _condition(values, selection)
    if names:
        _add_fields(event, fields, selection, names)
    return event


def _condition(values: list[Any], selection: Selection) -> Condition:
    states = zip(_LIMITS, values[_FIRST_LIMIT_STATE:], strict=False)
    return Condition(
        id=_node(values[-1]) if selection.condition_id else None,
        name=_text(values[_NAME]),
        branch_id=_node(values[_BRANCH]),
        retain=values[_RETAIN] is True,
        enabled=_flag(values[_ENABLED]),
        active=_flag(values[_ACTIVE]),
        acked=_flag(values[_ACKED]),
        confirmed=_flag(values[_CONFIRMED]),
        suppressed=_flag(values[_SUPPRESSED]),
        limit=_text(values[_LIMIT]) or next((limit for limit, state in states if state is True), None),
        comment=_text(values[_COMMENT]) or None,
    )


def _add_fields(event: Event, fields: Fields, selection: Selection, names: Sequence[str]) -> None:
    """A name has a clause for each namespace in which some type has it, and the one with a value counts."""
    named: dict[str, Any] = dict.fromkeys(names)
    bad = {}
    unsupported = {}
    for position, field in enumerate(selection.fields, start=len(STANDARD)):
        value = fields.values[position]
        status = fields.statuses.get(position)
        if status is not None and is_bad(status) and not field.is_status:
            bad[field.name] = status
        elif status is not None:
            value = status_name(status)
        if position in fields.unsupported:
            unsupported[field.name] = fields.unsupported[position]
        if value is not None:
            named[field.name] = value
    event.fields = named
    event.bad_fields = {name: status for name, status in bad.items() if named[name] is None} or None
    event.unsupported_fields = unsupported or None


def _text(value: object) -> str | None:
    return value if type(value) is str else None


def _flag(value: object) -> bool | None:
    return value if type(value) is bool else None


def _node(value: object) -> str | None:
    return value if type(value) is str and value not in _NULL_IDS else None
