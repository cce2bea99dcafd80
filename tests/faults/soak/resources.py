"""What the bridge and the servers hold between faults."""

import time
from statistics import median

import psutil

_DEFAULT_WINDOW = 60  # seconds
# Caches and the allocator take up to 9 MiB more in a process's first minutes of faults, and then stay there.
ALLOWED_GROWTH = {"memory (MiB)": 10, "sockets": 0, "other files": 0}


class Resources:
    def __init__(self, faults):
        self._faults = faults
        self._samples = []

    def sample(self):
        self._faults.recover()
        bridge = psutil.Process(self._faults.plant.bridge.pid)
        sockets = len(bridge.net_connections("tcp"))
        sessions = self._sessions()
        self._samples.append((bridge.memory_info().rss / 2**20, sockets, bridge.num_fds() - sockets, sessions))

    def report(self):
        """Prints the medians of the first and last third. Returns what has grown."""
        third, problems = len(self._samples) // 3, []
        if not third:
            return ["too few faults to judge the resources"]
        *columns, sessions = zip(*self._samples, strict=True)
        print(f"{'':18}{'early':>8}{'late':>8}{'highest':>9}")
        for (name, allowed), values in zip(ALLOWED_GROWTH.items(), columns, strict=True):
            early, late = median(values[:third]), median(values[-third:])
            print(f"{name:18}{early:8.1f}{late:8.1f}{max(values):9.1f}")
            if late - early > allowed:
                problems.append(f"{name} grew from {early:.1f} to {late:.1f}")
        return problems + self._judge_sessions(max(sessions))

    def _judge_sessions(self, highest):
        """A cut in the middle of a handshake leaves a session that nobody can close, until it lapses."""
        wanted, deadline = len(self._faults.plant.sources), time.monotonic() + _DEFAULT_WINDOW + 15
        while (left := self._sessions()) > wanted and time.monotonic() < deadline:
            time.sleep(0.5)
        print(f"server sessions: {wanted} sources, at most {highest}, and {left} at the end")
        return [] if left == wanted and highest <= 3 * wanted else ["server sessions pile up"]

    def _sessions(self):
        return sum(plc.session_count for plc in self._faults.plcs)
