"""The real program as an edge node."""

import json
import math
import signal
import struct
import time

import pytest

from opcua2mqtt.simulator.space import variant
from tests.faults.plant import NODES
from tests.faults.plcs import SimulatedPlc
from tests.sparkplug.audit import audit
from tests.sparkplug.edge_site import SPARKPLUG, EdgeSite, now_us
from tests.sparkplug.tahu import REBIRTH, command
from tests.support.process import run_command
from tests.support.type_table import STRUCTURES, TYPES, type_nodes
from tests.support.waiting import wait_until

# By name: the data type and the value. The rest of TYPES is text.
EXPECTED = {
    "Boolean": (11, True),
    "SByte": (1, -128),
    "Byte": (5, 255),
    "Int16": (2, -32768),
    "UInt16": (6, 65535),
    "Int32": (3, -(2**31)),
    "UInt32": (7, 2**32 - 1),
    "Int64": (4, -(2**63)),
    "UInt64": (8, 2**64 - 1),
    "Float": (9, struct.unpack("f", struct.pack("f", 69.8))[0]),
    "Double": (10, 0.1 + 0.2),
    "DateTime": (13, 1791793864123),
    "Guid": (15, TYPES["Guid"]),
    "ByteString": (17, b"\x00\x01\xfe\xff"),
    "Enumeration": (3, 1),
    "NullByteString": (17, None),
    "NullArray": (24, None),
    "EmptyArray": (24, b""),
    "Int32Array": (24, struct.pack("<3i", 1, -2, 3)),
    "FloatArray": (30, struct.pack("<2f", 69.8, 0.1)),
    "StringArray": (33, b"a\0b\0"),
    "VariantArray": (12, '[1,"two"]'),
    "Matrix": (12, "[[1,2,3],[4,5,6]]"),
    "NaN": (10, pytest.approx(math.nan, nan_ok=True)),
    "Infinity": (9, math.inf),
    "ArrayWithNaN": (31, struct.pack("<2d", 1.5, math.nan)),
    "Range/Low": (10, 0),
    "Range/High": (10, 100),
    "Structure/Product": (12, "Hinge"),
    "Structure/Quantity": (7, 12),
    "Structure/State": (3, 1),
    "Structure/Route": (12, '[{"X":0.0,"Y":0.5},{"X":1.5,"Y":2.0}]'),
}
EVERY_TYPE = {name: (12, value) for name, value in TYPES.items()} | EXPECTED
TYPE_NODES = type_nodes([*TYPES, *STRUCTURES])


@pytest.fixture(scope="module")
def plc(module_rig):
    return SimulatedPlc(module_rig, history=True)


def values_of(birth, folder=""):
    inside = {name.removeprefix(folder): each for name, each in birth.items() if name.startswith(folder)}
    return {name: (each.datatype, each.value) for name, each in inside.items() if not name.startswith("Bridge/")}


