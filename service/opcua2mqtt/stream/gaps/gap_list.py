"""The gaps that a group's streams have told, and how far each is filled. No I/O.

- A gap moves here from a stream's cursor in the transaction that stores the message which tells it.
- Each stream has its own list, since one may have dropped what another has not, or may have to wait for room.
- A gap stays until it is filled, however many follow. Where too many wait, the newest grows instead.
- This is a record of its own, because a group's record is written with every commit.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from heapq import nsmallest

import orjson

from opcua2mqtt.model import Gap
from opcua2mqtt.model.fill import Fill
from opcua2mqtt.outbox import FULL
from opcua2mqtt.status import LISTED_GAPS, GapState, GapStatus
from opcua2mqtt.stream.cursor import Cursor
from opcua2mqtt.stream.gaps.clock_log import ClockLog, Period
from opcua2mqtt.stream.records import GROUP_PREFIX, dump_cursor, load_cursor

_PREFIX = "gaps/"
_MAX_WAITING = 20
_MAX_NAMES = 1000  # in one stream's list, beyond a few for each gap
_FEW_NAMES = 10
_STATES_BY_WEIGHT: tuple[GapState, ...] = ("filled", "partly_filled", "declared", "filling")


@dataclass(slots=True, eq=False)
class ListedGap:
    """A gap of one stream."""

    from_us: int
    to_us: int
    cause: str
    state: GapState = "declared"
    done_us: int | None = None  # until when its history is stored; None before any has been asked for
    clock_offset_us: int | None = None
    unfilled: list[str] = field(default_factory=list)  # the first of them
    unfilled_count: int = 0
    offsets_us: list[int] = field(default_factory=list)  # as in Fill

    @property
    def span(self) -> tuple[int, int]:
        return self.from_us, self.to_us

    @property
    def progress(self) -> tuple[GapState, int | None, int | None]:
        """All that `advance` changes."""
        return self.state, self.done_us, self.clock_offset_us

    def fill(self, longest_us: int) -> Fill:
        """What is wanted next. From now on its start stays as it is."""
        if self.done_us is None:
            self.done_us = max(self.from_us, self.to_us - longest_us)
        return Fill(self.from_us, self.to_us, self.done_us, self.clock_offset_us, tuple(self.offsets_us))

    def note_unfilled(self, names: Collection[str]) -> None:
        known = {*self.unfilled, *names}
        self.unfilled = nsmallest(_MAX_NAMES, known)
        self.unfilled_count = max(self.unfilled_count, len(known))

    def note_lost(self, names: Collection[str]) -> None:
        """Some of its history was stored, and will not be delivered."""
        self.note_unfilled(names)
        self.unfilled_count = max(self.unfilled_count, 1)  # the tags may not be known
        if self.state == "filled":
            self.state = "partly_filled"

    def advance(self, done_us: int, clock_offset_us: int, *, is_last: bool) -> None:
        self.done_us = done_us
        self.clock_offset_us = clock_offset_us
        if is_last:
            self.state = "partly_filled" if self.unfilled_count else "filled"

    def answers_for(self, gap: Gap, state: GapState) -> bool:
        """What has been read says nothing of a later gap, which lies inside if our clock was set back."""
        is_around = self.from_us <= gap.from_us and gap.to_us <= self.to_us
        return self.span == (gap.from_us, gap.to_us) or (is_around and self.state == state and self.done_us is None)

    def is_prolonged_by(self, gap: Gap) -> bool:
        """Many items take long to make, so their gap is told a second time. What was read of it still holds."""
        return self.cause == gap.cause != FULL and self.from_us == gap.from_us and self.to_us < gap.to_us

    def is_continued_by(self, gap: Gap) -> bool:
        """An outbox that drops its oldest messages tells one loss over and over, each time a little moved."""
        overlap = min(self.to_us, gap.to_us) - max(self.from_us, gap.from_us)
        is_inside = overlap == self.to_us - self.from_us
        return is_inside or (self.cause == gap.cause == FULL and 2 * overlap > gap.to_us - gap.from_us)


@dataclass(slots=True)
class GapList:
    """One stream's gaps, oldest first, and the cursor of the stream that carries its history."""

    gaps: list[ListedGap] = field(default_factory=list)
    cursor: Cursor | None = None
    clock: ClockLog = field(default_factory=ClockLog)  # kept only while its gaps are filled

    @property
    def waiting(self) -> list[ListedGap]:
        return [gap for gap in self.gaps if gap.state == "filling"]

    @property
    def unfilled_us(self) -> int:
        """The time whose history is still to be read."""
        return sum(max(gap.to_us - (gap.done_us or gap.from_us), 0) for gap in self.waiting)

    def add(self, gap: Gap, state: GapState) -> bool:
        """Returns whether anything has changed. A gap is told several times where a stream has several topics."""
        if any(each.answers_for(gap, state) for each in self.gaps):
            return False
        if not self._newest_takes(gap, state):
            self.gaps.append(ListedGap(gap.from_us, gap.to_us, gap.cause, state))
        newest = self.gaps[-1]
        newest.from_us = min(newest.from_us, gap.from_us)
        newest.to_us = max(newest.to_us, gap.to_us)
        newest.offsets_us = self.clock.since(newest.from_us)
        self.trim()
        return True

    def _newest_takes(self, gap: Gap, state: GapState) -> bool:
        if not self.gaps or (newest := self.gaps[-1]).state != state:
            return False
        if newest.done_us is not None:
            return newest.is_prolonged_by(gap)
        return newest.is_continued_by(gap) or len(self.waiting) >= _MAX_WAITING

    def note_lost(self, span: tuple[int, int], names: Collection[str]) -> None:
        """Stored history of these tags, from somewhere in that time, will not be delivered."""
        for gap in self.gaps:
            if gap.clock_offset_us is not None and gap.from_us < span[1] and span[0] < gap.to_us:
                gap.note_lost(names)
        self.trim()

    def trim(self) -> None:
        self.gaps = [gap for gap in self.gaps[:-LISTED_GAPS] if gap.state == "filling"] + self.gaps[-LISTED_GAPS:]
        room = _MAX_NAMES
        for gap in reversed(self.gaps):
            del gap.unfilled[max(room, _FEW_NAMES) :]
            room -= len(gap.unfilled)

    def stop_filling(self) -> None:
        for gap in self.waiting:
            gap.state = "declared"
        self.clock = ClockLog()
        self.trim()


