"""Who waits and what is dropped, and how the stream accounts for it."""

import asyncio

import pytest

from opcua2mqtt.model import Gap
from tests.outbox.box import attribute, is_waiting, payloads, source

policies = pytest.mark.parametrize("policy", ["drop_newest", "drop_oldest"])
POLLED = [source("a", mode="poll"), source("b")]


def has_room(box):
    return box.outbox.has_room(box.cursor().queue)


async def test_each_source_is_numbered_through_restarts(make_box):
    box = make_box()
    await box.put(b"1", b"2")
    await box.put(b"x", source="b")
    first = box.take()
    box.reopen()
    await box.put(b"3")
    box.kill()
    box.open()
    last = await box.put(b"4")
    messages = [message for message in first + box.take() if message.source == "a"]
    assert payloads(messages) == [b"1", b"2", b"3", b"4"]
    assert attribute(messages, "seq") == ["1", "2", "3", "4"]
    assert len(set(attribute(messages, "stream"))) == 1
    assert set(attribute(messages, "gap") + attribute(messages, "dropped")) == {None}
    assert box.position() == last


async def test_only_an_accepted_message_leaves(make_box):
    box = make_box()
    backlog = box.outbox.backlog("mqtt")
    await box.put(b"1")
    (message,) = backlog.take(10)
    backlog.lend(message)
    assert backlog.peek(message.queue, message.id, 10) == []
    backlog.settle(message, accepted=False)
    backlog.go_back_to(message.queue, message.id)
    assert box.take() == [message]
    assert len(box.outbox) == 0


async def test_what_has_left_a_row_stays_gone_after_a_restart(make_box):
    box = make_box()
    await box.put(b"1", b"2", b"3", b"4", topic=["x", "y", "x", "y"])
    box.deny("y")
    assert payloads(box.take()) == [b"1", b"3"]
    box.reopen()
    assert box.status.sources["a"].groups[""].streams[0].waiting == 2
    rest = box.take()
    assert (payloads(rest), attribute(rest, "seq")) == ([b"2", b"4"], ["2", "4"])


async def test_drop_newest(make_box):
    box = make_box(capacity=2)
    for payload in (b"1", b"2", b"3", b"4"):
        await box.put(payload)
    assert box.status.outbox.full
    assert box.position() == 4  # a dropped response is not fetched again
    assert (box.status.sources["a"].dropped_messages, box.status.sources["a"].dropped_values) == (2, 6)
    box.kill()
    box.open()
    messages = box.take()
    await box.put(b"5", b"6")
    messages += box.take()
    assert payloads(messages) == [b"1", b"2", b"5", b"6"]
    assert attribute(messages, "seq") == ["1", "2", "3", "4"]
    assert attribute(messages, "dropped") == [None, None, "2", "2"]
    assert attribute(messages, "gap") == [None, None, "300-499", None]


async def test_drop_oldest_declares_the_gap_of_a_dropped_message_too(make_box):
    box = make_box(capacity=2, on_full="drop_oldest")
    box.groups["a"].declare(Gap(7, 8, "a cause"))
    for payload in (b"1", b"2", b"3"):
        await box.put(payload)
    messages = box.take()
    assert payloads(messages) == [b"2", b"3"]
    assert attribute(messages, "seq") == ["2", "3"]
    assert attribute(messages, "dropped") == [None, "1"]
    assert attribute(messages, "gap") == [None, "7-199"]


async def test_drop_oldest_spares_messages_in_flight_and_charges_the_right_source(make_box):
    box = make_box(capacity=3, on_full="drop_oldest")
    backlog = box.outbox.backlog("mqtt")
    await box.put(b"in flight", b"old", b"newer", source="b")
    (in_flight,) = backlog.take(1)
    backlog.lend(in_flight)
    await box.put(b"new")
    backlog.settle(in_flight, accepted=True)
    assert sorted(payloads(box.take())) == [b"new", b"newer"]
    assert [box.cursor(name).dropped for name in "ab"] == [0, 1]


