"""Compares what a PLC's counter did with what a Sparkplug host received."""

from collections import Counter
from itertools import pairwise

from tests.faults.audit import STEADY, Audit


def audit(changes, host, device, since_us, until_us, folder=""):
    """A change counts as delivered only with its own value and timestamp. `folder` is that of a named group."""
    result = Audit(wrongs=list(host.breaches))
    counter = [each for each in host.of(f"{folder}Counter", device) if each.value is not None]
    in_data = Counter((each.value, each.timestamp) for each in counter if each.kind == "DDATA")
    result.repeats = in_data.total() - len(in_data)
    # A device that is away is born for its backlog with its last values, which are marked as stale.
    current = [each for each in counter if not each.historical and each.quality is None]
    result.wrongs += [f"{b} came as current after {a}" for a, b in pairwise(current) if b.timestamp < a.timestamp]
    result.wrongs += [
        f"a value has the wrong name: {each}"
        for each in host.of(f"{folder}steady", device)
        if each.value not in (STEADY, None)
    ]
    spans = dict.fromkeys(each.value for each in host.of("Bridge/Gap", device) if each.value)
    gaps = [tuple(map(int, span.split("-"))) for span in spans]
    result.gaps = [(start, end) for start, end in gaps if end >= since_us]
    delivered = {(each.value, each.timestamp) for each in counter}
    for change in changes:
        if since_us <= change.time_us < until_us:
            result.made += 1
            # A journal's time may be rounded the other way.
            if any((change.value, change.time_us // 1000 + off) in delivered for off in (-1, 0, 1)):
                result.delivered += 1
            elif any(start <= change.time_us <= end for start, end in gaps):
                result.declared += 1
            else:
                result.lost.append(change)
    return result
