"""Plants whose PLCs keep history, and the count of what live values and history have delivered together."""

import json
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from asyncua import ua

from tests.faults.audit import Change
from tests.support.waiting import TIMEOUT, wait_until

BACKFILL = {"subscribe": {"backfill": "1h"}}


class MirroredPair:
    """Two simulators that serve one counter and keep the same history of it, as a redundant set does."""

    def __init__(self, rig, period):
        self.servers = [rig.simulator_thread(history=3600, counter_period=3600, line_period=3600) for _ in range(2)]
        self.port = self.servers[0].port
        self.changes = []
        self._period = period
        self._running = list(self.servers)
        self._lock = threading.Lock()
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._count, daemon=True)
        rig.add(self)

    def start(self):
        self._thread.start()
        return self

    def close(self):
        self._ended.set()
        self._thread.join()

    def _count(self):
        while not self._ended.wait(self._period):
            with self._lock:
                change = Change(time.time_ns() // 1000, len(self.changes) + 1)
                self.changes.append(change)
                moment = datetime.fromtimestamp(change.time_us / 1e6, UTC)
                value = ua.DataValue(ua.Variant(change.value), SourceTimestamp=moment, ServerTimestamp=moment)
                for each in self._running:
                    each.call(each.simulator.server.write_attribute_value(ua.NodeId("Counter", 2), value))

    def restart(self, server):
        """It comes back with its partner's history. Nobody may reach it until then."""
        with self._lock:
            self._running.remove(server)
        server.restart()
        with self._lock:
            history = self._running[0].simulator.history.values
            server.simulator.history.values.update({node: list(values) for node, values in history.items()})
            self._running.append(server)


@dataclass
class Filled:
    made: int = 0
    live: int = 0
    from_history: int = 0
    missing: list = field(default_factory=list)
    repeats: int = 0  # values that came more than once
    wrongs: list = field(default_factory=list)


def count_filled(changes, live, history):
    """Of these changes of a counter that never starts anew, against a stream's grouped messages and its history's."""
    result = Filled(made=len(changes))
    times = {change.value: change.time_us for change in changes}
    came_live = {m.payload["Counter"] for m in live if "Counter" in m.payload}
    came_later = set()
    numbers = defaultdict(set)
    for message in history:
        properties = message.properties
        numbers[properties["opcua.stream"]].add(int(properties["opcua.seq"]))
        if message.retain or "opcua.backfill" not in properties or "opcua.dropped" in properties:
            result.wrongs.append(f"a history message is retained, unmarked or after a drop: {properties}")
        value = message.payload.get("Counter")
        if value in times and abs(message.payload["ts_us"] - times[value]) > 1000 and "steady" not in message.payload:
            result.wrongs.append(f"{message.payload} has not the time {times[value]}")
        result.repeats += value in came_live or value in came_later
        came_later.add(value)
    result.wrongs += [
        f"history {stream} has holes" for stream, seen in numbers.items() if len(seen) <= max(seen) - min(seen)
    ]
    result.live = len(came_live & times.keys())
    result.from_history = len((came_later - came_live) & times.keys())
    result.missing = [change for change in changes if change.value not in came_live and change.value not in came_later]
    return result


def last_gaps(bridge):
    """By source id, as the page gets them."""
    return {source["id"]: source["last_gaps"] for source in json.loads(bridge.get("/api/status")[1])["sources"]}


def settle(bridge, subscriber, topic, source_id, changes, timeout=TIMEOUT):
    """Waits until these changes have come one way or the other, or none can come any more. Returns the count."""

    def count():
        return count_filled(changes, subscriber.on(topic), subscriber.on(f"{topic}/history"))

    def is_idle():
        [source] = [each for each in json.loads(bridge.get("/api/status")[1])["sources"] if each["id"] == source_id]
        streams = [stream for group in source["groups"] for stream in group["streams"]]
        is_open = any(gap["state"] in ("declared", "filling") for gap in source["last_gaps"])
        return not (is_open or any(stream["waiting"] for stream in streams if stream["topic"].endswith("/history")))

    def has_caught_up():
        return max(subscriber.values(topic, "Counter")[-1:], default=0) >= changes[-1].value

    bridge.wait_for(has_caught_up, f"live values on {topic}", timeout)
    bridge.wait_for(is_idle, f"the end of filling {source_id}", timeout)
    with suppress(AssertionError):  # the broker may not have passed on the last yet; the caller judges the count
        wait_until(lambda: not count().missing, "history", 5)
    return count()
