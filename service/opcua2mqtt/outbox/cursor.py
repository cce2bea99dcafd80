"""How far one source's stream has come, and what it has yet to declare."""

import os
from dataclasses import dataclass, field
from typing import Any


def _new_stream() -> str:
    return os.urandom(8).hex()


@dataclass(slots=True)
class Cursor:
    """Stored as JSON in the same transaction as the messages that it counts."""

    stream: str = field(default_factory=_new_stream)
    seq: int = 0
    dropped: int = 0
    gap_from_us: int | None = None
    gap_to_us: int | None = None  # None in a gap that lasts until the next message
    stale: bool = False  # whether a keyframe is owed
    last_id: int = 0  # of its newest message in the outbox
    since_us: int = 0  # of that message
    marks: dict[str, Any] = field(default_factory=dict)

    def declare(self, from_us: int, to_us: int | None = None, *, stale: bool = False) -> None:
        """Gaps that wait for the same message become one that spans them."""
        if self.gap_from_us is not None:
            from_us = min(from_us, self.gap_from_us)
            to_us = None if to_us is None or self.gap_to_us is None else max(to_us, self.gap_to_us)
        self.gap_from_us, self.gap_to_us = from_us, to_us
        self.stale |= stale

    def next_attributes(self, received_us: int) -> dict[str, str]:
        self.seq += 1
        attributes = {"opcua.stream": self.stream, "opcua.seq": str(self.seq)}
        if self.dropped:
            attributes["opcua.dropped"] = str(self.dropped)
        if self.gap_from_us is not None:
            ends = self.gap_from_us, self.gap_to_us or received_us
            attributes["opcua.gap"] = f"{min(ends)}-{max(ends)}"  # a clock that was set back can swap them
            self.gap_from_us = self.gap_to_us = None
        return attributes

    def start_anew(self) -> None:
        """For when messages numbered after this cursor may have been published and forgotten."""
        self.stream, self.seq = _new_stream(), 0
        self.declare(self.since_us, stale=True)
