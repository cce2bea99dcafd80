"""One bridge between PLCs and a broker, with a relay in every link."""

import time

from tests.faults.audit import audit
from tests.pki.site import Site
from tests.support.waiting import TIMEOUT, wait_until

NODES = ["ns=2;s=Counter", {"node_id": "ns=2;s=Types/Byte", "name": "steady"}]
SECURED = {"policy": "basic256sha256", "identity": "username"}


def now_us():
    return time.time_ns() // 1000


def _number(message):
    return message.properties["opcua.stream"], message.properties["opcua.seq"]


class Line:
    """One source: its PLC, its link, and what the subscriber has of it."""

    def __init__(self, plant, id, plc, relay):
        self.plant, self.id, self.plc, self.relay = plant, id, plc, relay
        self.topic = f"opcua/127.0.0.1/{id}"
        self._since_us, self._first_message = 0, 0

    @property
    def messages(self):
        """Since `begin`."""
        return [
            message for message in self.plant.subscriber.messages[self._first_message :] if message.topic == self.topic
        ]

    @property
    def newest(self):
        return next((m for m in reversed(self.plant.subscriber.messages) if m.topic == self.topic), None)

    @property
    def subscription_id(self):
        return int(self.newest.properties["opcua.subscription_id"])

    def catch_up(self, time_us=None, timeout=TIMEOUT):
        """Waits for a change that was made after that time, or after now."""
        time_us = time_us or now_us()

        def arrived():
            newest = self.newest
            return newest and "opcua.keyframe" not in newest.properties and newest.payload["ts_us"] > time_us

        self.plant.bridge.wait_for(arrived, f"a new value of {self.id}", timeout)

    def begin(self):
        """Starts the time that `audit` looks at."""
        self.catch_up()
        self._first_message, self._since_us = len(self.plant.subscriber.messages), now_us()
        return self

    def audit(self, until_us=None):
        until_us = until_us or now_us()
        self.catch_up(until_us)
        earlier = {_number(message) for message in self.plant.subscriber.messages[: self._first_message]}
        messages = [message for message in self.messages if _number(message) not in earlier]
        return audit(self.plc.changes, messages, self._since_us, until_us)

    def let_change(self, count=15):
        """Waits while the PLC makes that many changes."""
        target = len(self.plc.changes) + count
        wait_until(lambda: len(self.plc.changes) >= target, "the counter")

    def events(self, event):
        return self.plant.bridge.events(event, source=self.id)


class Plant:
    def __init__(self, rig, site=None):
        self.rig, self.site = rig, site or Site(rig.new_folder("site"))
        self.broker = rig.broker(persistent=True)
        self.uplink = rig.relay(self.broker)
        self.subscriber = rig.subscriber(self.broker, "opcua/#")
        self.lines, self.sources = {}, {}
        self.bridge = None

    def add(self, id, plc, *, policy="none", identity="anonymous", config=None, **changes):
        """`changes` are those of Site.source. `config` is for a key that it takes for its own, such as `mode`."""
        line = self.lines[id] = Line(self, id, plc, self.rig.relay(plc))
        mode = "none" if policy == "none" else "sign_and_encrypt"
        self.sources[id] = self.site.source(id, line.relay, policy, mode, identity, **{"nodes": NODES} | changes)
        if config:
            self.sources[id]["config"] |= config
            if config.get("mode") == "poll":
                del self.sources[id]["config"]["subscribe"]
        return line

    def start(self, **config):
        self._config = {"mqtt": {"url": self.uplink.url, "keepalive": "3s"}, "shutdown_grace": "1s"} | config
        self.bridge = self.rig.bridge(self._config | {"sources": list(self.sources.values())})
        return self

    def restart_edited(self):
        """With what `sources` now holds."""
        self.bridge.kill()
        self.bridge.write_config(self._config | {"sources": list(self.sources.values())})
        self.bridge.start()

    def begin(self):
        return [line.begin() for line in self.lines.values()]

    def let_change(self, count=15):
        next(iter(self.lines.values())).let_change(count)

    def audits(self):
        until_us = now_us()
        return [line.audit(until_us) for line in self.lines.values()]
