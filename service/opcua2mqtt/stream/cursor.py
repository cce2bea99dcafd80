"""How far one stream has come, and what it has yet to tell its subscribers. No I/O.

- `seq` rises by one for each message that is stored, and a number is never used twice under one `stream`.
- A gap that is declared stays here until a stored message carries it. Gaps that wait together become one span.
- Each topic hears of it on its first message in the cycle that follows.
- A keyframe stays owed until all values have been stored with no loss in between.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from itertools import count, groupby, repeat
from operator import attrgetter

from opcua2mqtt.model import Gap, Message, from_columns

Span = tuple[int, int]


def _new_stream() -> str:
    return os.urandom(8).hex()


def _joined(span: Span | None, other: Span) -> Span:
    return other if span is None else (min(span[0], other[0]), max(span[1], other[1]))


def _tell(gap: Span, messages: list[Message], told_before: frozenset[str]) -> frozenset[str]:
    """Puts the gap on the first message of each topic that has not heard of it. Returns all that now have."""
    told = set(told_before)
    attribute = {"opcua.gap": f"{gap[0]}-{gap[1]}"}
    for index, message in enumerate(messages):
        if message.topic not in told:
            told.add(message.topic)
            messages[index] = message._replace(own_attributes=message.own_attributes | attribute)
    return frozenset(told)


@dataclass(slots=True)
class Cursor:
    """One stream's numbering and untold gap. It is stored in the same transaction as the messages that it counts."""

    queue: int  # in the outbox
    broker: str
    format: str = ""  # with `topic`, what tells this stream from the group's others after an edit
    topic: str = ""
    stream: str = field(default_factory=_new_stream)
    seq: int = 0
    dropped: int = 0
    since_us: int = 0  # the start of the time that its newest message speaks for
    gap: Span | None = None
    gap_cause: str = ""  # the first, where several have become one
    gap_goes_on: bool = False  # whether it lasts until the next message
    told_topics: frozenset[str] = frozenset()  # those that have heard of it already; not stored
    keyframe_owed: bool = False
    keyframe_gap: Span | None = None  # what has been told since the keyframe became owed
    retains_current: bool = False  # whether the broker may retain a message of it that passes for current
    owed_anew: bool = False  # whether it has become owed since the last poll or keyframe was encoded; not stored

    def copy(self) -> "Cursor":
        return Cursor(*_all_fields(self))

    def declare(self, gap: Gap) -> bool:
        """Returns whether it is a new gap, and not more of one that still waits for its first message."""
        is_new = self.gap is None or bool(self.told_topics)
        if self.gap is None:
            self.gap_cause = gap.cause
        self.gap = _joined(self.gap, (gap.from_us, gap.to_us))
        self.gap_goes_on |= gap.until_next_message
        self.told_topics = frozenset()
        if gap.stale:
            self.owe_keyframe()
        return is_new

    def owe_keyframe(self) -> None:
        self.keyframe_owed = True
        self.owed_anew = True

    def start_anew(self) -> None:
        """For when messages numbered after this cursor may have been published and forgotten."""
        self.stream = _new_stream()
        self.seq = 0

    def number(self, messages: Sequence[Message], received_us: int, *, repeat_gap: bool = False) -> list[Message]:
        """The messages with their place in the stream. `repeat_gap` is for a keyframe with a topic for each tag."""
        if self.gap and self.gap_goes_on and messages:
            self.gap = _joined(self.gap, (received_us, received_us))
            self.gap_goes_on = False
        gap = self.gap
        if repeat_gap and self.keyframe_gap:
            gap = _joined(gap, self.keyframe_gap)
        of_stream = {"opcua.stream": self.stream}
        if self.dropped:
            of_stream["opcua.dropped"] = str(self.dropped)
        numbered: list[Message] = []
        for shared, run in groupby(messages, attrgetter("shared_attributes")):
            topics, payloads, _, *rest, _ = zip(*run, strict=True)
            numbers = count(self.seq + len(numbered) + 1)
            numbered += from_columns(Message, topics, payloads, repeat(shared | of_stream), *rest, numbers)
        self.seq += len(numbered)
        if gap and messages:
            told = _tell(gap, numbered, frozenset() if repeat_gap else self.told_topics)
            if self.gap:
                self.told_topics = told
        return numbered

    def number_repeats(self, messages: Sequence[Message]) -> list[Message]:
        """For values that were not read just now, so that they neither tell a gap nor end it."""
        without_gap = Cursor(self.queue, self.broker, stream=self.stream, seq=self.seq, dropped=self.dropped)
        numbered = without_gap.number(messages, 0)
        self.seq = without_gap.seq
        return numbered

    def end_cycle(self) -> None:
        """Topics that had no message in this cycle hear of the gap with the keyframe, if one is owed."""
        if self.gap and self.told_topics:
            if self.keyframe_owed:
                self.keyframe_gap = _joined(self.keyframe_gap, self.gap)
            self.gap = None
            self.gap_cause = ""
            self.told_topics = frozenset()

    def begin_all_values(self) -> None:
        """A poll or a keyframe has been encoded. It may be stored in parts, of which the first could be evicted."""
        self.owed_anew = False

    def end_all_values(self) -> None:
        if not self.owed_anew:
            self.keyframe_owed = False
            self.keyframe_gap = None


_all_fields = attrgetter(*(each.name for each in fields(Cursor)))
