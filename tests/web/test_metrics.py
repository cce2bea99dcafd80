import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from opcua2mqtt.model import now_us
from tests.web.site import add_source


def scrape(site):
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(site.get("/metrics").text)
        for sample in family.samples
    }


def test_a_scrape_shows_the_status_of_that_moment(site):
    source = add_source(site.status, "press", {"temp": 1, "force": 2})
    assert scrape(site)["opcua_values_total", "press"] == 0
    source.values, source.bad_values, source.messages, source.reconnects, source.gaps = 100, 3, 40, 2, 1
    source.dropped_values, source.dropped_messages = 7, 5
    source.refused["force"] = "BadNodeIdUnknown"
    source.certificate_expiry["server"] = 1_900_000_000
    site.status.outbox.disk_bytes = 4096
    site.status.outbox.oldest_us = now_us() - 3_600_000_000
    site.status.config_error = "bad edit"

    metrics = scrape(site)
    assert metrics.items() >= {
        ("opcua_values_total", "press"): 100,
        ("opcua_bad_values_total", "press"): 3,
        ("opcua_messages_total", "press"): 40,
        ("opcua_reconnects_total", "press"): 2,
        ("opcua_gaps_total", "press"): 1,
        ("opcua_dropped_count", "press"): 7,
        ("opcua_dropped_messages_total", "press"): 5,
        ("opcua_nodes", "press"): 2,
        ("opcua_refused_nodes", "press"): 1,
        ("opcua_source_state", "press", "streaming"): 1,
        ("opcua_source_state", "press", "failed"): 0,
        ("opcua_certificate_expiry_timestamp_seconds", "server", "press"): 1_900_000_000,
        ("opcua_outbox_bytes",): 4096,
        ("opcua_broker_connected",): 0,
        ("opcua_config_rejected",): 1,
        ("opcua_ready",): 0,
    }.items()  # fmt: skip
    assert metrics["opcua_outbox_oldest_age_seconds",] == pytest.approx(3600, abs=180)
    assert 'opcua_dropped_count{source="press"} 7.0\n' in site.get("/metrics").text


def test_latency_buckets_are_cumulative(site):
    for latency in (0.001, 0.02, 10_000):
        site.status.broker.count_published(latency)
    metrics = scrape(site)
    buckets = [metrics["opcua_publish_latency_seconds_bucket", bound] for bound in ("0.001", "0.025", "3600.0", "+Inf")]
    assert buckets == [1, 2, 2, 3]
    assert metrics["opcua_publish_latency_seconds_count",] == metrics["opcua_published_total",] == 3


def test_a_removed_source_leaves_no_series(site):
    add_source(site.status, "press", {})
    assert "press" in site.get("/metrics").text
    del site.status.sources["press"]
    assert "press" not in site.get("/metrics").text


@pytest.mark.skipif(sys.platform != "linux", reason="prometheus-client reads them from /proc")
def test_the_process_reports_its_cpu_and_memory(site):
    metrics = scrape(site)
    assert metrics["process_cpu_seconds_total",] > 0
    assert metrics["process_resident_memory_bytes",] > 0
