"""Which Read may pass for which firing. Times are milliseconds on a made-up scale, and sampling takes 100."""

import pytest

from opcua2mqtt.model import Batch, Gap, Instant
from opcua2mqtt.opcua.trigger.firings import (
    MAX_READS,
    MAX_WAITING,
    NOT_GOOD,
    OVERTAKEN,
    OVERWRITTEN,
    Firings,
    Record,
    Sample,
    fires,
)

START = Instant.now().earlier(3_600_000_000)
BAD = object()


def at(ms):
    return START.earlier(-ms * 1000)


class Trigger:
    def __init__(self, when, first):
        self.gaps = []
        self.firings = Firings(when, self.gaps.append)
        self.sample(0, first)

    def sample(self, ms, value):
        self.firings.take(Sample(0, value, value is not BAD, ms, at(ms)), 100_000)

    def read(self, ms, shows, stamps=()):
        record = Record(Batch.failed([]), shows, at(ms), list(enumerate(stamps)))
        self.firings.note_read(self.firings.to_read, record, self.firings.value)

    @property
    def recorded(self):
        return [firing.timestamp_us for firing in self.firings.confirmed]

    def has_in_gap(self, ms, cause=OVERTAKEN):
        return any(gap.from_us <= at(ms).wall_us <= gap.to_us and gap.cause == cause for gap in self.gaps)


@pytest.mark.parametrize(
    ("before", "after", "firing"),
    [
        (False, True, {"rising", "change"}),
        (0, -2.5, {"rising", "change"}),
        (3, 0, {"falling", "change"}),
        (1, 2, {"change"}),
        ("P1", "P2", {"change"}),
        (True, True, set()),
    ],
)
def test_edges(before, after, firing):
    assert {when for when in ("rising", "falling", "change") if fires(when, before, after)} == firing


def test_the_first_value_is_no_firing_even_after_a_bad_one():
    trigger = Trigger("rising", BAD)
    trigger.sample(1000, True)
    assert (trigger.firings.to_read, trigger.gaps) == (None, [])


def test_a_record_is_held_until_the_trigger_is_known_past_its_read():
    trigger = Trigger("rising", False)
    trigger.sample(1000, True)
    trigger.read(1100, shows=False)
    trigger.firings.note_complete(at(1120))
    assert trigger.recorded == []
    trigger.firings.note_complete(at(1200))
    trigger.firings.note_complete(at(1300))
    assert (trigger.recorded, trigger.gaps) == ([1000], [])


@pytest.mark.parametrize(
    ("shows", "next_firing", "stands"),
    [
        (True, 1400, False),  # it fell and rose again, and both were still in the server's queue
        (False, 1400, False),  # and even fell again
        (True, 1600, False),  # it may have risen before the Read, and been sampled after it
        (False, 1520, False),  # the next part's values may have come before its trigger
        (False, 1600, True),
        (True, 1700, True),
    ],
)
def test_a_pulse_that_fires_again_around_the_read(shows, next_firing, stands):
    trigger = Trigger("rising", False)
    trigger.sample(1000, True)
    trigger.read(1500, shows)
    trigger.sample(1200, False)
    trigger.sample(next_firing, True)
    assert (trigger.recorded, trigger.has_in_gap(1000)) == (([1000], False) if stands else ([], True))
    assert trigger.firings.to_read.timestamp_us == next_firing


@pytest.mark.parametrize(("when", "values", "shows"), [("change", [1], 2), ("rising", [1, 0], 1)])
def test_the_read_itself_shows_a_firing_that_the_subscription_never_reports(when, values, shows):
    trigger = Trigger(when, 0)
    for number, value in enumerate(values):
        trigger.sample(1000 + number * 100, value)
    trigger.read(1500, shows)
    trigger.firings.note_complete(at(9000))
    assert (trigger.recorded, trigger.has_in_gap(1000)) == ([], True)


def test_a_read_that_is_answered_after_the_next_firing_is_discarded():
    trigger = Trigger("change", 0)
    trigger.sample(1000, 1)
    first = trigger.firings.to_read
    trigger.sample(2000, 2)
    trigger.firings.note_read(first, Record(Batch.failed([]), 1, at(2100)), 1)
    trigger.firings.note_complete(at(9000))
    assert (trigger.recorded, trigger.has_in_gap(1000)) == ([], True)


