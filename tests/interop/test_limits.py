"""Servers that take less than they are asked for, whether they say so or not."""

import pytest

from tests.support.quirks import MODES, QUIRKS, Plant, call_sizes, ids
from tests.support.waiting import wait_until

SERVICES = {"subscribe": "CreateMonitoredItems", "poll": "Read"}
# How a call above so many items fares, and the number of nodes.
UNADVERTISED = {
    "BadTooManyOperations": (100, 250),
    "BadRequestTooLarge": (100, 250),
    "BadResponseTooLarge": (100, 250),
    "drop": (900, 1100),
    "stall": (200, 250),
}


def pace(mode):
    return {"mode": "poll", "interval": "1s"} if mode == "poll" else {}


def assert_complete(plant, id, mode, count):
    expected = {str(number): number for number in range(count)}
    assert plant.wait_for_values(id, count) == expected
    if mode == "poll":
        assert all(message.payload.keys() == {*expected, "ts_us"} for message in plant.messages(id, 2))


class TestUnadvertised:
    @pytest.fixture(scope="class")
    @classmethod
    def plant(cls, class_rig):
        plant = Plant(class_rig, class_rig.node_server(modules=[QUIRKS], maxSessions=200))
        plant.plc.ask("addMany", path="Many", count=1100)
        for mode in MODES:
            for then, (most, count) in UNADVERTISED.items():
                plant.add(f"{then}-{mode}", ids("Many", count), {"mostItems": most, "then": then}, **pace(mode))
        plant.add("roomy", ids("Many", 1100), **pace("poll"))
        plant.add("whole-call", ids("Many", 250), {"mostItems": 100, "then": "BadTooManyMonitoredItems"})
        plant.add("nowhere", ids("Many", 1), {"host": "plc.invalid"})
        plant.add("slow-poll", ids("Many", 1), {"mostSessionMs": 6000}, mode="poll", interval="13s")
        revising = {"mostQueue": 2, "leastSampling": 500}
        wish = {"publishing_interval": "10ms", "sampling_interval": "100ms", "queue_size": 10}
        plant.add("revised", [*ids("Many", 50), "ns=2;s=Missing"], revising, subscribe=wish)
        return plant.start()

    @pytest.mark.parametrize("mode", MODES)
    @pytest.mark.parametrize("then", UNADVERTISED)
    def test_calls_shrink_until_they_work(self, plant, then, mode):
        most, count = UNADVERTISED[then]
        assert_complete(plant, f"{then}-{mode}", mode, count)
        assert sum(size > most for size in call_sizes(plant.plc, f"{then}-{mode}", SERVICES[mode])) in (1, 2)
        if then.startswith("Bad"):
            assert not plant.bridge.events("source.disconnected", source=f"{then}-{mode}")

    def test_a_poll_is_one_read_where_nothing_forbids_it(self, plant):
        assert_complete(plant, "roomy", "poll", 1100)
        assert {size for size in call_sizes(plant.plc, "roomy", "Read") if size > 10} == {1100}

    def test_a_whole_call_refused_for_lack_of_room_is_tried_in_halves(self, plant):
        assert_complete(plant, "whole-call", "subscribe", 250)

    def test_the_configured_address_is_used_whatever_is_advertised(self, plant):
        assert_complete(plant, "nowhere", "subscribe", 1)

    def test_what_was_granted_is_logged_once_and_shown(self, plant):
        sentences = [
            "publishing_interval is 0.05s in place of 0.01s",
            "sampling_interval is 0.5s in place of 0.1s",
            "queue_size is 2 in place of 10",
        ]
        assert plant.status("revised")["revised"] == sentences
        wait_until(lambda: len(call_sizes(plant.plc, "revised", "CreateMonitoredItems")) > 2, "two retries")
        assert [log["granted"] for log in plant.bridge.events("source.revised", source="revised")] == sentences

    def test_a_poll_slower_than_the_session_timeout_keeps_its_session(self, plant):
        plant.messages("slow-poll", 2)
        assert len(call_sizes(plant.plc, "slow-poll", "CreateSession")) == 1
        assert not plant.bridge.events("source.disconnected", source="slow-poll")


class TestAdvertised:
    @pytest.fixture(scope="class")
    @classmethod
    def plant(cls, class_rig):
        limits = dict.fromkeys(["maxNodesPerRead", "maxNodesPerBrowse", "maxMonitoredItemsPerCall"], 100)
        caps = {"maxMonitoredItemsPerSubscription": 120, "maxSubscriptionsPerSession": 3}
        caps["maxBrowseContinuationPoints"] = 1
        plant = Plant(class_rig, class_rig.node_server(modules=[QUIRKS], operationLimits=limits, capabilities=caps))
        for folder in ("Many", "Paged/A", "Paged/B", "Paged/C"):
            plant.plc.ask("addMany", path=folder, count=400 if folder == "Many" else 50)
        for mode in MODES:
            plant.add(mode, ids("Many", 250), **pace(mode))
        plant.add("over", ids("Many", 400))
        plant.add("paged", [{"browse": "/Objects/Paged"}], {"pageSize": 7})
        return plant.start()

    @pytest.mark.parametrize("mode", MODES)
    def test_calls_keep_to_the_limits(self, plant, mode):
        assert_complete(plant, mode, mode, 250)
        assert max(call_sizes(plant.plc, mode, SERVICES[mode])) == 100

    def test_further_subscriptions_in_the_one_session(self, plant):
        plant.wait_for_values("subscribe", 250)
        assert len({message.properties["opcua.subscription_id"] for message in plant.messages("subscribe")}) == 3
        assert len(call_sizes(plant.plc, "subscribe", "CreateSession")) == 1

    def test_what_still_does_not_fit_is_named(self, plant):
        left_out = {str(number): "BadTooManyMonitoredItems" for number in range(360, 400)}
        assert plant.status("over")["refused"] == left_out
        assert_complete(plant, "over", "subscribe", 360)
        assert [log["name"] for log in plant.bridge.events("node.refused", source="over")] == list(left_out)

    def test_browsing_with_one_continuation_point(self, plant):
        assert plant.wait_for_values("paged", 150) == {f"{f}/{i}": i for f in "ABC" for i in range(50)}
        assert call_sizes(plant.plc, "paged", "BrowseNext")
        assert max(call_sizes(plant.plc, "paged", "Browse")) == 100
