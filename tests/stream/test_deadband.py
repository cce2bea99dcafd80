import math
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.model import Band, Batch
from opcua2mqtt.stream.deadband import DeadbandFilter

seeded = settings(derandomize=True, deadline=None)


def passes(deadbands, band, value, status=0):
    return bool(deadbands.filter(Batch([0], [value], [0], [0], {0: status} if status else {}), {0: band}))


def passing(values, statuses=None, band=Band(1, on_server=False), deadbands=None):  # noqa: B008
    """The places of the values that pass, when each comes in a response of its own."""
    deadbands = deadbands or DeadbandFilter()
    pairs = zip(values, statuses or [0] * len(values), strict=True)
    return [place for place, (value, status) in enumerate(pairs) if passes(deadbands, band, value, status)]


@pytest.mark.parametrize(
    ("values", "places"),
    [
        ([0, 0.6, 1, 1.2, 0.3, 0.1], [0, 3, 5]),  # from the last one that passed, so a slow drift is seen
        (["a", "b"], [0, 1]),
        ([False, True, False], [0, 1, 2]),
        ([0, None, 0], [0, 1, 2]),
        ([0.0, math.nan, 5.0], [0, 1, 2]),
        ([[0, 0], [1, 1], [0, 2], [0, 2, 0]], [0, 2, 3]),
        ([2**63, 2**63 + 1, 2**63 + 2], [0, 2]),
    ],
)
def test_what_passes(values, places):
    assert passing(values) == places


def test_a_change_of_status_and_an_overflow_always_pass():
    uncertain = StatusCodes.UncertainLastUsableValue
    assert passing([5] * 6, [0, uncertain, uncertain, 0, 0x480, 0x480]) == [0, 1, 3, 4, 5]


def test_other_tags_are_untouched():
    batch = DeadbandFilter().filter(
        Batch([0, 1, 0, 1], [5, 5, 5, 5], [1, 2, 3, 4], [0] * 4), {0: Band(1, on_server=False)}
    )
    assert (batch.handles, batch.source_ticks) == ([0, 1, 1], [1, 2, 4])


def as_float(number):
    return struct.unpack("f", struct.pack("f", number))[0]


def test_a_float_that_steps_by_its_band_loses_nothing_on_a_filtering_server():
    assert as_float(20.2) - as_float(20.1) > 0.1 > 20.2 - 20.1  # what the server compares, and what we do
    assert passing([20.1, 20.2, 20.3, 20.4, 20.5], band=Band(0.1, on_server=True)) == [0, 1, 2, 3, 4]


def test_a_server_that_accepts_a_filter_and_ignores_it_is_found_out():
    assert passing([0, 0.3, 0.6, 1.2, 1.4], band=Band(1, on_server=True)) == [0, 3]


@seeded
@given(st.lists(st.integers(-8, 8), max_size=60), st.sampled_from(["filters", "ignores", "refuses"]))
def test_what_is_published_is_never_further_than_the_band_from_the_servers_value(steps, server):
    band = Band(0.5, on_server=server != "refuses")
    deadbands = DeadbandFilter()
    tenths = 201
    sent = published = math.inf
    for step in steps:
        tenths += step
        value = tenths / 10  # a Float, as the decoder shortens it
        if server != "filters" or abs(as_float(value) - as_float(sent)) > band.amount:
            sent = value
            if passes(deadbands, band, value):
                published = value
        assert abs(published - value) <= band.amount + 1e-4
        assert published == sent or server != "filters"


@pytest.mark.parametrize("values", [[0.9, 1.1, 2.2], [0, 0.9, 1.1, 2.2]], ids=["first", "after a queued value"])
def test_a_value_that_a_resumed_session_repeats_does_not_pass_for_an_ignored_filter(values):
    band = Band(1, on_server=True)
    deadbands = DeadbandFilter()
    deadbands.resume({0: band})
    assert passing(values, band=band, deadbands=deadbands) == list(range(len(values)))


def test_values_on_both_sides_of_a_gap_do_not_pass_for_an_ignored_filter():
    band = Band(1, on_server=True)
    deadbands = DeadbandFilter()
    assert passes(deadbands, band, 0)
    deadbands.forget()
    assert passes(deadbands, band, 0.5)


@pytest.mark.parametrize(("in_keyframe", "next_passes"), [(0, False), (9, True)])
def test_a_keyframe_with_another_value_is_put_right_by_the_next(in_keyframe, next_passes):
    band = Band(1, on_server=False)
    deadbands = DeadbandFilter()
    assert passes(deadbands, band, 0)
    deadbands.note_keyframe(Batch([0], [in_keyframe], [0], [0]))
    assert passes(deadbands, band, 0.5) == next_passes
