"""The benchmark's rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from benchmarks import measures
from benchmarks.subjects import ASYNCUA, BASELINE, BRIDGE, NODE
from benchmarks.work import Work

_REAL = Work("node-opcua", tags=10_000)
_PREPARED = Work("prepared", tags=10_000)
# The same values a second and a response, but spread out, so that reading falls within even a short drain.
_SPREAD = Work("prepared", tags=1000, interval=0.1)
_QUICK = Work("prepared", tags=10, interval=0.01)
_TAG = Work("prepared", tags=2000, format="tag")
_FLOOD = Work("prepared", tags=10_000, format="tag", saturate=True)
_BOTH = (ASYNCUA, NODE)


@dataclass(frozen=True)
class Row:
    """One kind of work, how it is measured, and who is set beside the bridge."""

    name: str
    title: str
    work: Work
    measure: Callable = measures.cost
    rivals: tuple[str, ...] = ()  # subjects that are repeated as often as the bridge
    once: tuple[str, ...] = ()  # peers that no target needs, and that run once to keep the whole short
    round_trip: float = 0  # seconds, to the broker
    broker: str = "default"  # Mosquitto as it comes; "wide" with the largest Receive Maximum; or the "counter" itself

    def schedule(self, repeats, subjects):
        """Those of the subjects that it has. They take turns, so that a slow spell of the machine falls on all."""
        return [each for each in [BRIDGE, *self.rivals] * repeats + list(self.once) if each in subjects]


def _start_up(name, tags):
    return Row(name, f"Start with {tags:,} tags", replace(_PREPARED, tags=tags), measures.start_up)


# The peers have no outbox to drain, and asyncua's cannot keep up with 100,000 tags.
ROWS = {
    row.name: row
    for row in (
        Row("subscribe", "10,000 tags each second", _REAL, rivals=(BASELINE, *_BOTH)),
        Row("milo", "10,000 tags each second, from Milo", replace(_REAL, server="milo"), once=_BOTH),
        Row("secure", "The same, signed and encrypted", replace(_REAL, secure=True), once=_BOTH),
        Row(
            "saturate",
            "Saturation, 10,000 values a response",
            replace(_PREPARED, response_size=10_000, saturate=True),
            measures.saturation,
            rivals=(BASELINE,),
            once=_BOTH,
        ),
        Row("poll", "Poll of 10,000 tags each second", replace(_REAL, poll=True), rivals=(ASYNCUA,), once=(NODE,)),
        Row("prepared", "10,000 tags each second, prepared", _PREPARED, once=_BOTH),
        Row("sparkplug", "10,000 tags as Sparkplug", replace(_PREPARED, format="sparkplug")),
        Row("streams", "10,000 tags in two `grouped` streams", replace(_PREPARED, streams=2)),
        Row("wide", "100,000 tags each second", replace(_PREPARED, tags=100_000), rivals=(BASELINE,), once=(NODE,)),
        Row(
            "deep", "10 values of each node", replace(_PREPARED, tags=1000, depth=10, response_size=10_000), once=_BOTH
        ),
        Row("sources", "100 sources of 20 tags", replace(_PREPARED, tags=20, sources=100), rivals=_BOTH),
        Row("record", "`record`, 2,000 tags", replace(_TAG, format="record"), rivals=(NODE,), once=(ASYNCUA,)),
        Row("tag", "`tag`, 2,000 tags", _TAG, rivals=(NODE,), once=(ASYNCUA,)),
        Row("tag-milo", "`tag`, 2,000 tags, from Milo", replace(_TAG, server="milo"), once=_BOTH),
        Row("tag-10k", "`tag`, 10,000 tags", replace(_TAG, tags=10_000)),
        Row("tag-flood", "`tag` at saturation", _FLOOD, measures.throughput, broker="counter"),
        Row(
            "record-flood",
            "`record` at saturation",
            replace(_FLOOD, format="record"),
            measures.throughput,
            rivals=(BASELINE,),
            broker="counter",
        ),
        Row("tag-mosquitto", "`tag` at saturation, through Mosquitto", _FLOOD, measures.throughput, broker="wide"),
        Row("events", "5,000 events a second, of 500 alarms", Work("prepared", tags=500, interval=0.1, format="event")),
        Row("reload", "Reload of a sheet of 200,000 rows", _QUICK, measures.reload),
        Row("browse", "Browse of 100,000 nodes", _QUICK, measures.browse),
        Row("delay", "Delay at light load", _QUICK, measures.delay, once=_BOTH),
        Row("drain", "Draining a backlog", _SPREAD, measures.drain),
        Row("drain-far", "Draining over a 50 ms round trip", _SPREAD, measures.drain, round_trip=0.05),
        Row("idle", "Idle, 10 tags", replace(_REAL, tags=10), measures.idle, once=_BOTH),
        Row("light", "10 tags each second", replace(_REAL, tags=10)),
        _start_up("start-1k", 1000),
        _start_up("start-10k", 10_000),
        _start_up("start-100k", 100_000),
    )
}

# The name `main` stands for these.
MAIN = (
    *("subscribe", "milo", "saturate", "prepared", "sparkplug", "streams", "sources", "events", "reload", "browse"),
    *("record", "tag", "tag-milo", "tag-10k", "tag-flood", "record-flood", "tag-mosquitto"),
)
