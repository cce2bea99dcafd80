"""The values, encoded once."""

import math
import struct
import time

STEPS = 4  # cycles before the values repeat; even, so that a Boolean changes every time

_VALUE_AND_BOTH_TIMES = 0x0D
_BOOLEAN, _INT32, _FLOAT, _DOUBLE = 1, 6, 10, 11
_TYPES = ((_FLOAT, "f"), (_FLOAT, "f"), (_DOUBLE, "d"), (_INT32, "i"), (_BOOLEAN, "?"))
_DATA_CHANGE = struct.pack("<BBHB", 1, 0, 811, 1)  # the start of an ExtensionObject with a DataChangeNotification


def now_ticks():
    return time.time_ns() // 100 + 116_444_736_000_000_000


def _data_value(index, step, ticks):
    """The same values as in node_tags.js. Floats use all their bits, as a scaled analogue input does."""
    kind, code = _TYPES[index % len(_TYPES)]
    if kind == _BOOLEAN:
        value = step % 2
    elif kind == _INT32:
        value = 37 * index + step
    else:
        value = 100 + 80 * math.sin(index + 0.7 * step)
    return struct.pack(f"<BB{code}qq", _VALUE_AND_BOTH_TIMES, kind, value, ticks, ticks + 100)


def data_values(work):
    """For each step, a cycle's DataValues. A tag's own follow one another, as they leave a server's queue."""
    start, spacing = now_ticks(), int(work.interval * 1e7 / work.depth)
    return [
        [
            _data_value(index, sample, start + sample * spacing + 10 * index)
            for index in range(work.tags)
            for sample in range(step * work.depth, (step + 1) * work.depth)
        ]
        for step in range(STEPS)
    ]


def notifications(work, steps, handles):
    """(number of values, encoded notification) for each response of each step, with this client's handles."""
    handles = [handle for handle in handles for _ in range(work.depth)]
    responses = []
    for values in steps:
        items = list(map(bytes.__add__, handles, values))
        for start in range(0, len(items), work.response_size):
            part = items[start : start + work.response_size]
            body = b"".join([struct.pack("<i", len(part)), *part, struct.pack("<i", 0)])
            responses.append((len(part), _DATA_CHANGE + struct.pack("<i", len(body)) + body))
    return responses
