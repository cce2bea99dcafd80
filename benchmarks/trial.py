"""One run of one bridge on one row, with a broker and a subscriber of its own."""

import contextlib
import os
import time
from typing import NamedTuple

import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.counter import Counter
from benchmarks.subjects import BASELINE, BRIDGE

_PATIENCE = 60  # seconds in which no value arrives
_MUST_BE_ZERO = ("opcua_gaps_total", "opcua_dropped_count", "opcua_bad_values_total", "opcua_reconnects_total")


class Mark(NamedTuple):
    time: float
    cpu: float
    values: int


class Trial:
    """Nothing runs until `start_broker` and `start_subject`. The rig ends it all."""

    def __init__(self, rig, subjects, subject, row, server):
        self.rig = rig
        self.work = row.work
        self.server = server
        self.is_bridge = subject in (BRIDGE, BASELINE)
        server.ask("reset")
        self.counter = rig.add(Counter(row.work), start=False)
        self._broker_kind = row.broker
        self._broker = rig.broker(start=False, config=["max_inflight_messages 65535"] if row.broker == "wide" else [])
        link = rig.relay(self._broker, delay=row.round_trip / 2) if row.round_trip else self._broker
        self.process = rig.add(subjects.make(subject, row, rig.new_folder(subject), server, link.port), start=False)

    def start_broker(self):
        if self._broker_kind == "counter":
            self.counter.listen(self._broker.port)
        else:
            self._broker.start()
            self.counter.connect(self._broker.port)

    def start_subject(self):
        """Returns the time of the start."""
        cores, started = os.sched_getaffinity(0), time.monotonic()
        if self.work.saturate:
            os.sched_setaffinity(0, {max(cores)})  # for this thread alone, and the child inherits it
        try:
            self.process.start()
        finally:
            os.sched_setaffinity(0, cores)
        return started

    def subject(self):
        """The bridge itself, which is a child where a profiler started it."""
        process = psutil.Process(self.process.pid)
        return [process, *process.children(recursive=True)][-1]

    def wait_for_values(self, count):
        seen, since = self.counter.values, time.monotonic()
        while not self.counter.reaches(count, timeout=0.5):
            assert self.process.running, f"it exited with {self.process.popen.returncode}"
            assert not self.counter.trouble, self.counter.trouble
            if seen != self.counter.values:
                seen, since = self.counter.values, time.monotonic()
            assert time.monotonic() - since < _PATIENCE, f"values are missing: {seen} of {count} arrived"

    def mark(self, pid):
        # The process's CPU clock, as clock_getcpuclockid(3) gives it: all threads, in nanoseconds.
        return Mark(time.monotonic(), time.clock_gettime((~pid << 3) | 2), self.counter.values)

    def mark_end_of_cycle(self, pid):
        """From one such mark to another, each cycle's work is counted whole."""
        self.wait_for_values((self.counter.values // self.work.cycle + 1) * self.work.cycle)
        return self.mark(pid)

    def resident_mib(self):
        return self.subject().memory_info().rss / 2**20

    def metric(self, name):
        """One of the bridge's own, summed over its sources."""
        families = text_string_to_metric_families(self.process.get("/metrics")[1])
        values = [sample.value for family in families for sample in family.samples if sample.name == name]
        assert values, f"the bridge has no metric {name}"
        return sum(values)

    def finish(self):
        """Fails unless just as many values arrived as the server had to give."""
        self.server.ask("hold")
        self._wait_for_balance()
        assert not self.counter.trouble, self.counter.trouble
        if self.is_bridge:
            for name in _MUST_BE_ZERO:
                assert not self.metric(name), f"{name} is not 0"
            self.subject().terminate()  # and not killed, so that a profiler writes its file
            self.process.wait()

    def _wait_for_balance(self):
        # A poll goes on, but with a value lost the subscriber would never draw level with the server.
        deadline = time.monotonic() + _PATIENCE
        while (arrived := self.counter.values) != (owed := self.server.ask("owed")):
            assert not self.counter.trouble, self.counter.trouble
            assert arrived < owed, f"{arrived} values arrived, but there were only {owed}"
            assert time.monotonic() < deadline, f"values are missing: {arrived} of {owed} arrived"
            self.wait_for_values(owed)

    @contextlib.contextmanager
    def suspended(self):
        subject = self.subject()
        subject.suspend()
        try:
            yield
        finally:
            subject.resume()
