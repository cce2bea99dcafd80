"""Keeping to a broker's `max_rate`."""

import math
import time

_BURST = 0.02  # seconds' worth of packets that may go together, so that a late timer costs no throughput


class RateLimit:
    """A token bucket that lets no more than the rate pass in any one second. It is kept across reconnections."""

    def __init__(self, per_second: float) -> None:
        self._capacity = max(math.floor(per_second * _BURST), 1)
        self._refill = per_second - (self._capacity - 1)  # a burst is part of its second, not on top of it
        self._tokens = float(self._capacity)
        self._counted_at = time.monotonic()

    def available(self) -> int:
        """How many packets may go now."""
        now = time.monotonic()
        self._tokens = min(self._tokens + (now - self._counted_at) * self._refill, self._capacity)
        self._counted_at = now
        return int(self._tokens)

    def spend(self, packets: int) -> None:
        self._tokens -= packets

    def wait(self) -> float:
        """Seconds until the next packet may go, from the last call of `available`."""
        return max(1 - self._tokens, 0) / self._refill
