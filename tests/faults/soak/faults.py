"""The plant of the soak run, and what can go wrong in it. The seed fixes the faults; the machine, their timing."""

import signal
import time
from collections import Counter

from tests.faults.event_line import add_events
from tests.faults.plant import SECURED, Plant
from tests.faults.plcs import NodePlc, SimulatedPlc
from tests.faults.soak.edge import add_sparkplug

CAPACITY = 3000  # the outbox is full after five seconds without the broker
WINDOW = 20  # seconds of resume_window


class Faults:
    """A fault is a generator: it starts, yields the seconds that it lasts, and ends."""

    def __init__(self, rig, chance):
        self._chance = chance
        self.plant = plant = Plant(rig)
        sim = SimulatedPlc(rig, plant.site, 0.02, events=True)
        node = NodePlc(rig, plant.site, 0.02, events=True)
        self.plcs = sim, node
        reconnect = {"resume_window": WINDOW}
        for name, plc in (("sim", sim), ("node", node)):
            plant.add(name, plc, reconnect=reconnect)
            plant.add(f"{name}-secured", plc, reconnect=reconnect, subscribe={"queue_size": 60}, **SECURED)
            plant.add_group(name, "more", both_brokers=True)
            add_events(plant, name)
            add_events(plant, f"{name}-secured", queue_size=60)
        # With every default, and so a counter that is slower than the default sampling.
        self.plcs += (SimulatedPlc(rig, plant.site, 0.3),)
        plant.add("defaults", self.plcs[-1])
        for key in ("subscribe", "reconnect"):
            del plant.sources["defaults"]["config"][key]
        buffer = {
            "capacity": CAPACITY,
            "offer_timeout": "200ms",
            "on_full": chance.choice(["drop_newest", "drop_oldest"]),
        }
        plant.start(buffer=buffer, **add_sparkplug(plant, "more")).begin()
        self.tracebacks, self.gaps = [], Counter()
        self._recovered = True

    def inflict(self, *, restarts):
        """One fault, or now and then two at once. Often the next one comes before the bridge has recovered."""
        chance = self._chance
        links = {self.plc_link_cut: 8, self.plc_link_silent: 5, self.plc_link_slow: 2, self.plc_link_flaps: 3}
        uplink = {self.broker_cut: 6, self.broker_silent: 4, self.broker_restart: 2, self.outbox_full: 1}
        uplink |= {self.second_broker_cut: 3, self.second_broker_silent: 3}
        servers = {
            self.message_lost: 3,
            self.message_lost_for_good: 2,
            self.subscription_deleted: 1,
            self.plc_restart: 1,
        }
        bridge = {self.bridge_frozen: 2} | ({self.kill: 12, self.sigterm: 5} if restarts else {})
        groups = [links, uplink, servers, bridge]
        chosen = []
        for _ in range(2 if chance.random() < 0.3 else 1):
            (group,) = chance.choices(groups, [sum(group.values()) for group in groups])
            groups.remove(group)
            chosen += chance.choices(list(group), list(group.values()))
        chosen.sort(key=lambda fault: fault not in servers)  # those need a subscription that is alive
        running = [fault() for fault in chosen]
        for fault in running:
            time.sleep(next(fault))
        for fault in running:
            next(fault, None)
        self._recovered = False
        if chance.random() < 0.6:
            self.recover()
        else:
            time.sleep(chance.uniform(0, 0.4))
        return [fault.__name__.replace("_", " ") for fault in chosen]

    def recover(self):
        if not self._recovered:
            now_us = time.time_ns() // 1000
            for line in self.plant.lines.values():
                line.catch_up(now_us, timeout=90)
        self._recovered = True

    def _some_relays(self):
        lines = list(self.plant.lines.values())
        return [line.relay for line in self._chance.sample(lines, self._chance.randint(1, len(lines)))]

    def _live_line(self):
        self.recover()
        return self._chance.choice(list(self.plant.lines.values()))

    def _while(self):
        return self._chance.uniform(0, 1.5)

    def _direction(self):
        return self._chance.choice([["to_client"], ["to_server"], ["to_client", "to_server"]])

    def plc_link_cut(self):
        for relay in (relays := self._some_relays()):
            relay.refuse()
        yield self._while()
        for relay in relays:
            relay.restore()

    def plc_link_silent(self):
        for relay in (relays := self._some_relays()):
            relay.silence(self._direction())
        yield 10.5 if self._chance.random() < 0.08 else self._while()  # long enough for the bridge to notice
        for relay in relays:
            relay.restore()

    def plc_link_slow(self):
        for relay in (relays := self._some_relays()):
            relay.delay = self._chance.uniform(0.02, 0.3)
        yield self._while()
        for relay in relays:
            relay.delay = 0

    def plc_link_flaps(self):
        """Some of the cuts land in the middle of a handshake."""
        relays = self._some_relays()
        for _ in range(8):
            for relay in relays:
                relay.cut()
            time.sleep(self._chance.uniform(0.03, 0.12))
        yield 0

    def broker_cut(self):
        self.plant.uplink.refuse()
        yield self._while()
        self.plant.uplink.restore()

    def second_broker_cut(self):
        self.plant.second_uplink.refuse()
        yield 3 * self._while()
        self.plant.second_uplink.restore()

    def second_broker_silent(self):
        self.plant.second_uplink.silence(self._direction())
        yield 2 * self._while()
        self.plant.second_uplink.restore()

    def broker_silent(self):
        self.plant.uplink.silence(self._direction())
        yield self._while()
        self.plant.uplink.restore()

    def broker_restart(self):
        self.plant.broker.stop()
        yield self._while()
        self.plant.broker.start()

    def outbox_full(self):
        self.plant.uplink.refuse()
        yield 7
        self.plant.uplink.restore()

    def message_lost(self, forget=False):
        line = self._live_line()
        line.plc.lose_message(line.subscription_id, forget=forget)
        yield 0.2

    def message_lost_for_good(self):
        yield from self.message_lost(forget=True)

    def subscription_deleted(self):
        line = self._live_line()
        line.plc.delete_subscription(line.subscription_id)
        yield 0.2

    def plc_restart(self):
        self._chance.choice(self.plcs).restart()
        yield 0

    def bridge_frozen(self):
        self.plant.bridge.send(signal.SIGSTOP)
        yield 2 * self._while()
        self.plant.bridge.send(signal.SIGCONT)

    def kill(self):
        yield from self._restart(self.plant.bridge.kill)

    def sigterm(self):
        yield from self._restart(self.plant.bridge.stop)

    def _restart(self, end):
        bridge = self.plant.bridge
        assert bridge.running, "the bridge has exited by itself"
        end()
        self.read_log()
        yield self._while() / 3
        bridge.start()

    def read_log(self):
        """Once for each run of the bridge."""
        self.gaps.update(event["reason"] for event in self.plant.bridge.events("source.gap"))
        self.tracebacks += [line for line in self.plant.bridge.stderr if "Traceback" in line]
