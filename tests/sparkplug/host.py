"""A host's view of one edge node, which holds every message to the normative statements of Sparkplug 3.0.

Each breach cites its statement's id, which the standard writes with `tck-id-` in front. `wire.py` has those about
CONNECT, SUBSCRIBE and DISCONNECT. Those that need a scenario, such as a primary host, are cited by their tests.

Statements that do not apply: the node sends no NDATA, DataSet or Template, has one broker, and takes no DCMD.
Advice that it does not follow: payloads-metric-datatype-not-req always, and principles-rbe-recommended for polls.
It puts off operational-behavior-data-commands-rebirth-action-1 for a request that comes within a second of a birth.
"""

import time
from typing import Any, NamedTuple

REBIRTH = "Node Control/Rebirth"
INT64 = 4
BOOLEAN = 11
STRING = 12

_OF_NODE = ("NBIRTH", "NDEATH")
_OF_DEVICE = ("DBIRTH", "DDATA", "DDEATH")
_VALUE_FIELDS = {
    "intValue": (1, 2, 3, 5, 6),
    "longValue": (4, 7, 8, 13),
    "floatValue": (9,),
    "doubleValue": (10,),
    "booleanValue": (11,),
    "stringValue": (12, 14, 15),
    "bytesValue": (17, *range(22, 35)),
}
_AN_HOUR_MS = 3_600_000  # longer than any test, and shorter than a time zone's offset


class Sample(NamedTuple):
    """One metric of a device's birth or data."""

    kind: str
    device: str
    name: str
    datatype: int
    value: Any
    timestamp: int
    historical: bool
    properties: dict

    @property
    def quality(self):
        return self.properties.get("Quality")


