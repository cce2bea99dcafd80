from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opcua2mqtt.config import AUTO_QUEUE, ReconnectConfig, SubscribeConfig
from opcua2mqtt.model import NodeId, NodeSpec
from opcua2mqtt.opcua.subscription import revised, sizing
from opcua2mqtt.opcua.subscription.monitored import ItemRequest, Subscription, Terms
from opcua2mqtt.opcua.subscription.silence import Silence

seeded = settings(derandomize=True, deadline=None)
AUTO = ItemRequest(0.25, 361, auto=True)


@pytest.mark.parametrize(
    ("own", "block", "reconnect", "fixed", "expected"),
    [
        (None, {}, {}, True, AUTO),
        (None, {}, {}, False, ItemRequest(0.25, 10, auto=True)),
        (None, {}, {"resume_window": 0}, True, ItemRequest(0.25, 10, auto=True)),
        (None, {"sampling_interval": "1m"}, {}, True, ItemRequest(60, 10, auto=True)),
        (None, {"queue_size": 3}, {}, True, ItemRequest(0.25, 3)),
        (500, {}, {}, False, ItemRequest(0.25, 500)),
        (AUTO_QUEUE, {"queue_size": 3}, {}, True, AUTO),
    ],
)
def test_auto_is_enough_for_the_window_and_the_way_back_and_a_number_means_itself(
    own, block, reconnect, fixed, expected
):
    spec = NodeSpec("a", NodeId(1, 1), queue_size=own)
    assert sizing.item_request(spec, SubscribeConfig(**block), ReconnectConfig(**reconnect), fixed=fixed) == expected


@seeded
@given(st.dictionaries(st.integers(10, 50_000), st.integers(1, 3000), max_size=5))
def test_queues_are_cut_no_further_than_the_budget_demands(demand):
    def total(largest):
        return sum(min(size, largest) * count for size, count in demand.items())

    largest = sizing.largest_queue(demand)
    assert largest >= 10
    assert largest == 10 or total(largest) <= 50_000
    assert largest >= max(demand, default=0) or total(largest + 1) > 50_000


def test_groups_share_the_budget_and_hear_of_each_change():
    told = []
    budget = sizing.QueueBudget(lambda: told.append(budget.largest))
    budget.claim("a", Counter({AUTO: 100, ItemRequest(0.25, 9000): 100}))
    budget.claim("b", Counter({AUTO: 150}))
    assert budget.cut(AUTO).queue_size == 200
    budget.claim("b", {})
    budget.refused()
    assert told == [200, 50_000, 10]
    assert budget.cut(ItemRequest(0.25, 9000)).queue_size == 9000


@pytest.mark.parametrize(
    ("terms", "interval"),
    [
        (Terms(AUTO, 100, 0.25), 1),
        (Terms(AUTO, 4, 0.25), 0.5),
        (Terms(AUTO, 1, 0.25), 0.125),
        (Terms(AUTO, 1, 2, slowed_to=2), 0.125),
        (Terms(ItemRequest(0.25, 20), 2, 0.25), 0.25),
        (Terms(ItemRequest(0.25, 2), 2, 0.25), 1),
        (Terms(ItemRequest(0, 9001, auto=True), 1, 0), 0.05),
    ],
)
def test_publishing_is_hastened_for_a_queue_that_the_user_did_not_choose(terms, interval):
    assert sizing.subscription_request(1, [terms], 100).publishing_interval == interval


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        (Terms(AUTO, 100, 0.25), []),
        (Terms(AUTO, 5, 0.25), ["queue_size is 5 in place of 361"]),
        (Terms(ItemRequest(0.25, 241), 100, 0.25), ["queue_size is 100 in place of 241"]),
    ],
)
def test_a_smaller_grant_is_reported_only_where_it_matters(terms, words):
    assert list(revised.of_item(terms)) == words


@seeded
@given(st.lists(st.tuples(st.integers(1024, 40_000_000), st.integers(1, 300)), max_size=6))
def test_the_fullest_response_is_within_the_budget_or_is_one_value(large):
    count, _ = sizing.response_size(large)
    sizes = sorted((size for size, queue in large for _ in range(queue)), reverse=True)
    assert count == 1 or sum(sizes[:count]) <= sizing.RESPONSE_BUDGET
    assert sum(sizes) > sizing.RESPONSE_BUDGET or count == sizing.MAX_VALUES


def test_a_keep_alive_may_be_one_interval_late():
    silence = Silence()
    silence.watch({1: Subscription(10, 20, 60, None)}, now=0)
    assert [silence.overdue(now) for now in (31, 36)] == [[], [1]]
    silence.heard(1, now=36)
    silence.postpone(5)
    assert [silence.overdue(now) for now in (72, 77)] == [[], [1]]
