"""Streams do not harm each other in the outbox."""

import asyncio
import time

import pytest

from opcua2mqtt.outbox.store import Store
from tests.outbox.box import attribute, group, is_waiting, of, payloads, source, spans, stream
from tests.support.waiting import TIMEOUT

policies = pytest.mark.parametrize("policy", ["drop_newest", "drop_oldest"])
bounds = pytest.mark.parametrize("bound", [{"capacity": 16}, {"max_size": "256KiB"}])
TWO_BROKERS = stream("a"), stream("a", broker="cloud")


@policies
@pytest.mark.parametrize("response", [[5000], [100] * 50], ids=["grouped", "record"])
async def test_a_noisy_stream_that_fills_the_outbox_costs_a_quiet_one_nothing(make_box, policy, response):
    box = make_box(max_size="1MiB", on_full=policy)
    for number in range(400):
        await box.put(*response)
        await box.put(b"%d" % number, source="b")
    quiet = of("b", box.take())
    assert payloads(quiet) == [b"%d" % number for number in range(400)]
    assert set(attribute(quiet, "gap") + attribute(quiet, "dropped")) == {None}
    assert box.status.sources["a"].dropped_messages > 100
    assert box.status.sources["b"].groups[""].dropping is None


@policies
async def test_a_noisy_stream_that_is_all_in_flight_to_a_silent_broker_gives_way_too(make_box, policy):
    box = make_box(capacity=8, on_full=policy)
    backlog = box.outbox.backlog("mqtt")
    await box.put(*[b"noise"] * 8)
    in_flight = backlog.take(8)
    for message in in_flight:
        backlog.lend(message)
    await box.put(b"quiet", source="b")
    for message in in_flight:
        backlog.settle(message, accepted=True)
    assert (payloads(box.take()), len(box.outbox)) == ([b"quiet"], 0)
    assert [box.cursor(name).dropped for name in "ab"] == [1, 0]


@policies
async def test_two_noisy_streams_end_with_equal_shares(make_box, policy):
    box = make_box(capacity=20, on_full=policy)
    for name in "ab":
        for _ in range(40):
            await box.put(b"noise", source=name)
    taken = box.take()
    assert [len(of(name, taken)) for name in "ab"] == [10, 10]


@policies
async def test_polls_give_way_with_their_newest_and_declare_it(make_box, policy):
    box = make_box([source("a", mode="poll"), source("b")], capacity=4, on_full=policy)
    for payload in (b"1", b"2", b"3", b"4"):
        await box.put(payload, origin="poll")
    await box.put(b"other", source="b")
    assert sorted(payloads(box.take())) == [b"1", b"2", b"3", b"other"]
    await box.put(b"5", origin="poll")
    assert spans(box.take()) == [(400, 499)]


async def test_what_a_closed_group_loses_is_declared_when_it_returns(make_box):
    box = make_box(capacity=4)
    for payload in (b"1", b"2", b"3", b"4"):
        await box.put(payload)
    box.writers.close("a", "")
    await box.put(b"other", source="b")
    assert not box.status.outbox.full
    box.reopen()
    box.take()
    await box.put(b"5")
    message = box.take()
    assert (attribute(message, "dropped"), spans(message)) == (["1"], [(400, 499)])


@pytest.mark.parametrize("room", [1, 10, 1000])
async def test_a_quiet_stream_is_not_read_behind_anothers_backlog(make_box, room):
    box = make_box()
    for _ in range(3):
        await box.put(*[b"noise"] * 1000)
    box.take(room)
    await box.put(b"quiet", source="b")
    assert b"quiet" in payloads(box.take(room) + box.take(room))


@policies
@bounds
async def test_responses_of_many_messages_get_past_a_denied_topic(make_box, policy, bound):
    box = make_box(on_full=policy, offer_timeout="50ms", **bound)
    box.deny("a")
    for _ in range(20):
        await box.put(*[4000] * 4)
    delivered = []
    response = asyncio.create_task(box.put(*[4000] * 12, source="b"))  # more than the room that is left
    async with asyncio.timeout(TIMEOUT):
        while len(delivered) < 12:
            await asyncio.sleep(0)
            delivered += box.take()
    await response
    assert box.cursor("a").dropped > 0
    assert box.cursor("b").dropped == 0