class TestOneNode:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, class_rig, tahu, plc):
        site = EdgeSite(class_rig, tahu, plc)
        groups = [
            {"id": "polled", "mode": "poll", "interval": "1h", "nodes": TYPE_NODES},
            {"id": "part", "mode": "trigger", "trigger": {"node_id": "ns=2;s=Types/Boolean"}, "nodes": NODES},
        ]
        site.config["sources"] = [
            site.source("a", publish=[SPARKPLUG, {"topic": "json"}]),
            site.source("types", TYPE_NODES) | {"groups": groups},
            site.source("later", TYPE_NODES, {"topic": "later"}),
        ]
        site.start().wait_for_live()
        yield site
        site.assert_conforms()

    def test_every_type_keeps_its_own_and_its_exact_value(self, site):
        def complete(host):
            return [
                birth
                for birth in host.births.get("types", [])
                if {"polled/Range/Low", "Range/Low", "part/steady"} <= birth.keys()
            ]

        birth = site.wait_for(complete)[-1]
        assert values_of(birth, "polled/") == EVERY_TYPE
        assert {name: values_of(birth)[name] for name in EVERY_TYPE} == EVERY_TYPE
        assert values_of(birth, "part/") == {"Counter": (4, None), "steady": (5, None)}

    def test_json_runs_beside_it_and_the_node_is_a_broker_to_the_probes(self, site):
        assert site.subscriber.wait_for("json")[0].payload["steady"] == 255
        assert json.loads(site.bridge.get("/readyz")[1])["brokers"]["sparkplug"]["state"] == "connected"
        assert 'broker="sparkplug"' in site.bridge.get("/metrics")[1]

    def test_a_flood_of_commands(self, site):
        """operational-behavior-data-commands-rebirth-action-2"""
        since_us = now_us()
        before = site.host.count("NBIRTH")
        started = time.monotonic()
        for payload in 100 * [b"\xff", command("Node Control/Reboot"), REBIRTH]:
            site.subscriber.client.publish("spBv1.0/g/NCMD/n", payload)
        site.subscriber.publish("spBv1.0/g/DCMD/n/a", command("Counter"))
        site.bridge.wait_for_event("sparkplug.command_ignored", metric="Counter")
        site.wait_for(lambda host: host.count("NBIRTH") > before)
        site.wait_for_live()
        assert site.host.count("NBIRTH") - before <= time.monotonic() - started + 1
        assert len(site.bridge.events("sparkplug.malformed")) == 1
        assert len(site.bridge.events("sparkplug.command_ignored")) == 2
        site.audit(since_us).assert_complete()

    def test_check_disturbs_nothing_and_watch_decodes(self, site):
        watch = site.rig.command("watch", site.bridge.path, "--broker", "sparkplug")
        connections = len(site.bridge.events("sparkplug.connected"))
        deaths = site.host.count("NDEATH")
        checked = run_command("check", site.bridge.path, "--source", "a")
        assert "edge node g/n may log in" in checked.stdout
        assert (len(site.bridge.events("sparkplug.connected")), site.host.count("NDEATH")) == (connections, deaths)
        assert " Counter=" in watch.wait_for_line("a (sparkplug) #")
        site.subscriber.publish("spBv1.0/g/NCMD/n", REBIRTH)
        watch.wait_for_line("edge node n NBIRTH: bdSeq")
        assert "Float=69.8 " in watch.wait_for_line('NaN="NaN"')

    def test_devices_and_tags_come_and_go_with_a_reload(self, site, plc):
        since_us = now_us()
        plc.server.call(plc.server.space.add("Odd.one", variant(1, "Int16")))
        site.config["sources"] = [
            site.source("a", [*NODES, "ns=2;s=Odd.one"], [SPARKPLUG, {"topic": "json"}]),
            site.source("later", TYPE_NODES, [{"topic": "later"}, SPARKPLUG]),
        ]
        site.reload()
        site.wait_for(lambda host: host.count("DDEATH", "types") and host.births["a"][-1].get("Odd_one"))
        site.wait_for(lambda host: any(values_of(birth) == EVERY_TYPE for birth in host.births.get("later", [])))
        site.audit(since_us).assert_complete()
        site.config["sparkplug"]["aliases"] = True
        site.reload()
        assert site.bridge.wait_for_event("config.needs_restart")["keys"] == ["sparkplug"]


@pytest.mark.parametrize(("protocol", "aliases"), [("5", False), ("3.1.1", True)])
def test_a_silent_broker_a_cut_link_a_kill_and_a_stop_lose_no_change(rig, tahu, plc, protocol, aliases):
    site = EdgeSite(rig, tahu, plc, protocol=protocol, aliases=aliases).start()
    site.wait_for_live()
    since_us = now_us()
    site.uplink.silence()
    site.let_change()
    site.uplink.restore()
    site.wait_for_live()
    site.uplink.silence()
    site.let_change()
    site.uplink.refuse()
    site.let_change(20)
    site.bridge.kill()
    site.uplink.restore()
    site.bridge.start()
    site.wait_for_live()
    assert site.host.births["a"][-1]["steady"].value == 255
    site.audit(since_us).assert_complete()
    assert sum(each.historical for each in site.host.of("Counter")) >= 30
    assert site.bridge.stop() == 0
    wait_until(lambda: site.host.events[-1] == ("NDEATH", ""), "NDEATH")
    site.assert_conforms()


def test_a_limit_that_the_broker_does_not_tell_is_learnt_from_its_hanging_up(rig, tahu, plc):
    site = EdgeSite(rig, tahu, plc, broker=rig.broker(config=["max_packet_size 400"]), protocol="3.1.1")
    site.config["mqtt"]["status_prefix"] = "off"
    site.start().wait_for_live()
    since_us = now_us()
    site.link.refuse()
    site.let_change(25)  # they come in one response
    site.link.restore()
    assert "mqtt.max_packet_size" in site.bridge.wait_for_event("sparkplug.disconnected")["reason"]
    site.audit(since_us).assert_complete()
    site.assert_conforms()


@pytest.mark.parametrize(("max_queued", "event"), [(1000, "broker.denied"), (0, "sparkplug.disconnected")])
def test_denied_data_is_reported_and_kept_until_it_is_allowed(rig, tahu, plc, max_queued, event):
    """With its default limit Mosquitto discards it without a word, and with none it hangs up."""
    allowed = "topic readwrite #\n"
    topic = "spBv1.0/g/DDATA/n/a"
    broker = rig.broker(acl=f"{allowed}topic deny {topic}\n", config=[f"max_queued_messages {max_queued}"])
    site = EdgeSite(rig, tahu, plc, broker=broker)
    site.config["sources"].append(site.source("b"))
    site.start().wait_for(lambda host: host.count("DBIRTH", "a"))
    since_us = now_us()
    site.let_change()
    site.bridge.wait_for(lambda: topic in str(site.bridge.events(event)), "the topic in the log")
    if max_queued:
        site.wait_for_live("b")
    site.bridge.wait_for(lambda: site.bridge.get("/readyz")[0] == 503, "readiness to fail")
    (broker.folder / "acl").write_text(allowed)
    broker.send(signal.SIGHUP)
    result = site.audit(since_us)
    assert result.delivered == result.made >= 10
    assert site.bridge.get("/readyz")[0] == 200
    assert all("seq-inc" in breach for breach in result.wrongs)  # the discarded messages had numbers


