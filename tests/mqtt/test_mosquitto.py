"""The publisher against a real Mosquitto with rules and limits."""

import signal

import pytest
from structlog.testing import capture_logs

STATUS = "opcua2mqtt/bridge/status"
MANY = {f"tag{i:03}": i for i in range(300)}
# With 0, some builds of Mosquitto hang up after each refusal.
queue_limits = pytest.mark.parametrize("queue_limit", ["max_queued_messages 10000", "max_queued_messages 0"])


def events(logs, name):
    return [log for log in logs if log["event"] == name]


def merged(messages):
    return {name: value for message in messages for name, value in message.payload.items()}


@queue_limits
async def test_a_denied_topic_waits_while_the_others_go_on(rig, uplink, queue_limit):
    acl = "topic read #\ntopic write b\ntopic write opcua2mqtt/#\n"
    broker = rig.broker(acl=acl, config=[queue_limit])
    subscriber = rig.subscriber(broker)
    uplink.status.sources["a"].state = "streaming"
    with capture_logs() as logs:
        uplink.connect(broker.url)
        for number in range(300):
            await uplink.send({"n": number}, source="a")
            await uplink.send({"n": number}, source="b")
        await uplink.until(lambda: len(set(subscriber.values("b", "n"))) == len(uplink.outbox) == 300)
        assert uplink.broker.denied == {"a": "Not authorized"}
        assert not uplink.status.ready

        (broker.folder / "acl").write_text("topic readwrite #\n")
        broker.send(signal.SIGHUP)
        await uplink.until(lambda: len(subscriber.on("a")) >= 300 and not len(uplink.outbox))
    assert subscriber.values("a", "n") == list(range(300))
    assert uplink.status.ready
    assert [(log["topic"], log["reason"]) for log in events(logs, "broker.denied")] == [("a", "Not authorized")]


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
async def test_a_refused_login_is_logged_once_and_retried(rig, uplink, protocol):
    broker = rig.broker(users={"bridge": "old"})
    with capture_logs() as logs:
        uplink.connect(broker.url, username="bridge", password="new", protocol=protocol)
        await uplink.send({"n": 1})
        await uplink.until(lambda: uplink.broker.reconnects >= 3)
    assert [log["reason"] for log in logs] == ["the broker refused the connection: Not authorized"]
    assert len(uplink.outbox) == 1
    broker.users = {"bridge": "new"}
    broker.restart()
    await uplink.drained()


@pytest.mark.parametrize(
    ("limit", "protocol"),
    [("max_packet_size 1000", "5"), ("message_size_limit 1000", "5"), ("max_packet_size 1000", "3.1.1")],
)
async def test_a_large_message_is_split_and_a_large_value_named(rig, uplink, limit, protocol):
    broker = rig.broker(config=[limit, "max_queued_messages 10000"])
    subscriber = rig.subscriber(broker)
    uplink.connect(broker.url, protocol=protocol)
    with capture_logs() as logs:
        await uplink.send(MANY, attributes={"opcua.bad_status": "tag299=BadSensorFailure"})
        await uplink.send({"small": 1, "huge": "x" * 5000})
        await uplink.drained()  # or the last one could overtake a denied one
        await uplink.send({"last": 1})
        await uplink.drained()
    messages = await uplink.until(lambda: subscriber.values("a", "last") and subscriber.on("a"))

    attributes = [message.payload.pop("_attributes", message.properties) for message in messages]
    assert merged(messages) == MANY | {"small": 1, "huge": None, "last": 1, "ts_us": 1}
    numbers = [a["opcua.seq"] for a in attributes]
    assert numbers == sorted(numbers) or limit.startswith("message")  # that is a denial, and later ones overtake it
    parts = [a["opcua.part"] for a in attributes if a["opcua.seq"] == "1"]
    count = int(parts[-1].partition("/")[2])
    assert parts[-count:] == [f"{i}/{count}" for i in range(1, count + 1)]
    for message, listed in zip(messages, attributes, strict=True):
        assert ("opcua.bad_status" in listed) == ("tag299" in message.payload)
        assert (listed.get("opcua.unsupported") == "huge=TooLarge") == ("huge" in message.payload)
    assert (uplink.status.sources["a"].dropped_values, uplink.cursor("a").dropped) == (1, 1)
    assert [log["name"] for log in events(logs, "value.too_large")] == ["huge"]
    assert uplink.broker.denied == {}


