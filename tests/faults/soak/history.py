"""The soak whose PLCs keep history. Its faults cost changes, and each of those must arrive all the same."""

import time
from collections import Counter
from itertools import pairwise

from tests.faults.history import BACKFILL, MirroredPair, last_gaps, settle
from tests.faults.plant import SECURED, Plant
from tests.faults.plcs import NodePlc

CAPACITY = 500  # the outbox is full after two seconds without the broker
WINDOW = 1  # seconds of resume_window
LAPSE = 7  # seconds after which a subscription is gone even so, since it lasts three keep-alives
PERIOD = 0.02
PATIENCE = 120  # seconds for the bridge to catch up


class HistoryFaults:
    """A redundant pair of simulators and a node-opcua server, and what can go wrong around them."""

    def __init__(self, rig, chance):
        self._chance = chance
        self.plant = plant = Plant(rig)
        self.pair = MirroredPair(rig, PERIOD)
        node = NodePlc(rig, plant.site, PERIOD, history=True)
        reconnect = {"resume_window": WINDOW}
        backup = rig.relay(self.pair.servers[1])
        line = plant.add("pair", self.pair, reconnect=reconnect, backup_endpoints=[backup.endpoint], **BACKFILL)
        self._pair_relays = [line.relay, backup]
        plant.add_group("pair", "more", both_brokers=True)
        small_queue = BACKFILL["subscribe"] | {"queue_size": 60}  # it overflows in an outage that is resumed
        plant.add("node", node, reconnect=reconnect, subscribe=small_queue, **SECURED)
        self._relays = [*self._pair_relays, plant.lines["node"].relay]
        on_full = chance.choice(["drop_newest", "drop_oldest"])
        plant.start(buffer={"capacity": CAPACITY, "offer_timeout": "200ms", "on_full": on_full}).begin()
        self.firsts = {name: len(line.plc.changes) for name, line in plant.lines.items()}
        self.tracebacks = []
        self.gaps = Counter()
        self.unfilled = 0

    def inflict(self, number):
        """Every kind comes once before any comes again. Often the next comes while gaps are still being filled."""
        faults = [
            self.outage,
            self.lapse,
            self.server_lost,
            self.server_degraded,
            self.server_restart,
            self.outbox_full,
            self.second_broker_cut,
            self.kill_while_filling,
            self.kill_and_lose_the_witness,
            self.sigterm,
        ]
        fault = faults[number - 1] if number <= len(faults) else self._chance.choice(faults)
        fault()
        if self._chance.random() < 0.6:
            self.recover()
        return fault.__name__.replace("_", " ")

    def recover(self):
        now_us = time.time_ns() // 1000
        for line in self.plant.lines.values():
            line.catch_up(now_us, timeout=PATIENCE)

    def _longer_than_the_window(self):
        time.sleep(WINDOW + self._chance.uniform(0.5, 2.5))

    def _cut(self, relays, more_seconds=0):
        for relay in relays:
            relay.refuse()
        time.sleep(more_seconds)
        self._longer_than_the_window()
        for relay in relays:
            relay.restore()

    def _in_use(self):
        self.recover()
        endpoint = self.plant.lines["pair"].newest.properties["opcua.endpoint"]
        return [relay.endpoint for relay in self._pair_relays].index(endpoint)

    def outage(self):
        self._cut(self._relays)

    def lapse(self):
        self.recover()
        self._cut(self._relays, LAPSE)

    def server_lost(self):
        self._cut([self._pair_relays[self._in_use()]])

    def server_degraded(self):
        place = self._in_use()
        self.pair.servers[place].set_service_level(1)
        self.plant.bridge.wait_for(lambda: self._in_use() != place, "a change of server", PATIENCE)
        self.pair.servers[place].set_service_level(255)

    def server_restart(self):
        place = self._in_use()
        self._pair_relays[place].refuse()
        self.pair.restart(self.pair.servers[place])
        self._pair_relays[place].restore()

    def outbox_full(self):
        self.plant.uplink.refuse()
        time.sleep(self._chance.uniform(3, 5))
        self.plant.uplink.restore()

    def second_broker_cut(self):
        self.plant.second_uplink.refuse()
        self.outage()
        self._longer_than_the_window()
        self.plant.second_uplink.restore()

    def kill_while_filling(self):
        self.outage()
        self.recover()
        time.sleep(self._chance.uniform(0.9, 1.2))  # reading begins a second after a gap's end
        self._restart(self.plant.bridge.kill)

    def kill_and_lose_the_witness(self):
        """The next start cannot tell that from a power cut."""

        def end():
            self.plant.bridge.kill()
            (self.plant.bridge.state_dir / "outbox.witness").unlink()

        self.recover()
        self._restart(end)

    def sigterm(self):
        self.recover()
        self._restart(self.plant.bridge.stop)

    def _restart(self, end):
        bridge = self.plant.bridge
        assert bridge.running, "the bridge has exited by itself"
        end()
        self.read_log()
        self._longer_than_the_window()
        bridge.start()

    def read_log(self):
        """Once for each run of the bridge."""
        bridge = self.plant.bridge
        self.gaps.update(event["reason"] for event in bridge.events("source.gap"))
        self.unfilled += sum(1 for event in bridge.events("backfill.done") if event["unfilled"])
        self.tracebacks += [line for line in bridge.stderr if "Traceback" in line]


def changes_of_server(line):
    endpoints = [message.properties["opcua.endpoint"] for message in line.messages]
    return sum(before != after for before, after in pairwise(endpoints))


def soak(rig, chance, count):
    """Returns what went wrong."""
    started = time.monotonic()
    faults = HistoryFaults(rig, chance)
    plant = faults.plant
    for number in range(1, count + 1):
        print(f"{number:4}  {faults.inflict(number)}  (until {time.time():.1f})", flush=True)
    made = {name: line.plc.changes[faults.firsts[name] :] for name, line in plant.lines.items()}
    counts = {
        name: settle(plant.bridge, line.subscriber, line.topic, line.id, made[name], PATIENCE)
        for name, line in plant.lines.items()
    }
    faults.read_log()
    server_changes = changes_of_server(plant.lines["pair"])
    print(f"\n{count} faults and {server_changes} changes of server in {time.monotonic() - started:.0f} s")
    print("\nGaps in the log")
    print("\n".join(f"{times:6}  {reason}" for reason, times in faults.gaps.most_common()))
    print(f"\n{'stream':20}{'changes made':>14}{'live':>8}{'from history':>14}{'missing':>9}{'repeats':>9}")
    problems = []
    for name, each in counts.items():
        print(f"{name:20}{each.made:14}{each.live:8}{each.from_history:14}{len(each.missing):9}{each.repeats:9}")
        problems += [f"{name}: {wrong}" for wrong in each.wrongs[:5]]
        if each.missing:
            problems.append(f"{name}: {len(each.missing)} not delivered, from {each.missing[0]} to {each.missing[-1]}")
        if not each.from_history:
            problems.append(f"{name}: nothing came from history, so nothing was shown")
    print()
    states = {gap["state"] for gaps in last_gaps(plant.bridge).values() for gap in gaps}
    if faults.unfilled or states != {"filled"}:
        problems.append(f"{faults.unfilled} gaps were only partly filled, and the last are {sorted(states)}")
    if not (server_changes and faults.gaps["the subscription could not be resumed"]):
        problems.append("too few rounds: no subscription lapsed, or the server never changed")
    return problems + [f"the bridge logged a traceback: {line}" for line in faults.tracebacks[:3]]
