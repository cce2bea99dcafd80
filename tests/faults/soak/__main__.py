"""`make soak`: random faults on loopback, and then a count of every change. Exits 1 if one was lost silently."""

import argparse
import logging
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.faults.soak import history
from tests.faults.soak.faults import Faults
from tests.faults.soak.resources import Resources
from tests.support.rig import Rig

# The last part runs in one process, since a restart would hide a leak.
SHARE_WITH_RESTARTS = 0.5


def main():
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, help="each has one or two faults; 200 by default, or 40 with --history")
    parser.add_argument("--history", action="store_true", help="the PLCs keep history, and every change must arrive")
    arguments = parser.parse_args()
    logging.disable()  # the simulator complains of each fault
    with tempfile.TemporaryDirectory(prefix="opcua2mqtt-soak-") as folder, Rig(Path(folder)) as rig:
        try:
            if arguments.history:
                problems = history.soak(rig, random.Random(arguments.seed), arguments.rounds or 40)
            else:
                problems = soak(rig, arguments.seed, arguments.rounds or 200)
        except AssertionError as error:
            problems = [f"{error}\n{rig.processes[-1].tail(30)}"]
    print("\n".join(f"FAILED: {problem}" for problem in problems) or "PASSED")
    return 1 if problems else 0


def soak(rig, seed, count):
    started, faults = time.monotonic(), Faults(rig, random.Random(seed))
    resources, tally = Resources(faults), Counter()
    for number in range(1, count + 1):
        restarts = number <= count * SHARE_WITH_RESTARTS
        names = faults.inflict(restarts=restarts)
        tally.update(names)
        print(f"{number:4}  {time.time():.1f}  {' + '.join(names)}", flush=True)
        if not restarts and number % 5 == 0:
            resources.sample()

    audits = dict(zip(faults.plant.lines, faults.plant.audits(), strict=True))
    print(f"\nSeed {seed}: {tally.total()} faults in {count} rounds and {time.monotonic() - started:.0f} s")
    print("\n".join(f"{times:6}  {name}" for name, times in tally.most_common()))
    faults.read_log()
    print("\nGaps, other than those of a full outbox")
    print("\n".join(f"{times:6}  {reason}" for reason, times in faults.gaps.most_common()))
    rows = {name: (a.made, a.delivered, a.declared, len(a.lost), a.repeats) for name, a in audits.items()}
    rows["total"] = tuple(map(sum, zip(*rows.values(), strict=True)))
    print(f"\n{'stream':26}{'changes made':>14}{'delivered':>11}{'declared missing':>18}{'silently lost':>15}  repeats")
    for name, (made, delivered, declared, lost, repeats) in rows.items():
        print(f"{name:26}{made:14}{delivered:11}{declared:18}{lost:15}{repeats:9}")
    print()

    problems = resources.report()
    for name, audit in audits.items():
        problems += [f"{name}: {wrong}" for wrong in audit.wrongs[:5]]
        if audit.lost:
            first, last = audit.lost[0], audit.lost[-1]
            near = [gap for gap in audit.gaps if abs(gap[0] - first.time_us) < 10e6]
            problems.append(f"{name}: lost silently between {first} and {last}; gaps near the first: {near}")
    return problems + [f"the bridge logged a traceback: {line}" for line in faults.tracebacks[:3]]


if __name__ == "__main__":
    sys.exit(main())