def as_shown(group_id: str, gaps: Iterable[ListedGap]) -> list[GapStatus]:
    """The gaps of all streams of a group, oldest first. One that several have is as far as the last of them."""
    by_span: dict[tuple[int, int], ListedGap] = {}
    for gap in gaps:
        by_span[gap.span] = max(by_span.get(gap.span, gap), gap, key=lambda each: _STATES_BY_WEIGHT.index(each.state))
    return [
        GapStatus(group_id, *gap.span, gap.cause, gap.state, tuple(gap.unfilled), gap.unfilled_count)
        for gap in sorted(by_span.values(), key=lambda gap: gap.to_us)[-LISTED_GAPS:]
    ]


def history_queues(records: Mapping[str, bytes]) -> list[int]:
    """Those of all groups, running or not."""
    lists = (each for key, value in records.items() if key.startswith(_PREFIX) for each in load(value).values())
    return [each.cursor.queue for each in lists if each.cursor]


def started_anew(records: Mapping[str, bytes]) -> dict[str, bytes]:
    """The records of all groups, as they must be when numbers after their cursors may have been used."""
    stored = {key: load(value) for key, value in records.items() if key.startswith(_PREFIX)}
    for lists in stored.values():
        for each in lists.values():
            if each.cursor:
                each.cursor.start_anew()
    return {key: dump(lists) for key, lists in stored.items()}


def key_beside(group_key: str) -> str:
    return _PREFIX + group_key.removeprefix(GROUP_PREFIX)


def dump(lists: dict[int, GapList]) -> bytes:
    """`lists` is by the queue of each stream."""
    return orjson.dumps(
        [
            {
                "queue": queue,
                "gaps": each.gaps,
                "cursor": each.cursor and dump_cursor(each.cursor),
                "clock": list(map(tuple, each.clock.periods)),
            }
            for queue, each in lists.items()
        ]
    )


def load(value: bytes) -> dict[int, GapList]:
    return {
        each["queue"]: GapList(
            [ListedGap(**gap) for gap in each["gaps"]],
            each["cursor"] and load_cursor(each["cursor"]),
            ClockLog([Period(*period) for period in each.get("clock", ())]),
        )
        for each in orjson.loads(value)
    }
