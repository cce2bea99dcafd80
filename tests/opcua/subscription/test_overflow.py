import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opcua2mqtt.model import Batch, Instant, Position
from opcua2mqtt.opcua.subscription.monitored import Item, ItemRequest, Monitored, Subscription, Terms
from opcua2mqtt.opcua.subscription.overflow import Cycle, Spread
from opcua2mqtt.opcua.subscription.sequence import Sequence
from opcua2mqtt.opcua.subscription.track import Track

FLAGGED = 0x480


def terms(size, sampling, *, asked=None):
    """As the user has written it, unless `asked` is the size of an `auto` queue."""
    return Terms(ItemRequest(sampling, asked or size, auto=bool(asked)), size, sampling)


def values(handles, pace=0.0, statuses=()):
    ticks = [10**17 + int(i * pace * 1e7) for i in range(len(handles))]
    return Batch(handles, list(handles), ticks, ticks, dict(statuses))


def judge(batch, of_item, *, interval=1, elapsed=1, outage=False):
    cycle = Cycle(interval, elapsed, after_outage=outage)
    return cycle.may_have_overflowed(batch, Spread.of(batch.handles), {0: Item(1, 1, of_item)}, {of_item})


@pytest.mark.parametrize(
    ("count", "pace", "of_item", "expected"),
    [
        (9, 0.01, terms(10, 0), False),
        (10, 0.01, terms(10, 0), True),
        (10, 0.02, terms(10, 0.25), True),  # the server samples faster than it was asked to
        (10, 0.01, terms(10, 0.01), True),
        (10, 0.1, terms(10, 0.1), False),
        (4, 0.25, terms(4, 0.25), False),
        (4, 0.02, terms(4, 0.25), True),
        (3, 0.25, terms(3, 0.25), True),
        (1, 0, terms(1, 0.25), False),
        (1, 0, terms(1, 0.25, asked=361), True),
        (1, 0, terms(1, 2, asked=361), False),
    ],
)
def test_a_queue_that_is_full_on_a_live_link(count, pace, of_item, expected):
    assert judge(values([0] * count, pace), of_item) == expected


def test_a_flag_says_it_all_unless_the_cycle_was_late():
    flagged = values([0] * 10, 0.01, {0: FLAGGED})
    assert [judge(flagged, terms(10, 0), elapsed=seconds) for seconds in (1, 3)] == [False, True]


def test_any_full_queue_counts_after_an_outage():
    assert judge(values([0] * 4, 0.25), terms(4, 0.25), outage=True)
    assert judge(values([0]), terms(1, 0.25), outage=True)
    assert not judge(values([0] * 3, 0.25), terms(4, 0.25), elapsed=30, outage=True)


def test_a_stall_counts_for_a_queue_of_one_that_the_user_did_not_write():
    granted = terms(1, 0.25, asked=361)
    assert [judge(values([0]), granted, interval=0.125, elapsed=seconds) for seconds in (0.25, 1)] == [False, True]
    assert not judge(values([0]), terms(1, 0.25), elapsed=30)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 3), max_size=6), min_size=1, max_size=4), st.integers(2, 6))
def test_a_full_queue_is_found_however_the_cycle_is_divided(responses, size):
    of_item = terms(size, 0)
    items = {handle: Item(1, handle, of_item) for handle in range(4)}
    cycle = Cycle(1, 1, after_outage=False)
    found = any(
        cycle.may_have_overflowed(values(handles), Spread.of(handles), items, {of_item}) for handles in responses
    )
    whole = [handle for handles in responses for handle in handles]
    assert found == any(whole.count(handle) >= size for handle in items)


def follow(messages):
    """After an outage until second 1. Each message is (values of one item, its second, more); None is republished."""
    of_item = terms(4, 0)
    monitored = Monitored("", subscriptions={1: Subscription(1, 2, 60, None)}, items={0: Item(1, 1, of_item)})
    monitored.terms = {of_item}
    track = Track(Sequence(Position(1, 0, 0)), Instant(0, 0), resumed_at=Instant(10**6, 10**6))
    found = []
    for count, second, more in messages:
        published = Instant(int(second * 1e6), int(second * 1e6))
        batch = values([0] * count)
        spread = Spread.of(batch.handles)
        found.append(track.may_have_overflowed(batch, spread, published, monitored, republished=more is None))
        if more is not None:
            track.note_response(published, None, more=more)
    return found


def test_a_queue_may_be_spread_over_the_messages_of_one_cycle_but_not_of_two():
    assert follow([(2, 9, True), (2, 11, True), (2, 11, False)]) == [False, True, False]
    assert follow([(2, 9, False), (2, 10, False)]) == [False, False]


def test_a_cycle_that_never_ends_is_watched_too():
    assert follow([(4, 1, True), (4, 2, True), (4, 3, True), (4, 4, True)]) == [True, False, True, False]


def test_republished_messages_are_one_cycle_only_if_they_were_sent_together():
    assert follow([(2, 9, None), (2, 9.01, None)]) == [False, True]
    assert follow([(2, 1, None), (2, 2, None), (2, 3, False)]) == [False, False, False]
