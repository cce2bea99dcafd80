"""The kinds of measurement. Each takes a trial that has not started, and the window's length, and returns figures."""

import itertools
import statistics
import time
from dataclasses import replace

from benchmarks.servers import start_server
from benchmarks.subjects import sheet, unsecured
from tests.support.ports import is_listening

WARM_UP = 3  # seconds, for caches and for V8's compiler
BACKLOG_VALUES = 2_000_000
DELAY_SAMPLES = 1000
SHEET_ROWS = 200_000
BROWSED_NODES = 100_000
_CYCLES_AHEAD = 3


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


def throughput(trial, seconds):
    """Messages that get through in a second. Reading is quicker than sending, so the server waits for the latter."""
    figures = start_up(trial)
    pid = trial.subject().pid
    trial.server.ask("burst", cycles=_CYCLES_AHEAD)

    def run_for(seconds):
        until = time.monotonic() + seconds
        while (mark := trial.mark_end_of_cycle(pid)).time < until:
            ahead = (trial.server.ask("owed") - mark.values) // trial.work.cycle
            trial.server.ask("burst", cycles=max(_CYCLES_AHEAD - ahead, 0))
        trial.wait_for_values(trial.server.ask("owed"))  # so that all that was read has also been sent
        return trial.mark(pid)

    first = run_for(1)
    trial.server.ask("burst", cycles=_CYCLES_AHEAD)
    return figures | _between(first, run_for(seconds)) | {"resident_mib": trial.resident_mib()}


def reload(trial, _seconds):
    """The longest wait of a quick source while another with a long sheet is added, and then gets one more row."""
    work = replace(trial.work, tags=SHEET_ROWS, interval=1)
    server = start_server(trial.rig, work)
    path = trial.process.folder / "long.csv"
    edited = path.with_suffix(".edited")
    path.write_text(sheet(work.names()[:-1]))
    edited.write_text(sheet(work.names()))
    since = _add_source(trial, server, {"file": path.name})
    trial.process.wait_for(lambda: server.ask("items") == work.tags - 1, "the items")
    edited.replace(path)
    return _longest_wait(trial, server, since)


def browse(trial, _seconds):
    """The longest wait of a quick source while another browses a large tree and subscribes to all of it."""
    server = start_server(trial.rig, replace(trial.work, tags=BROWSED_NODES, interval=1))
    return _longest_wait(trial, server, _add_source(trial, server, {"browse": "/Objects"}))


def _add_source(trial, server, nodes):
    """To a bridge that runs. Its topic is not counted. Returns the time of the edit."""
    _warm_up(trial, seconds=0.5)
    source = {"id": "large", "config": unsecured(server, [nodes]), "publish": {"topic": "large"}}
    config = trial.process.config
    trial.process.write_config(config | {"sources": [*config["sources"], source]})
    return time.monotonic()


def _longest_wait(trial, server, since):
    """Between two messages of the quick source, until the large one has its first values."""
    trial.process.wait_for(lambda: 0 < server.ask("owed") == sum(size for _, size in server.ask("sent")), "all values")
    seconds = time.monotonic() - since
    time.sleep(1)
    trial.wait_for_values(trial.server.ask("owed"))
    moments = [moment for moment, _ in trial.counter.arrivals[:]]
    longest = max(later - earlier for earlier, later in itertools.pairwise(moments) if later > since)
    return {"longest_wait_ms": 1000 * longest, "applied_s": seconds, "resident_mib": trial.resident_mib()}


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
