"""The list of gaps, and history on its way into a real outbox."""

import asyncio
from dataclasses import replace

import orjson
import pytest

from opcua2mqtt.model import Band, Gap
from opcua2mqtt.model.fill import Findings, Part
from opcua2mqtt.outbox import CORRUPT, FULL, Loss
from opcua2mqtt.stream.gaps.clock_log import ClockLog
from opcua2mqtt.stream.gaps.gap_list import GapList
from tests.formats.batches import make_batch, make_source, make_table
from tests.outbox.box import attribute, group, is_waiting, source, stream, until

GAP = Gap(1000, 2000, "a cause")
OVERFLOW = 0x480


def plc(*streams, backfill=3600.0):
    plain = group(*streams or [stream("a", retain=True)])
    return [source("a", replace(plain, subscribe=plain.subscribe.model_copy(update={"backfill": backfill})))]


@pytest.fixture
def tags():
    return make_table(make_source())


async def change(box, tags, **fields):
    await box.commit("a", tags, make_batch(("a", "live", 1), **fields))


async def tell(box, tags, gap=GAP):
    box.groups["a"].declare(gap)
    await change(box, tags)


def listed(box):
    return [(gap.from_us, gap.to_us, gap.state) for gap in box.status.sources["a"].last_gaps]


def found(values, done_us, unfilled=()):
    batch = make_batch(*[("a", value, 1000 + place) for place, value in enumerate(values)])
    return Findings([Part(batch, done_us)], 0, frozenset(unfilled))


async def fill_with(box, tags, findings):
    """Returns the task that stores it and waits for more."""
    history = box.groups["a"].history
    history.take(await history.next_fill(), tags, findings)
    return asyncio.create_task(history.next_fill())


def history_values(messages):
    return [orjson.loads(message.payload)["a"] for message in messages if message.topic.endswith("/history")]


async def test_without_backfill_the_last_20_gaps_are_listed_also_after_a_restart(make_box, tags):
    box = make_box(plc(backfill=None))
    for number in range(25):
        await tell(box, tags, Gap(number * 10, number * 10 + 5, "a cause"))
    box.groups["a"].declare(GAP)
    expected = [(number * 10, number * 10 + 5, "declared") for number in range(6, 25)] + [(1000, 2000, "declared")]
    assert listed(box) == expected
    box.reopen()
    assert listed(box) == expected
    assert {gap.cause for gap in box.status.sources["a"].last_gaps} == {"a cause"}


async def test_history_is_a_stream_of_its_own_and_no_current_value(make_box, tags):
    box = make_box(plc())
    await tell(box, tags)
    [live] = box.take()
    task = await fill_with(box, tags, found([1, 2], 2000, unfilled="cb"))
    await until(lambda: listed(box) == [(1000, 2000, "partly_filled")])
    task.cancel()
    messages = box.take()
    assert [(message.topic, message.retain) for message in messages] == [("a/history", False)] * 2
    assert attribute(messages, "backfill") == attribute([live, live], "gap")
    assert attribute(messages, "seq") == ["1", "2"]
    assert attribute(messages, "stream")[0] != live.attributes["opcua.stream"]
    assert tags.reading(0).value == "live"
    assert box.status.sources["a"].last_gaps[0].unfilled == ("b", "c")


async def test_progress_and_numbering_survive_a_kill(make_box, tags):
    box = make_box(plc())
    await tell(box, tags)
    assert (await (await fill_with(box, tags, found([1], 1500)))).done_us == 1500
    box.kill()
    box.open()
    assert listed(box) == [(1000, 2000, "filling")]
    assert (await box.groups["a"].history.next_fill()).done_us == 1500
    await (await fill_with(box, tags, found([2], 1600)))
    history = [message for message in box.take() if message.topic == "a/history"]
    assert attribute(history, "seq") == ["1", "2"]
    assert len(set(attribute(history, "stream"))) == 1


