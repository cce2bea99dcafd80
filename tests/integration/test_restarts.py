"""The bridge stays up while its two peers come and go."""

import time

from tests.support.bridge import source
from tests.support.checks import assert_rises_by_one
from tests.support.waiting import wait_until


def test_the_plc_starts_late_and_restarts(rig, broker):
    plc = rig.simulator("--counter-period", "50ms", start=False)
    subscriber = rig.subscriber(broker)
    sources = [source(mode, plc.endpoint, mode=mode) for mode in ("subscribe", "poll")]
    bridge = rig.bridge({"mqtt": {"url": broker.url}, "sources": sources})
    bridge.wait_for_event("broker.connected")
    plc.start()
    for mode in ("subscribe", "poll"):
        subscriber.wait_for(f"opcua/+/{mode}", 5)

    assert plc.stop() == 0
    stopped_us = time.time_ns() // 1000
    plc.start()
    for mode in ("subscribe", "poll"):
        topic = f"opcua/+/{mode}"
        after = subscriber.wait_for(topic, 5, where=lambda message: message.payload["ts_us"] > stopped_us)
        gap_from, gap_to = map(int, after[0].properties["opcua.gap"].split("-"))
        assert gap_from < stopped_us < gap_to
        messages = subscriber.on(topic)
        assert_rises_by_one([int(message.properties["opcua.seq"]) for message in messages])
        assert len({message.properties["opcua.stream"] for message in messages}) == 1


def test_the_broker_restarts(rig, simulator):
    broker = rig.broker(persistent=True)
    subscriber = rig.subscriber(broker)
    bridge = rig.bridge({"mqtt": {"url": broker.url}, "sources": [source("a", simulator.endpoint)]})
    subscriber.wait_for("opcua/+/a", 5)

    broker.stop()
    bridge.wait_for_event("broker.disconnected")
    assert bridge.get("/readyz")[0] == 503
    back_at = simulator.counter + 10
    wait_until(lambda: simulator.counter > back_at)
    broker.start()
    subscriber.wait_for("opcua/+/a", where=lambda message: message.payload["Counter"] > back_at + 10)
    # At least once: what was under way at the stop may come twice.
    assert_rises_by_one(list(dict.fromkeys(subscriber.values("opcua/+/a", "Counter"))))
    reasons = [log["reason"] for log in bridge.events("broker.disconnected")]
    assert len(reasons) == len(set(reasons))
    assert bridge.events("source.disconnected") == []
