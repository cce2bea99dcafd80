"""Triggered records against stations that finish parts quickly: each part has its own record, or lies in a gap."""

import json
import threading
import time

import pytest

from opcua2mqtt.opcua.trigger.firings import OVERTAKEN, OVERWRITTEN
from opcua2mqtt.simulator.space import variant
from tests.support.bridge import source
from tests.support.process import run_command
from tests.support.waiting import wait_until

TYPES = {"Serial": "UInt32", "Force": "UInt32", "Count": "UInt32", "Done": "Boolean"}
GROUPS = {"pulse": ("Done", "rising"), "counter": ("Count", "change")}


async def write_all(space, values):
    for name, value in values.items():
        await space.set(f"Cell/{name}", variant(value, TYPES[name]))


class Plant:
    """A station whose parts the test finishes, with a bridge that has a group for its pulse and one for its counter."""

    def __init__(self, rig, broker, kind):
        self.journal = {}  # by serial: the microseconds between which its triggers were written
        if kind == "node-opcua":
            plc = rig.node_server()
            for name, type_name in TYPES.items():
                plc.ask("addVariable", path=f"Cell/{name}", type=type_name, value=False if name == "Done" else 0)
            self.write = lambda **values: plc.ask("writeAll", values={f"Cell/{name}": values[name] for name in values})
        else:
            plc = rig.simulator_thread(line_period=3600, counter_period=0.1)
            for name, type_name in TYPES.items():
                plc.call(plc.space.add(f"Cell/{name}", variant(False if name == "Done" else 0, type_name)))
            self.write = lambda **values: plc.call(write_all(plc.space, values))
        self.id = kind
        self.relay = rig.relay(plc)
        self.subscriber = rig.subscriber(broker)
        entry = source(kind, f"opc.tcp://127.0.0.1:{self.relay.port}", [{"path": "/Objects/Counter"}])
        entry["groups"] = [
            {
                "id": group,
                "mode": "trigger",
                "trigger": {"path": f"/Objects/Cell/{name}", "when": when, "sampling_interval": 0},
                "nodes": [{"path": "/Objects/Cell/Serial"}, {"path": "/Objects/Cell/Force"}],
            }
            for group, (name, when) in GROUPS.items()
        ]
        self.bridge = rig.bridge({"mqtt": {"url": broker.url}, "sources": [entry]})
        self.bridge.wait_for_event("source.streaming")
        # The triggers' first values have been taken once the subscription beside them has had a few cycles.
        self.subscriber.wait_for(f"opcua/+/{kind}", 3)

    def finish_part(self, period=0.1):
        serial = len(self.journal) + 1
        began = time.time_ns() // 1000
        self.write(Serial=serial, Force=serial * 7, Count=serial, Done=True)
        self.journal[serial] = began - 1000, time.time_ns() // 1000 + 1000
        time.sleep(period / 2)  # the station's pace
        self.write(Done=False)
        time.sleep(period / 2)
        return serial

    def messages(self, group):
        """Without those that the broker was sent twice."""
        messages = self.subscriber.on(f"opcua/+/{self.id}/{group}")
        return list(
            {(each.properties["opcua.stream"], each.properties["opcua.seq"]): each for each in messages}.values()
        )

    def records(self, serial):
        """Its record in each group."""

        def found():
            records = [each for group in GROUPS for each in self.messages(group) if each.payload["Serial"] == serial]
            return records if len(records) >= len(GROUPS) else None

        return wait_until(found, f"the records of part {serial}")

    def audit(self):
        self.records(len(self.journal))
        for group in GROUPS:
            messages = self.messages(group)
            serials = [message.payload["Serial"] for message in messages]
            assert serials == sorted(set(serials))
            for message in messages:
                record = message.payload
                assert record["Force"] == record["Serial"] * 7
                began, ended = self.journal[record["Serial"]]
                assert began <= record["ts_us"] <= ended, f"{group}: {record} has another part's time"
            gaps = [each.properties["opcua.gap"].split("-") for each in messages if "opcua.gap" in each.properties]
            for serial in self.journal.keys() - serials:
                began, ended = self.journal[serial]
                assert any(int(start) <= began and ended <= int(end) + 2000 for start, end in gaps), (group, serial)


@pytest.fixture(scope="module", params=["asyncua", "node-opcua"])
def plant(request, module_rig, broker):
    plant = Plant(module_rig, broker, request.param)
    yield plant
    plant.bridge.stop()


def test_parts_that_leave_time_for_a_read_all_have_a_record(plant):
    for _ in range(3):
        records = plant.records(plant.finish_part())
        assert all("opcua.gap" not in record.properties for record in records)
    plant.audit()


