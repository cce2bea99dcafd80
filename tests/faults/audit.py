"""Compares what a PLC did with what a subscriber received."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

STEADY = 255  # the value of the tag beside the counter, so that a value under the wrong name shows


class Change(NamedTuple):
    """A step of the PLC's counter, which starts from 0 again when the PLC restarts."""

    time_us: int
    value: int


@dataclass
class Audit:
    made: int = 0
    delivered: int = 0
    declared: int = 0  # not delivered, and inside a gap or before a flagged overflow
    lost: list = field(default_factory=list)  # neither
    gaps: list = field(default_factory=list)
    repeats: int = 0
    wrongs: list = field(default_factory=list)  # breaches of order, numbering or naming

    def assert_complete(self):
        assert (self.lost, self.wrongs, self.gaps) == ([], [], [])
        assert self.delivered == self.made > 0

    def assert_loss_declared(self):
        assert (self.lost, self.wrongs) == ([], [])
        assert self.declared > 0


def audit(changes, messages, since_us, until_us):
    """Of the changes in that time, against one source's grouped messages in their order of arrival."""
    result = Audit()
    by_value = defaultdict(list)
    for place, change in enumerate(changes):
        by_value[change.value].append(place)
    delivered, overflowed, newest = set(), set(), -1
    for message in _without_repeats(messages, result):
        payload, properties = message.payload, message.properties
        if gap := properties.get("opcua.gap"):
            result.gaps.append(tuple(map(int, gap.split("-"))))
        if payload.get("steady", STEADY) != STEADY or payload.keys() - {"Counter", "steady", "ts_us"}:
            result.wrongs.append(f"a value has the wrong name: {payload}")
        if "opcua.keyframe" in properties or payload.get("Counter") not in by_value:
            continue
        place = min(by_value[payload["Counter"]], key=lambda place: abs(changes[place].time_us - payload["ts_us"]))
        # The last value may come again: a new subscription starts with it, and node-opcua repeats it on resuming.
        if place < newest:
            result.wrongs.append(f"{changes[place]} came after {changes[newest]}")
        if "Counter" in properties.get("opcua.overflow", "").split(","):
            overflowed.update(range(newest + 1, place))
        delivered.add(place)
        newest = max(newest, place)

    for place in range(bisect_left(changes, (since_us,)), bisect_left(changes, (until_us,))):
        result.made += 1
        if place in delivered:
            result.delivered += 1
        elif place in overflowed or any(start <= changes[place].time_us <= end for start, end in result.gaps):
            result.declared += 1
        else:
            result.lost.append(changes[place])
    return result


def _without_repeats(messages, result):
    seen, last, skipped = {}, {}, 0
    for message in messages:
        stream, seq = message.properties["opcua.stream"], int(message.properties["opcua.seq"])
        if (stream, seq) in seen:
            result.repeats += 1
            if seen[stream, seq] != message.raw:
                result.wrongs.append(f"number {seq} was used for other data")
            continue
        if seq < last.get(stream, 0):
            result.wrongs.append(f"number {seq} came after {last[stream]}")
        skipped += max(seq - last.get(stream, seq - 1) - 1, 0)
        seen[stream, seq], last[stream] = message.raw, seq
        yield message
    dropped = max((int(message.properties.get("opcua.dropped", 0)) for message in messages), default=0)
    if skipped > dropped:
        result.wrongs.append(f"{skipped} numbers are missing, but {dropped} messages were dropped")
