"""Brokers that refuse a topic by hanging up."""

import asyncio

import pytest

from opcua2mqtt.model import Stored
from opcua2mqtt.mqtt.hang_ups import Trials
from tests.mqtt.scripted import HANG_UP, ScriptedBroker, numbers


def denying(prefix, refusal=HANG_UP):
    return lambda published: refusal if published.topic.startswith(prefix) else 0


def arrived(broker, prefix):
    return {(one.topic, *numbers([one])) for one in broker.accepted if one.topic.startswith(prefix)}


def message(topic, source="a"):
    return Stored(1, 1, 1, False, False, 0, topic, b"{}", {"opcua.source": source}, {}, 1, None)


@pytest.mark.parametrize(
    ("protocol", "refusal", "qos"),
    [("3.1.1", HANG_UP, 0), ("3.1.1", HANG_UP, 1), ("3.1.1", HANG_UP, 2), ("5", 0x87, 1)],
)
async def test_hundreds_of_denied_topics_hold_up_neither_their_source_nor_another(uplink, protocol, refusal, qos):
    async with ScriptedBroker(answer=denying("a/secret", refusal)) as broker:
        broker.hangs_up_after_refusal = True
        for number in range(600):
            await uplink.send({"n": number}, topic=f"a/secret/{number % 300}", qos=qos)
            if number % 10 == 0:
                await uplink.send({"n": number}, topic=f"a/open/{number % 300}", qos=qos)
                await uplink.send({"n": number}, topic=f"b/{number % 300}", source="b", qos=qos)
        uplink.connect(broker.url, protocol=protocol)
        await uplink.until(lambda: len(arrived(broker, "a/open")) == len(arrived(broker, "b/")) == 60)
        assert broker.connections < 40
        await uplink.until(lambda: len(uplink.outbox) == 600)
        assert len(uplink.broker.denied) == 300

        broker.answer = lambda published: 0
        await uplink.drained()
        assert all(numbers(broker.on(f"a/secret/{topic}")) == [topic, topic + 300] for topic in range(300))
        assert uplink.broker.denied == {}


async def test_one_denied_topic_that_keeps_changing_costs_few_connections(uplink):
    async with ScriptedBroker(answer=denying("a")) as broker:
        uplink.connect(broker.url, protocol="3.1.1")
        for number in range(100):
            await uplink.send({"n": number, "text": "x" * 1000})
            await uplink.send({"n": number, "text": "x" * 3000}, source="b")
            await asyncio.sleep(0.01)
        await uplink.until(lambda: len(arrived(broker, "b")) == len(uplink.outbox) == 100)
        assert broker.connections < 20
        assert uplink.cursor("a").dropped == uplink.cursor("b").dropped == 0


async def test_rights_that_are_withdrawn_from_many_topics_cost_few_connections(uplink):
    async with ScriptedBroker() as broker:
        uplink.connect(broker.url, protocol="3.1.1")
        for number in range(200):
            await uplink.send({"n": 0}, topic=f"a/{number}")
        await uplink.drained()
        broker.answer = denying("a/")
        for number in range(200):
            await uplink.send({"n": 1}, topic=f"a/{number}")
        await uplink.send({"n": 1}, source="b")
        await uplink.until(lambda: broker.on("b"))
        assert broker.connections < 40


@pytest.mark.parametrize(("topics", "most"), [(1, 9), (300, 16)])
def test_failed_trials_are_few_in_80_seconds_however_many_topics_wait(advance, monkeypatch, topics, most):
    monkeypatch.setattr("random.uniform", lambda least, most: (least + most) / 2)
    trials = Trials()
    trials.failed(message("a/0"), try_smaller=False)
    for number in range(1, topics):
        trials.add_untried(message(f"a/{number}"))
    failed = 0
    for _ in range(800):
        advance(0.1)
        if topic := trials.due():
            trials.failed(message(topic), try_smaller=False)
            failed += 1
    assert 3 <= failed <= most
