"""What one bridge must deliver from either OPC UA stack. A test module inherits ReadingSuite and defines `site`."""

from types import SimpleNamespace

import pytest

from tests.support.bridge import source
from tests.support.checks import RECORD_KEYS, assert_recent, assert_rises_by_one, assert_type_table, listed
from tests.support.type_table import TYPES, type_nodes

MODES = ("subscribe", "poll")
_MISSING = {"node_id": "ns=2;s=NoSuchNode", "name": "missing"}
_STATUSES = [{"node_id": f"ns=2;s=Status/{name}", "name": name} for name in ("Bad", "Uncertain", "GoodOverride")]
_IDS = [
    {"node_id": "ns=2;i=1001", "name": "numeric"},
    {"node_id": "nsu=urn:opcua2mqtt:simulator;s=Press/Temp", "name": "string"},
    {"node_id": "ns=2;g=6f1c2a9e-4b7d-4e0a-9c35-8d2f5b7a1e40", "name": "guid"},
    {"namespace_index": 2, "identifier": "bG9hZA==", "identifier_type": "opaque", "name": "opaque"},
]


def start_site(rig, plc, more_sources=()):
    """One bridge reads everything, each case as a source of its own named `<case>-<mode>`."""
    broker = rig.broker()
    subscriber = rig.subscriber(broker)
    sources = list(more_sources)
    for mode in MODES:
        slow = {"mode": "poll", "interval": "1s"} if mode == "poll" else {}
        sources += [
            source(f"counter-{mode}", plc.endpoint, ["ns=2;s=Counter", _MISSING], mode=mode),
            source(f"types-{mode}", plc.endpoint, type_nodes(TYPES), **slow),
            source(f"ids-{mode}", plc.endpoint, _IDS, **slow),
            source(f"statuses-{mode}", plc.endpoint, _STATUSES, **slow),
            source(f"record-{mode}", plc.endpoint, [*type_nodes(["Float"]), *_STATUSES], {"format": "record"}, **slow),
        ]
    bridge = rig.bridge({"mqtt": {"url": broker.url, "client_id": "site"}, "sources": sources})
    bridge.wait_for_event("source.streaming")
    return SimpleNamespace(plc=plc, broker=broker, subscriber=subscriber, bridge=bridge)


def _first_with(site, topic, name):
    return site.subscriber.wait_for(topic, where=lambda message: name in message.payload)[0]


class ReadingSuite:
    def test_a_subscription_loses_no_change(self, site):
        # The counter is faster than the publishing interval, so responses hold several of its values.
        messages = site.subscriber.wait_for("opcua/127.0.0.1/counter-subscribe", 30)
        assert_rises_by_one([message.payload["Counter"] for message in messages])
        times = [message.payload["ts_us"] for message in messages]
        assert times == sorted(times)

    def test_every_poll_has_every_node(self, site):
        messages = site.subscriber.wait_for("opcua/127.0.0.1/counter-poll", 10)
        assert all(message.payload.keys() == {"Counter", "missing", "ts_us"} for message in messages)
        counts = [message.payload["Counter"] for message in messages]
        assert counts == sorted(counts)
        assert counts[0] < counts[-1]

    @pytest.mark.parametrize("mode", MODES)
    def test_properties(self, site, mode):
        messages = site.subscriber.wait_for(f"opcua/+/counter-{mode}", 5)
        first = messages[0]
        assert (first.content_type, first.qos, first.retain) == ("application/json", 1, False)
        assert first.properties["opcua.endpoint"] == site.plc.endpoint
        assert first.properties["opcua.source"] == f"counter-{mode}"
        own = ["opcua.subscription_id"] if mode == "subscribe" else ["opcua.bad_status", "opcua.polled_us"]
        assert first.properties.keys() == {"opcua.endpoint", "opcua.source", "opcua.stream", "opcua.seq", *own}
        assert len({message.properties["opcua.stream"] for message in messages}) == 1
        assert_rises_by_one([int(message.properties["opcua.seq"]) for message in messages])
        assert_recent(first.payload["ts_us"] / 1e6)

    @pytest.mark.parametrize("mode", MODES)
    def test_the_type_table(self, site, mode):
        assert_type_table(site.subscriber, f"opcua/+/types-{mode}")

    @pytest.mark.parametrize("mode", MODES)
    def test_the_four_kinds_of_id(self, site, mode):
        kinds = {"numeric": float, "string": float, "guid": bool, "opaque": int}
        assert {name: type(_first_with(site, f"opcua/+/ids-{mode}", name).payload[name]) for name in kinds} == kinds

    @pytest.mark.parametrize("mode", MODES)
    @pytest.mark.parametrize(
        ("name", "value", "status"),
        [
            ("Bad", None, "BadSensorFailure"),
            ("Uncertain", None, "UncertainLastUsableValue"),
            ("GoodOverride", 1.5, None),
        ],
    )
    def test_statuses(self, site, mode, name, value, status):
        message = _first_with(site, f"opcua/+/statuses-{mode}", name)
        assert (message.payload[name], listed(message, "opcua.bad_status").get(name)) == (value, status)

    @pytest.mark.parametrize("mode", MODES)
    def test_a_record(self, site, mode):
        record = site.subscriber.wait_for(f"opcua/127.0.0.1/record-{mode}/Float")[0].payload
        assert record.keys() == RECORD_KEYS
        for key in ("source_timestamp_ms", "server_timestamp_ms", "received_at_ms"):
            assert_recent(record[key] / 1000)
        assert {key: value for key, value in record.items() if not key.endswith("_ms")} == {
            "node_id": "ns=2;s=Types/Float",
            "namespace_index": 2,
            "identifier": "Types/Float",
            "value": 69.8,
            "status_code": 0,
            "status_good": True,
        }

    @pytest.mark.parametrize("mode", MODES)
    def test_a_record_keeps_a_value_that_is_not_good(self, site, mode):
        record = site.subscriber.wait_for(f"opcua/+/record-{mode}/Uncertain")[0].payload
        assert (record["value"], record["status_code"], record["status_good"]) == (1.5, 0x40900000, False)

    def test_a_refused_node_is_left_out_and_reported_once(self, site):
        messages = site.subscriber.wait_for("opcua/+/counter-subscribe", 5)
        assert all(message.payload.keys() == {"Counter", "ts_us"} for message in messages)
        site.bridge.wait_for_event("node.refused", source="counter-subscribe")
        (warning,) = site.bridge.events("node.refused", source="counter-subscribe")
        assert {"warning", "missing", "BadNodeIdUnknown"} <= set(map(str, warning.values()))
        site.subscriber.wait_for(
            "opcua2mqtt/site/sources/counter-subscribe",
            where=lambda message: message.payload["state"] == "streaming" and b"missing" in message.raw,
        )

    def test_a_refused_node_is_a_bad_value_in_a_poll(self, site):
        for message in site.subscriber.wait_for("opcua/+/counter-poll", 3):
            assert message.payload["missing"] is None
            assert listed(message, "opcua.bad_status") == {"missing": "BadNodeIdUnknown"}