@policies
async def test_a_denied_topic_costs_no_healthy_one_a_message_and_little_work(make_box, monkeypatch, policy):
    """`a` has one denied topic beside a healthy one. `b` has a backlog for a broker that is away."""
    box = make_box([source("a"), source("b", group(stream("b", broker="cloud")))], max_size="1MiB", on_full=policy)
    for _ in range(300):
        await box.put(300, source="b")
    box.deny("denied")
    reads = []
    read = Store._row
    monkeypatch.setattr(Store, "_row", lambda *arguments: reads.append(1) or read(*arguments))
    backlog = box.outbox.backlog("mqtt")
    healthy = []
    for number in range(1000):
        reads.clear()
        await box.put(1500, b"%d" % number, topic=["denied", "healthy"])
        assert len(reads) < 70
        for message in backlog.take(10):
            if message.topic == "healthy":
                backlog.lend(message)
                backlog.settle(message, accepted=True)
                healthy.append(int(message.payload))
    assert healthy == list(range(1000))
    assert box.cursor("a").dropped > 300
    assert len(box.take(broker="cloud")) == 300


async def test_a_search_for_denied_topics_in_a_long_backlog_ends(make_box, monkeypatch):
    box = make_box(capacity=30_000, on_full="drop_oldest")
    for _ in range(30):
        await box.put(*[b"small"] * 1000)
    box.deny("another stream's topic")
    reads = []
    read = Store._row
    monkeypatch.setattr(Store, "_row", lambda *arguments: reads.append(1) or read(*arguments))
    await box.put(b"one more")
    assert len(reads) < 20
    assert box.cursor().dropped == 1


async def test_a_poll_on_a_denied_topic_waits_and_leaves_room(make_box):
    box = make_box([source("a", mode="poll"), source("b")], capacity=8)
    box.deny("a")
    for _ in range(8):
        await box.put(b"poll", origin="poll")
    poll = asyncio.create_task(box.put(b"poll", origin="poll"))
    assert await is_waiting(poll)
    await box.put(b"other", source="b")
    assert payloads(box.take()) == [b"other"]
    box.allow_all()
    box.take()
    await poll


@policies
@pytest.mark.parametrize(("mode", "origin"), [("subscribe", "live"), ("poll", "poll")])
async def test_one_broker_that_is_away_costs_the_other_nothing(make_box, policy, mode, origin):
    sources = [source("a", group(*TWO_BROKERS, mode=mode))]
    box = make_box(sources, max_size="256KiB", on_full=policy, offer_timeout="100ms")
    taken = []
    began = time.monotonic()
    for number in range(300):
        await box.put(b"%d " % number + bytes(2000), origin=origin)
        taken += box.take()
    assert time.monotonic() - began < 10  # a wait for each commit would take over 20 s
    assert [int(payload.split()[0]) for payload in payloads(taken)] == list(range(300))
    assert set(attribute(taken, "gap") + attribute(taken, "dropped")) == {None}
    healthy, away = box.status.sources["a"].groups[""].streams
    assert (healthy.dropping, away.dropping) == (None, "the outbox has no room")
    assert box.outbox.waiting() == {"cloud": 300 - away.dropped_messages}


async def test_two_streams_that_fit_only_in_turn_both_get_through(make_box):
    box = make_box([source("a", group(*TWO_BROKERS))], capacity=4, offer_timeout="1h")
    commit = asyncio.create_task(box.put(b"1", b"2", b"3", b"4"))
    taken = []
    while await is_waiting(commit):
        taken += box.take() + box.take(broker="cloud")
    assert len(taken + box.take() + box.take(broker="cloud")) == 8
    assert box.status.sources["a"].dropped_messages == 0
