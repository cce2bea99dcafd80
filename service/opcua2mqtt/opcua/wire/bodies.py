"""The standard structures that services send in an ExtensionObject, so that one without a length can be passed over."""

from typing import TypeAlias

from opcua2mqtt.model import NodeId

# A built-in type id, a tuple of fields, or a list that holds the element of an array.
Fields: TypeAlias = "int | tuple[Fields, ...] | list[Fields]"

_BOOLEAN = 1
_BYTE = 3
_UINT32 = 7
_DOUBLE = 11
_DATE_TIME = 13
_STATUS = 19
_QUALIFIED_NAME = 20
_DATA_VALUE = 23
_VARIANT = 24
_DIAGNOSTIC = 25

_CONTENT_FILTER_RESULT: Fields = ([(_STATUS, [_STATUS], [_DIAGNOSTIC])], [_DIAGNOSTIC])
_AGGREGATE_CONFIGURATION: Fields = (_BOOLEAN, _BOOLEAN, _BYTE, _BYTE, _BOOLEAN)

# By the id of the binary encoding. Part 4, clause 7 defines them.
SERVICE_BODIES: dict[NodeId, Fields] = {
    NodeId(0, 733): (),  # MonitoringFilterResult
    NodeId(0, 736): ([_STATUS], [_DIAGNOSTIC], _CONTENT_FILTER_RESULT),  # EventFilterResult
    NodeId(0, 739): (_DATE_TIME, _DOUBLE, _AGGREGATE_CONFIGURATION),  # AggregateFilterResult
    NodeId(0, 811): ([(_UINT32, _DATA_VALUE)], [_DIAGNOSTIC]),  # DataChangeNotification
    NodeId(0, 820): (_STATUS, _DIAGNOSTIC),  # StatusChangeNotification
    NodeId(0, 916): ([(_UINT32, [_VARIANT])],),  # EventNotificationList
    NodeId(0, 17537): ([(_QUALIFIED_NAME, _VARIANT)],),  # AdditionalParametersType, in a response's header
}
