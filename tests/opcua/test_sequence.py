import pytest

from opcua2mqtt.model import Batch
from opcua2mqtt.opcua.monitored import Item, Wish
from opcua2mqtt.opcua.sequence import OverrunWatch, QueueWatch, distance, following

LAST = 2**32 - 1
SECOND = 1_000_000


def test_numbers_wrap_to_one():
    assert [following(number) for number in (0, 1, LAST - 1, LAST)] == [1, 2, LAST, 1]


@pytest.mark.parametrize(
    ("expected", "got", "missing"), [(5, 5, 0), (5, 8, 3), (5, 4, -1), (LAST, 2, 2), (1, LAST, -1)]
)
def test_distance(expected, got, missing):
    assert distance(expected, got) == missing


def full(messages, *, size=4, outage=False):
    """Each message is (values of one item, seconds since the queues were last emptied, more)."""
    watch, items = QueueWatch(SECOND, outage_until_us=int(outage)), {0: Item(1, 1, size, None)}
    return [watch.came_back_full([0] * count, items, 0, int(at * SECOND), more) for count, at, more in messages]


@pytest.mark.parametrize(
    ("count", "size", "sampling", "statuses", "expected"),
    [
        (10, 10, 0.25, {}, True),  # the server samples faster than it was asked to
        (10, 10, 0.01, {}, True),
        (10, 10, 0, {}, True),
        (10, 10, 0.1, {}, False),
        (9, 10, 0, {}, False),
        (1, 1, 0, {}, False),
        (10, 10, 0, {0: 0x480}, False),  # opcua.overflow says it
    ],
)
def test_a_queue_that_is_full_on_a_live_link(count, size, sampling, statuses, expected):
    batch, items = Batch([0] * count, [0] * count, [], [], statuses), {0: Item(1, 1, size, Wish(sampling, size, None))}
    assert OverrunWatch(interval=1).overran(batch, items, repeats=True, more=False) == expected


@pytest.mark.parametrize(
    ("first", "more", "second", "expected"),
    [
        ([0] * 4, True, [0] * 6, True),
        ([1, 2, 0], True, [0] * 9, True),
        ([0] * 9, True, [0, 1, 2], True),
        ([0] * 4, False, [0] * 6, False),
    ],
)
def test_a_full_queue_may_span_the_responses_of_one_cycle(first, more, second, expected):
    watch, items = OverrunWatch(interval=1), {0: Item(1, 1, 10, Wish(0, 10, None))}
    found = [
        watch.overran(Batch(handles, handles, [], []), items, repeats=len(set(handles)) < len(handles), more=goes_on)
        for handles, goes_on in ((first, more), (second, False))
    ]
    assert found == [False, expected]


def test_any_full_queue_counts_after_an_outage_or_a_late_cycle():
    assert full([(4, 1, False)]) == [False]
    assert full([(4, 3, False)]) == full([(4, 1, False)], outage=True) == [True]
    assert full([(3, 30, False)], outage=True) == [False]


def test_a_queue_of_one_counts_after_an_outage_only():
    assert full([(1, 30, False)], size=1) == [False]
    assert full([(1, 30, False)], size=1, outage=True) == [True]


def test_a_queue_may_be_spread_over_the_messages_of_one_cycle():
    assert full([(2, 9, True), (2, 11, True), (2, 11, False)]) == [False, True, False]


def test_a_cycle_that_never_ends_is_watched_too():
    assert full([(4, 1, True), (4, 2, True), (4, 3, True), (4, 4, True)]) == [False, True, False, True]


def test_republished_messages_are_one_cycle_only_if_they_were_sent_together():
    assert full([(2, 9, None), (2, 9.01, None)], outage=True) == [False, True]
    assert full([(2, 1, None), (2, 2, None), (2, 3, False)], outage=True) == [False, False, False]
