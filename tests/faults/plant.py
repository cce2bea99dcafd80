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
    """One stream of a source: its PLC, its link, and what a subscriber has of it."""

    def __init__(self, plant, id, plc, relay, group=None, subscriber=None):
        self.plant = plant
        self.id = id
        self.plc = plc
        self.relay = relay
        self.topic = f"opcua/127.0.0.1/{id}" + (f"/{group}" if group else "")
        self.subscriber = subscriber or plant.subscriber
        self._since_us = 0
        self._first_message = 0

    @property
    def messages(self):
        """Since `begin`."""
        return [message for message in self.subscriber.messages[self._first_message :] if message.topic == self.topic]

    @property
    def newest(self):
        return next((m for m in reversed(self.subscriber.messages) if m.topic == self.topic), None)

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
        self._first_message, self._since_us = len(self.subscriber.messages), now_us()
        return self

    def audit(self, until_us=None):
        until_us = until_us or now_us()
        self.catch_up(until_us)
        before = self.subscriber.messages[: self._first_message]
        earlier = {_number(message) for message in before if message.topic == self.topic}
        messages = [message for message in self.messages if _number(message) not in earlier]
        return audit(self.plc.changes, messages, self._since_us, until_us)

    def let_change(self, count=15):
        """Waits while the PLC makes that many changes."""
        target = len(self.plc.changes) + count
        wait_until(lambda: len(self.plc.changes) >= target, "the counter")

    def events(self, event):
        return self.plant.bridge.events(event, source=self.id)


class Plant:
    """Sources are added before `start`. `lines` has one entry for each stream."""

    def __init__(self, rig, site=None):
        self.rig, self.site = rig, site or Site(rig.new_folder("site"))
        self.broker = rig.broker(persistent=True)
        self.uplink = rig.relay(self.broker)
        self.subscriber = rig.subscriber(self.broker, "opcua/#")
        self.lines, self.sources = {}, {}
        self.bridge = None
        self.second_uplink = None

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

    def add_group(self, id, group, *, both_brokers=False, **keys):
        """To the source with this id. Returns a line for each of its streams."""
        source = self.lines[id]
        lines = {f"{id}/{group}": Line(self, id, source.plc, source.relay, group)}
        entry = {"id": group, "nodes": NODES, "subscribe": dict(self.sources[id]["config"].get("subscribe", {}))} | keys
        if entry.get("mode") == "poll":
            del entry["subscribe"]
        if both_brokers:
            self._start_second_broker()
            entry["publish"] = [{}, {"broker": "second"}]
            lines[f"{id}/{group}/second"] = Line(self, id, source.plc, source.relay, group, self.second_subscriber)
        self.sources[id].setdefault("groups", []).append(entry)
        self.lines |= lines
        return list(lines.values())

    def _start_second_broker(self):
        if not self.second_uplink:
            self.second_broker = self.rig.broker()
            self.second_uplink = self.rig.relay(self.second_broker)
            self.second_subscriber = self.rig.subscriber(self.second_broker, "opcua/#")

    def edit(self):
        """Gives the running bridge what `sources` now holds."""
        reloads = len(self.bridge.events("config.reloaded"))
        self.bridge.write_config(self._config | {"sources": list(self.sources.values())})
        self.bridge.hangup()
        self.bridge.wait_for_event("config.reloaded", reloads + 1)

    def start(self, env=None, **config):
        if self.second_uplink:
            config["brokers"] = {"second": {"url": self.second_uplink.url, "keepalive": "3s"}}
        self._config = {"mqtt": {"url": self.uplink.url, "keepalive": "3s"}, "shutdown_grace": "1s"} | config
        self.bridge = self.rig.bridge(self._config | {"sources": list(self.sources.values())}, env=env)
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
