"""A Sparkplug stream as one more line of the soak's plant."""

from contextlib import suppress

from tests.faults.plant import now_us
from tests.sparkplug.audit import audit
from tests.sparkplug.host import SubscribedHost
from tests.sparkplug.tahu import Tahu
from tests.support.waiting import TIMEOUT, wait_until

# The second broker is never restarted. A restart would lose what it holds for the host at QoS 0, which is not ours.
EDGE_NODE = {"group_id": "soak", "edge_node_id": "bridge", "broker": "second", "aliases": True}


def add_sparkplug(plant, group):
    """To this group of each source that has it. Returns the configuration's top-level key."""
    subscriber = plant.rig.subscriber(plant.second_broker, "spBv1.0/#")
    host = SubscribedHost(plant.rig.add(Tahu()), subscriber)
    for source_id, source in plant.sources.items():
        for entry in source.get("groups", []):
            if entry["id"] == group:
                entry["publish"].append({"format": "sparkplug"})
                beside = plant.lines[f"{source_id}/{group}"]
                plant.lines[f"{source_id}/{group}/sparkplug"] = EdgeLine(beside, host, f"{group}/")
    return {"sparkplug": EDGE_NODE}


class EdgeLine:
    """It shares its PLC, its link and its subscription with the line `beside`."""

    def __init__(self, beside, host, folder):
        self.plc = beside.plc
        self.relay = beside.relay
        self._beside = beside
        self._host = host
        self._folder = folder
        self._since_us = 0

    @property
    def subscription_id(self):
        return self._beside.subscription_id

    def catch_up(self, time_us=None, timeout=TIMEOUT):
        time_ms = (time_us or now_us()) // 1000
        counter = self._beside.id, f"{self._folder}Counter"

        def arrived():
            current = (each for each in reversed(self._host.look().samples) if not each.historical)
            newest = next((each for each in current if (each.device, each.name) == counter), None)
            return newest and newest.kind == "DDATA" and newest.timestamp > time_ms

        self._beside.plant.bridge.wait_for(arrived, f"a new Sparkplug value of {self._beside.id}", timeout)

    def begin(self):
        self.catch_up()
        self._since_us = now_us()
        return self

    def audit(self, until_us):
        def result():
            return audit(self.plc.changes, self._host.look(), self._beside.id, self._since_us, until_us, self._folder)

        self.catch_up(until_us)
        with suppress(AssertionError):  # live values overtake the backlog; the caller judges the count
            wait_until(lambda: not result().lost, "the backlog")
        return result()
