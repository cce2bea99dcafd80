"""A triggered group behind a gateway whose device dies."""

from asyncua import ua
from asyncua.common.utils import ServiceError

from tests.support.bridge import source


def test_a_read_that_times_out_costs_only_its_group(rig, broker, monkeypatch):
    plc = rig.simulator_thread(line_period=0.2, counter_period=0.1)
    relay = rig.relay(plc)
    entry = source("gateway", f"opc.tcp://127.0.0.1:{relay.port}")
    trigger = {"node_id": "ns=2;s=Station/Parts", "when": "change", "sampling_interval": 0}
    entry["groups"] = [{"id": "part", "mode": "trigger", "trigger": trigger, "nodes": ["ns=2;s=Station/Serial"]}]
    subscriber = rig.subscriber(broker)
    bridge = rig.bridge({"mqtt": {"url": broker.url}, "sources": [entry]})
    subscriber.wait_for("opcua/+/gateway/part")
    connections = relay.connections
    service = plc.simulator.access.attribute_service
    read = service.read
    timeouts = []

    def time_out(parameters, user):
        if any(each.NodeId.Identifier == "Station/Serial" for each in parameters.NodesToRead):
            timeouts.append(parameters)
            raise ServiceError(ua.StatusCodes.BadTimeout)
        return read(parameters, user)

    with monkeypatch.context() as dead_device:
        dead_device.setattr(service, "read", time_out)
        bridge.wait_for(lambda: len(timeouts) >= 4, "several tries")
        assert relay.connections == connections
        assert "BadTimeout" in bridge.wait_for_event("group.failed", group="part")["reason"]
    after = subscriber.wait_for("opcua/+/gateway/part", where=lambda message: "opcua.gap" in message.properties)[0]
    before = max(
        (each for each in subscriber.on(after.topic) if each.payload["ts_us"] < after.payload["ts_us"]),
        key=lambda message: message.payload["ts_us"],
    )
    # The part whose Read failed came 0.8 s after the last one that has a record.
    assert int(after.properties["opcua.gap"].split("-")[0]) < before.payload["ts_us"] + 800_000
    assert not [each for each in subscriber.on("opcua/+/gateway") if "opcua.gap" in each.properties]
