from opcua2mqtt.config import ShardConfig
from tests.support.bridge import source
from tests.support.waiting import wait_until


def test_a_shard_delivers_the_backlog_of_a_source_that_moved_away(rig, broker, simulator):
    mover = next(name for name in "abcdefgh" if ShardConfig(count=2).owner_of(name) == 1)
    subscriber, relay = rig.subscriber(broker), rig.relay(broker)
    relay.refuse()
    bridge = rig.bridge(
        {"mqtt": {"url": relay.url}, "shutdown_grace": "10ms", "sources": [source(mover, simulator.endpoint)]}
    )
    bridge.wait_for_event("source.streaming")
    wait_until(lambda: "opcua_outbox_messages 0.0" not in bridge.get("/metrics")[1], "a backlog")
    bridge.stop()
    left = bridge.events("bridge.stopped")[0]["left_in_outbox"]
    assert left > 0

    relay.restore()
    bridge.write_config(bridge.config | {"shard": {"count": 2, "index": 0}})
    bridge.start()
    messages = subscriber.wait_for(f"opcua/+/{mover}", left)
    assert len({message.properties["opcua.seq"] for message in messages}) == left
    assert bridge.get("/readyz")[0] == 200
    assert not bridge.events("source.streaming")
