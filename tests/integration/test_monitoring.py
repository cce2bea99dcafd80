"""The running bridge's parts really report to the probes, the metrics and the page."""

import json

from prometheus_client.parser import text_string_to_metric_families

from tests.support.bridge import source
from tests.support.waiting import wait_until


def metric(bridge, name):
    families = text_string_to_metric_families(bridge.get("/metrics")[1])
    return sum(sample.value for family in families for sample in family.samples if sample.name == name)


def test_reading_and_outages_show_over_http(rig, broker, simulator):
    to_plc, to_broker = rig.relay(simulator), rig.relay(broker)
    nodes = ["ns=2;s=Counter", "ns=2;s=Status/Bad", "ns=2;s=Nowhere"]
    bridge = rig.bridge({"mqtt": {"url": to_broker.url}, "sources": [source("a", to_plc.endpoint, nodes)]})
    bridge.wait_for_event("source.streaming")

    def tags():
        return {row["name"]: row for row in json.loads(bridge.get("/api/tags")[1])["rows"]}

    for name in ("opcua_ready", "opcua_values_total", "opcua_bad_values_total", "opcua_publish_latency_seconds_sum"):
        wait_until(lambda name=name: metric(bridge, name) > 0, name)
    assert metric(bridge, "opcua_refused_nodes") == 1
    assert {name: row["level"] for name, row in tags().items()} == {
        "Counter": "good",
        "Status/Bad": "bad",
        "Nowhere": "bad",
    }
    assert tags()["Nowhere"]["quality"] == "BadNodeIdUnknown"

    to_broker.refuse()
    wait_until(lambda: metric(bridge, "opcua_outbox_oldest_age_seconds") > 0.5, "a backlog")
    assert bridge.get("/readyz")[0] == 503
    assert metric(bridge, "opcua_outbox_bytes") > 0

    to_plc.refuse()
    wait_until(lambda: tags()["Counter"]["stale"], "the value to turn stale")
    assert tags()["Counter"]["value"].isdigit()
    assert bridge.get("/healthz")[0] == 200

    to_plc.restore()
    to_broker.restore()
    wait_until(lambda: bridge.get("/readyz")[0] == 200, "readiness")
    assert not tags()["Counter"]["stale"]
    assert metric(bridge, "opcua_reconnects_total") > 0
