"""Runs the examples behind docs/recipes.md, with only their addresses changed."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import yaml

from opcua2mqtt.simulator.station import results
from tests.support.process import Process
from tests.support.waiting import wait_until

EXAMPLES = Path(__file__).parents[2] / "examples"
PRESS = "acme/cologne/stamping/line4/press"


def run_example(rig, name, broker, simulator, only=None):
    config = yaml.safe_load((EXAMPLES / name).read_text(encoding="utf-8"))
    config["mqtt"]["url"] = broker.url
    config["sources"] = [each for each in config["sources"] if only is None or each["id"] in only]
    for source in config["sources"]:
        source["config"]["endpoint"] = simulator.endpoint
    folder = rig.new_folder("bridge")
    shutil.copy(EXAMPLES / "press.csv", folder)
    return rig.bridge(config, folder=folder)


def run_consumer(rig, name, broker, *arguments):
    command = [sys.executable, EXAMPLES / name, "127.0.0.1", broker.port, *arguments]
    return rig.add(Process(name, command, cwd=rig.folder))


def test_a_unified_namespace_and_the_will(rig, broker, simulator):
    subscriber = rig.subscriber(broker)
    bridge = run_example(rig, "uns.yaml", broker, simulator)
    temp = subscriber.wait_for(f"{PRESS}/temp")[0]
    assert (temp.retain, temp.payload["quality"], temp.payload["unit"]) == (True, "Good", "°C")
    assert subscriber.wait_for(f"{PRESS}/state")[0].payload["text"] in ("Running", "Blocked")
    for_hub = subscriber.wait_for(f"umh/v1/{PRESS}/_raw/temp")[0]
    assert (for_hub.retain, for_hub.payload.keys()) == (False, {"timestamp_ms", "value"})

    dashboard = run_consumer(rig, "dashboard.py", broker)
    dashboard.wait_for_line("°C Good")
    bridge.kill()
    dashboard.wait_for(lambda: dashboard.stdout[-1].endswith("°C Stale"), "the effect of the will")


def test_the_historian_stores_each_value_once_through_its_own_crash(rig, broker, simulator):
    subscriber = rig.subscriber(broker)
    historian = run_consumer(rig, "historian.py", broker, "plant.db")
    historian.wait_for_line("Storing")
    run_example(rig, "historian.yaml", broker, simulator)
    first = subscriber.wait_for("history/press/cycles")[0]
    historian.kill()
    subscriber.publish(first.topic, first.raw, [("opcua.source", "press"), ("opcua.gap", "10-20")])
    subscriber.publish("history/note", b"no record", [])
    subscriber.publish("history/press/mask", json.dumps(first.payload | {"value": 2**64 - 1}).encode(), [])
    published = subscriber.wait_for("history/press/cycles", len(subscriber.on(first.topic)) + 3)
    expected = sorted({(each.payload["source_timestamp_ms"], each.payload["value"]) for each in published})
    historian.start()
    with closing(sqlite3.connect(rig.folder / "plant.db")) as db:
        query = "SELECT time_ms, value FROM readings WHERE tag = 'press/cycles' AND time_ms <= ? ORDER BY time_ms"
        wait_until(lambda: db.execute(query, expected[-1][:1]).fetchall() == expected, "each value once")
        assert wait_until(lambda: db.execute("SELECT * FROM gaps").fetchall()) == [("press", 10, 20)]
        masks = wait_until(lambda: db.execute("SELECT value FROM readings WHERE tag = 'press/mask'").fetchall())
        assert masks == [(str(2**64 - 1),)]


def test_a_record_for_each_part(rig, broker):
    simulator = rig.simulator_thread(line_period=0.25)
    subscriber = rig.subscriber(broker)
    run_example(rig, "parts.yaml", broker, simulator)
    for message in subscriber.wait_for("acme/station/parts", 2):
        record = message.payload
        part = results(int(record["serial"][1:]))
        assert (record["torque"], record["ok"]) == (part["Station/Torque"].Value, part["Station/Ok"].Value)


def test_a_fleet(rig, broker, simulator):
    subscriber = rig.subscriber(broker)
    run_example(rig, "fleet.yaml", broker, simulator, only=("press01", "press25"))
    for topic in ("acme/north/press01/process", "acme/south/press25/process"):
        assert len(subscriber.wait_for(topic)[0].payload) > 2
