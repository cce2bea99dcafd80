import random

import pytest

from opcua2mqtt.backoff import Backoff, wait_for_turn


def test_the_wait_is_drawn_from_the_upper_half_of_a_window_that_doubles(monkeypatch):
    monkeypatch.setattr(random, "uniform", lambda low, high: (low, high))
    backoff = Backoff(1, 30)
    assert [backoff() for _ in range(7)] == [(0.5, 1), (1, 2), (2, 4), (4, 8), (8, 16), (15, 30), (15, 30)]
    assert {backoff() for _ in range(5000)} == {(15, 30)}
    backoff.reset()
    assert backoff() == (0.5, 1)


@pytest.mark.parametrize(
    ("last_s", "now_s", "wait"),
    [(None, 100, 0), (100, 100, 5), (100, 103, 2), (100, 105, 0), (100, 9999, 0), (9999, 100, 5)],
)
def test_turns_are_evenly_spaced_also_when_the_clock_is_set_back(last_s, now_s, wait):
    assert wait_for_turn(last_s and last_s * 10**6, now_s * 10**6, 12) == wait
