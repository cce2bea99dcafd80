from tests.support.bridge import source
from tests.support.checks import assert_rises_by_one
from tests.support.waiting import wait_until

COUNTER, TEMP, FORCE = (f"ns=2;s={name}" for name in ("Counter", "Press/Temp", "Press/Force"))


def go_on(subscriber, topic, count=3):
    return subscriber.wait_for(topic, len(subscriber.on(topic)) + count)


def assert_undisturbed(subscriber, topic):
    messages = go_on(subscriber, topic)
    assert_rises_by_one(subscriber.values(topic, "Counter"))
    assert len({message.properties["opcua.subscription_id"] for message in messages}) == 1
    assert not [message for message in messages if "opcua.gap" in message.properties]


def test_nodes_change_in_the_live_session(rig, broker, simulator, node_server):
    def config(nodes):
        sources = [source("sim", simulator.endpoint, nodes), source("node", node_server.endpoint, nodes)]
        polled = source("poll", simulator.endpoint, [COUNTER, nodes[1]], mode="poll")
        return {"mqtt": {"url": broker.url}, "sources": [*sources, polled]}

    subscriber = rig.subscriber(broker)
    bridge = rig.bridge(config([COUNTER, {"node_id": COUNTER, "name": "old"}]))
    topics = [f"opcua/+/{name}" for name in ("sim", "node", "poll")]
    for topic in topics:
        subscriber.wait_for(topic, where=lambda message: "old" in message.payload)
    sessions = simulator.create_session_calls

    bridge.write_config(config([{"node_id": COUNTER, "queue_size": 500}, {"node_id": COUNTER, "name": "new"}]))
    for topic in topics:
        subscriber.wait_for(topic, 3, where=lambda message: "new" in message.payload)
        assert "old" not in go_on(subscriber, topic)[-1].payload
    assert simulator.create_session_calls == sessions
    assert not bridge.events("source.disconnected")
    (status,) = subscriber.wait_for("opcua2mqtt/+/sources/sim", where=lambda message: message.payload["appeared"])
    assert (status.payload["appeared"], status.payload["vanished"]) == (["new"], ["old"])

    # What is stored must describe the edited items, or the next start would misname their values.
    bridge.restart()
    for topic in topics[:2]:
        bridge.wait_for_event("source.resumed", source=topic.rpartition("/")[2])
        assert_undisturbed(subscriber, topic)
        assert_rises_by_one(subscriber.values(topic, "new"))


def test_sources_come_go_and_change_beside_an_untouched_one(rig, broker):
    plc, subscriber = rig.simulator_thread(counter_period=0.05), rig.subscriber(broker)
    steady = source("steady", plc.endpoint)
    sources = [steady, source("leaving", plc.endpoint), source("slowed", plc.endpoint), source("moved", plc.endpoint)]
    bridge = rig.bridge({"mqtt": {"url": broker.url}, "sources": sources})
    bridge.wait_for_event("source.streaming", count=4)
    subscriber.wait_for("opcua/+/slowed")

    slowed = source("slowed", plc.endpoint, subscribe={"publishing_interval": "200ms"})
    moved = source("moved", plc.endpoint, publish={"topic": "elsewhere"})
    bridge.write_config(bridge.config | {"sources": [steady, slowed, moved, source("coming", plc.endpoint)]})
    subscriber.wait_for("opcua/+/coming")
    subscriber.wait_for("opcua2mqtt/+/sources/leaving", where=lambda message: message.payload["state"] == "stopped")
    subscriber.wait_for("opcua/+/slowed", where=lambda message: "opcua.gap" in message.properties)
    subscriber.wait_for("elsewhere")
    assert_rises_by_one(subscriber.values("opcua/+/moved", "Counter") + subscriber.values("elsewhere", "Counter"))
    assert_undisturbed(subscriber, "opcua/+/steady")
    wait_until(lambda: plc.session_count == 4, "the sessions that ended to be closed")


def test_a_bad_edit_is_reported_and_a_mended_sheet_is_noticed(rig, broker, simulator):
    subscriber = rig.subscriber(broker)
    bridge = rig.bridge({"mqtt": {"url": broker.url}, "sources": [source("edited", simulator.endpoint)]})
    subscriber.wait_for("opcua/+/edited")

    sheet = bridge.folder / "tags.csv"
    sheet.write_text("Node ID,Name\nns=2;x=Nonsense,force\n")
    bridge.write_config(bridge.config | {"sources": [source("edited", simulator.endpoint, [COUNTER, {"file": sheet}])]})
    assert "tags.csv" in bridge.wait_for_event("config.rejected")["problems"][0]
    assert_undisturbed(subscriber, "opcua/+/edited")

    sheet.write_text(f"Node ID,Name\n{FORCE},force\n")
    subscriber.wait_for("opcua/+/edited", where=lambda message: "force" in message.payload)
    assert_undisturbed(subscriber, "opcua/+/edited")


def test_a_swapped_link_sighup_and_a_setting_that_needs_a_restart(rig, broker, simulator):
    subscriber = rig.subscriber(broker)
    config = {"mqtt": {"url": broker.url}, "sources": [source("linked", simulator.endpoint)]}
    bridge = rig.bridge(config, start=False)

    def publish_version(name, config):
        """As the kubelet does: the file is a link through `..data`, and only that link is replaced."""
        bridge.path = bridge.folder / name / "bridge.yaml"
        bridge.path.parent.mkdir()
        bridge.write_config(config)
        (bridge.folder / "..next").symlink_to(name)
        (bridge.folder / "..next").replace(bridge.folder / "..data")

    bridge.path.unlink()
    bridge.path.symlink_to("..data/bridge.yaml")
    publish_version("v1", config)
    bridge.start()
    subscriber.wait_for("opcua/+/linked")

    more = [source("linked", simulator.endpoint, [COUNTER, TEMP])]
    publish_version("v2", config | {"sources": more, "buffer": {"max_size": "5MiB"}})
    assert bridge.wait_for_event("config.needs_restart")["keys"] == ["buffer"]
    subscriber.wait_for("opcua/+/linked", where=lambda message: "Press/Temp" in message.payload)

    bridge.hangup()
    bridge.wait_for_event("config.reloaded", count=2)
    assert_undisturbed(subscriber, "opcua/+/linked")
