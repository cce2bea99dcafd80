"""How the server's clock has stood to ours. No I/O.

A gap is by our clock, and its history by the server's as that was when each value changed. A gap may be declared long
after it began, so the offsets of the past are kept. Where there are too many, two that are alike become one range.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

_ALIKE_US = 100_000  # an offset is only as exact as a round trip
_MAX_PERIODS = 16


class Period(NamedTuple):
    """The offsets that were seen from `since_us` until the next period. Each is our clock less the server's."""

    since_us: int
    least_us: int
    most_us: int

    @property
    def width_us(self) -> int:
        return self.most_us - self.least_us

    def joined(self, later: "Period") -> "Period":
        return Period(self.since_us, min(self.least_us, later.least_us), max(self.most_us, later.most_us))


@dataclass(slots=True)
class ClockLog:
    """The periods, oldest first."""

    periods: list[Period] = field(default_factory=list)

    def note(self, offset_us: int, now_us: int) -> bool:
        """Returns whether anything has changed."""
        periods = self.periods
        new = Period(now_us, offset_us, offset_us)
        if periods and (joined := periods[-1].joined(new)).width_us <= _ALIKE_US:
            is_wider = joined != periods[-1]
            periods[-1] = joined
            return is_wider
        if len(periods) == _MAX_PERIODS:
            place = min(range(len(periods) - 1), key=lambda i: periods[i].joined(periods[i + 1]).width_us)
            periods[place : place + 2] = [periods[place].joined(periods[place + 1])]
        periods.append(new)
        return True

    def since(self, from_us: int) -> list[int]:
        """The least and the greatest offset from then on, if any is known."""
        periods = self.periods
        while len(periods) > 1 and periods[1].since_us < from_us:
            periods = periods[1:]
        return [min(each.least_us for each in periods), max(each.most_us for each in periods)] if periods else []
