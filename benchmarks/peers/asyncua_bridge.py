"""A bridge on asyncua's documented calls and aiomqtt. Usage: python asyncua_bridge.py PLAN.json"""

import asyncio
import sys
import time
from pathlib import Path

import aiomqtt
import orjson
from asyncua import Client
from asyncua.crypto.security_policies import SecurityPolicyAes256Sha256RsaPss

ITEMS_PER_CALL = 1000


class Handler:
    """Collects the changes of a response, which asyncua hands over without returning to the event loop."""

    def __init__(self, send):
        self._send = send
        self._changes = []

    def datachange_notification(self, node, value, data):
        if not self._changes:
            asyncio.get_running_loop().call_soon(self._flush)
        self._changes.append((str(node.nodeid.Identifier), value, data.monitored_item.Value))

    def _flush(self):
        self._send(self._changes)
        self._changes = []


def grouped(topic, changes):
    """One message, and further ones where a tag has several values."""
    groups = [{}]
    for name, value, _ in changes:
        for group in groups:
            if name not in group:
                group[name] = value
                break
        else:
            groups.append({name: value})
    ts_us = int(changes[-1][2].SourceTimestamp.timestamp() * 1e6)
    return [(topic, orjson.dumps(group | {"ts_us": ts_us})) for group in groups]


def records(topic, changes):
    received_ms = time.time_ns() // 1_000_000
    messages = []
    for name, value, data_value in changes:
        record = {
            "node_id": f"ns=2;s={name}",
            "namespace_index": 2,
            "identifier": name,
            "value": value,
            "status_code": data_value.StatusCode.value,
            "status_good": data_value.StatusCode.is_good(),
            "source_timestamp_ms": int(data_value.SourceTimestamp.timestamp() * 1000),
            "server_timestamp_ms": int(data_value.ServerTimestamp.timestamp() * 1000),
            "received_at_ms": received_ms,
        }
        messages.append((f"{topic}/{name}", orjson.dumps(record)))
    return messages


def tags(topic, changes):
    messages = []
    for name, value, data_value in changes:
        timestamp_ms = int(data_value.SourceTimestamp.timestamp() * 1000)
        reading = {"value": value, "timestamp_ms": timestamp_ms, "quality": data_value.StatusCode.name}
        messages.append((f"{topic}/{name}", orjson.dumps(reading)))
    return messages


FORMATS = {"grouped": grouped, "record": records, "tag": tags}


async def subscribe(plan, client, nodes, mqtt, topic):
    def send(changes):
        # A task for each, since waiting for one acknowledgement at a time would fall behind a busy server.
        for message in FORMATS[plan["format"]](topic, changes):
            tasks.create_task(mqtt.publish(*message, qos=1, retain=plan["format"] == "tag"))

    async with asyncio.TaskGroup() as tasks:
        subscription = await client.create_subscription(plan["interval"] * 1000, Handler(send))
        for start in range(0, len(nodes), ITEMS_PER_CALL):
            part = nodes[start : start + ITEMS_PER_CALL]
            await subscription.subscribe_data_change(part, queuesize=plan["queue_size"], sampling_interval=0)
        await asyncio.Event().wait()


async def poll(plan, client, nodes, mqtt, topic):
    while True:
        await asyncio.sleep(plan["interval"] - time.monotonic() % plan["interval"])
        values = dict(zip(plan["names"], await client.read_values(nodes), strict=True))
        values["ts_us"] = time.time_ns() // 1000
        await mqtt.publish(topic, orjson.dumps(values), qos=1)


async def read_source(plan, mqtt, topic):
    # The default watchdog asks every second, and drops a link that is merely busy.
    client = Client(plan["endpoint"], timeout=30, watchdog_intervall=10)
    if plan["secure"]:
        client.application_uri = plan["application_uri"]
        await client.set_security(SecurityPolicyAes256Sha256RsaPss, plan["cert"], plan["key"])
    async with client:
        nodes = [client.get_node(f"ns=2;s={name}") for name in plan["names"]]
        await (poll if plan["poll"] else subscribe)(plan, client, nodes, mqtt, topic)


async def main(plan):
    async with aiomqtt.Client("127.0.0.1", plan["mqtt_port"], protocol=aiomqtt.ProtocolVersion.V5, timeout=60) as mqtt:
        mqtt.pending_calls_threshold = sys.maxsize  # or it logs a warning for each message
        await asyncio.gather(*(read_source(plan, mqtt, f"opcua/127.0.0.1/s{n}") for n in range(plan["sources"])))


if __name__ == "__main__":
    asyncio.run(main(orjson.loads(Path(sys.argv[1]).read_bytes())))
