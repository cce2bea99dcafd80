"""A broker's `status_prefix`, `max_rate`, `max_packet_size` and `tls.alpn`."""

import asyncio
import time
from bisect import bisect_left

import pytest
from pydantic import ValidationError

from opcua2mqtt.config import MqttConfig, config_from_data
from opcua2mqtt.mqtt.publisher import Publisher
from opcua2mqtt.mqtt.rate import RateLimit
from opcua2mqtt.status import BrokerStatus
from tests.mqtt.scripted import ScriptedBroker


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("status_prefix", "plant/{client_id}/bridge", "plant/{client_id}/bridge"),
        ("status_prefix", "Off", None),
        ("status_prefix", "false", None),
        ("max_rate", "100", 100),
        ("max_rate", "0.5", 0.5),
        ("max_rate", "unlimited", None),
        ("max_packet_size", "128KiB", 131_072),
        ("max_packet_size", "1000", 1000),
    ],
)
def test_values_from_the_file_and_the_environment(tmp_path, key, text, value):
    plc = {"endpoint": "opc.tcp://192.0.2.10:4840", "nodes": ["i=2258"]}
    plc |= {"security_policy": "none", "security_mode": "none"}
    data = {"sources": [{"id": "press", "config": plc}]}
    assert getattr(config_from_data(data | {"mqtt": {key: text}}, tmp_path, {}).mqtt, key) == value
    assert getattr(config_from_data(data, tmp_path, {f"OPCUA2MQTT_MQTT__{key.upper()}": text}).mqtt, key) == value


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"status_prefix": "a/#"}, "may not hold '#'"),
        ({"status_prefix": "$SYS/a"}, "may not begin with"),
        ({"status_prefix": "a/{source}"}, "other than {client_id}"),
        ({"status_prefix": "a/"}, "may not end with"),
        ({"status_prefix": " "}, "1 to 1024 characters"),
        ({"status_prefix": "on"}, "the beginning of a topic"),
        ({"max_rate": "0"}, "messages a second"),
        ({"max_rate": "nan"}, "messages a second"),
        ({"max_rate": "100/s"}, "messages a second"),
        ({"max_packet_size": "128"}, "from 512B"),
        ({"max_packet_size": "1GiB"}, "to 256MiB"),
        ({"max_packet_size": "large"}, "a size with a unit"),
        ({"url": "mqtts://b", "tls": {"alpn": "mqtt,h2"}}, "one protocol name"),
        ({"url": "mqtts://b", "tls": {"alpn": ""}}, "one protocol name"),
        ({"url": "mqtt://b", "tls": {"alpn": "mqtt"}}, "not used with a plain URL"),
    ],
)
def test_bad_values_are_refused_with_their_cause(keys, problem):
    with pytest.raises(ValidationError) as caught:
        MqttConfig(**keys)
    assert problem in str(caught.value)


@pytest.mark.parametrize(
    ("prefix", "will", "topics"),
    [
        ("p/{client_id}", "p/bridge/status", {"a", "p/bridge/status", "p/bridge/sources/a", "p/bridge/sources/b"}),
        ("off", None, {"a"}),
    ],
)
async def test_the_status_topics_and_the_will_follow_the_prefix(uplink, prefix, will, topics):
    async with ScriptedBroker() as broker:
        uplink.connect(broker.url, status_prefix=prefix)
        await uplink.send({"n": 1})
        await uplink.drained()
        await uplink.stop()
        assert {one.topic for one in broker.published} == topics
        assert [connect.will_topic for connect in broker.connects] == [will]
        assert uplink.broker.will_refusal is None


@pytest.mark.parametrize("rate", [1, 7, 100, 5000])
def test_no_second_has_more_than_the_rate_and_little_is_wasted(advance, rate):
    limit = RateLimit(rate)
    times = []
    for step in range(10_000):
        advance(5 if step == 5000 else 1 / 1000)  # a pause earns no burst
        limit.spend(count := limit.available())
        times += [time.monotonic()] * count
    assert max(bisect_left(times, start + 0.9999) - place for place, start in enumerate(times)) <= rate
    assert len(times) >= 0.95 * 10 * rate


@pytest.mark.parametrize("qos", [0, 1])
async def test_max_rate_counts_the_backlog_its_parts_and_the_status(uplink, qos):
    async with ScriptedBroker() as broker:
        for _ in range(5):
            await uplink.send({f"tag{i}": "x" * 200 for i in range(4)}, qos=qos)
        began = time.monotonic()
        uplink.connect(broker.url, max_rate=40, max_packet_size=512)
        await uplink.drained()
        assert len(broker.published) == 3 + 5 * 4
        assert all(one.size <= 512 for one in broker.published)
        assert all(one.at - began >= place / 40 for place, one in enumerate(broker.published))


async def test_a_status_that_keeps_changing_leaves_the_rate_to_the_readings(uplink):
    source = uplink.status.sources["a"]
    async with ScriptedBroker() as broker:
        for number in range(40):
            await uplink.send({"n": number})
        began = time.monotonic()
        uplink.connect(broker.url, max_rate=50)
        uplink.publisher.status_topics.watch(source)

        def has_most_readings():
            source.changed()
            return sum(one.topic == "a" for one in broker.published) >= 30

        await uplink.until(has_most_readings)
        changes = sum(one.topic.endswith("sources/a") for one in broker.published)
        assert 2 <= changes <= 2 + 5 * (time.monotonic() - began)


async def test_max_packet_size_spares_the_hang_ups_that_would_teach_it(rig, uplink):
    broker = rig.broker(config=["max_packet_size 1000"])
    uplink.connect(broker.url, protocol="3.1.1", max_packet_size=1000)
    await uplink.send({f"tag{i}": i for i in range(300)})
    await uplink.drained()
    assert uplink.broker.reconnects == uplink.cursor("a").dropped == 0


async def test_two_brokers_each_hear_of_a_sources_change(uplink):
    source = uplink.status.sources["a"]
    async with ScriptedBroker() as first, ScriptedBroker() as second:
        uplink.connect(first.url)
        status = BrokerStatus(key="brokers.cloud", client_id="bridge")
        other = Publisher(MqttConfig(url=second.url), uplink.outbox.backlog("cloud"), status, uplink.status.sources)
        uplink.tasks.append(asyncio.create_task(other.run()))
        for publisher in (uplink.publisher, other):
            publisher.status_topics.watch(source)
        await uplink.until(lambda: first.accepted and second.accepted)
        source.enter("streaming")
        await uplink.until(lambda: all(b"streaming" in broker.accepted[-1].rest for broker in (first, second)))
        await uplink.stop()
