"""Prometheus metrics, read from `Status` at each scrape, so that the data path pays nothing for them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Generic, NamedTuple, TypeVar, get_args

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily as Histogram
from prometheus_client.core import Metric
from prometheus_client.core import UnknownMetricFamily as Untyped
from prometheus_client.registry import Collector

from opcua2mqtt.config import DEFAULT_BROKER
from opcua2mqtt.model import AlarmList, now_us
from opcua2mqtt.status import (
    LATENCY_BUCKETS,
    BrokerStatus,
    GapState,
    GroupStatus,
    OutboxStatus,
    SourceState,
    SourceStatus,
    Status,
    StreamStatus,
)

Labels = dict[str, str]
Part = TypeVar("Part")


class _Measure(NamedTuple, Generic[Part]):
    """A metric that has one series for each part of some kind."""

    kind: type[Counter | Gauge | Untyped]
    name: str
    meaning: str
    read: Callable[[Part], float]


_PER_SOURCE: tuple[_Measure[SourceStatus], ...] = (
    _Measure(Counter, "opcua_values_total", "Values read.", lambda s: s.values),
    _Measure(Counter, "opcua_bad_values_total", "Values read with a Bad or Uncertain status.", lambda s: s.bad_values),
    _Measure(Counter, "opcua_messages_total", "Messages made.", lambda s: s.messages),
    # It only rises, but the library would add "_total" to the name of a counter.
    _Measure(Untyped, "opcua_dropped_count", "Values that the bridge dropped.", lambda s: s.dropped_values),
    _Measure(
        Counter, "opcua_dropped_messages_total", "Messages that the bridge dropped.", lambda s: s.dropped_messages
    ),
    _Measure(Counter, "opcua_gaps_total", "Declared spans in which changes may have been missed.", lambda s: s.gaps),
    _Measure(Counter, "opcua_history_values_total", "Values read from history.", lambda s: s.history_values),
    _Measure(Counter, "opcua_reconnects_total", "Attempts to reconnect to the PLC.", lambda s: s.reconnects),
    _Measure(Gauge, "opcua_nodes", "Nodes of the source, refused ones included.", lambda s: s.tag_count),
    _Measure(Gauge, "opcua_refused_nodes", "Nodes that the server refuses.", lambda s: s.refused_count),
)
_PER_GROUP: tuple[_Measure[GroupStatus], ...] = (
    _Measure(Counter, "opcua_group_values_total", "Values read.", lambda g: g.values),
    _Measure(Counter, "opcua_group_gaps_total", "Spans in which changes may have been missed.", lambda g: g.gaps),
    _Measure(Gauge, "opcua_group_unfilled_seconds", "History that is yet to be read.", lambda g: g.unfilled_us / 1e6),
    _Measure(Gauge, "opcua_group_tags", "Tags of the group, refused ones included.", lambda g: len(g.tags)),
)
_PER_EVENTS_GROUP: tuple[_Measure[GroupStatus], ...] = (
    _Measure(Counter, "opcua_events_total", "Events read, less repeats and those filtered out.", lambda g: g.events),
)
_PER_ALARM_LIST: tuple[_Measure[AlarmList], ...] = (
    _Measure(Gauge, "opcua_active_alarms", "Alarms that are active.", lambda a: a.active),
    _Measure(Gauge, "opcua_retained_alarms", "Alarms that are active, or still wait for an operator.", len),
    _Measure(Gauge, "opcua_alarms_complete", "1 if nothing was missed since the last refresh.", lambda a: a.complete),
)
_PER_STREAM: tuple[_Measure[StreamStatus], ...] = (
    _Measure(Counter, "opcua_stream_messages_total", "Messages made.", lambda s: s.messages),
    _Measure(Counter, "opcua_stream_dropped_messages_total", "Messages dropped.", lambda s: s.dropped_messages),
    _Measure(Gauge, "opcua_stream_waiting_messages", "Messages that wait for the broker.", lambda s: s.waiting),
)
_PER_BROKER: tuple[_Measure[BrokerStatus], ...] = (
    _Measure(Gauge, "opcua_broker_connected", "1 while connected to the broker.", lambda b: b.state == "connected"),
    _Measure(Gauge, "opcua_broker_denied_topics", "Topics on which the broker denies us.", lambda b: len(b.denied)),
    _Measure(Gauge, "opcua_broker_will_refused", "1 if it refuses a retained will.", lambda b: bool(b.will_refusal)),
    _Measure(Counter, "opcua_broker_reconnects_total", "Attempts to reconnect to the broker.", lambda b: b.reconnects),
    _Measure(Counter, "opcua_published_total", "Messages that the broker accepted.", lambda b: b.published),
)


def make_registry(status: Status) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_StatusCollector(status))
    ProcessCollector(registry=registry)
    return registry


class _StatusCollector(Collector):
    """Gives all metrics but those of the process."""

    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status
        yield Gauge("opcua_ready", "1 while /readyz answers 200.", status.ready)
        yield Gauge("opcua_config_rejected", "1 while the last edit was refused.", status.config_error is not None)
        yield Gauge("opcua_config_needs_restart", "Edited settings that wait for a restart.", len(status.needs_restart))
        sources = list(status.sources.values())
        yield from _sources(sources)
        yield from _last_gaps(sources)
        yield from _servers([source for source in sources if source.servers])
        yield from _groups(sources)
        yield from _outbox(status.outbox)
        yield from _brokers([(_broker_label(name), broker) for name, broker in status.brokers.items()])


def _families(measures: Sequence[_Measure[Part]], parts: Sequence[tuple[Labels, Part]]) -> Iterator[Metric]:
    """Parts with equal labels are summed, since a series may appear only once in a scrape."""
    series: dict[frozenset[tuple[str, str]], tuple[Labels, list[Part]]] = {}
    for labels, part in parts:
        _, alike = series.setdefault(frozenset(labels.items()), (labels, []))
        alike.append(part)
    for kind, name, meaning, read in measures:
        family = kind(name, meaning)
        for labels, alike in series.values():
            family.add_sample(name, labels, sum(map(read, alike)))
        yield family


def _broker_label(name: str) -> Labels:
    """None for the default broker, so that adding another leaves its series as they are."""
    return {} if name == DEFAULT_BROKER else {"broker": name}


def _sources(sources: list[SourceStatus]) -> Iterator[Metric]:
    yield from _families(_PER_SOURCE, [({"source": source.id}, source) for source in sources])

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


def _last_gaps(sources: list[SourceStatus]) -> Iterator[Metric]:
    """By state, since a series for each gap would be a new one each time."""
    counts = Gauge("opcua_last_gaps", "Of the last 20 gaps, those in this state.", labels=["source", "state"])
    for source in sources:
        states = [gap.state for gap in source.last_gaps]
        for state in get_args(GapState):
            counts.add_metric([source.id, state], states.count(state))
    yield counts


def _servers(redundant: list[SourceStatus]) -> Iterator[Metric]:
    changes = Counter("opcua_server_changes_total", "Changes to another server of the set.", labels=["source"])
    in_use = Gauge("opcua_server_in_use", "1 for the server that is read, or was last.", labels=["source", "endpoint"])
    levels = Gauge("opcua_server_service_level", "Its level at the last contact.", labels=["source", "endpoint"])
    for source in redundant:
        changes.add_metric([source.id], source.server_changes)
        for server in source.servers:
            in_use.add_metric([source.id, server.endpoint], server.in_use)
            if server.service_level is not None:
                levels.add_metric([source.id, server.endpoint], server.service_level)
    if redundant:
        yield from (changes, in_use, levels)


def _groups(sources: list[SourceStatus]) -> Iterator[Metric]:
    groups = []
    streams = []
    streaming = Gauge("opcua_group_streaming", "1 while the group's values come from the server.")
    for source in sources:
        for group in source.groups.values():
            labels = {"source": source.id} | ({"group": group.id} if group.id else {})
            groups.append((labels, group))
            streaming.add_sample(streaming.name, labels, source.is_streaming(group))
            for stream in (*group.streams, *group.history):
                of_stream = _broker_label(stream.broker) | {"format": stream.format, "topic": stream.topic}
                streams.append((labels | of_stream, stream))
    yield streaming
    yield from _families(_PER_GROUP, groups)
    yield from _families(_PER_EVENTS_GROUP, [(labels, group) for labels, group in groups if group.alarms is not None])
    yield from _families(
        _PER_ALARM_LIST, [(labels, group.alarms) for labels, group in groups if group.alarms is not None]
    )
    yield from _families(_PER_STREAM, streams)


def _outbox(outbox: OutboxStatus) -> Iterator[Metric]:
    age = 0 if outbox.oldest_us is None else max(0, now_us() - outbox.oldest_us) / 1e6
    yield Gauge("opcua_outbox_messages", "Messages that wait for the broker.", outbox.messages)
    yield Gauge("opcua_outbox_bytes", "Size of the outbox on disk.", outbox.disk_bytes)
    yield Gauge("opcua_outbox_max_bytes", "Size that the outbox may reach.", outbox.max_bytes)
    yield Gauge("opcua_outbox_full", "1 while the outbox has no room.", outbox.full)
    yield Gauge("opcua_outbox_disk_error", "1 while the disk refuses to write or to sync.", bool(outbox.disk_error))
    yield Gauge("opcua_outbox_oldest_age_seconds", "Age of the oldest waiting message; 0 with none.", age)


def _brokers(brokers: list[tuple[Labels, BrokerStatus]]) -> Iterator[Metric]:
    yield from _families(_PER_BROKER, brokers)
    name = "opcua_publish_latency_seconds"
    latency = Histogram(name, "Time from a response's arrival to the broker's acknowledgement.")
    bounds = [*map(str, LATENCY_BUCKETS), "+Inf"]
    for labels, broker in brokers:
        for bound, count in zip(bounds, accumulate(broker.latency_counts), strict=True):
            latency.add_sample(f"{name}_bucket", labels | {"le": bound}, count)
        latency.add_sample(f"{name}_count", labels, sum(broker.latency_counts))
        latency.add_sample(f"{name}_sum", labels, broker.latency_sum)
    yield latency
