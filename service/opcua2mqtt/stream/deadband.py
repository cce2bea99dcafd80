"""Deadbands in the bridge, for servers that refuse or ignore their filter. No I/O.

What is published is never further than the band from the server's value. Two filters in a row would break that: each
measures from the last value that it passed, and their errors add up. So where the server has accepted a filter, the
bridge passes everything until a value shows that the server does not apply it.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from opcua2mqtt.codes import overflowed
from opcua2mqtt.model import Band, Batch, TagTable

# A Float is shortened to a decimal that may lie half a unit of its last place from what the server compared.
_FLOAT_ERROR = 2.0**-23


class _Passed(NamedTuple):
    """A tag's last value that went through."""

    value: Any
    status: int
    band: Band


class DeadbandFilter:
    """Filters the values of one table of tags."""

    def __init__(self) -> None:
        self._passed: dict[int, _Passed] = {}
        self._unfiltered: set[int] = set()  # handles whose filter the server has been seen to ignore
        self._inconclusive: dict[int, int] = {}  # by handle: how many values within the band would not show that

    def resume(self, bands: Mapping[int, Band]) -> None:
        """A server may send each tag's current value when a session is activated again, whatever its filter."""
        self.forget()
        # The repeat may be close to the value before it, and the value after it close to the repeat.
        self._inconclusive = dict.fromkeys(bands, 2)

    def forget(self) -> None:
        """Values were missed, so the next of each tag says nothing about the server's filter, and passes."""
        self._passed.clear()

    def forget_valueless(self, tags: TagTable) -> None:
        """A tag that was removed and is added again has its old handle, but no value to measure from."""
        for handle in [handle for handle in self._passed if not tags.has_value(handle)]:
            del self._passed[handle]

    def note_keyframe(self, batch: Batch) -> None:
        """A keyframe may publish a value that did not come through here. The tag's next one then passes."""
        if self._passed:
            for handle, value in zip(batch.handles, batch.values, strict=True):
                if handle in self._passed and self._passed[handle].value != value:
                    del self._passed[handle]

    def filter(self, batch: Batch, bands: Mapping[int, Band]) -> Batch:
        """Keeps what is further than its band from the last value kept, what is no number, and changes of status."""
        held = set()
        for i in [i for i, handle in enumerate(batch.handles) if handle in bands]:
            handle = batch.handles[i]
            new = _Passed(batch.values[i], batch.statuses.get(i, 0), bands[handle])
            if self._holds(handle, new):
                held.add(i)
            else:
                self._passed[handle] = new
        return batch.take([i for i in range(len(batch)) if i not in held]) if held else batch

    def _holds(self, handle: int, new: _Passed) -> bool:
        last = self._passed.get(handle)
        if last is None or (last.status, last.band) != (new.status, new.band) or overflowed(new.status):
            return False
        distance = _distance(new.value, last.value)
        if distance is None or distance > new.band.amount:
            return False
        if not new.band.on_server or handle in self._unfiltered or not distance:
            return True
        if distance >= new.band.amount - _FLOAT_ERROR * (_magnitude(new.value) + _magnitude(last.value)):
            return False  # so close to the edge that a filtering server may well have sent it
        if self._inconclusive.get(handle):
            self._inconclusive[handle] -= 1
            return False
        self._unfiltered.add(handle)
        return True


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _distance(value: Any, last: Any) -> float | None:
    """For arrays the greatest among their elements. None for what has no distance."""
    if isinstance(value, list) and isinstance(last, list) and len(value) == len(last):
        distances = [_distance(a, b) for a, b in zip(value, last, strict=True)]
        return None if None in distances else max(filter(None, distances), default=0)
    return abs(value - last) if _is_number(value) and _is_number(last) else None


def _magnitude(value: Any) -> float:
    """Whole numbers are exact, and count as 0."""
    if isinstance(value, list):
        return max(map(_magnitude, value), default=0)
    return abs(value) if isinstance(value, float) else 0
