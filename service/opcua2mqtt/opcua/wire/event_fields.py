"""The EventFieldLists of a notification (Part 4, 7.25.3) as a batch.

An event is the value of its monitored item, so all that orders and counts values does the same for events.
"""

from typing import Any, NamedTuple

from opcua2mqtt.model import Batch, NodeId
from opcua2mqtt.opcua.wire.builtin import BUILTIN, MAX_ELEMENTS, Reader

_DATE_TIME = 13  # a built-in type id, as is the next
_STATUS_CODE = 19
_FIELD_COST = 4  # in elements of a response


class Fields(NamedTuple):
    """One event, in the order of the select clauses. The first is its time, which goes in the batch's columns."""

    values: list[Any]  # ready for JSON
    statuses: dict[int, int]  # by position: a StatusCode, which may also stand in a field's place. Its value is None.
    unsupported: dict[int, str]  # by position: the type that JSON cannot hold


class EventFields:
    """Collects events, as `Values` does DataValues. What came before an undecodable one is kept."""

    encoding = NodeId(0, 916)  # of an EventNotificationList
    ends_with_diagnostics = False

    def __init__(self) -> None:
        self.elements = 0
        self._handles: list[int] = []
        self._events: list[Fields] = []
        self._ticks: list[int] = []

    def __len__(self) -> int:
        return len(self._events)

    def read(self, reader: Reader, count: int, *, handles: bool = True) -> int:
        """Returns how many it has read. Each gets the whole limit of elements, and it stops once they hold half."""
        for done in range(count):
            if self.elements > MAX_ELEMENTS // 2:
                return done
            reader.elements_left = MAX_ELEMENTS
            handle = reader.uint32()
            ticks, fields = _read_event(reader)
            self.elements += MAX_ELEMENTS - reader.elements_left
            self._handles.append(handle)
            self._events.append(fields)
            self._ticks.append(ticks)
        return count

    def batch(self) -> Batch:
        return Batch(self._handles, self._events, self._ticks, self._ticks)


def _read_event(reader: Reader) -> tuple[int, Fields]:
    data = reader.data
    count = reader.count(_FIELD_COST)
    values: list[Any] = [None] * count
    statuses = {}
    unsupported: dict[int, str] = {}
    ticks = 0
    reader.unsupported = None
    for position in range(count):
        type_id = data[reader.pos]
        reader.pos += 1
        if not type_id:  # most fields of most events
            continue
        if type_id == _STATUS_CODE:
            statuses[position] = reader.uint32()
        elif type_id == _DATE_TIME and not position:
            ticks = reader.int64()
        elif type_id < len(BUILTIN):
            values[position] = BUILTIN[type_id](reader)
        else:
            reader.pos -= 1
            values[position] = reader.variant()
        if reader.unsupported:
            unsupported[position] = reader.unsupported
            reader.unsupported = None
    return ticks, Fields(values, statuses, unsupported)
