from array import array
from itertools import pairwise

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from opcua2mqtt.formats.order import groups, in_time_order, time_order
from opcua2mqtt.model import MAX_TICKS, Batch
from tests.formats.batches import ticks

NAMES = "abcdefgh"
seeded = settings(derandomize=True, deadline=None, max_examples=150)


def batch_of(changes, stamp=lambda at: (ticks(at), 0)):
    """Each change is (name, microseconds). Its value is its position, and `stamp` gives its two timestamps."""
    names = [name for name, _ in changes]
    handles = {name: handle for handle, name in enumerate(names)}
    source, server = zip(*(stamp(at) for _, at in changes), strict=True)
    return Batch([handles[name] for name in names], list(range(len(names))), list(source), list(server)), names


def cut(changes, **options):
    """The positions in each group."""
    found = list(groups(*batch_of(changes, **options)))
    for positions, values in found:
        assert list(values.items()) == [(changes[position][0], position) for position in positions]
    return [positions for positions, _ in found]


def spelled(changes, **options):
    return ["".join(changes[position][0] for position in group) for group in cut(changes, **options)]


def test_a_scan_stays_whole_when_the_repeat_comes_in_its_middle():
    changes = [("Done", 500), ("Energy", 0), ("Energy", 500), ("Force", 500), ("Serial", 500)]
    assert spelled(changes) == ["Energy", "DoneEnergyForceSerial"]


def test_only_pauses_between_the_two_values_count():
    assert spelled([("a", 0), ("b", 1000), ("c", 1010), ("d", 1110), ("b", 1111)]) == ["abc", "db"]


def test_of_equal_pauses_the_last_is_taken():
    assert spelled([("a", 0), ("b", 10), ("c", 20), ("d", 30), ("a", 31)]) == ["abc", "da"]


@pytest.mark.parametrize("stamps", [(0, 0), (ticks(5), 0), (0, ticks(5)), (-1, -1), (MAX_TICKS, 2**63 - 1)])
def test_with_equal_or_no_stamps_the_first_values_come_first(stamps):
    assert spelled([(name, 0) for name in "abbbcdd"], stamp=lambda _: stamps) == ["abcd", "bd", "b"]


@pytest.mark.parametrize("missing", [0, -1, MAX_TICKS])
def test_the_server_stamp_stands_in_for_the_source_stamp(missing):
    changes = [("a", 500), ("b", 0), ("b", 501), ("c", 502)]
    assert spelled(changes, stamp=lambda at: (missing, ticks(at))) == ["b", "abc"]


def test_tags_that_change_together_stay_together_when_the_clock_steps_back():
    changes = [(name, at) for name in "ab" for at in (9000, 9500, 100, 600)]
    assert cut(changes) == [[0, 4], [1, 5], [2, 6], [3, 7]]


def test_two_handles_with_one_name_are_kept_apart():
    batch = Batch([0, 1, 2], [1, 2, 3], [ticks(1)] * 3, [0] * 3)
    assert [values for _, values in groups(batch, ["a", "b", "a"])] == [{"a": 1, "b": 2}, {"a": 3}]


@seeded
@given(st.lists(st.dictionaries(st.sampled_from(NAMES), st.integers(0, 249), min_size=1), min_size=1), st.booleans())
def test_no_scan_is_torn_while_its_stamps_differ_by_less_than_half_a_cycle(scans, by_node):
    changes = [(name, 500 * number + delay) for number, scan in enumerate(scans) for name, delay in scan.items()]
    if by_node:
        changes.sort()
    scans_by_group = [{changes[position][1] // 500 for position in group} for group in cut(changes)]
    assert [number for numbers in scans_by_group for number in sorted(numbers)] == list(range(len(scans)))


@seeded
@given(st.lists(st.tuples(st.sampled_from(NAMES), st.integers(0, 9)), min_size=10))
@example([(name, 100 * i - i * i) for i, name in enumerate(NAMES * 3)])
def test_the_cuts_are_those_of_a_search_through_every_pause(steps):
    times = [sum(pause for _, pause in steps[: i + 1]) + i for i in range(len(steps))]
    names = [name for name, _ in steps]
    cuts = [0]
    for repeat, name in enumerate(names):
        if name in names[cuts[-1] : repeat]:
            places = range(repeat, names.index(name, cuts[-1]), -1)
            cuts.append(max(places, key=lambda place: times[place] - times[place - 1]))
    expected = [list(range(start, end)) for start, end in pairwise([*cuts, len(names)])]
    assert cut(list(zip(names, times, strict=True))) == expected


any_stamp = st.sampled_from([0, -1, MAX_TICKS]) | st.integers(ticks(0), ticks(5))


@seeded
@given(st.lists(st.tuples(st.sampled_from(NAMES), st.tuples(any_stamp, any_stamp)), min_size=1))
def test_each_value_comes_once_and_in_its_nodes_order_whatever_the_stamps(changes):
    found = cut(changes, stamp=lambda stamps: stamps)
    order = [position for group in found for position in group]
    assert order == time_order(batch_of(changes, stamp=lambda stamps: stamps)[0])
    for name in NAMES:
        sent = [position for position, change in enumerate(changes) if change[0] == name]
        assert [position for position in order if changes[position][0] == name] == sent


class CountedList(list):
    reads = 0

    def __getitem__(self, index):
        self.reads += 1
        return super().__getitem__(index)


def test_ever_shorter_pauses_cost_linear_work():
    """Each cut then falls at the start of a long span, which nearly covers the next one."""
    count = 2000
    batch, names = batch_of([(f"tag{i % 500}", 2 * count * i - i * i) for i in range(count)])
    names = CountedList(names)
    assert len(list(groups(batch, names))) > count / 2
    assert names.reads < 10 * count


def test_a_decoded_batch_that_is_in_order_is_not_copied():
    times = array("q", [ticks(1), ticks(2)])
    batch = Batch([0, 1], [5, 6], times, times)
    assert in_time_order(batch) is batch