@queue_limits
async def test_a_very_small_message_size_limit(rig, uplink, queue_limit):
    broker = rig.broker(config=["message_size_limit 150", queue_limit])
    subscriber = rig.subscriber(broker)
    uplink.connect(broker.url)
    await uplink.send(MANY)
    await uplink.drained()
    await uplink.until(lambda: merged(subscriber.on("a")) == MANY | {"ts_us": 1})


@pytest.mark.parametrize(("limit", "protocol"), [("message_size_limit 1000", "5"), ("max_packet_size 1000", "3.1.1")])
async def test_a_large_status_is_cut_short_and_blocks_nothing(rig, uplink, limit, protocol):
    broker = rig.broker(config=[limit])
    subscriber = rig.subscriber(broker)
    uplink.status.sources["a"].groups[""].refused = dict.fromkeys(MANY, "BadNodeIdUnknown")
    uplink.connect(broker.url, protocol=protocol)
    await uplink.send({"n": 1})
    await uplink.drained()
    report, *_ = await uplink.until(lambda: subscriber.on("opcua2mqtt/bridge/sources/a"))
    assert (report.payload["refused"], report.payload["refused_count"]) == ({}, 300)


@pytest.mark.parametrize(
    ("limits", "qos", "retain"),
    [([], 2, True), (["max_qos 1"], 1, True), (["max_qos 0"], 0, True), (["retain_available false"], 2, False)],
)
async def test_qos_and_retain_are_what_the_broker_offers_also_for_the_will(rig, uplink, limits, qos, retain):
    broker = rig.broker(config=limits)
    subscriber = rig.subscriber(broker)
    relay = rig.relay(broker)
    uplink.connect(relay.url)
    await uplink.send({"n": 1}, qos=2, retain=True)
    await uplink.drained()
    (message,) = await uplink.until(lambda: subscriber.on("a"))
    assert (message.qos, message.retain, message.content_type) == (qos, retain, "application/json")
    assert uplink.broker.reconnects == 0

    relay.refuse()
    await uplink.until(lambda: subscriber.values(STATUS, "state") == ["online", "offline"])
    assert [message.retain for message in subscriber.on(STATUS)] == [retain, retain]


@pytest.mark.parametrize("qos", [0, 1, 2])
async def test_a_backlog_arrives_in_order(rig, broker, uplink, qos):
    subscriber = rig.subscriber(broker, "a")
    await uplink.put(*[b'{"n":%d}' % number for number in range(1500)], qos=qos)
    uplink.connect(broker.url)
    await uplink.until(lambda: len(subscriber.messages) >= 1500 and not len(uplink.outbox))
    assert subscriber.values("a", "n") == list(range(1500))


async def test_a_list_too_long_for_one_property_goes_on_in_another(rig, broker, uplink):
    subscriber = rig.subscriber(broker, "a")
    listed = ",".join(f"Maß{i}=BadSensorFailure" for i in range(6000))
    uplink.connect(broker.url)
    await uplink.send({"n": 1}, attributes={"opcua.bad_status": listed})
    (message,) = await uplink.until(lambda: subscriber.messages)
    assert message.properties["opcua.bad_status"] == listed
    assert [name for name, _ in message.pairs].count("opcua.bad_status") == 3


@pytest.mark.parametrize("limits", [[], ["max_inflight_messages 1"]])
async def test_qos_2_on_mqtt_3_1_1_loses_nothing_to_the_brokers_unspoken_limit(rig, uplink, limits):
    broker = rig.broker(config=["max_queued_messages 1000", *limits])  # Mosquitto's default
    subscriber = rig.subscriber(broker, "a")
    for number in range(300):
        await uplink.send({"n": number}, qos=1 if number % 10 == 9 else 2)
    uplink.connect(broker.url, protocol="3.1.1")
    await uplink.drained()
    await uplink.until(lambda: sorted(subscriber.values("a", "n")) == list(range(300)))
