"""When a subscription's silence becomes suspect. No I/O."""

from collections.abc import Mapping

from opcua2mqtt.opcua.subscription.monitored import Subscription

_LEAST_PATIENCE = 5.0  # seconds
_GRACE = 1.0  # after the server has shown that it still answers


class Silence:
    """A deadline for the next message or keep-alive of each subscription. Times are those of a steady clock."""

    def __init__(self) -> None:
        self._watched: dict[int, Subscription] = {}
        self._deadlines: dict[int, float] = {}
        self._probed: set[int] = set()

    @property
    def next_deadline(self) -> float:
        return min(self._deadlines.values(), default=float("inf"))

    def watch(self, subscriptions: Mapping[int, Subscription], now: float) -> None:
        """These and no others. A new interval may hold only after the old one has run out."""
        if subscriptions != self._watched:
            self._watched = dict(subscriptions)
            before = self._deadlines
            self._deadlines = {}
            for number, subscription in subscriptions.items():
                self._deadlines[number] = max(before.get(number, 0), now + _patience(subscription))
            self._probed.intersection_update(subscriptions)

    def heard(self, subscription_id: int, now: float) -> None:
        if subscription := self._watched.get(subscription_id):
            self._deadlines[subscription_id] = now + _patience(subscription)
            self._probed.discard(subscription_id)

    def postpone(self, seconds: float) -> None:
        """The server cannot be blamed for time in which we did not listen."""
        for number in self._deadlines:
            self._deadlines[number] += seconds

    def overdue(self, now: float) -> list[int]:
        return [number for number, deadline in self._deadlines.items() if deadline <= now]

    def was_probed(self, subscription_id: int) -> bool:
        return subscription_id in self._probed

    def probed(self, subscription_id: int, now: float) -> None:
        self._probed.add(subscription_id)
        self._deadlines[subscription_id] = now + _GRACE


def _patience(subscription: Subscription) -> float:
    """Milo before 1.1.5 sends its keep-alive one interval late."""
    interval = subscription.publishing_interval
    return max(subscription.keep_alive + interval + max(interval / 2, 1.5), _LEAST_PATIENCE)
