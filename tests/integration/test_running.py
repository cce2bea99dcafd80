"""Ways to start and stop `run`."""

import signal
import socket

from opcua2mqtt.simulator import Security
from tests.support.bridge import source
from tests.support.checks import assert_rises_by_one
from tests.support.ports import free_port
from tests.support.waiting import wait_until


def config_for(broker, simulator, id, **mqtt):
    return {"mqtt": {"url": broker.url, "client_id": id, **mqtt}, "sources": [source(id, simulator.endpoint)]}


def wait_for_state(subscriber, topic, state):
    wait_until(lambda: [message.payload["state"] for message in subscriber.on(topic)][-1:] == [state], state)


def test_the_environment_alone_is_enough(rig, broker, simulator):
    subscriber = rig.subscriber(broker)
    environment = {
        "OPCUA2MQTT_MQTT__URL": broker.url,
        "OPCUA2MQTT_SOURCE__ENDPOINT": simulator.endpoint,
        "OPCUA2MQTT_SOURCE__SECURITY_POLICY": "None",
        "OPCUA2MQTT_SOURCE__SECURITY_MODE": "None",
        "OPCUA2MQTT_SOURCE__NODES": '["ns=2;s=Types/Float"]',
    }
    bridge = rig.bridge(None, env=environment)
    assert subscriber.wait_for("opcua/127.0.0.1/plc")[0].payload["Types/Float"] == 69.8
    assert bridge.state_dir.stat().st_mode & 0o077 == 0
    bridge.send(signal.SIGINT)
    assert bridge.wait() == 0
    assert len(bridge.logs) == len(bridge.stderr)
    assert not bridge.events("source.revised")


def test_print_needs_no_broker_and_keeps_nothing(rig, broker, simulator):
    relay = rig.relay(broker)
    sessions = simulator.session_count
    bridge = rig.bridge(config_for(relay, simulator, "printed"), "--print")
    bridge.wait_for(lambda: len(bridge.stdout) >= 5, "five messages")
    assert bridge.stop() == 0
    assert_rises_by_one([line["payload"]["Counter"] for line in bridge.printed])
    assert bridge.printed[0]["topic"] == "opcua/127.0.0.1/printed"
    assert bridge.printed[0]["attributes"]["opcua.source"] == "printed"
    assert relay.connections == 0
    assert list(bridge.folder.iterdir()) == [bridge.path]
    assert simulator.session_count <= sessions


def test_mqtt_3_1_1_carries_the_attributes_in_the_payload(rig, broker, simulator):
    subscriber = rig.subscriber(broker)
    rig.bridge(config_for(broker, simulator, "old", protocol="3.1.1"))
    messages = subscriber.wait_for("opcua/+/old", 5)
    assert (messages[0].pairs, messages[0].content_type) == ([], None)
    assert messages[0].payload["_attributes"]["opcua.endpoint"] == simulator.endpoint
    assert_rises_by_one([int(message.payload["_attributes"]["opcua.seq"]) for message in messages])


def test_readings_wait_until_the_broker_accepts_the_login(rig, simulator):
    broker = rig.broker(users={"tester": "word", "line4": "old-word"}, persistent=True)
    subscriber = rig.subscriber(broker, username="tester", password="word")
    config = config_for(broker, simulator, "login", username="line4", password="${env:BROKER_PASSWORD}")
    bridge = rig.bridge(config | {"log": {"level": "debug"}}, env={"BROKER_PASSWORD": "new-s3cret"})
    bridge.wait_for_event("source.streaming")
    bridge.wait_for(lambda: "authorized" in "".join(bridge.stderr).lower(), "the broker's reason")
    assert bridge.get("/readyz")[0] == 503
    refused_until = simulator.counter + 5
    wait_until(lambda: simulator.counter > refused_until)

    broker.users["line4"] = "new-s3cret"
    broker.restart()
    counts = [message.payload["Counter"] for message in subscriber.wait_for("opcua/+/login", 10)]
    assert counts[0] < refused_until
    assert_rises_by_one(counts)
    assert "new-s3cret" not in "".join(bridge.stderr)


def test_status_topics_through_a_kill_and_a_clean_stop(rig, broker, simulator):
    subscriber = rig.subscriber(broker)
    bridge = rig.bridge(config_for(broker, simulator, "status"))
    process, reading = "opcua2mqtt/status/status", "opcua2mqtt/status/sources/status"
    wait_for_state(subscriber, process, "online")
    wait_for_state(subscriber, reading, "streaming")
    bridge.kill()
    wait_for_state(subscriber, process, "offline")

    bridge.start()
    wait_for_state(subscriber, process, "online")
    bridge.wait_for_event("source.streaming")
    assert bridge.stop() == 0
    assert bridge.events("bridge.stopped")
    wait_for_state(subscriber, process, "offline")
    latecomer = rig.subscriber(broker, "opcua2mqtt/status/#")
    retained = {message.topic: message.payload["state"] for message in latecomer.wait_for("#", 2)}
    assert retained == {process: "offline", reading: "stopped"}


def test_a_second_process_on_the_same_state_is_refused(rig, broker, simulator):
    config = config_for(broker, simulator, "twice")
    first = rig.bridge(config)
    first.wait_for_event("source.streaming")
    second = rig.bridge(config | {"state_dir": first.state_dir})
    assert second.wait() == 1
    assert str(first.state_dir) in second.tail()
    assert "Traceback" not in second.tail()
    assert first.get("/healthz")[0] == 200


def test_a_taken_http_port_is_a_failure_at_run_time(rig, broker, simulator):
    with socket.create_server(("127.0.0.1", free_port())) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        bridge = rig.bridge(config_for(broker, simulator, "taken") | {"http": {"listen": address}})
        assert bridge.wait() == 1
    assert "http.listen" in bridge.tail()
    assert "Traceback" not in bridge.tail()


def test_a_bad_configuration_gives_every_error_and_starts_nothing(rig, broker, simulator):
    bridge = rig.bridge({"mqqt": {"url": broker.url}, "sources": [source("bad", simulator.endpoint, ["ns=2;x=1"])]})
    assert bridge.wait() == 2
    assert "mqqt" in bridge.tail()
    assert "nodes" in bridge.tail()
    assert not bridge.state_dir.exists()


def test_a_refused_identity_ends_the_process_with_3(rig, broker):
    plc = rig.simulator_thread(security=Security(anonymous=False, passwords={"reader": "word"}))
    subscriber = rig.subscriber(broker)
    bridge = rig.bridge(config_for(broker, plc, "refused"))
    assert bridge.wait() == 3
    assert len(bridge.events("auth.failed")) == 1
    wait_for_state(subscriber, "opcua2mqtt/refused/sources/refused", "failed")
