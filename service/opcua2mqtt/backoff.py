"""How long to wait before trying again. Arithmetic only; tenacity does the sleeping."""

import random


class Backoff:
    """A tenacity wait. The window doubles with each failure, and the wait is drawn from its upper half."""

    def __init__(self, least: float, most: float) -> None:
        self._least = least
        self._most = most
        self._window = least

    def __call__(self, _state: object = None) -> float:
        window = self._window
        self._window = min(window * 2, self._most)
        return random.uniform(window / 2, window)

    def reset(self) -> None:
        self._window = self._least


def wait_for_turn(last_us: int | None, now_us: int, per_minute: float) -> float:
    """Seconds until the next of evenly spaced turns. A clock that was set back costs one turn at most."""
    spacing = 60 / per_minute
    return 0 if last_us is None else min(max(spacing - (now_us - last_us) / 1e6, 0), spacing)