def test_data_that_was_discarded_after_a_right_was_withdrawn_is_declared(rig, tahu, plc):
    allowed = "topic readwrite #\n"
    broker = rig.broker(acl=allowed, config=["max_queued_messages 1000"])
    site = EdgeSite(rig, tahu, plc, broker=broker).start()
    site.wait_for_live()
    since_us = now_us()
    (broker.folder / "acl").write_text(f"{allowed}topic deny spBv1.0/g/DDATA/n/a\n")
    broker.send(signal.SIGHUP)
    site.bridge.wait_for_event("broker.denied")
    (broker.folder / "acl").write_text(allowed)
    broker.send(signal.SIGHUP)
    until_us = now_us()

    def result(host):
        return audit(plc.changes, host, "a", since_us, until_us)

    site.wait_for(lambda host: result(host).lost == [], "every change, or its gap")
    assert result(site.host).declared > 0


def test_a_user_that_may_publish_but_not_read_its_own_topics(rig, tahu, plc):
    acl = "topic write #\npattern read spBv1.0/+/NCMD/#\nuser host\ntopic read #\n"
    broker = rig.broker(acl=acl)
    data = rig.subscriber(broker, "spBv1.0/g/DDATA/#", username="host")
    bridge = EdgeSite(rig, tahu, plc, broker=broker).start().bridge
    bridge.wait_for_event("sparkplug.not_read_back", reason="the user may publish, but not read")
    bridge.wait_for_event("sparkplug.connected", 2)
    data.wait_for("#", len(data.messages) + 5)
    assert bridge.stop() == 0
    assert bridge.events("bridge.stopped", left_in_outbox=0)


def test_data_is_kept_for_the_primary_host(rig, tahu, plc):
    """message-flow-edge-node-birth-publish-phid-wait, -phid-wait-id and -phid-offline"""
    site = EdgeSite(rig, tahu, plc, primary_host="scada")
    site.tell_state(online=True, timestamp=1, host_id="other")
    site.start().bridge.wait_for_event("source.streaming")
    site.bridge.wait_for_event("sparkplug.waiting_for_host", primary_host="scada")
    since_us = now_us()
    site.let_change()
    assert site.host.events == []
    site.tell_state(online=True, timestamp=5)
    site.wait_for_live()
    site.tell_state(online=False, timestamp=4)
    site.wait_for_live()
    assert site.host.count("NDEATH") == 0
    site.tell_state(online=False, timestamp=5)
    site.bridge.wait_for_event("sparkplug.connected", 2)
    site.let_change()
    assert site.host.events[-1] == ("NDEATH", "")
    site.tell_state(online=True, timestamp=6)
    site.audit(since_us).assert_complete()
    assert site.host.bd_seqs == [0, 1]
    site.assert_conforms()


def test_a_plc_that_is_away_dies_and_its_gap_is_filled_with_history(rig, tahu, plc):
    """operational-behavior-device-ddeath"""
    site = EdgeSite(rig, tahu, plc)
    site.config["sources"] = [site.source("a", subscribe={"backfill": "1h"}, reconnect={"resume_window": 0})]
    site.start().wait_for_live()
    since_us = now_us()
    site.link.refuse()
    site.wait_for(lambda host: host.count("DDEATH", "a"))
    assert now_us() - since_us > 4_000_000
    site.link.restore()
    result = site.audit(since_us)
    assert (len(result.gaps), result.wrongs) == (1, [])
    site.assert_conforms()


def test_print_is_readable_and_nothing_is_imported_without_it(rig, tahu, plc):
    site = EdgeSite(rig, tahu, plc)
    with_node = rig.bridge(site.config, "--print")
    plain = {"mqtt": site.config["mqtt"], "sources": [site.source("a", publish={"topic": "json"})]}
    without = rig.bridge(plain, env={"PYTHONPROFILEIMPORTTIME": "1"})
    first = with_node.wait_for(lambda: with_node.printed, "a message")[0]
    steady = next(metric for metric in first["payload"]["metrics"] if metric["name"] == "steady")
    assert (first["topic"], steady["type"], steady["value"]) == ("spBv1.0/g/DDATA/n/a", "UInt8", 255)
    site.subscriber.wait_for("json")
    imported = [line.rpartition("|")[2].strip() for line in without.stderr if line.startswith("import time:")]
    assert "opcua2mqtt.app.brokers" in imported
    assert not [name for name in imported if name.startswith("opcua2mqtt.sparkplug")]