async def test_a_power_cut_is_filled_under_a_new_stream(make_box, tags):
    box = make_box(plc())
    await tell(box, tags)
    await (await fill_with(box, tags, found([1], 1500)))
    before = box.take()[-1]
    box.kill()
    (box.folder / "outbox.witness").unlink()
    box.open()
    await change(box, tags)
    assert [state for _, _, state in listed(box)] == ["filling", "filling"]
    await (await fill_with(box, tags, found([2], 1600)))
    after = box.take()[-1]
    assert (before.topic, after.topic, after.attributes["opcua.seq"]) == ("a/history", "a/history", "1")
    assert before.attributes["opcua.stream"] != after.attributes["opcua.stream"]


async def test_history_waits_for_room_leaves_most_to_live_values_and_is_sent_after_them(make_box, tags):
    box = make_box(plc(), capacity=100, on_full="drop_oldest")
    await tell(box, tags)
    task = await fill_with(box, tags, found(range(200), 2000))
    assert await is_waiting(task)
    for _ in range(89):
        await change(box, tags)
    assert box.status.sources["a"].dropped_messages == 0
    taken = box.take()
    assert [message.topic for message in taken] == ["a"] * 90 + ["a/history"] * 10
    await until(lambda: taken.extend(box.take()) or listed(box) == [(1000, 2000, "filled")])
    task.cancel()
    assert history_values(taken) == list(range(200))


async def test_drops_fill_only_the_stream_that_dropped_and_never_cost_history(make_box, tags):
    box = make_box(plc(stream("a"), stream("b", broker="cloud")), capacity=20)
    for _ in range(30):
        await change(box, tags)
        box.take()
    box.take(broker="cloud")
    await change(box, tags)
    [gap] = box.status.sources["a"].last_gaps
    assert (gap.cause, gap.state) == (FULL, "filling")
    task = await fill_with(box, tags, found([1], gap.to_us))
    await until(lambda: listed(box)[0][2] == "filled")
    task.cancel()
    for _ in range(30):
        await change(box, tags)
        assert history_values(box.take()) == []
    assert history_values(box.take(broker="cloud")) == [1]


async def test_a_stream_without_room_falls_behind_alone(make_box, tags, monkeypatch):
    monkeypatch.setattr("opcua2mqtt.stream.gaps.backfill._LEFT_BEHIND_AFTER", 0.05)
    box = make_box(plc(stream("a"), stream("b", broker="cloud")), capacity=100)
    await tell(box, tags)
    task = await fill_with(box, tags, found(range(20), 1500))
    taken = []
    await until(lambda: taken.extend(box.take()) or task.done())
    assert (history_values(taken), task.result().done_us) == (list(range(20)), 1500)
    task = await fill_with(box, tags, found([20], 2000))
    await until(lambda: history_values(box.take()) == [20])
    assert listed(box) == [(1000, 2000, "filling")]
    await until(lambda: box.take(broker="cloud") is None or task.done())
    assert task.result().done_us == 1500


@pytest.mark.parametrize(("backfill", "states"), [(None, []), (60.0, ["filling"])])
async def test_a_flagged_overflow_is_a_gap_only_with_backfill(make_box, tags, backfill, states):
    box = make_box(plc(backfill=backfill))
    await change(box, tags, statuses={0: OVERFLOW})
    assert [state for _, _, state in listed(box)] == states


async def test_the_deadband_applies_across_slices_although_the_server_filters_live_values(make_box, tags):
    box = make_box(plc())
    tags.bands[0] = Band(1.0, on_server=True)
    await tell(box, tags)
    await (await fill_with(box, tags, found([0, 0.5, 1.5, 2], 1500)))
    await (await fill_with(box, tags, found([2.4, 3], 1600)))
    assert history_values(box.take()) == [0, 1.5, 3]


async def test_it_goes_back_no_further_than_configured(make_box, tags):
    box = make_box(plc(backfill=0.0004))
    await tell(box, tags)
    assert (await box.groups["a"].history.next_fill()).done_us == 1600
    task = await fill_with(box, tags, found([1], 2000))
    await until(lambda: listed(box) == [(1000, 2000, "partly_filled")])
    task.cancel()


async def test_a_message_too_large_for_the_outbox_is_unfilled_and_no_new_gap(make_box, tags):
    box = make_box(plc(), max_size="1MiB")
    await tell(box, tags)
    task = await fill_with(box, tags, found(["x" * 2_000_000, 2], 2000))
    await until(lambda: listed(box) == [(1000, 2000, "partly_filled")])
    assert await is_waiting(task)
    task.cancel()
    assert history_values(box.take()) == [2]


