"""How far one subscription has come in time. No I/O."""

from opcua2mqtt.model import Batch, Instant
from opcua2mqtt.opcua.subscription.monitored import Monitored
from opcua2mqtt.opcua.subscription.overflow import Cycle, Spread
from opcua2mqtt.opcua.subscription.sequence import Sequence

_JUDGE_AGAIN = 2.0  # seconds; once for each cycle is enough, but that of an overloaded server never ends


class Track:
    """One subscription on one connection: its numbers, its current cycle, and the time until which it is complete."""

    def __init__(
        self, sequence: Sequence, complete: Instant, resumed_at: Instant | None, *, starts_with_current: bool = True
    ) -> None:
        """`starts_with_current` says that a new subscription first sends each item's current value."""
        self.sequence = sequence
        self.complete = complete  # every change that the server had sampled until then is taken, or declared missing
        self.resumed = resumed_at is not None  # until its first cycle on this connection has ended
        self._outage_until = resumed_at
        self._has_first_values = self.resumed or not starts_with_current
        self._cycle: Cycle | None = None
        self._cycle_began: Instant | None = None
        self._last_republished: Instant | None = None
        self._judged_at: Instant | None = None  # when this cycle was found to have overflowed

    @property
    def id(self) -> int:
        return self.sequence.position.subscription_id

    def may_have_overflowed(
        self, batch: Batch, spread: Spread, published: Instant, monitored: Monitored, *, republished: bool
    ) -> bool:
        """A republished message does not say whether its cycle goes on, so it is taken to in what follows closely."""
        subscription = monitored.subscriptions.get(self.id)
        if subscription is None or not self._has_first_values:  # nothing is missing before a tag's first value
            return False
        interval = subscription.publishing_interval
        if self._last_republished and published.seconds_since(self._last_republished) >= interval / 4:
            self._cycle = None
            self._judged_at = None
        self._last_republished = published if republished else None
        if self._judged_at and published.seconds_since(self._judged_at) < _JUDGE_AGAIN:
            return False
        if self._cycle is None:
            after_outage = self._outage_until is not None and self.complete < self._outage_until
            self._cycle = Cycle(interval, published.seconds_since(self.complete), after_outage=after_outage)
        if not self._cycle.may_have_overflowed(batch, spread, monitored.items, monitored.terms):
            return False
        self._cycle = None
        self._judged_at = published
        return True

    def note_response(self, published: Instant, newest_value: Instant | None, *, more: bool) -> None:
        """For a Publish response with values. `newest_value` is needed only while `resumed`.

        A server may empty its queues at once and send the parts later, even after an outage.
        """
        began = self._cycle_began or published
        self._cycle_began = began
        if more:
            return
        if self.resumed and newest_value:
            began = min(began, max(newest_value, self.complete))
        self._has_first_values = True
        self.end_cycle(began)

    def end_cycle(self, complete: Instant) -> None:
        self.complete = complete
        self.resumed = False
        self._cycle = None
        self._cycle_began = None
        self._judged_at = None
