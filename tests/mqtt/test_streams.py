"""Several streams on their way to the brokers."""

import asyncio

from opcua2mqtt.config import MqttConfig
from opcua2mqtt.mqtt.publisher import Publisher
from opcua2mqtt.status import BrokerStatus
from tests.mqtt.scripted import IGNORE, ScriptedBroker, numbers
from tests.outbox.box import group, source, stream


def denying(topic):
    return lambda published: 0x87 if published.topic == topic else 0


async def test_a_flood_does_not_put_a_quiet_stream_behind(uplink):
    async with ScriptedBroker(b"\x21\x00\x14", lambda published: IGNORE if published.topic == "a" else 0) as broker:
        await uplink.put(*[b'{"n": 0, "ts_us": 1}'] * 20_000)
        uplink.connect(broker.url)
        await uplink.until(lambda: len(broker.published) == 3 + 20)  # the status, and Receive Maximum
        await uplink.send({"n": 1}, source="b")
        broker.answer = lambda _: 0
        for published in broker.published[3:]:
            broker.acknowledge(published)
        await uplink.until(lambda: broker.on("b"))
        assert [one.topic for one in broker.published].index("b") < 3 + 3 * 20


async def test_a_denied_topic_that_two_streams_share_is_released_for_both(uplink):
    backlog = uplink.outbox.backlog("mqtt")
    async with ScriptedBroker(answer=denying("shared")) as broker:
        uplink.connect(broker.url)
        for number in range(20):
            await uplink.send({"n": number}, source="ab"[number % 2], topic="shared")
            await uplink.until(lambda: not backlog.has_unread)
        await uplink.until(lambda: backlog.denied == {"shared"})
        broker.answer = lambda _: 0
        await uplink.drained()
        arrived = numbers(broker.on("shared"))
        assert [[number for number in arrived if number % 2 == rest] for rest in (0, 1)] == [
            list(range(0, 20, 2)),
            list(range(1, 20, 2)),
        ]
        assert backlog.denied == set()


async def test_a_denied_topic_whose_messages_are_evicted_is_still_tried_and_released(uplink):
    uplink.config |= {"capacity": 10, "on_full": "drop_oldest", "offer_timeout": "1s"}
    uplink.reopen()
    async with ScriptedBroker(answer=denying("a")) as broker:
        uplink.connect(broker.url)
        for number in range(30):
            await uplink.send({"n": number})
            await uplink.send({"n": number}, source="b")
            await uplink.until(lambda number=number: len(broker.on("b")) > number)
        broker.answer = lambda _: 0
        await uplink.drained()
        assert numbers(broker.on("b")) == list(range(30))
        assert numbers(broker.on("a"))[-8:] == list(range(22, 30))
        assert uplink.broker.denied == {}


async def test_a_broker_that_is_away_holds_up_no_other_and_catches_up(uplink):
    uplink.sources = [source("a", group(stream("a"), stream("a", broker="cloud")))]
    uplink.reopen()
    async with ScriptedBroker() as broker, ScriptedBroker(admit=lambda _: 0x88) as cloud:
        uplink.connect(broker.url)
        status = BrokerStatus(key="brokers.cloud", client_id="bridge")
        publisher = Publisher(MqttConfig(url=cloud.url), uplink.outbox.backlog("cloud"), status, uplink.status.sources)
        uplink.tasks.append(asyncio.create_task(publisher.run()))
        for number in range(50):
            await uplink.send({"n": number})
        await uplink.until(lambda: uplink.outbox.waiting() == {"cloud": 50})
        cloud.admit = lambda _: 0
        await uplink.drained()
        assert numbers(broker.on("a")) == numbers(cloud.on("a")) == list(range(50))
