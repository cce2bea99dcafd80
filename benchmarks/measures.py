"""The kinds of measurement. Each takes a trial that has not started, and the window's length, and returns figures."""

import itertools
import statistics
import time

from tests.support.ports import is_listening

WARM_UP = 3  # seconds, for caches and for V8's compiler
BACKLOG_VALUES = 2_000_000
DELAY_SAMPLES = 1000


def start_up(trial, _seconds=0):
    trial.start_broker()
    started = trial.start_subject()
    trial.wait_for_values(trial.work.cycle)
    return {
        "first_message_s": trial.counter.arrivals[0][0] - started,
        "all_tags_s": time.monotonic() - started,
        "resident_mib": trial.resident_mib(),
    }


def cost(trial, seconds):
    """CPU for each value, at a rate that the server sets."""
    figures, pid = _warm_up(trial)
    first = trial.mark_end_of_cycle(pid)
    time.sleep(seconds - trial.work.interval / 2)
    return figures | _between(first, trial.mark_end_of_cycle(pid)) | {"resident_mib": trial.resident_mib()}


def idle(trial, seconds):
    """CPU while no value changes. The window is doubled, to hold several keep-alives."""
    figures, pid = start_up(trial), trial.subject().pid
    time.sleep(1)
    first = trial.mark(pid)
    time.sleep(2 * seconds)
    last = trial.mark(pid)
    return figures | {"core_percent": 100 * (last.cpu - first.cpu) / (last.time - first.time)}


def saturation(trial, seconds):
    """Values that reach the subscriber in a second, and meanwhile the time that /healthz takes."""
    figures, pid = _warm_up(trial)
    first, probes = trial.mark_end_of_cycle(pid), []
    while time.monotonic() < first.time + seconds:
        time.sleep(0.05)
        if trial.is_bridge:
            asked = time.monotonic()
            assert trial.process.get("/healthz")[0] == 200, "/healthz failed"
            probes.append(1000 * (time.monotonic() - asked))
    last = trial.mark_end_of_cycle(pid)
    figures |= _between(first, last) | {"resident_mib": trial.resident_mib()}
    # This is large where a bridge reads faster than it publishes, and the rate then understates it.
    figures["values_behind"] = trial.server.ask("owed") - trial.counter.values
    if probes:
        figures |= {"healthz_p50_ms": statistics.median(probes), "healthz_max_ms": max(probes)}
    return figures


def delay(trial, _seconds):
    """From the server's write to the subscriber's read. Both note the time by the machine's monotonic clock."""
    _warm_up(trial, seconds=1)
    tags = trial.work.tags
    skipped = trial.counter.values // tags
    trial.wait_for_values((skipped + DELAY_SAMPLES) * tags)
    arrived = [moment for moment, count in trial.counter.arrivals[:] for _ in range(count // tags)]
    sent = [moment for moment, _ in trial.server.ask("sent")]
    delays = [1000 * (arrived[i] - sent[i]) for i in range(skipped, skipped + DELAY_SAMPLES)]
    cuts = statistics.quantiles(delays, n=100, method="inclusive")
    return {"delay_p50_ms": cuts[49], "delay_p99_ms": cuts[98], "delay_max_ms": max(delays)}


def drain(trial, _seconds):
    """The outbox fills while there is no broker. The rate is from the first message to the backlog's last."""
    trial.start_subject()
    trial.process.wait_for(lambda: is_listening(trial.process.http_port), "the HTTP listener")
    trial.process.wait_for(lambda: trial.metric("opcua_values_total"), "the first values")
    trial.server.ask("burst", cycles=BACKLOG_VALUES // trial.work.cycle)
    backlog = trial.server.ask("owed")
    trial.process.wait_for(lambda: trial.metric("opcua_values_total") >= backlog, "the backlog")
    with trial.suspended():  # or it might reach the broker before the subscriber does
        trial.start_broker()
    trial.server.ask("flow")
    trial.wait_for_values(backlog)
    times, counts = zip(*trial.counter.arrivals[:], strict=True)
    last = next(i for i, total in enumerate(itertools.accumulate(counts)) if total >= backlog)
    return {"values_per_s": sum(counts[1 : last + 1]) / (times[last] - times[0])}


def _warm_up(trial, seconds=WARM_UP):
    figures = start_up(trial)
    trial.server.ask("flow")
    time.sleep(seconds - trial.work.interval / 2)  # on average, the wait for the end of a cycle is the rest
    return figures, trial.subject().pid


def _between(first, last):
    seconds, cpu, values = (after - before for before, after in zip(first, last, strict=True))
    return {"us_per_value": 1e6 * cpu / values, "core_percent": 100 * cpu / seconds, "values_per_s": values / seconds}
