"""How far the reading of one group has come. It is stored together with the group's messages."""

from typing import Any, NamedTuple

from opcua2mqtt.model.clock import Instant

# A larger jump is taken for a server whose own clock was wrong, as after a start without a battery.
_MAX_SET_BACK_US = 30 * 86_400 * 1_000_000
_MIN_SET_BACK_US = 1_000_000  # an offset is only as exact as a round trip


class Position(NamedTuple):
    """The last message that was taken from one subscription."""

    subscription_id: int
    sequence: int
    publish_ticks: int
    retransmits: bool = False  # whether the server has shown that it keeps messages until they are acknowledged


class TriggerState(NamedTuple):
    """A trigger as of a checkpoint's positions, with the firings whose records are not stored yet."""

    handle: int
    value: Any  # the last Good one
    latest: tuple[int, int] | None  # if the last firing is among them: its timestamp, and its earliest by our clock
    unstored_since_us: int | None  # the earliest of the others, and of any that are passing unseen


class Checkpoint(NamedTuple):
    """Every change that the server reported until `complete` is stored, or is declared missing."""

    complete: Instant
    lag_us: int = 0  # how long a change may wait on the server before it is reported
    subscriptions_id: str | None = None  # of the subscriptions that the positions belong to
    positions: tuple[Position, ...] = ()
    clock_offset_us: int | None = None  # our clock less the server's, at that time
    before_reboot: bool = False  # if so, `complete` rests on the wall clock alone
    trigger: TriggerState | None = None
    passed_alarms: str = ""  # what `min_severity` remembers

    def complete_by(self, clock_offset_us: int) -> Instant:
        """After a reboot only the server's clock can show that ours has lost time, as on a machine with no battery."""
        if self.before_reboot and self.clock_offset_us is not None:
            lost_us = self.clock_offset_us - clock_offset_us
            if _MIN_SET_BACK_US < lost_us < _MAX_SET_BACK_US:
                return self.complete._replace(steady_us=self.complete.steady_us - lost_us)
        return self.complete


class ItemRecord(NamedTuple):
    """What is known for certain about a group's monitored items."""

    # The subscriptions whose items are exactly those in the session file. None while they are being changed.
    confirmed_id: str | None = None
    # Since when some nodes have gone unread because they could not be looked up.
    unread_since: Instant | None = None
