"""A reader and a real outbox in this process, against a simulator whose history the tests write and spoil."""

from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path

import orjson
import pytest
from asyncua import ua
from asyncua.common.utils import ServiceError

from opcua2mqtt.config import config_from_data
from opcua2mqtt.model import Checkpoint, Gap, Instant, now_us
from tests.opcua.reading import reading, until
from tests.outbox.box import Box
from tests.support.bridge import source

SECOND = 1_000_000
NAMES = ("Int32", "Int64", "UInt32")
NODES = [{"node_id": f"ns=2;s=Types/{name}", "name": name} for name in NAMES]


@pytest.fixture(scope="module")
def plc(module_rig):
    return module_rig.simulator_thread(history=3600, counter_period=3600, line_period=3600)


@pytest.fixture
def start_us():
    return (now_us() // SECOND - 1000) * SECOND


def write_history(plc, name, times_us):
    """Each value is its place."""
    plc.simulator.history.values[ua.NodeId(f"Types/{name}", 2)] = [
        ua.DataValue(ua.Variant(place), SourceTimestamp=moment(time_us)) for place, time_us in enumerate(times_us)
    ]


def moment(time_us):
    return datetime.fromtimestamp(time_us / 1e6, UTC)


def write_live(plc, name, value, time_us, skew=0):
    """`skew` is the seconds by which its source timestamp is ahead of the server's."""
    variant = ua.Variant(value, getattr(ua.VariantType, name))
    data = ua.DataValue(variant, SourceTimestamp=moment(time_us), ServerTimestamp=moment(time_us - skew * SECOND))
    plc.call(plc.simulator.server.write_attribute_value(ua.NodeId(f"Types/{name}", 2), data))


def write_changes(plc, name, times_us):
    """The last is the live value."""
    write_live(plc, name, len(times_us) - 1, times_us[-1])
    write_history(plc, name, times_us)


def write_all(plc, start_us):
    """The values 1 to 50 lie in the gap."""
    for name in NAMES:
        write_changes(plc, name, [start_us - SECOND + step * 2 * SECOND for step in range(53)])


def spoil(monkeypatch, plc, change):
    """`change` takes the parameters of each HistoryRead and its results, and may alter those or raise."""
    manager = plc.simulator.access.history_manager
    read = manager.read_history

    async def spoiled(parameters):
        results = await read(parameters)
        change(parameters, results)
        return results

    monkeypatch.setattr(manager, "read_history", spoiled)


class Filling:
    def __init__(self, box):
        self.box = box
        self.values = {name: [] for name in NAMES}

    async def end(self):
        status = self.box.status.sources["plc"]
        await until(lambda: status.last_gaps and status.last_gaps[0].state.endswith("filled"))
        for message in self.box.take():
            for name, value in orjson.loads(message.payload).items():
                if message.topic.endswith("/history") and name != "ts_us":
                    self.values[name].append(value)
        return status.last_gaps[0]


@asynccontextmanager
async def filling(tmp_path, server, start_us, clock_was_ahead=0):
    """Of a gap of 100 s. The server's clock was so many seconds ahead when a process before this one left off."""
    config = {"subscribe": {"backfill": "1h"}}
    sources = config_from_data({"sources": [source("plc", server.endpoint, NODES, **config)]}, Path(), {}).sources
    box = Box(tmp_path, sources)
    if clock_was_ahead:
        box.groups["plc"].note_checkpoint(Checkpoint(Instant.now(), clock_offset_us=-clock_was_ahead * SECOND))
        box.reopen()
        box.groups["plc"]._store.checkpoint = None  # or the reader would add a gap until now
    box.groups["plc"].declare(Gap(start_us, start_us + 100 * SECOND, "a test"))
    try:
        async with reading(server, NODES, sink=box.groups["plc"], **config):
            yield Filling(box)
    finally:
        box.outbox.close()


@pytest.fixture
def no_waits(monkeypatch):
    monkeypatch.setattr("opcua2mqtt.opcua.history.filler._LONGEST_WAIT", 0.01)


async def test_pages_equal_timestamps_and_a_history_that_is_too_short(tmp_path, plc, start_us):
    write_changes(plc, "Int32", [start_us - SECOND, *(start_us + SECOND + step * 1000 for step in range(1700))])
    write_changes(plc, "Int64", [start_us - SECOND, *[start_us + 2 * SECOND] * 1100, start_us + 101 * SECOND])
    write_changes(plc, "UInt32", [start_us + 50 * SECOND, start_us + 60 * SECOND])
    async with filling(tmp_path, plc, start_us) as fill:
        gap = await fill.end()
    assert fill.values == {"Int32": list(range(1, 1701)), "Int64": list(range(1, 1101)), "UInt32": [0, 1]}
    assert (gap.state, gap.unfilled) == ("partly_filled", ("UInt32",))


@pytest.mark.parametrize("status", ["BadTooManyOperations", "BadResponseTooLarge"])
async def test_a_limit_that_the_server_does_not_announce(tmp_path, plc, start_us, monkeypatch, status):
    def refuse(parameters, results):
        if len(results) > 1 and not parameters.ReleaseContinuationPoints:
            raise ServiceError(getattr(ua.StatusCodes, status))

    write_all(plc, start_us)
    spoil(monkeypatch, plc, refuse)
    async with filling(tmp_path, plc, start_us) as fill:
        assert (await fill.end()).state == "filled"
    assert fill.values == {name: list(range(1, 51)) for name in NAMES}


@pytest.mark.parametrize("status", ["BadUserAccessDenied", "BadResourceUnavailable", "BadEncodingLimitsExceeded"])
async def test_a_tag_that_is_refused_costs_no_other(tmp_path, plc, start_us, monkeypatch, no_waits, status):
    def refuse(parameters, results):
        for node, result in zip(parameters.NodesToRead, results, strict=True):
            if node.NodeId.Identifier == "Types/Int64":
                result.StatusCode = ua.StatusCode(getattr(ua.StatusCodes, status))

    write_all(plc, start_us)
    spoil(monkeypatch, plc, refuse)
    async with filling(tmp_path, plc, start_us) as fill:
        assert (await fill.end()).unfilled == ("Int64",)
    assert fill.values == {"Int32": list(range(1, 51)), "Int64": [], "UInt32": list(range(1, 51))}


async def test_every_continuation_point_is_followed_or_released(tmp_path, plc, start_us, monkeypatch):
    held = set()

    def keep_count(parameters, results):
        for node, result in zip(parameters.NodesToRead, results, strict=True):
            held.discard((node.NodeId, node.ContinuationPoint))
            if result.ContinuationPoint and not parameters.ReleaseContinuationPoints:
                held.add((node.NodeId, result.ContinuationPoint))
                given.append(result.ContinuationPoint)

    given = []
    write_all(plc, start_us - 10 * SECOND)
    spoil(monkeypatch, plc, keep_count)
    async with filling(tmp_path, plc, start_us) as fill:
        assert (await fill.end()).state == "filled"
    assert given
    assert not held


async def test_a_server_that_always_fails_is_given_up_in_the_same_session(
    tmp_path, plc, start_us, monkeypatch, no_waits
):
    def fail(parameters, results):
        raise ServiceError(ua.StatusCodes.BadTimeout)

    spoil(monkeypatch, plc, fail)
    sessions = plc.create_session_calls
    async with filling(tmp_path, plc, start_us) as fill:
        assert (await fill.end()).unfilled == NAMES
    assert plc.create_session_calls == sessions + 1


async def test_a_request_that_costs_the_link_each_time_is_given_up(tmp_path, rig, plc, start_us, monkeypatch):
    relay = rig.relay(plc)
    spoil(monkeypatch, plc, lambda *_: relay.cut())
    async with filling(tmp_path, relay, start_us) as fill:
        assert (await fill.end()).unfilled == NAMES


async def test_history_that_is_forgotten_between_two_slices_is_not_taken_for_filled(
    tmp_path, plc, start_us, monkeypatch
):
    manager = plc.simulator.access.history_manager
    read = manager.read_history
    calls = []

    async def forgetful(parameters):
        calls.append(parameters)
        if len(calls) == 7:  # after the three calls of the look ahead, the first slice, the look back and its release
            write_history(plc, "Int64", [start_us + 90 * SECOND])
        return await read(parameters)

    write_all(plc, start_us - 10 * SECOND)
    monkeypatch.setattr(manager, "read_history", forgetful)
    async with filling(tmp_path, plc, start_us) as fill:
        assert (await fill.end()).unfilled == ("Int64",)


@pytest.mark.parametrize(("ahead", "stamped_at"), [(-20, -15), (20, 115)])
async def test_a_clock_that_has_moved_a_little_is_read_by_both_settings(tmp_path, plc, start_us, ahead, stamped_at):
    for name in NAMES:
        write_changes(plc, name, [start_us + seconds * SECOND for seconds in sorted((-50, stamped_at, 50, 150))])
    async with filling(tmp_path, plc, start_us, clock_was_ahead=ahead) as fill:
        assert (await fill.end()).state == "filled"
    assert fill.values == {name: [1, 2] for name in NAMES}


async def test_a_clock_that_was_set_far_leaves_the_gap_partly_filled(tmp_path, plc, start_us):
    write_all(plc, start_us)
    async with filling(tmp_path, plc, start_us, clock_was_ahead=3600) as fill:
        assert (await fill.end()).unfilled == NAMES
    assert fill.values == {name: list(range(1, 51)) for name in NAMES}


@pytest.mark.parametrize("first_look", ["Good", "BadServerTooBusy", "BadInvalidArgument"])
async def test_a_history_that_is_written_late_is_waited_for(tmp_path, plc, monkeypatch, first_look):
    def flush_after_a_look_back(parameters, results):
        details = parameters.HistoryReadDetails
        if details.EndTime < moment(start_us - 100 * SECOND) and not looks:
            looks.append(details)
            for result in results if first_look != "Good" else []:
                result.StatusCode = ua.StatusCode(getattr(ua.StatusCodes, first_look))
                result.HistoryData = ua.HistoryData()
                result.ContinuationPoint = None
            write_history(plc, "Int64", times_us)

    looks = []
    start_us = now_us() - 102 * SECOND
    times_us = [start_us + seconds * SECOND for seconds in (-2, -1, 1, 99)]
    write_all(plc, start_us)
    write_changes(plc, "Int64", times_us)
    write_history(plc, "Int64", times_us[:2])
    spoil(monkeypatch, plc, flush_after_a_look_back)
    async with filling(tmp_path, plc, start_us) as fill:
        assert (await fill.end()).state == "filled"
    assert fill.values["Int64"] == [2, 3]


async def test_a_history_that_stays_behind_the_live_value_is_not_taken_for_filled(tmp_path, plc, start_us):
    write_all(plc, start_us)
    write_history(plc, "Int64", [start_us - SECOND, start_us + SECOND])
    async with filling(tmp_path, plc, start_us) as fill:
        assert (await fill.end()).unfilled == ("Int64",)
    assert fill.values["Int64"] == [1]


async def test_a_device_clock_is_followed_if_it_is_near_and_else_leaves_its_tag_unfilled(tmp_path, plc, start_us):
    write_all(plc, start_us)
    for name, skew in (("Int64", 20), ("UInt32", 3600)):
        write_live(plc, name, 3, start_us + (150 + skew) * SECOND, skew)
        write_history(plc, name, [start_us + (seconds + skew) * SECOND for seconds in (-5000, 50, 95, 150)])
    async with filling(tmp_path, plc, start_us) as fill:
        assert (await fill.end()).unfilled == ("UInt32",)
    assert fill.values["Int64"] == [1, 2]