async def test_a_longer_limit_does_not_make_up_for_a_start_that_was_passed_over(make_box, tags):
    box = make_box(plc(backfill=0.0004))
    await tell(box, tags)
    await box.groups["a"].history.next_fill()
    [edited] = plc()
    box.groups["a"].configure(edited, edited.groups[0])
    task = await fill_with(box, tags, found([1], 2000))
    await until(lambda: listed(box) == [(1000, 2000, "partly_filled")])
    task.cancel()


async def fill_whole(box, tags, gap=GAP):
    await tell(box, tags, gap)
    task = await fill_with(box, tags, found([1], gap.to_us))
    await until(lambda: (gap.from_us, gap.to_us, "filled") in listed(box))
    task.cancel()


async def test_history_that_the_broker_cannot_take_leaves_its_own_gap_partly_filled(make_box, tags):
    box = make_box(plc())
    await fill_whole(box, tags)
    await fill_whole(box, tags, Gap(2000, 3000, "a cause"))
    box.outbox.backlog("mqtt").count_left_out(box.take()[-2], 1, ["a"])
    box.reopen()
    assert listed(box) == [(1000, 2000, "partly_filled"), (2000, 3000, "filled")]
    assert box.status.sources["a"].last_gaps[0].unfilled == ("a",)


async def test_history_that_is_lost_with_a_corrupt_outbox_is_not_filled(make_box, tags):
    box = make_box(plc())
    await fill_whole(box, tags)
    box.groups["a"].lost(Loss(None, 0, 0, Gap.of_unknown_start(CORRUPT)))
    assert listed(box)[0] == (1000, 2000, "partly_filled")


async def test_a_gap_inside_one_that_is_filled_is_read_all_the_same(make_box, tags):
    box = make_box(plc())
    await fill_whole(box, tags)
    await tell(box, tags, Gap(1200, 1300, "a cause"))
    assert (1200, 1300, "filling") in listed(box)


async def test_a_gap_that_is_told_again_with_a_later_end_is_not_read_twice(make_box, tags):
    box = make_box(plc())
    await tell(box, tags)
    await (await fill_with(box, tags, found([1], 1500)))
    await tell(box, tags, GAP._replace(to_us=2100))
    await (await fill_with(box, tags, found([2], 2000)))
    assert listed(box) == [(1000, 2100, "filling")]
    messages = box.take()
    assert attribute(messages[2:], "backfill") == attribute(messages[:2], "gap") == ["1000-2000", "1000-2100"]


def test_a_clock_that_was_set_concerns_only_the_gaps_that_began_before():
    log = ClockLog()
    log.note(10**10, now_us=0)
    for number in range(1, 1000):
        log.note(number % 2 * 500_000, now_us=number * 100)
    assert len(log.periods) == 16
    assert log.since(50) == [0, 10**10]
    assert log.since(150) == [0, 500_000]
    assert log.since(10**6) == [500_000, 500_000]


async def test_an_edit_that_turns_it_off_ends_the_work(make_box, tags):
    box = make_box(plc())
    await tell(box, tags)
    [edited] = plc(backfill=None)
    box.groups["a"].configure(edited, edited.groups[0])
    assert listed(box) == [(1000, 2000, "declared")]
    assert box.status.sources["a"].groups[""].history == []


def test_gaps_that_wait_are_bounded_and_all_covered():
    gaps = GapList()
    for number in range(1000):
        gaps.add(Gap(number * 10, number * 10 + 5, "a cause"), "filling")
    assert len(gaps.waiting) == 20
    assert all(any(gap.from_us <= time <= gap.to_us for gap in gaps.waiting) for time in range(0, 10_000, 10))


def test_a_loss_that_is_told_over_and_over_is_one_gap():
    gaps = GapList()
    for number in range(100):
        gaps.add(Gap(number, 1000 + number, FULL), "filling")
    assert [gap.span for gap in gaps.gaps] == [(0, 1099)]
    assert not gaps.add(Gap(5, 50, "another cause"), "filling")
