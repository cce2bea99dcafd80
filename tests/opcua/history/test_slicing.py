"""Slices are exact at their edges and bounded in size, whatever the server sends."""

from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.model import EPOCH_TICKS, Batch
from opcua2mqtt.opcua.history.slicing import MILLISECOND, SECOND, Portions, ServerClock, Slice, has_value_before

START = EPOCH_TICKS + 1000 * SECOND


def batch(*times, **fields):
    """Each value is its place. Times are ticks after START."""
    count = len(times)
    return Batch([0] * count, list(range(count)), [START + time for time in times], [0] * count, **fields)


def read_all(histories, end, portions, *, includes_end=True):
    """As the reader does, from a server that cuts at the count. Returns the slices."""
    pieces = []
    start = START
    while start < START + end:
        piece = portions.next_slice(start, START + end)
        for handle, history in enumerate(histories):
            count = 0 if piece.is_shortest else portions.count
            last = piece.end if includes_end else piece.end - 1
            found = [i for i, time in enumerate(history.source_ticks) if piece.start <= time <= last][: count or None]
            piece.add(handle, history.take(found), cut_off=0 < count <= len(found))
        portions.learn(piece)
        pieces.append(piece)
        start = piece.end
    return pieces


@settings(max_examples=60, deadline=None)
@given(
    st.lists(st.lists(st.integers(0, 60).map(lambda n: n * n * 2500), max_size=30).map(sorted), min_size=1, max_size=3),
    st.integers(2, 6),
    st.booleans(),
)
def test_every_value_comes_once_and_oldest_first(times, count, includes_end):
    histories = [batch(*each) for each in times]
    pieces = read_all(histories, SECOND, Portions(count=count), includes_end=includes_end)
    whole = Batch.joined([cycle for piece in pieces for cycle, _ in piece.cycles(100 * MILLISECOND)])
    assert list(whole.source_ticks) == sorted(whole.source_ticks)
    for handle, history in enumerate(histories):
        assert [
            value for its, value in zip(whole.handles, whole.values, strict=True) if its == handle
        ] == history.values


def test_a_full_stretch_after_a_long_empty_one_is_read_in_small_slices():
    dense = range(5 * 3600 * SECOND, (5 * 3600 + 900) * SECOND, SECOND)
    pieces = read_all([batch(*dense) for _ in range(40)], 6 * 3600 * SECOND, Portions())
    assert sum(piece.weight for piece in pieces) == 36_000
    assert max(piece.weight for piece in pieces) <= 20_000
    assert len(pieces) < 40


def test_large_values_shorten_a_slice():
    piece = Slice(START, START + 8 * SECOND)
    piece.add(0, batch(*range(0, 8 * SECOND, SECOND), sizes=dict.fromkeys(range(8), 1_500_000)), cut_off=False)
    assert piece.end == START + 2 * SECOND


def test_the_servers_markers_are_no_values_and_its_own_loss_is_noted():
    statuses = {0: StatusCodes.BadBoundNotFound, 1: StatusCodes.BadSensorFailure, 2: StatusCodes.BadDataLost}
    piece = Slice(START, START + SECOND)
    piece.add(3, batch(0, 1, 2, statuses=statuses), cut_off=False)
    [(values, _)] = piece.cycles(SECOND)
    assert values.values == [1, 2]
    assert piece.holed == {3}
    assert not has_value_before(batch(0, 1, statuses=statuses), START + 1)
    assert has_value_before(batch(0, 1, statuses=statuses), START + 2)


def test_a_cycle_keeps_a_scan_together_and_says_what_is_left():
    piece = Slice(START, START + 10 * SECOND)
    for handle in range(3):
        piece.add(handle, batch(*(scan * SECOND + handle * 50 - scan * 60 + 500 for scan in range(5))), cut_off=False)
    cycles = list(piece.cycles(SECOND))
    assert [cycle.values for cycle, _ in cycles] == [[scan] * 3 for scan in range(5)]
    assert all(done <= later.source_ticks[0] for (_, done), (later, _) in pairwise(cycles))
    assert cycles[-1][1] == piece.end


def test_portions_shrink_until_nothing_smaller_is_left():
    portions = Portions()
    steps = 0
    while portions.shrink(portions.nodes):
        steps += 1
    assert (portions.nodes, portions.count) == (1, 2)
    assert steps < 20


def test_the_clocks_convert_both_ways():
    clock = ServerClock(5 * 3600 * 1_000_000)
    assert clock.ticks(5 * 3600 * 1_000_000 + 7) == EPOCH_TICKS + 70
    assert clock.our_us(clock.ticks(123_456_789_012)) == 123_456_789_012
