import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from opcua2mqtt.model import now_us
from opcua2mqtt.status import BrokerStatus, StreamStatus
from tests.web.site import add_group, add_source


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
    source.groups[""].refused["force"] = "BadNodeIdUnknown"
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
        site.status.brokers["mqtt"].count_published(latency)
    metrics = scrape(site)
    buckets = [metrics["opcua_publish_latency_seconds_bucket", bound] for bound in ("0.001", "0.025", "3600.0", "+Inf")]
    assert buckets == [1, 2, 2, 3]
    assert metrics["opcua_publish_latency_seconds_count",] == metrics["opcua_published_total",] == 3


def test_only_a_further_broker_has_a_label(site):
    site.status.brokers["cloud"] = BrokerStatus(state="connected", will_refusal="Not authorized")
    site.status.brokers["cloud"].count_published(0.02)
    assert set(site.get("/metrics").text.splitlines()) >= {
        "opcua_broker_connected 0.0",
        'opcua_broker_connected{broker="cloud"} 1.0',
        'opcua_broker_will_refused{broker="cloud"} 1.0',
        "opcua_published_total 0.0",
        'opcua_published_total{broker="cloud"} 1.0',
        'opcua_publish_latency_seconds_bucket{le="+Inf"} 0.0',
        'opcua_publish_latency_seconds_bucket{broker="cloud",le="+Inf"} 1.0',
        'opcua_publish_latency_seconds_sum{broker="cloud"} 0.02',
    }


def test_groups_and_streams_have_series_of_their_own(site):
    source = add_source(site.status, "press", {"temp": 1})
    fast = add_group(source, "fast", {"temp": 1, "force": 2})
    fast.streaming = False
    fast.values = 9
    fast.gaps = 2
    fast.streams.append(StreamStatus("cloud", "record", "a/{name}", waiting=3, messages=5, dropped_messages=1))
    cloud = '{broker="cloud",format="record",group="fast",source="press",topic="a/{name}"}'
    assert set(site.get("/metrics").text.splitlines()) >= {
        'opcua_nodes{source="press"} 3.0',
        'opcua_group_streaming{source="press"} 1.0',
        'opcua_group_streaming{group="fast",source="press"} 0.0',
        'opcua_group_tags{group="fast",source="press"} 2.0',
        'opcua_group_values_total{group="fast",source="press"} 9.0',
        'opcua_group_gaps_total{group="fast",source="press"} 2.0',
        'opcua_stream_messages_total{format="grouped",source="press",topic="opcua/press"} 0.0',
        f"opcua_stream_messages_total{cloud} 5.0",
        f"opcua_stream_dropped_messages_total{cloud} 1.0",
        f"opcua_stream_waiting_messages{cloud} 3.0",
    }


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


def test_streams_with_equal_labels_share_one_series(site):
    group = add_source(site.status, "press", {"temp": 1}).groups[""]
    group.streams = [StreamStatus("sparkplug", "sparkplug", "t", waiting=1, messages=20, dropped_messages=300)]
    group.history = [StreamStatus("sparkplug", "sparkplug", "t", waiting=2, messages=30, dropped_messages=400)]
    labels = '{broker="sparkplug",format="sparkplug",source="press",topic="t"}'
    assert [line for line in site.get("/metrics").text.splitlines() if line.startswith("opcua_stream_")] == [
        f"opcua_stream_messages_total{labels} 50.0",
        f"opcua_stream_dropped_messages_total{labels} 700.0",
        f"opcua_stream_waiting_messages{labels} 3.0",
    ]