def test_after_a_cut_only_the_last_part_has_a_record(plant):
    plant.relay.refuse()
    *missed, last = [plant.finish_part() for _ in range(3)]
    plant.relay.restore()
    assert all("opcua.gap" in record.properties for record in plant.records(last))
    assert not [each for group in GROUPS for each in plant.messages(group) if each.payload["Serial"] in missed]
    plant.audit()


def test_a_late_read_does_not_file_the_next_part_under_the_last_firing(plant):
    def overwritten():
        return plant.bridge.events("source.gap", reason=OVERWRITTEN)

    plant.relay.refuse()
    missed = plant.finish_part(period=2)
    plant.write(Serial=missed + 1)
    plant.relay.restore()
    plant.bridge.wait_for(lambda: len(overwritten()) == len(GROUPS), "both groups to give the part up")
    plant.finish_part()
    plant.audit()


def test_an_edge_across_a_kill_is_seen(plant):
    plant.records(plant.finish_part())
    plant.bridge.kill()
    serial = plant.finish_part()
    plant.bridge.start()
    assert all("opcua.gap" not in record.properties for record in plant.records(serial))
    plant.audit()


def test_quick_parts_through_a_cut_and_a_kill(plant):
    stop = threading.Event()

    def produce():
        while not stop.is_set():
            plant.finish_part((0.06, 0.1, 0.16, 0.3)[len(plant.journal) % 4])

    def some_more_parts():
        count = len(plant.journal)
        wait_until(lambda: len(plant.journal) >= count + 6, "more parts")

    station = threading.Thread(target=produce)
    station.start()
    try:
        some_more_parts()
        plant.relay.cut()
        some_more_parts()
        plant.bridge.kill()
        plant.bridge.start()
        plant.bridge.wait_for_event("source.streaming")
        some_more_parts()
    finally:
        stop.set()
        station.join()
    plant.audit()


def part_group(id, trigger):
    return {"id": id, "mode": "trigger", "trigger": trigger, "nodes": ["ns=2;s=Station/Serial"]}


def test_records_wait_for_room_while_other_groups_go_on(rig, broker, simulator):
    away = rig.broker()
    late = rig.subscriber(away)
    link = rig.relay(away)
    link.refuse()
    entry = source("full", simulator.endpoint, ["ns=2;s=Types/Int32"])
    trigger = {"node_id": "ns=2;s=Station/Parts", "when": "change", "sampling_interval": 0}
    entry["groups"] = [part_group("part", trigger) | {"publish": {"broker": "away"}}]
    subscriber = rig.subscriber(broker, "opcua/+/full")
    brokers = {"away": {"url": f"mqtt://127.0.0.1:{link.port}"}}
    config = {"mqtt": {"url": broker.url}, "brokers": brokers, "buffer": {"capacity": 4}, "sources": [entry]}
    bridge = rig.bridge(config)
    bridge.wait_for_line("wait for room")
    simulator.call(simulator.space.set("Types/Int32", variant(12345, "Int32")))
    subscriber.wait_for("opcua/+/full", where=lambda message: message.payload["Types/Int32"] == 12345)
    link.restore()
    messages = late.wait_for("opcua/+/full/part", 8)
    parts = [int(message.payload["Station/Serial"][1:]) for message in messages]
    # The other group's value took the place of one record. Only a Read that came late can leave a further hole.
    assert messages[-1].properties["opcua.dropped"] == "1"
    assert parts[-1] - parts[0] == len(parts) or bridge.events("source.gap", reason=OVERTAKEN)


def test_a_trigger_that_is_missing_is_reported_and_can_be_mended_by_a_reload(rig, broker, simulator):
    entry = source("typo", simulator.endpoint)
    entry["groups"] = [part_group("part", {"node_id": "ns=2;s=Station/Dnoe"})]
    subscriber = rig.subscriber(broker)
    bridge = rig.bridge({"mqtt": {"url": broker.url}, "sources": [entry]})
    bridge.wait_for_event("node.refused", name="(trigger)")
    subscriber.wait_for(
        "opcua2mqtt/#", where=lambda message: b"the trigger is refused: BadNodeIdUnknown" in message.raw
    )
    result = run_command("check", bridge.path, "--json")
    assert result.returncode == 1
    assert "part/(trigger)" in json.dumps(json.loads(result.stdout))
    entry["groups"] = [part_group("part", {"node_id": "ns=2;s=Station/Done", "sampling_interval": 0})]
    bridge.write_config(bridge.config | {"sources": [entry]})
    assert subscriber.wait_for("opcua/+/typo/part")[0].payload["Station/Serial"].startswith("P")