@policies
async def test_a_keyframe_is_owed_after_a_drop_until_one_is_stored(make_box, policy):
    box = make_box(capacity=1, on_full=policy)
    await box.put(b"1")
    await box.put(b"2")
    assert box.cursor().keyframe_owed
    assert not has_room(box)
    await box.put(b"no room", origin="keyframe")
    assert (box.cursor().keyframe_owed, box.cursor().dropped) == (True, 1)
    box.take()
    assert has_room(box)
    await box.put(b"keyframe", origin="keyframe")
    assert not box.cursor().keyframe_owed


async def test_changes_wait_for_room(make_box):
    box = make_box(capacity=1, offer_timeout="1h")
    await box.put(b"1")
    second = asyncio.create_task(box.put(b"2"))
    assert await is_waiting(second)
    box.take()
    await second
    assert payloads(box.take()) == [b"2"]


@policies
async def test_a_poll_waits_and_is_never_dropped(make_box, policy):
    box = make_box(POLLED, capacity=2, on_full=policy)
    await box.put(b"changes", source="b")
    poll = asyncio.create_task(box.put(b"1", b"2", b"3", b"4", b"5", origin="poll"))
    taken = []
    while await is_waiting(poll):
        assert len(box.outbox) == 2
        taken += box.take(1)
    assert sorted(payloads(taken + box.take())) == [b"1", b"2", b"3", b"4", b"5", b"changes"]


async def test_a_keyframe_whose_first_part_is_evicted_is_still_owed(make_box):
    box = make_box(capacity=4, offer_timeout="1h")
    keyframe = asyncio.create_task(box.put(*[b"part"] * 6, origin="keyframe"))
    assert await is_waiting(keyframe)
    await box.put(b"other", source="b")
    while await is_waiting(keyframe):
        box.take()
    assert (box.cursor().dropped, box.cursor().keyframe_owed) == (1, True)


async def test_a_batch_larger_than_the_outbox_goes_through_in_parts(make_box):
    box = make_box(capacity=2, offer_timeout="1h")
    batch = asyncio.create_task(box.put(b"1", b"2", b"3", b"4", b"5"))
    taken = []
    while await is_waiting(batch):
        assert box.position() is None  # or a kill would lose the rest
        taken += box.take()
    assert payloads(taken + box.take()) == [b"1", b"2", b"3", b"4", b"5"]


@policies
@pytest.mark.parametrize("origin", ["live", "poll", "keyframe"])
async def test_a_message_that_can_never_fit_costs_only_itself(make_box, policy, origin):
    box = make_box(max_size="64KiB", on_full=policy)
    await box.put(b"before")
    await box.put(100_000, b"beside", origin=origin)
    messages = box.take()
    assert payloads(messages) == [b"before", b"beside"]
    assert attribute(messages, "gap") == [None, "200-299"]
    assert box.cursor().keyframe_owed == (origin == "live")  # such a keyframe is not tried for ever


async def test_drop_oldest_makes_no_more_room_than_a_large_batch_needs(make_box):
    box = make_box(max_size="1MiB", on_full="drop_oldest")
    while not box.status.outbox.full:
        await box.put(1000)
    before = len(box.outbox)
    await box.put(*[1000] * 50)
    assert len(box.outbox) > before * 0.7


@pytest.mark.parametrize("bound", [{"capacity": 16}, {"max_size": "256KiB"}])
async def test_a_crowded_out_source_is_asked_for_a_keyframe_only_once_there_is_room(make_box, bound):
    box = make_box(**bound)
    box.deny("a")
    for _ in range(20):
        await box.put(*[4000] * 4)
    await box.outbox.tidy()
    assert not has_room(box)
    box.allow_all()
    box.take()
    await box.outbox.tidy()
    assert has_room(box)


@policies
@pytest.mark.parametrize("size", [1, 2000])
async def test_an_outbox_stays_full_whatever_its_pages_waste(make_box, policy, size):
    box = make_box(max_size="1MiB", on_full=policy)
    while not box.status.outbox.full:
        await box.put(size)
    await box.outbox.tidy()
    assert box.status.outbox.full
    assert not has_room(box)


async def test_the_outbox_is_no_longer_full_once_the_stream_that_lacked_room_is_removed(make_box):
    box = make_box(capacity=1)
    await box.put(b"1", b"2")
    assert box.status.outbox.full
    box.writers.close("a", "")
    assert not box.status.outbox.full
    assert payloads(box.take()) == [b"1"]
