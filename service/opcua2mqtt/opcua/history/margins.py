"""How far outside a gap its values may be stamped, since clocks get set and devices have their own. No I/O."""

from collections.abc import Iterable
from typing import NamedTuple

from opcua2mqtt.model.fill import Fill

_WIDEST_US = 60_000_000  # for each cause; so much of what came live is repeated at a gap's edges
_JITTER_US = 1_000_000  # by which a skew varies from one value to the next


class Margins(NamedTuple):
    """What is read before and after a gap."""

    early_us: int = 0
    late_us: int = 0

    def plus(self, other: "Margins") -> "Margins":
        return Margins(self.early_us + other.early_us, self.late_us + other.late_us)

    def cover(self, skew_us: int) -> bool:
        return -self.early_us - _JITTER_US <= skew_us <= self.late_us + _JITTER_US


def for_server_clock(fill: Fill, present_offset_us: int) -> Margins | None:
    """None if the clock was set too far."""
    offsets = [each for each in (present_offset_us, fill.clock_offset_us, *fill.offsets_us) if each is not None]
    if max(offsets) - min(offsets) > _WIDEST_US:
        return None
    return Margins(max(offsets) - present_offset_us, present_offset_us - min(offsets))


def for_device_clocks(skews_us: Iterable[int]) -> Margins:
    """They do not cover a clock that is far off."""
    near = [0, *(each for each in skews_us if abs(each) <= _WIDEST_US)]
    return Margins(-min(near), max(near))
