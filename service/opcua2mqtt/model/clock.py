"""Time as the bridge, its machine and OPC UA count it."""

import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

# OPC UA counts time in ticks of 100 ns from 1601. Part 6, 5.2.2.5 makes both ends of the range mean "no time".
EPOCH_TICKS = 116_444_736_000_000_000
MAX_TICKS = 2_650_467_743_990_000_000  # 9999-12-31T23:59:59Z


def now_us() -> int:
    return time.time_ns() // 1000


def ticks_to_us(ticks: int) -> int | None:
    """Microseconds since 1970, or None where the ticks stand for no timestamp."""
    return (ticks - EPOCH_TICKS) // 10 if 0 < ticks < MAX_TICKS else None


@cache
def boot_id() -> str | None:
    """Changes when the machine restarts. Only Linux has one."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii").strip()
    return None


class Instant(NamedTuple):
    """A moment by two clocks. The steady one orders moments and measures time, since the other can be set."""

    steady_us: int  # comparable among all processes, until the machine restarts
    wall_us: int  # since 1970

    @staticmethod
    def now() -> "Instant":
        return Instant(time.monotonic_ns() // 1000, now_us())

    @staticmethod
    def at(wall_us: int) -> "Instant":
        """A past moment that is known only by the wall clock.

        One that seems to lie ahead shows that the clock was set back, by how much nobody knows. So it counts as 1970.
        """
        now = Instant.now()
        return now.earlier(now.wall_us - wall_us if wall_us <= now.wall_us else now.wall_us)

    def earlier(self, microseconds: int) -> "Instant":
        return Instant(self.steady_us - microseconds, self.wall_us - microseconds)

    def seconds_since(self, other: "Instant") -> float:
        return (self.steady_us - other.steady_us) / 1e6
