"""Logins and denied topics on HiveMQ, which hangs up after each denial."""

import pytest

from interop.tests.partners import start_hivemq
from tests.support.bridge import source
from tests.support.checks import assert_rises_by_one

USERS = {"bridge": "old", "watcher": "watching"}


@pytest.fixture(scope="module")
def hivemq(module_rig):
    return start_hivemq(module_rig, users=USERS)


@pytest.fixture
def subscriber(rig, hivemq):
    hivemq.ask("setUsers", users=USERS)
    hivemq.ask("setDenied", denied=[])
    return rig.subscriber(hivemq, "opcua/#", username="watcher", password="watching")


def start_bridge(rig, url, simulator, ids, **mqtt):
    login = {"url": url, "username": "bridge", "password": "old"}
    return rig.bridge({"mqtt": login | mqtt, "sources": [source(id, simulator.endpoint) for id in ids]})


def assert_nothing_is_lost(subscriber, simulator, id):
    """From the source's first message up to now. A message may come twice."""
    now = simulator.counter
    topic = f"opcua/+/{id}"

    def by_number():
        return {int(message.properties["opcua.seq"]): message.payload["Counter"] for message in subscriber.on(topic)}

    subscriber.wait_for(topic, where=lambda message: message.payload["Counter"] > now)
    counts = by_number()
    assert list(counts) == list(range(1, len(counts) + 1))
    assert_rises_by_one(list(counts.values()))


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_refused_login_is_logged_once_and_retried(rig, hivemq, subscriber, simulator, protocol):
    relay = rig.relay(hivemq)
    bridge = start_bridge(rig, relay.url, simulator, ["a"], password="new", protocol=protocol)
    bridge.wait_for(lambda: relay.connections >= 3, "a third attempt")
    (refusal,) = bridge.events("broker.disconnected")
    assert "Bad user name or password" in refusal["reason"]
    hivemq.ask("setUsers", users=USERS | {"bridge": "new"})
    now = simulator.counter
    messages = subscriber.wait_for("opcua/+/a", where=lambda message: message.payload["Counter"] > now)
    counts = subscriber.values("opcua/+/a", "Counter")
    assert counts[0] < now < messages[0].payload["Counter"]
    assert_rises_by_one(counts)


@pytest.mark.parametrize("qos", [1, 2])
def test_a_denied_topic_waits_while_the_others_go_on(rig, hivemq, subscriber, simulator, qos):
    hivemq.ask("setDenied", denied=["opcua/+/a"])
    relay = rig.relay(hivemq)
    sources = [source(id, simulator.endpoint, publish={"qos": qos}) for id in ("a", "b")]
    bridge = rig.bridge({"mqtt": {"url": relay.url, "username": "bridge", "password": "old"}, "sources": sources})
    assert bridge.wait_for_event("broker.denied", topic="opcua/127.0.0.1/a")["reason"] == "Not authorized"
    bridge.wait_for(lambda: relay.connections >= 3, "a second denial")
    assert_nothing_is_lost(subscriber, simulator, "b")
    assert subscriber.on("opcua/+/a") == []
    assert bridge.get("/readyz")[0] == 503

    hivemq.ask("setDenied", denied=[])
    relay.cut()
    for id in ("a", "b"):
        assert_nothing_is_lost(subscriber, simulator, id)
    assert bridge.get("/readyz")[0] == 200
    assert [event["topic"] for event in bridge.events("broker.denied")] == ["opcua/127.0.0.1/a"]


def test_a_denied_topic_delays_no_other_on_mqtt_3(rig, hivemq, subscriber, simulator):
    """That version has no way to refuse a message, so HiveMQ only hangs up."""
    hivemq.ask("setDenied", denied=["opcua/+/a"])
    bridge = start_bridge(rig, hivemq.url, simulator, ["a", "b"], protocol="3.1.1")
    bridge.wait_for_event("broker.disconnected")
    now = simulator.counter
    subscriber.wait_for("opcua/+/b", where=lambda message: message.payload["Counter"] > now + 20, timeout=20)
    assert_rises_by_one(list(dict.fromkeys(subscriber.values("opcua/+/b", "Counter"))))


@pytest.mark.parametrize("denied", ["opcua2mqtt/#", "opcua2mqtt/+/sources/#"])
def test_denied_status_topics_do_not_hold_up_the_readings(rig, hivemq, subscriber, simulator, denied):
    hivemq.ask("setDenied", denied=[denied])
    bridge = start_bridge(rig, hivemq.url, simulator, ["a"])
    assert_nothing_is_lost(subscriber, simulator, "a")
    assert bridge.events("broker.status_denied")