class Host:
    """`events` has the kind and the device of each message. `births` has each device's births, as samples by name."""

    def __init__(self, tahu):
        self.breaches = []
        self.events = []
        self.samples = []
        self.births = {}
        self.bd_seqs = []  # of each NBIRTH
        self._tahu = tahu
        self._topic = ""
        self._seq = None  # None while the node is dead
        self._alive = {}  # by device: the last birth's metrics by name
        self._aliases = {}  # the device and the name of each

    def of(self, name, device=None):
        return [each for each in self.samples if each.name == name and device in (None, each.device)]

    def count(self, kind, device=""):
        return self.events.count((kind, device))

    def _hold(self, condition, statement):
        if not condition:
            self.breaches.append(f"{statement}: message {len(self.events)} on {self._topic}")
        return condition

    def take(self, topic, qos, retain, content):
        self._topic = topic
        namespace, _group, kind, *ids = topic.split("/")
        if kind in ("NCMD", "DCMD") or not ids:  # those are the hosts' own
            return
        device = ids[1] if len(ids) > 1 else ""
        self.events.append((kind, device))
        self._hold(namespace == "spBv1.0", "topic-structure-namespace-a")
        self._hold(kind in _OF_NODE + _OF_DEVICE and len(ids) <= 2 and all(ids), "topic-structure")
        self._hold(device or kind in _OF_NODE, "topic-structure-namespace-device-id-associated-message-types")
        self._hold(not device or kind in _OF_DEVICE, "topic-structure-namespace-device-id-non-associated-message-types")
        payload = self._tahu.decode(content)
        if kind == "NDEATH":
            self._take_node_death(payload, qos, retain)
            return
        self._hold(qos == 0 and not retain, f"topics-{kind.lower()}-mqtt")
        self._hold(
            abs((payload.timestamp or 0) - time.time() * 1000) < _AN_HOUR_MS, f"payloads-{kind.lower()}-timestamp"
        )
        self._take_seq(kind, payload.seq)
        for metric in payload.metrics:
            self._check_metric(metric)
        times = [metric.timestamp or 0 for metric in payload.metrics if not metric.historical]
        self._hold(times == sorted(times), "operational-behavior-data-publish-dbirth-order")
        if kind == "NBIRTH":
            self._take_node_birth(payload.metrics)
        elif kind == "DBIRTH":
            self._take_device_birth(device, payload.metrics)
        elif self._hold(device in self._alive, "payloads-ddata-order") and kind == "DDATA":
            self._take_data(device, payload.metrics)
        else:
            self._alive.pop(device, None)

    def _take_seq(self, kind, seq):
        if not self._hold(seq is not None, "payloads-sequence-num-always-included"):
            return
        if kind == "NBIRTH":
            self._hold(seq == 0, "topics-nbirth-seq-num")
        elif self._hold(self._seq is not None, "principles-birth-certificates-order"):
            self._hold(seq == (self._seq + 1) % 256, f"payloads-{kind.lower()}-seq-inc")
        self._seq = seq

    def _check_metric(self, metric):
        self._hold(metric.timestamp is not None, "payloads-name-birth-data-requirement")
        self._hold(metric.name or metric.alias is not None, "payloads-name-requirement")
        fits = (
            metric.value_field is None
            if metric.is_null
            else metric.datatype in _VALUE_FIELDS.get(metric.value_field, ())
        )
        self._hold(fits, "payloads-metric-datatype-value")
        self._hold(len(set(metric.property_counts)) == 1, "payloads-propertyset-keys-array-size")
        self._hold(all(kind for kind, _ in metric.properties.values()), "payloads-metric-propertyvalue-type-req")
        kind, quality = metric.properties.get("Quality", ("Int32", 192))
        self._hold(kind == "Int32", "payloads-propertyset-quality-value-type")
        self._hold(quality in (0, 192, 500), "payloads-propertyset-quality-value-value")

    def _take_node_birth(self, metrics):
        self._alive = {}
        self._aliases = {}
        by_name = self._define("", metrics)
        bd_seq = by_name.get("bdSeq")
        if self._hold(bd_seq and bd_seq.datatype == INT64 and 0 <= bd_seq.value <= 255, "payloads-nbirth-bdseq"):
            self.bd_seqs.append(bd_seq.value)
        rebirth = by_name.get(REBIRTH)
        if self._hold(rebirth and (rebirth.datatype, rebirth.value) == (BOOLEAN, False), "payloads-nbirth-rebirth-req"):
            self._hold(rebirth.alias is None, "operational-behavior-data-commands-rebirth-name-aliases")

    def _take_node_death(self, payload, qos, retain):
        self._hold(qos == 1, "payloads-ndeath-will-message-qos")
        self._hold(not retain, "payloads-ndeath-will-message-retain")
        self._hold(payload.seq is None, "payloads-ndeath-seq")
        has_only_bd_seq = [(each.name, each.datatype) for each in payload.metrics] == [("bdSeq", INT64)]
        # The will of an earlier session may come late, and then says nothing of this one.
        if self._hold(has_only_bd_seq, "topics-ndeath-payload") and [payload.metrics[0].value] == self.bd_seqs[-1:]:
            self._seq = None
            self._alive = {}

    def _take_device_birth(self, device, metrics):
        self._alive[device] = self._define(device, metrics)
        self._hold(not any(metric.historical for metric in metrics), "topics-dbirth-metrics")
        samples = [_sample("DBIRTH", device, metric.name, metric) for metric in metrics]
        self.samples += samples
        self.births.setdefault(device, []).append({sample.name: sample for sample in samples})

    def _define(self, device, metrics):
        names = [metric.name or "" for metric in metrics]
        self._hold(len({name.lower() for name in names}) == len(names), "case-sensitivity-metric-names")
        self._hold(all(metric.datatype for metric in metrics), "payloads-metric-datatype-req")
        self._aliases = {alias: owner for alias, owner in self._aliases.items() if owner[0] != device}
        uses_aliases = bool(self._aliases) or any(metric.alias is not None for metric in metrics)
        for metric in metrics:
            if uses_aliases and metric.name != REBIRTH:
                self._hold(metric.name and metric.alias is not None, "payloads-alias-birth-requirement")
                self._hold(metric.alias not in self._aliases, "payloads-alias-uniqueness")
                self._aliases[metric.alias] = device, metric.name
        return dict(zip(names, metrics, strict=True))

    def _take_data(self, device, metrics):
        self._hold(metrics, "topics-ddata-payload")
        for metric in metrics:
            owner, name = device, metric.name
            if self._aliases:
                self._hold(metric.name is None, "payloads-alias-data-cmd-requirement")
                owner, name = self._aliases.get(metric.alias, (None, None))
            born = self._alive[device].get(name) if owner == device else None
            if self._hold(born and born.datatype == metric.datatype, "topics-dbirth-metric-reqs"):
                self.samples.append(_sample("DDATA", device, name, metric))


def _sample(kind, device, name, metric):
    properties = {key: value for key, (_, value) in metric.properties.items()}
    return Sample(kind, device, name, metric.datatype, metric.value, metric.timestamp, metric.historical, properties)


class SubscribedHost(Host):
    """Takes what a subscriber has received, whenever it is asked to `look`."""

    def __init__(self, tahu, subscriber):
        super().__init__(tahu)
        self.subscriber = subscriber
        self._taken = 0

    def look(self):
        for message in self.subscriber.messages[self._taken :]:
            self._taken += 1
            if message.topic.startswith("spBv1.0/"):
                self.take(message.topic, message.qos, message.retain, message.raw)
        return self
