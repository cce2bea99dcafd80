"""A running edge node between a simulated PLC and Mosquitto, with a host that checks every message."""

import json
import time

from tests.faults.plant import NODES
from tests.sparkplug import wire
from tests.sparkplug.audit import audit
from tests.sparkplug.host import SubscribedHost
from tests.support.bridge import source

SPARKPLUG = {"format": "sparkplug"}


def now_us():
    return time.time_ns() // 1000


class EdgeSite:
    """`config` may be changed before `start`, and before `reload`. The node is g/n, and its first device `a`."""

    def __init__(self, rig, tahu, plc, *, broker=None, protocol="5", **node):
        self.rig = rig
        self.plc = plc
        self.broker = broker or rig.broker()
        self.uplink = rig.add(wire.Tap(self.broker.port))
        self.link = rig.relay(plc)
        self.subscriber = rig.subscriber(self.broker)
        self._tahu = tahu
        self._host = SubscribedHost(tahu, self.subscriber)
        self.config = {
            "mqtt": {"url": self.uplink.url, "protocol": protocol, "keepalive": "1s"},
            "sparkplug": {"group_id": "g", "edge_node_id": "n"} | node,
            "sources": [self.source("a")],
        }

    def source(self, id, nodes=NODES, publish=SPARKPLUG, **config):
        return source(id, self.link.endpoint, nodes, publish, **config)

    @property
    def host(self):
        return self._host.look()

    def start(self):
        self.bridge = self.rig.bridge(self.config)
        return self

    def reload(self):
        self.bridge.write_config(self.config)
        self.bridge.hangup()

    def wait_for(self, condition, what="the host to get it"):
        return self.bridge.wait_for(lambda: condition(self.host), what)

    def wait_for_live(self, device="a"):
        """A change that is made from now on, and is current when it comes."""
        since_ms = now_us() // 1000

        def came(host):
            counter = host.of("Counter", device)
            return any(each.kind == "DDATA" and not each.historical and each.timestamp > since_ms for each in counter)

        self.wait_for(came, "a live value")

    def let_change(self, count=10):
        target = len(self.plc.changes) + count
        self.bridge.wait_for(lambda: len(self.plc.changes) >= target, "the counter")

    def audit(self, since_us):
        """Once every change until now has come."""
        until_us = now_us()

        def result(host):
            return audit(self.plc.changes, host, "a", since_us, until_us)

        self.wait_for(lambda host: result(host).delivered == result(host).made, "every change")
        return result(self.host)

    def tell_state(self, *, online, timestamp, host_id="scada"):
        state = json.dumps({"online": online, "timestamp": timestamp})
        self.subscriber.publish(f"spBv1.0/STATE/{host_id}", state, retain=True)

    def assert_conforms(self):
        assert self.host.breaches + wire.breaches(self.uplink.sent, self._tahu, "g", "n") == []
        assert not [line for line in self.bridge.stderr if "Traceback" in line]
