"""The simulator's history: each variable's changes of the last while, in memory."""

from bisect import bisect_left, bisect_right
from datetime import UTC, datetime, timedelta
from functools import partial
from operator import attrgetter
from typing import Any

from asyncua import Server, ua
from asyncua.server.history import HistoryDict

from opcua2mqtt.simulator.space import NAMESPACE

_MAX_VALUES = 100_000  # of one variable
_PAGE = 500
_time_of = attrgetter("SourceTimestamp")


class History(HistoryDict):
    """Takes each change as it is written. asyncua's own subscribes to them, and searches all for each request."""

    def __init__(self, server: Server, seconds: float) -> None:
        super().__init__(_PAGE)
        self.values: dict[ua.NodeId, list[ua.DataValue]] = {}  # oldest first
        self._server = server
        self._kept_for = timedelta(seconds=seconds)

    async def begin(self) -> None:
        """For every variable that the simulator has by now."""
        space = self._server.iserver.aspace
        self._server.iserver.history_manager.set_storage(self)
        for node_id in [each for each in space.keys() if each.NamespaceIndex == NAMESPACE]:  # noqa: SIM118 - no dict
            node = self._server.get_node(node_id)
            if await node.read_node_class() != ua.NodeClass.Variable:
                continue
            await node.write_attribute(ua.AttributeIds.Historizing, ua.DataValue(ua.Variant(True)))
            await node.set_attr_bit(ua.AttributeIds.AccessLevel, ua.AccessLevel.HistoryRead)
            await node.set_attr_bit(ua.AttributeIds.UserAccessLevel, ua.AccessLevel.HistoryRead)
            first = space.read_attribute_value(node_id, ua.AttributeIds.Value)
            self.values[node_id] = [ua.DataValue(first.Value, first.StatusCode, SourceTimestamp=ua.DateTime.now(UTC))]
            space.add_datachange_callback(node_id, ua.AttributeIds.Value, partial(self._note, node_id))

    async def _note(self, node_id: ua.NodeId, _handle: int, value: ua.DataValue) -> None:
        values = self.values[node_id]
        if value.SourceTimestamp is None:
            return
        if (value.Value, value.StatusCode) != (values[-1].Value, values[-1].StatusCode):
            values.append(value)
        # The last value before the horizon stays, since it still holds there.
        expired = bisect_left(values, value.SourceTimestamp - self._kept_for, key=_time_of) - 1
        del values[: max(expired, len(values) - _MAX_VALUES, 0)]

    async def read_node_history(
        self, node_id: ua.NodeId, start: datetime | None, end: datetime | None, nb_values: int
    ) -> tuple[list[ua.DataValue], Any]:
        """Returns the values, and the time from which more follow."""
        values = self.values.get(node_id, [])
        unset = (None, ua.get_win_epoch())
        backwards = start in unset or (end not in unset and start and end and end < start)
        earliest, latest = (end, start) if backwards and start not in unset else (start, end)
        first = 0 if earliest in unset else bisect_left(values, earliest, key=_time_of)
        last = len(values) if latest in unset else bisect_right(values, latest, key=_time_of)
        found = values[first:last][::-1] if backwards else values[first:last]
        page = min(nb_values or _PAGE, _PAGE)
        while page < len(found) and _time_of(found[page]) == _time_of(found[page - 1]):
            page += 1  # the next page begins at a time, so it cannot begin among values that share one
        return found[:page], _time_of(found[page]) if page < len(found) else None
