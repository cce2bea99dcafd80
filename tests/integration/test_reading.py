"""One bridge with many sources, between the simulator and Mosquitto."""

from itertools import pairwise

import pytest

from tests.support.bridge import source
from tests.support.checks import assert_rises_by_one, listed
from tests.support.ports import free_port
from tests.support.reading_suite import ReadingSuite, start_site


@pytest.fixture(scope="module")
def site(module_rig, simulator):
    plc = simulator.endpoint
    silent = module_rig.relay(simulator)
    silent.silence()
    custom = {"topic": "plant/{source}/{subscription}", "qos": 2, "retain": True}
    misspelt = {"path": "/Objects/Press/Nope", "name": "nope"}
    sources = [
        source("refusing", f"opc.tcp://127.0.0.1:{free_port()}"),
        source("silent", silent.endpoint),
        source("sensor", plc, ["ns=2;s=Oven/Humidity"]),
        source("keyframes", plc, ["ns=2;s=Types/Byte"], subscribe={"keyframe_interval": "300ms"}),
        source("coalesced", plc, publish={"coalesce": True}, subscribe={"publishing_interval": "500ms"}),
        source("inline", plc, publish={"attributes": "payload"}),
        source("custom", plc, ["ns=2;s=Types/Byte"], custom),
        source("custom-poll", plc, ["ns=2;s=Types/Byte"], custom, mode="poll", interval="1h"),
        source("misspelt", plc, ["ns=2;s=Types/Byte", misspelt], mode="poll", interval="1h"),
    ]
    return start_site(module_rig, simulator, sources)


class TestSimulator(ReadingSuite):
    def test_sources_that_are_down_hold_up_no_other(self, site):
        assert site.subscriber.wait_for("opcua/+/inline", 10)
        for down in ("refusing", "silent"):
            statuses = site.subscriber.wait_for(f"opcua2mqtt/site/sources/{down}")
            assert statuses[-1].payload["state"] == "connecting"
            assert site.subscriber.on(f"opcua/+/{down}") == []
        assert site.bridge.get("/readyz")[0] == 200

    def test_a_poll_gives_a_number_beside_a_path_that_is_not_there(self, site):
        message = site.subscriber.wait_for("opcua/+/misspelt")[0]
        assert type(message.payload["Types/Byte"]) is int
        assert message.payload["nope"] is None

    def test_a_sensor_fails_and_recovers(self, site):
        topic, name = "opcua/+/sensor", "Oven/Humidity"
        bad = site.subscriber.wait_for(topic, where=lambda message: "opcua.bad_status" in message.properties)[0]
        assert bad.payload[name] is None
        assert listed(bad, "opcua.bad_status")[name] in ("UncertainLastUsableValue", "BadSensorFailure")
        good = site.subscriber.wait_for(
            topic, where=lambda message: message.payload["ts_us"] > bad.payload["ts_us"] and message.payload[name]
        )[0]
        assert "opcua.bad_status" not in good.properties

    def test_keyframes_repeat_a_value_that_does_not_change(self, site):
        messages = site.subscriber.wait_for("opcua/+/keyframes", 3)[:3]
        assert [message.payload["Types/Byte"] for message in messages] == [255] * 3
        assert [message.properties.get("opcua.keyframe") for message in messages] == [None, "true", "true"]

    def test_coalescing_skips_values_but_no_message(self, site):
        messages = site.subscriber.wait_for("opcua/+/coalesced", 4)
        assert messages[-1].payload["Counter"] - messages[0].payload["Counter"] >= len(messages)
        assert_rises_by_one([int(message.properties["opcua.seq"]) for message in messages])

    def test_attributes_in_the_payload(self, site):
        message = site.subscriber.wait_for("opcua/+/inline")[0]
        assert message.payload["_attributes"]["opcua.source"] == "inline"
        assert message.pairs == []

    def test_topic_qos_and_retain(self, site, rig):
        message = site.subscriber.wait_for("plant/custom/+")[0]
        assert message.topic == f"plant/custom/{message.properties['opcua.subscription_id']}"
        assert (message.qos, message.retain) == (2, True)
        site.subscriber.wait_for("plant/custom-poll/poll")
        latecomer = rig.subscriber(site.broker, "plant/#")
        assert [message.payload["Types/Byte"] for message in latecomer.wait_for("plant/#", 2)] == [255, 255]


def test_a_server_that_outruns_the_default_queue_unflagged_gives_a_gap(rig):
    plc = rig.simulator_thread(counter_period=0.02)
    defaults = {"publishing_interval": "1s", "sampling_interval": "250ms", "queue_size": 10}
    bridge = rig.bridge({"sources": [source("a", plc.endpoint, subscribe=defaults)]}, "--print")
    bridge.wait_for(lambda: len(bridge.printed) > 25, "three responses")
    jumps = [b for a, b in pairwise(bridge.printed) if b["payload"]["Counter"] != a["payload"]["Counter"] + 1]
    assert jumps
    assert all("opcua.gap" in message["attributes"] for message in jumps)
    assert len(bridge.events("source.gap")) == 1
