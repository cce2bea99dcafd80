import pytest

from opcua2mqtt.opcua.subscription.gathering import BEAT, Gathering


def of(count, interval=1.0):
    gathering = Gathering()
    for session in range(count):
        gathering.note(session, interval)
    return gathering


def test_responses_of_many_sources_are_taken_on_the_same_beat():
    gathering = of(100)
    times = {gathering.take_at(session, 100.001 + session * BEAT / 10, 99) for session in range(9)}
    assert list(times) == [pytest.approx(100 + BEAT)]


def test_nothing_waits_once_the_sources_are_few_again():
    gathering = of(100)
    for session in range(10, 100):
        gathering.note(session, None)
    assert gathering.take_at(0, 100.001, 99) is None


def test_a_source_that_is_quick_or_catching_up_does_not_wait():
    gathering = of(100)
    gathering.note(0, 0.1)
    assert gathering.take_at(0, 100.001, 99) is None
    assert gathering.take_at(1, 100.001, 100) is None
