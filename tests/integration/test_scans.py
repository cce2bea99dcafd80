"""What a PLC writes in one scan arrives in one message."""

import asyncio
from datetime import UTC, timedelta

from asyncua import ua

from opcua2mqtt.simulator.space import node_id, variant
from tests.support.bridge import source

TAGS = ("Done", "Energy", "Force", "Serial")
PARTS = 12
# A PLC with a scan of 500 ms under the default intervals, ten times as fast.
SCAN = 0.05
SUBSCRIBE = {"publishing_interval": "100ms"}


async def run_plc(space, skews):
    """Energy changes in every scan, and every third finishes a part. Each folder's stamps differ by its skew."""
    for scan in range(1, 3 * PARTS + 1):
        await asyncio.sleep(SCAN)
        now = ua.DateTime.now(UTC)
        for folder, skew in skews.items():
            for i, tag in enumerate(TAGS if scan % 3 == 0 else ["Energy"]):
                value = ua.DataValue(variant(scan, "Int32"), SourceTimestamp=now + i * skew)
                await space.server.write_attribute_value(node_id(f"{folder}/{tag}"), value)


def test_a_part_is_never_filed_under_the_previous_serial(rig, broker):
    skews = {"equal": timedelta(0), "skewed": timedelta(microseconds=100)}
    plc = rig.simulator_thread()
    sources = []
    for folder in skews:
        for tag in TAGS:
            plc.call(plc.space.add(f"{folder}/{tag}", variant(0, "Int32")))
        nodes = [{"node_id": f"ns=2;s={folder}/{tag}", "name": tag} for tag in TAGS]
        sources.append(source(folder, plc.endpoint, nodes, subscribe=SUBSCRIBE))
    subscriber = rig.subscriber(broker)
    rig.bridge({"mqtt": {"url": broker.url}, "sources": sources})
    for folder in skews:
        subscriber.wait_for(f"opcua/+/{folder}")

    plc.call(run_plc(plc.space, skews))

    for folder in skews:
        topic = f"opcua/+/{folder}"
        subscriber.wait_for(topic, where=lambda message: message.payload.get("Serial") == 3 * PARTS)
        parts = [message.payload for message in subscriber.on(topic) if message.payload.get("Done")]
        assert [[part.get(tag) for tag in TAGS] for part in parts] == [[3 * n] * 4 for n in range(1, PARTS + 1)]
