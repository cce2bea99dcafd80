"""What the bridge is meant to reach."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.subjects import ASYNCUA, BASELINE, NODE


class Target(NamedTuple):
    row: str
    what: str
    value: Callable  # from Results
    limit: float
    unit: str = ""
    at_least: bool = False

    def met(self, value):
        return value >= self.limit if self.at_least else value <= self.limit


def _own(row, figure, what, limit, unit, at_least=False):
    return Target(row, what, lambda results: results.median(row, figure), limit, unit, at_least)


def _against(row, subject, limit):
    def ratio(results):
        return results.median(row, "us_per_value") / results.median(row, "us_per_value", subject)

    return Target(row, f"CPU, over the {subject}{'' if subject == BASELINE else ' peer'}'s", ratio, limit, "x")


def _over(row, base, figure, what, limit):
    return Target(row, what, lambda results: results.median(row, figure) / results.median(base, figure), limit, "x")


def _faster(results):
    return results.median("saturate", "values_per_s") / results.median("saturate", "values_per_s", ASYNCUA)


def _faster_than_record(results):
    return results.median("tag-flood", "values_per_s") / results.median("record-flood", "values_per_s", BASELINE)


TARGETS = (
    _against("subscribe", ASYNCUA, 1 / 8),
    _against("subscribe", NODE, 1 / 2),
    _against("subscribe", BASELINE, 1.1),
    _own("subscribe", "resident_mib", "Resident memory", 95, " MiB"),
    _against("milo", ASYNCUA, 1 / 8),
    _against("milo", NODE, 1 / 2),
    _over("secure", "subscribe", "us_per_value", "CPU, over the plain cost", 1.25),
    Target("saturate", "Values a second, over the asyncua peer's", _faster, 10, "x", at_least=True),
    _own("saturate", "values_per_s", "Values a second on one core", 1_000_000, "", at_least=True),
    _own("saturate", "healthz_max_ms", "Slowest `/healthz` of a trial (Kubernetes allows 1 s)", 1000, " ms"),
    _against("poll", ASYNCUA, 1 / 8),
    _over("sparkplug", "prepared", "us_per_value", "CPU, over that of `grouped`", 3),
    # Reading and decoding are about half of the cost of one stream.
    _over("streams", "prepared", "us_per_value", "CPU, over that of one stream", 1.6),
    _over("wide", "prepared", "us_per_value", "CPU for each value, over that of 10,000 tags", 1.5),
    _against("wide", BASELINE, 1.1),
    _over("deep", "prepared", "us_per_value", "CPU for each value, over that with one value", 1.5),
    _against("sources", ASYNCUA, 0.7),
    _against("sources", NODE, 0.7),
    _against("record", NODE, 1),
    _against("tag", NODE, 1),
    _against("tag-milo", NODE, 1),
    _own("tag-10k", "resident_mib", "Resident memory", 110, " MiB"),
    Target("tag-flood", "Messages a second, over the baseline's `record`", _faster_than_record, 4, "x", at_least=True),
    _own("tag-flood", "values_per_s", "Messages a second on one core", 100_000, "", at_least=True),
    _own("events", "core_percent", "Share of a core", 50, "%"),
    _own("reload", "longest_wait_ms", "Longest wait of another source", 250, " ms"),
    _own("browse", "longest_wait_ms", "Longest wait of another source", 250, " ms"),
    _own("delay", "delay_p99_ms", "p99, from server to subscriber", 10, " ms"),
    _own("drain", "values_per_s", "Values a second", 50_000, "", at_least=True),
    _own("drain-far", "values_per_s", "Values a second", 50_000, "", at_least=True),
    _own("idle", "core_percent", "Share of a core", 0.5, "%"),
    _own("idle", "first_message_s", "From start to first message", 2, " s"),
    _own("light", "core_percent", "Share of a core", 0.5, "%"),
    _over("start-10k", "start-1k", "all_tags_s", "Time, over that of 1,000 tags", 10),
    _over("start-10k", "start-1k", "resident_mib", "Memory, over that of 1,000 tags", 10),
    _over("start-100k", "start-10k", "all_tags_s", "Time, over that of 10,000 tags", 10),
    _over("start-100k", "start-10k", "resident_mib", "Memory, over that of 10,000 tags", 10),
)
