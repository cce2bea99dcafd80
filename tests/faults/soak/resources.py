"""What the bridge and the servers hold between faults."""

from statistics import median

import psutil

ALLOWED_GROWTH = {"memory (MiB)": 4, "sockets": 0, "other files": 0, "server sessions": 1}


class Resources:
    def __init__(self, faults):
        self._faults = faults
        self._samples = []

    def sample(self):
        self._faults.recover()
        bridge = psutil.Process(self._faults.plant.bridge.pid)
        sockets = len(bridge.net_connections("tcp"))
        sessions = sum(plc.session_count for plc in self._faults.plcs)
        self._samples.append((bridge.memory_info().rss / 2**20, sockets, bridge.num_fds() - sockets, sessions))

    def report(self):
        """Prints the medians of the first and last third. Returns what has grown."""
        third, problems = len(self._samples) // 3, []
        if not third:
            return ["too few faults to judge the resources"]
        print(f"{'':18}{'early':>8}{'late':>8}{'highest':>9}")
        for (name, allowed), values in zip(ALLOWED_GROWTH.items(), zip(*self._samples, strict=True), strict=True):
            early, late = median(values[:third]), median(values[-third:])
            print(f"{name:18}{early:8.1f}{late:8.1f}{max(values):9.1f}")
            if late - early > allowed:
                problems.append(f"{name} grew from {early:.1f} to {late:.1f}")
        return problems
