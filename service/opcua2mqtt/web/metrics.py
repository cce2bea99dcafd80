"""Prometheus metrics, read from `Status` at each scrape, so that the data path pays nothing for them."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily as Histogram
from prometheus_client.core import Metric
from prometheus_client.core import UnknownMetricFamily as Untyped
from prometheus_client.registry import Collector

from opcua2mqtt.model import now_us
from opcua2mqtt.status import LATENCY_BUCKETS, BrokerStatus, OutboxStatus, SourceState, SourceStatus, Status

_PER_SOURCE: tuple[tuple[type[Counter | Gauge | Untyped], str, str, Callable[[SourceStatus], int]], ...] = (
    (Counter, "opcua_values_total", "Values read.", lambda s: s.values),
    (Counter, "opcua_bad_values_total", "Values read with a Bad or Uncertain status.", lambda s: s.bad_values),
    (Counter, "opcua_messages_total", "Messages made.", lambda s: s.messages),
    # It only rises, but the library would add "_total" to the name of a counter.
    (Untyped, "opcua_dropped_count", "Values that the bridge dropped.", lambda s: s.dropped_values),
    (Counter, "opcua_dropped_messages_total", "Messages that the bridge dropped.", lambda s: s.dropped_messages),
    (Counter, "opcua_gaps_total", "Declared spans in which changes may have been missed.", lambda s: s.gaps),
    (Counter, "opcua_reconnects_total", "Attempts to reconnect to the PLC.", lambda s: s.reconnects),
    (Gauge, "opcua_nodes", "Nodes of the source, refused ones included.", lambda s: len(s.tags)),
    (Gauge, "opcua_refused_nodes", "Nodes that the server refuses.", lambda s: len(s.refused)),
)


def make_registry(status: Status) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_StatusCollector(status))
    ProcessCollector(registry=registry)
    return registry


class _StatusCollector(Collector):
    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status
        yield Gauge("opcua_ready", "1 while /readyz answers 200.", status.ready)
        yield Gauge("opcua_config_rejected", "1 while the last edit was refused.", status.config_error is not None)
        yield Gauge("opcua_config_needs_restart", "Edited settings that wait for a restart.", len(status.needs_restart))
        yield from _sources(list(status.sources.values()))
        yield from _outbox(status.outbox)
        yield from _broker(status.broker)


def _sources(sources: list[SourceStatus]) -> Iterator[Metric]:
    for kind, name, meaning, read in _PER_SOURCE:
        family = kind(name, meaning, labels=["source"])
        for source in sources:
            family.add_metric([source.id], read(source))
        yield family

    states = Gauge("opcua_source_state", "1 for the state that the source is in.", labels=["source", "state"])
    expiry = Gauge(
        "opcua_certificate_expiry_timestamp_seconds", "When a certificate expires.", labels=["source", "role"]
    )
    for source in sources:
        for state in get_args(SourceState):
            states.add_metric([source.id, state], source.state == state)
        for role, moment in source.certificate_expiry.items():
            expiry.add_metric([source.id, role], moment)
    yield states
    yield expiry


def _outbox(outbox: OutboxStatus) -> Iterator[Metric]:
    age = 0 if outbox.oldest_us is None else max(0, now_us() - outbox.oldest_us) / 1e6
    yield Gauge("opcua_outbox_messages", "Messages that wait for the broker.", outbox.messages)
    yield Gauge("opcua_outbox_bytes", "Size of the outbox on disk.", outbox.disk_bytes)
    yield Gauge("opcua_outbox_max_bytes", "Size that the outbox may reach.", outbox.max_bytes)
    yield Gauge("opcua_outbox_full", "1 while the outbox has no room.", outbox.full)
    yield Gauge("opcua_outbox_oldest_age_seconds", "Age of the oldest waiting message; 0 with none.", age)


def _broker(broker: BrokerStatus) -> Iterator[Metric]:
    yield Gauge("opcua_broker_connected", "1 while connected to the broker.", broker.state == "connected")
    yield Gauge("opcua_broker_denied_topics", "Topics on which the broker denies our messages.", len(broker.denied))
    yield Counter("opcua_broker_reconnects_total", "Attempts to reconnect to the broker.", broker.reconnects)
    yield Counter("opcua_published_total", "Messages that the broker accepted.", broker.published)
    bounds = [*map(str, LATENCY_BUCKETS), "+Inf"]
    yield Histogram(
        "opcua_publish_latency_seconds",
        "Time from a response's arrival to the broker's acknowledgement.",
        buckets=list(zip(bounds, accumulate(broker.latency_counts), strict=True)),
        sum_value=broker.latency_sum,
    )
