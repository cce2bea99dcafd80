"""Stores each value from historian.yaml once, with its own time. Usage: python historian.py HOST PORT FILE"""

import json
import sqlite3
import sys

from paho.mqtt import client as mqtt

host, port, file = sys.argv[1:]
db = sqlite3.connect(file)
db.executescript("""
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS readings (tag, time_ms, value, status, PRIMARY KEY (tag, time_ms));
    CREATE TABLE IF NOT EXISTS gaps (source, from_us, to_us, PRIMARY KEY (source, from_us, to_us));
""")


def store(client, userdata, message):
    """The broker gets its acknowledgement only after this has returned, so a crash here loses nothing."""
    try:
        record = json.loads(message.payload)
        time_ms = record["source_timestamp_ms"] or record["server_timestamp_ms"] or record["received_at_ms"]
        value = record["value"]
        status = record["status_code"]
    except (ValueError, LookupError, TypeError):  # after a crash the broker would send it again, for ever
        print(f"Skipped a message on {message.topic!r} that is not a record", flush=True)
        return
    if isinstance(value, list | dict) or (isinstance(value, int) and value >= 2**63):  # SQLite has no type for these
        value = json.dumps(value)
    attributes = dict(getattr(message.properties, "UserProperty", []))
    tag = message.topic.removeprefix("history/")
    with db:
        db.execute("INSERT OR IGNORE INTO readings VALUES (?, ?, ?, ?)", (tag, time_ms, value, status))
        if gap := attributes.get("opcua.gap"):
            start, end = map(int, gap.split("-"))
            db.execute("INSERT OR IGNORE INTO gaps VALUES (?, ?, ?)", (attributes["opcua.source"], start, end))


# With a fixed id and a session that lasts a week, the broker keeps what comes while this program is away.
session = mqtt.Properties(mqtt.PacketTypes.CONNECT)
session.SessionExpiryInterval = 7 * 24 * 3600
client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, "historian", protocol=mqtt.MQTTv5)
client.on_connect = lambda client, *_: client.subscribe("history/#", qos=1)
client.on_subscribe = lambda *_: print("Storing history/#", flush=True)
client.on_message = store
client.connect(host, int(port), clean_start=False, properties=session)
client.loop_forever()
