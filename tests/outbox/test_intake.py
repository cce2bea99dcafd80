"""Who waits and what is dropped, and how the stream accounts for it."""

import asyncio

import pytest

from opcua2mqtt.outbox.store import Store
from tests.outbox.box import attribute, payloads

policies = pytest.mark.parametrize("policy", ["drop_newest", "drop_oldest"])


async def is_waiting(task):
    await asyncio.sleep(0.02)
    return not task.done()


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
    assert box.outbox.cursor("a").marks == {"offer": last}


async def test_only_an_accepted_message_leaves(make_box):
    box = make_box()
    await box.put(b"1")
    (message,), _ = box.outbox.read(0, 10)
    box.outbox.lend(message)
    assert box.outbox.read(0, 10)[0] == []
    box.outbox.settle(message, accepted=False)
    assert box.take() == [message]
    assert len(box.outbox) == 0


async def test_drop_newest(make_box):
    box = make_box(capacity=2)
    for payload in (b"1", b"2", b"3", b"4"):
        await box.put(payload)
    assert box.status.outbox.full
    assert box.outbox.cursor("a").marks == {"offer": 4}  # a dropped response is not fetched again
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
    box.outbox.edit_cursor("a").declare(7)
    for payload in (b"1", b"2", b"3"):
        await box.put(payload)
    messages = box.take()
    assert payloads(messages) == [b"2", b"3"]
    assert attribute(messages, "seq") == ["2", "3"]
    assert attribute(messages, "dropped") == [None, "1"]
    assert attribute(messages, "gap") == [None, "7-199"]


async def test_drop_oldest_spares_polls_and_messages_in_flight_and_charges_the_right_source(make_box):
    box = make_box(capacity=3, on_full="drop_oldest")
    await box.put(b"poll", source="b", kind="poll")
    await box.put(b"in flight", b"old", source="b")
    in_flight = box.outbox.read(0, 3)[0][1]
    box.outbox.lend(in_flight)
    await box.put(b"new")
    box.outbox.settle(in_flight, accepted=False)
    assert payloads(box.take()) == [b"poll", b"in flight", b"new"]
    assert [box.outbox.cursor(source).dropped for source in "ab"] == [0, 1]


@policies
async def test_a_keyframe_is_owed_after_a_drop_until_one_is_stored(make_box, policy):
    box = make_box(capacity=1, on_full=policy)
    await box.put(b"1")
    await box.put(b"2")
    assert box.outbox.cursor("a").stale
    assert not box.outbox.takes_keyframe("a")
    await box.put(b"no room", kind="keyframe")
    assert (box.outbox.cursor("a").stale, box.outbox.cursor("a").dropped) == (True, 1)
    box.take()
    assert box.outbox.takes_keyframe("a")
    await box.put(b"keyframe", kind="keyframe")
    assert not box.outbox.cursor("a").stale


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
    box = make_box(capacity=2, on_full=policy)
    await box.put(b"changes", source="b")
    poll = asyncio.create_task(box.put(b"1", b"2", b"3", b"4", b"5", kind="poll"))
    taken = []
    while await is_waiting(poll):
        assert len(box.outbox) == 2
        taken += box.take(1)
    assert payloads(taken + box.take()) == [b"changes", b"1", b"2", b"3", b"4", b"5"]


async def test_a_batch_larger_than_the_outbox_goes_through_in_parts(make_box):
    box = make_box(capacity=2, offer_timeout="1h")
    batch = asyncio.create_task(box.put(b"1", b"2", b"3", b"4", b"5"))
    taken = []
    while await is_waiting(batch):
        assert box.outbox.cursor("a").marks == {}  # or a kill would lose the rest
        taken += box.take()
    assert payloads(taken + box.take()) == [b"1", b"2", b"3", b"4", b"5"]


