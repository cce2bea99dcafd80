"""A time in which changes may have been missed."""

from typing import NamedTuple

from opcua2mqtt.model.clock import Instant

_CLOCK_NOISE_US = 1000  # the two clocks are not read at the very same moment


class Gap(NamedTuple):
    """A span by the bridge's clock, and why changes in it may be missing."""

    from_us: int  # 0 if unknown
    to_us: int
    cause: str
    until_next_message: bool = False  # whether it goes on past `to_us`, until something is read again
    stale: bool = False  # whether a tag's last change may be among those missed, so that a keyframe is owed

    @staticmethod
    def since(start: Instant, cause: str, *, stale: bool = False, now: Instant | None = None) -> "Gap":
        """From then on. If the clock was set back meanwhile, it covers that time by both of its settings."""
        now = now or Instant.now()
        set_back_us = (now.steady_us - start.steady_us) - (now.wall_us - start.wall_us)
        if set_back_us < _CLOCK_NOISE_US:
            set_back_us = 0
        from_us = max(start.wall_us - set_back_us, 0)
        return Gap(from_us, now.wall_us + set_back_us, cause, until_next_message=True, stale=stale)

    @staticmethod
    def of_unknown_start(cause: str, *, stale: bool = False) -> "Gap":
        return Gap.since(Instant.at(0), cause, stale=stale)._replace(from_us=0)
