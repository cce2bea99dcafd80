"""The publisher against brokers that misbehave."""

import asyncio

import pytest

from tests.mqtt.scripted import HANG_UP, IGNORE, ScriptedBroker, numbers


async def test_receive_maximum_is_used_and_not_exceeded(uplink):
    async with ScriptedBroker(b"\x21\x00\x03", lambda published: IGNORE if published.topic == "a" else 0) as broker:
        for number in range(9):
            await uplink.send({"n": number})
        uplink.connect(broker.url)
        for answered in range(9):
            sent = min(answered + 3, 9)
            await uplink.until(lambda: len(broker.published) >= 3 + sent)  # noqa: B023
            await asyncio.sleep(0.02)
            assert len(broker.published) == 3 + sent  # three are status messages
            assert len(uplink.outbox) == 9 - answered
            broker.acknowledge(broker.published[3 + answered])
            await uplink.until(lambda: len(uplink.outbox) == 8 - answered)  # noqa: B023


@pytest.mark.parametrize("qos", [1, 2])
async def test_a_passing_denial_loses_nothing(uplink, qos):
    refusals = iter([0, 0, 0, 0, 0x97, 0, 0x97, 0x80])
    async with ScriptedBroker(answer=lambda published: next(refusals, 0x10)) as broker:
        for number in range(10):
            await uplink.send({"n": number}, qos=qos)
        uplink.connect(broker.url)
        await uplink.drained()
        assert numbers(broker.on("a")) == [0, 2, 5, 6, 7, 8, 9, 1, 3, 4]
        assert uplink.broker.denied == {}


async def test_many_denied_topics_recover_each_in_order(uplink):
    async with ScriptedBroker(b"\x21\x00\x05", lambda published: 0x87 * published.topic.startswith("t")) as broker:
        uplink.connect(broker.url)
        for number in range(1000):
            await uplink.send({"n": number}, topic=f"t{number % 200}")
        await uplink.send({"n": 0}, topic="free")
        await uplink.until(lambda: broker.on("free") and len(uplink.broker.denied) == 200)
        broker.answer = lambda published: 0
        await uplink.drained()
        assert all(numbers(broker.on(f"t{topic}")) == list(range(topic, 1000, 200)) for topic in range(200))


@pytest.mark.parametrize("refusal", [HANG_UP, IGNORE])
async def test_a_topic_that_is_refused_without_a_word_costs_no_value_and_holds_up_no_other(uplink, refusal):
    async with ScriptedBroker(answer=lambda published: refusal if published.topic == "a" else 0) as broker:
        uplink.connect(broker.url, protocol="3.1.1", keepalive=1)
        await uplink.send({"n": 0, "large": "x" * 2000} if refusal == HANG_UP else {"n": 0})
        await uplink.send({"n": 0}, source="b")
        # Until it has been tried without its large value, which shows that size is not the trouble.
        await uplink.until(lambda: any(one.topic == "a" and one.size < 500 for one in broker.published))
        await uplink.until(lambda: "a" in uplink.broker.denied)
        for number in range(1, 20):
            await uplink.send({"n": number}, source="b")
            await asyncio.sleep(0.02)
        await uplink.until(lambda: len(uplink.outbox) == 1)
        assert list(dict.fromkeys(numbers(broker.on("b")))) == list(range(20))

        broker.answer = lambda published: 0
        await uplink.drained()
        assert uplink.cursor("a").dropped == 0


async def test_a_broker_that_hangs_up_on_our_status_still_gets_the_readings(uplink):
    async with ScriptedBroker(answer=lambda published: 0 if published.topic == "a" else HANG_UP) as broker:
        uplink.connect(broker.url)
        await uplink.send({"n": 1})
        await uplink.drained()
        assert numbers(broker.on("a")) == [1]


async def test_a_message_that_fits_no_packet_is_counted_and_passed(uplink):
    async with ScriptedBroker(b"\x27\x00\x00\x00\xc8") as broker:
        uplink.connect(broker.url)
        await uplink.send({"n": 1}, topic="long" * 100)
        await uplink.send({"n": 2})
        await uplink.drained()
        assert numbers(broker.on("a")) == [2]
        assert uplink.cursor("a").dropped == 1


@pytest.mark.parametrize(("protocol", "qos"), [("5", 1), ("5", 2), ("3.1.1", 2)])
async def test_one_unanswered_message_among_answered_ones_is_sent_again(uplink, protocol, qos):
    answers = iter([0, 0, 0, 0, IGNORE])
    async with ScriptedBroker(answer=lambda _: next(answers, 0)) as broker:
        uplink.connect(broker.url, protocol=protocol, keepalive=1)
        for number in range(4):
            await uplink.send({"n": number}, qos=qos, retain=True)
        await uplink.drained()
        assert numbers(broker.on("a")) == [0, 2, 3, 1]
        assert [one.retain for one in broker.on("a")] == [True, True, True, False]
        assert (broker.connections, uplink.broker.denied) == (1, {})


async def test_unanswered_messages_that_use_up_receive_maximum_lead_to_a_new_connection(uplink):
    def answer(published):
        return IGNORE if published.topic == "a" and broker.connections == 1 else 0

    async with ScriptedBroker(b"\x21\x00\x02", answer) as broker:
        uplink.connect(broker.url, keepalive=1)
        for number in range(5):
            await uplink.send({"n": number})
        await uplink.drained()
        assert numbers(broker.on("a")) == list(range(5))


@pytest.mark.parametrize("refusal", [0x97, IGNORE])
async def test_a_status_that_is_throttled_or_unanswered_is_repeated(uplink, refusal):
    answers = iter([refusal] * 3)
    async with ScriptedBroker(answer=lambda _: next(answers, 0)) as broker:
        uplink.connect(broker.url, keepalive=1)
        await uplink.until(lambda: len(broker.accepted) == 3)
        assert [one.topic.rpartition("/")[2] for one in broker.accepted] == ["a", "b", "status"]
        assert broker.connections == 1


async def test_the_repeat_of_a_status_gives_the_newest_state(uplink):
    source = uplink.status.sources["a"]
    async with ScriptedBroker(answer=lambda _: 0x97) as broker:
        uplink.connect(broker.url)
        uplink.publisher.status_topics.watch(source)
        await uplink.until(lambda: len(broker.published) >= 3)
        source.enter("streaming")
        await uplink.until(lambda: any(b"streaming" in one.rest for one in broker.published))
        broker.answer = lambda _: 0
        (report,) = await uplink.until(lambda: broker.on("opcua2mqtt/bridge/sources/a"))
        assert b"streaming" in report.rest


@pytest.mark.parametrize(("answer", "wills"), [(0, 0), (0x97, 1)])
async def test_the_will_stands_in_for_an_offline_that_is_not_accepted(uplink, answer, wills):
    async with ScriptedBroker(answer=lambda published: answer if b"offline" in published.rest else 0) as broker:
        uplink.connect(broker.url)
        await uplink.until(lambda: len(broker.accepted) == 3)
        await uplink.stop()
        await uplink.until(broker.writer.is_closing)
        assert len(broker.wills_fired) == wills