@policies
@pytest.mark.parametrize("kind", ["changes", "poll", "keyframe"])
async def test_a_message_that_can_never_fit_costs_only_itself(make_box, policy, kind):
    box = make_box(max_size="64KiB", on_full=policy)
    await box.put(b"before")
    await box.put(100_000, b"beside", kind=kind)
    messages = box.take()
    assert payloads(messages) == [b"before", b"beside"]
    assert attribute(messages, "gap") == [None, "200-299"]
    assert box.outbox.cursor("a").stale == (kind == "changes")  # such a keyframe is not tried for ever


async def test_drop_oldest_makes_no_more_room_than_a_large_batch_needs(make_box):
    box = make_box(max_size="1MiB", on_full="drop_oldest")
    while not box.status.outbox.full:
        await box.put(1000)
    before = len(box.outbox)
    await box.put(*[1000] * 50)
    assert len(box.outbox) > before * 0.7


@policies
@pytest.mark.parametrize("bound", [{"capacity": 16}, {"max_size": "256KiB"}])
async def test_a_denied_topic_cannot_take_all_the_room(make_box, policy, bound):
    box = make_box(on_full=policy, **bound)
    box.status.broker.denied["a"] = "Not authorized"
    for _ in range(300):
        await box.put(1000)
    dropped = box.outbox.cursor("a").dropped
    await box.put(1000, source="b")
    assert box.outbox.cursor("a").dropped == dropped > 0
    assert [message.source for message in box.take()][-2:] == ["a", "b"]


@policies
@pytest.mark.parametrize("bound", [{"capacity": 16}, {"max_size": "256KiB"}])
async def test_responses_of_many_messages_get_past_a_denied_topic(make_box, policy, bound):
    box = make_box(on_full=policy, offer_timeout="1m", **bound)
    box.status.broker.denied["a"] = "Not authorized"
    async with asyncio.timeout(20):
        for _ in range(20):
            await box.put(*[4000] * 4)
        dropped, delivered = box.outbox.cursor("a").dropped, 0
        response = asyncio.create_task(box.put(*[4000] * 12, source="b"))  # more than the room that is left
        while delivered < 12:
            await asyncio.sleep(0.001)
            for message in box.outbox.read(0, 100)[0]:
                box.outbox.lend(message)
                box.outbox.settle(message, accepted=message.topic == "b")
                delivered += message.topic == "b"
        await response
    assert box.outbox.cursor("a").dropped == dropped > 0
    assert box.outbox.cursor("b").dropped == 0


@pytest.mark.parametrize("bound", [{"capacity": 16}, {"max_size": "256KiB"}])
async def test_a_crowded_out_source_is_asked_for_a_keyframe_only_once_there_is_room(make_box, bound):
    box = make_box(**bound)
    box.status.broker.denied["a"] = "Not authorized"
    for _ in range(20):
        await box.put(*[4000] * 4)
    await box.outbox.tidy()
    assert not box.outbox.takes_keyframe("a")
    box.take()
    await box.outbox.tidy()
    assert box.outbox.takes_keyframe("a")


async def test_an_outbox_full_of_polls_is_searched_once_for_something_to_drop(make_box, monkeypatch):
    box = make_box(capacity=3, on_full="drop_oldest")
    await box.put(b"1", b"2", b"3", kind="poll", source="b")
    searched_after, droppable = [], Store.droppable
    monkeypatch.setattr(
        Store, "droppable", lambda store, after: searched_after.append(after) or droppable(store, after)
    )
    await box.put(b"4")
    await box.put(b"5")
    assert searched_after == [0, 3]
    box.take(1)
    await box.put(b"6")
    await box.put(b"7")
    assert payloads(box.take()) == [b"2", b"3", b"7"]


async def test_a_poll_on_a_denied_topic_waits_and_leaves_room(make_box):
    box = make_box(capacity=8)
    box.status.broker.denied["a"] = "Not authorized"
    for _ in range(7):
        await box.put(b"poll", kind="poll")
    poll = asyncio.create_task(box.put(b"poll", kind="poll"))
    assert await is_waiting(poll)
    await box.put(b"other", source="b")
    box.status.broker.denied.clear()
    assert payloads(box.take())[-1] == b"other"
    await poll