def test_a_value_that_is_not_good_is_no_firing_and_its_time_is_a_gap():
    trigger = Trigger("change", 5)
    trigger.sample(1000, BAD)
    trigger.sample(2000, 5)
    assert (trigger.firings.to_read, trigger.has_in_gap(1500, NOT_GOOD)) == (None, True)


def test_a_record_does_not_stand_if_values_of_the_trigger_were_lost_after_its_firing():
    trigger = Trigger("rising", False)
    trigger.sample(1000, True)
    trigger.read(1100, shows=True)
    trigger.firings.lose_sight(Gap.since(at(1050), "lost"))
    trigger.firings.note_complete(at(9000))
    assert (trigger.recorded, trigger.has_in_gap(1000, "lost")) == ([], True)


def test_a_time_without_a_good_value_stays_a_gap_after_an_older_record_and_a_restart():
    trigger = Trigger("change", 0)
    trigger.sample(1000, 1)
    trigger.read(1100, shows=1)
    trigger.sample(1500, BAD)
    (firing,) = trigger.firings.confirmed  # its record takes along the gap as it stands
    assert trigger.firings.unstored_since(without=firing) <= at(1500)
    restarted = Trigger("change", BAD)
    restarted.firings.restore(trigger.firings.state(without=firing))
    assert [gap.from_us <= at(1500).wall_us and gap.until_next_message for gap in restarted.gaps] == [True]
    trigger.firings.note_stored()
    trigger.sample(2000, 1)
    assert trigger.firings.unstored_since() is None


def waiting_records():
    trigger = Trigger("change", 0)
    for part in range(1, MAX_WAITING + 3):
        trigger.sample(part * 1000, part)
        if trigger.firings.to_read:
            trigger.read(part * 1000 + 100, shows=part)
    return trigger


def test_only_so_many_records_wait_and_the_last_firing_is_read_when_there_is_room():
    trigger = waiting_records()
    assert (len(trigger.recorded), trigger.firings.to_read) == (MAX_WAITING, None)
    assert trigger.has_in_gap((MAX_WAITING + 1) * 1000)
    trigger.firings.note_stored()
    assert trigger.firings.to_read.timestamp_us == (MAX_WAITING + 2) * 1000


def test_after_a_restart_the_last_firing_is_read_again_and_the_unstored_ones_are_a_gap():
    gaps = []
    restarted = Firings("change", gaps.append)
    restarted.restore(waiting_records().firings.state())
    assert (restarted.to_read.timestamp_us, restarted.value) == ((MAX_WAITING + 2) * 1000, MAX_WAITING + 2)
    assert gaps[0].from_us <= at(1000).wall_us


def test_the_state_that_is_stored_with_a_record_no_longer_owes_it():
    trigger = Trigger("change", 0)
    trigger.sample(1000, 1)
    trigger.read(1100, shows=1)
    trigger.firings.note_complete(at(2000))
    (firing,) = trigger.firings.confirmed
    assert trigger.firings.unstored_since() < at(1000)
    assert trigger.firings.unstored_since(without=firing) is None
    assert trigger.firings.state(without=firing) == (0, 1, None, None)


@pytest.mark.parametrize(
    ("stamps", "reads", "stands"),
    [
        (lambda look: [900, 1000], 1, True),
        (lambda look: [900, 5_000_000 + look], 2, True),
        (lambda look: [900, 5_000_000 + look // 4], 5, True),
        (lambda look: [3_000_000, 5_000_000 + look], MAX_READS, False),
        (lambda look: [3_000_000 if look else 900, 5_000_000 + look], MAX_READS, False),
    ],
    ids=["unchanged", "stamped when read", "running", "overwritten", "overwritten between the Reads"],
)
def test_a_late_read_stands_unless_a_node_has_changed_just_once_since_the_firing(stamps, reads, stands):
    trigger = Trigger("rising", False)
    trigger.sample(1000, True)
    for look in range(reads):
        trigger.read(5000 + look, shows=False, stamps=stamps(look))
    assert trigger.firings.to_read is None
    trigger.firings.note_complete(at(6000))
    assert (trigger.recorded, trigger.has_in_gap(1000, OVERWRITTEN)) == ([1000] * stands, not stands)
