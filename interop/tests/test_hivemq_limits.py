"""QoS, retained messages, the will and the sizes of packets on HiveMQ, with its defaults and with limits."""

import pytest

from interop.tests.partners import start_hivemq
from opcua2mqtt.simulator.space import variant
from tests.support.bridge import source
from tests.support.checks import assert_rises_by_one, listed
from tests.support.waiting import wait_until

MANY = [{"node_id": "ns=2;s=Types/Byte", "name": f"tag{index:03}"} for index in range(300)]
LIMITS = {"maxPacketSize": 1000, "maxQos": 1, "receiveMaximum": 2, "maxKeepAlive": 2}


@pytest.fixture(scope="module")
def stock(module_rig):
    return start_hivemq(module_rig)


@pytest.fixture(scope="module")
def limited(module_rig):
    return start_hivemq(module_rig, **LIMITS)


@pytest.fixture(scope="module")
def qos_0_only(module_rig):
    return start_hivemq(module_rig, maxQos=0)


@pytest.fixture(scope="module")
def no_retain(module_rig):
    return start_hivemq(module_rig, retainAvailable=False)


@pytest.mark.parametrize(
    ("name", "qos", "retain"),
    [("stock", 2, True), ("limited", 1, True), ("qos_0_only", 0, True), ("no_retain", 2, False)],
)
def test_qos_and_retain_are_what_the_broker_offers_also_for_the_will(request, rig, simulator, name, qos, retain):
    broker = request.getfixturevalue(name)
    subscriber = rig.subscriber(broker)
    relay = rig.relay(broker)
    terms = source("terms", simulator.endpoint, publish={"qos": 2, "retain": True})
    bridge = rig.bridge({"mqtt": {"url": relay.url, "client_id": "terms"}, "sources": [terms]})
    message, *_ = subscriber.wait_for("opcua/+/terms", 5)
    assert (message.qos, message.retain, message.content_type) == (qos, retain, "application/json")
    assert bridge.events("broker.disconnected") == []

    relay.refuse()
    statuses = subscriber.wait_for("opcua2mqtt/terms/status", 2)
    assert [(each.payload["state"], each.retain) for each in statuses] == [("online", retain), ("offline", retain)]


def test_a_refused_will_does_not_hold_up_the_readings_on_mqtt_3(rig, no_retain, simulator):
    """That version has no code for a retained will that is not supported, so HiveMQ answers "Not authorized"."""
    subscriber = rig.subscriber(no_retain, "opcua/+/old")
    mqtt = {"url": no_retain.url, "protocol": "3.1.1"}
    bridge = rig.bridge({"mqtt": mqtt, "sources": [source("old", simulator.endpoint)]})
    subscriber.wait_for("opcua/+/old", 5)
    assert "not retained" in bridge.wait_for_event("broker.will_refused")["effect"]


@pytest.mark.parametrize(("name", "protocol"), [("stock", "5"), ("stock", "3.1.1"), ("limited", "5")])
def test_a_backlog_arrives_in_order(request, rig, name, protocol):
    """HiveMQ hangs up on a client that has more unanswered messages than its receive maximum."""
    broker = request.getfixturevalue(name)
    plc = rig.simulator_thread(counter_period=0.005, line_period=3600)
    subscriber = rig.subscriber(broker, "opcua/+/+")
    relay = rig.relay(broker)
    relay.refuse()
    sources = [source(f"qos{qos}", plc.endpoint, publish={"qos": qos}) for qos in (0, 1, 2)]
    bridge = rig.bridge({"mqtt": {"url": relay.url, "protocol": protocol}, "sources": sources})
    bridge.wait_for_event("source.streaming", len(sources))
    last = plc.counter + 300
    wait_until(lambda: plc.counter > last, "a backlog")
    relay.restore()
    for each in sources:
        topic = f"opcua/+/{each['id']}"
        subscriber.wait_for(topic, where=lambda message: message.payload["Counter"] > last)
        counts = subscriber.values(topic, "Counter")
        assert len(counts) > 300
        assert_rises_by_one(counts)
    assert len(bridge.events("broker.connected")) == 1


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_large_message_is_split_and_a_large_value_named(rig, limited, simulator, protocol):
    simulator.call(simulator.space.set("Types/String", variant("x" * 5000, "String")))
    nodes = [*MANY, {"node_id": "ns=2;s=Types/String", "name": "huge"}]
    subscriber = rig.subscriber(limited, "opcua/+/large")
    large = source("large", simulator.endpoint, nodes, mode="poll", interval="1h")
    bridge = rig.bridge({"mqtt": {"url": limited.url, "protocol": protocol}, "sources": [large]})
    (last, *_) = subscriber.wait_for("#", where=lambda message: "huge" in message.payload)
    values = {name: value for message in subscriber.messages for name, value in message.payload.items()}
    assert {node["name"]: values.get(node["name"]) for node in MANY} == {node["name"]: 255 for node in MANY}
    assert last.payload["huge"] is None
    assert last.payload.get("_attributes", last.properties)["opcua.unsupported"] == "huge=TooLarge"
    assert bridge.wait_for_event("value.too_large")["name"] == "huge"


def test_a_large_status_is_cut_short_and_blocks_nothing(rig, limited, simulator):
    nodes = ["ns=2;s=Counter", *(f"ns=2;s=Missing{index}" for index in range(300))]
    subscriber = rig.subscriber(limited)
    config = {"mqtt": {"url": limited.url, "client_id": "cut"}, "sources": [source("a", simulator.endpoint, nodes)]}
    bridge = rig.bridge(config)
    report, *_ = subscriber.wait_for("opcua2mqtt/cut/sources/a", where=lambda message: message.payload["refused_count"])
    assert len(report.payload["refused"]) < report.payload["refused_count"] == 300
    subscriber.wait_for("opcua/+/a", 5)
    assert bridge.events("broker.disconnected") == []


def test_the_brokers_shorter_keep_alive_is_followed(rig, limited, simulator):
    relay = rig.relay(limited, record=True)
    steady = source("steady", simulator.endpoint, MANY[:1])
    bridge = rig.bridge({"mqtt": {"url": relay.url, "keepalive": "60s"}, "sources": [steady]})
    ping = b"\xc0\x00"
    bridge.wait_for(lambda: relay.to_server.endswith(ping * 2) or bridge.events("broker.disconnected"), "two pings")
    assert bridge.events("broker.disconnected") == []


def test_a_list_too_long_for_one_property_goes_on_in_another(rig, stock, simulator):
    names = [f"Maß{index}" for index in range(3500)]
    nodes = [{"node_id": "ns=2;s=Status/Bad", "name": name} for name in names]
    subscriber = rig.subscriber(stock, "opcua/+/long")
    rig.bridge(
        {"mqtt": {"url": stock.url}, "sources": [source("long", simulator.endpoint, nodes, mode="poll", interval="1h")]}
    )
    (message,) = subscriber.wait_for("#")
    assert listed(message, "opcua.bad_status") == dict.fromkeys(names, "BadSensorFailure")
    assert [name for name, _ in message.pairs].count("opcua.bad_status") == 2
