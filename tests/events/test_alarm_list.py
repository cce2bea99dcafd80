"""The list of alarms, the refreshes that rebuild it, and min_severity. None has I/O."""

import json
from dataclasses import replace

import pytest

from opcua2mqtt.model import AlarmList, Instant, alarms
from opcua2mqtt.opcua.events import refresh as refreshing
from opcua2mqtt.opcua.events import severity_filter
from opcua2mqtt.opcua.events.refresh import Refresh
from opcua2mqtt.opcua.events.severity_filter import SeverityFilter
from tests.events.making import alarm, ended


def names(listed):
    conditions = [json.loads(each)["condition"] for each in listed.listing().alarms]
    return [each["id"] + (each["branch_id"] or "") for each in conditions]


def refreshed(listed, *events):
    listed.begin_refresh()
    for event in events:
        listed.update(event)
    listed.end_refresh()
    return listed


def later(seconds):
    return Instant.now().earlier(-int(seconds * 1e6))


def test_a_branch_is_an_entry_of_its_own_and_the_most_urgent_come_first():
    listed = refreshed(AlarmList(), alarm("a", 900, active=False), alarm("a", 100, branch="1"), alarm("b", 500))
    assert (names(listed), listed.active, listed.complete) == (["b", "a1", "a"], 2, True)
    listed.update(ended("a"))
    assert names(listed) == ["b", "a1"]


def test_a_refresh_removes_what_it_does_not_repeat_and_keeps_news():
    listed = refreshed(AlarmList(), alarm("gone"), alarm("stays"))
    listed.doubt()
    assert (len(listed), listed.complete) == (2, False)
    refreshed(listed, alarm("stays"), alarm("new"), alarm("brief"), ended("brief"))
    assert (sorted(names(listed)), listed.complete) == (["new", "stays"], True)


def test_a_refresh_that_omits_branches_takes_none_from_a_complete_list():
    assert names(refreshed(refreshed(AlarmList(), alarm("a", branch="1")))) == ["a1"]


def test_a_refresh_with_a_loss_in_it_proves_nothing():
    listed = AlarmList()
    listed.update(alarm("a"))
    listed.begin_refresh()
    listed.doubt()
    listed.end_refresh()
    assert (names(listed), listed.complete, listed.settled) == (["a"], False, True)


def test_a_repeat_changes_nothing():
    changes = []
    listed = refreshed(AlarmList(lambda: changes.append(1)), event := alarm("a"))
    changes.clear()
    assert (names(refreshed(listed, event)), changes) == (["a"], [])


def test_the_listing_is_cut_by_count_and_by_size():
    listing = refreshed(AlarmList(), *(alarm(str(n), n % 1000) for n in range(3000))).listing()
    assert (len(listing.alarms), listing.omitted) == (1000, 2000)
    assert json.loads(listing.alarms[0])["severity"] == 999
    large = refreshed(AlarmList(), *(alarm(str(n), message="x" * 400_000) for n in range(3)), alarm("small", 1))
    assert (names(large), large.listing().omitted) == (["2", "1", "small"], 1)


def test_an_overfull_list_is_in_doubt_until_a_refresh_fits(monkeypatch):
    monkeypatch.setattr(alarms, "MAX_KEPT", 2)
    listed = refreshed(AlarmList(), alarm("a"), alarm("b"), alarm("c"))
    assert (len(listed), listed.complete, Refresh(listed).is_due(owed=False)) == (2, False, False)
    listed.update(ended("a"))
    assert Refresh(listed).is_due(owed=False)
    assert refreshed(listed, alarm("b"), alarm("c")).complete


def test_news_between_the_markers_is_no_repeat():
    refresh = Refresh(AlarmList())
    refresh.start_marker(1000)
    events = alarm("old", ts_us=999), alarm("new", ts_us=1000), ended("over", ts_us=999)
    assert list(map(refresh.is_repeat, events)) == [True, False, False]
    refresh.end_marker()
    assert not refresh.is_repeat(events[0])


@pytest.mark.parametrize(("expects_markers", "complete"), [(False, True), (True, False)])
def test_a_refresh_without_markers_counts_only_where_none_are_expected(expects_markers, complete):
    refresh = Refresh(listed := AlarmList())
    refresh.expects_markers = expects_markers
    refresh.ask(1000)
    refresh.answered(granted=True)
    refresh.time_passed(later(0.5))
    assert not listed.settled
    refresh.time_passed(later(6))
    assert (listed.settled, listed.complete) == (True, complete)


def test_a_refresh_that_overflows_the_queue_is_tried_ever_more_seldom(monkeypatch):
    refresh = Refresh(listed := AlarmList())
    asked_at = []
    for now in range(1, 20):
        monkeypatch.setattr(refreshing.time, "monotonic", lambda now=now: now)
        if refresh.is_due(owed=False):
            asked_at.append(now)
            refresh.ask(0)
            refresh.answered(granted=True)
            refresh.lost()  # the start marker has been pushed out
            refresh.end_marker()
    assert (asked_at, refresh.failures, listed.complete) == ([1, 2, 4, 8, 16], 5, False)


@pytest.mark.parametrize("news", [None, "an alarm ends", "a loss"])
def test_a_refresh_that_cannot_fit_waits_for_a_reason_to_hope(monkeypatch, news):
    def is_due_at(now):
        monkeypatch.setattr(refreshing.time, "monotonic", lambda: now)
        return refresh.is_due(owed=False)

    refresh = Refresh(listed := AlarmList())
    refresh.queue_size = 4
    assert is_due_at(1)
    refresh.ask(0)
    refresh.answered(granted=True)
    refresh.lost()
    listed.update(alarm("a"))
    listed.update(alarm("b"))
    refresh.end_marker()
    if news == "an alarm ends":
        listed.update(ended("a"))
    elif news == "a loss":
        refresh.lost()
    assert (is_due_at(1000), is_due_at(4000)) == (bool(news), True)


@pytest.mark.parametrize("restarts", [False, True])
def test_min_severity_hides_no_later_change_of_an_alarm_that_has_passed(restarts):
    story = [
        (alarm("a", 100), False),
        (alarm("a", 500), True),
        (alarm("a", 100), True),
        (alarm("b", 100), False),
        (ended("a"), True),
        (ended("a", branch="1"), True),
        (ended("a"), True),  # such as a late acknowledgement
        (alarm("a", 100), False),  # it begins anew
        (ended("a"), False),
        (replace(alarm("a", 499), condition=None), False),
        (alarm("c", None), True),
    ]
    judge = SeverityFilter("")
    for event, passes in story:
        assert judge.passes(event, 500) == passes, event
        judge = SeverityFilter(judge.dump()) if restarts else judge


def test_past_its_memory_the_severity_filter_hides_no_alarm(monkeypatch):
    monkeypatch.setattr(severity_filter, "MAX_OPEN", 1)
    judge = SeverityFilter("")
    assert all(judge.passes(event, 500) for event in (alarm("a"), alarm("b"), ended("b")))
    judge.none_retained()
    assert not judge.passes(alarm("c", 100), 500)


@pytest.mark.parametrize("restarts", [False, True])
def test_raising_min_severity_from_0_hides_no_return_to_normal(restarts):
    judge = SeverityFilter("")
    assert judge.passes(alarm("mild", 100), 0)
    judge = SeverityFilter(judge.dump()) if restarts else judge
    story = [alarm("other", 100), ended("mild"), alarm("mild", 100)]
    assert [judge.passes(event, 500) for event in story] == [False, True, False]
