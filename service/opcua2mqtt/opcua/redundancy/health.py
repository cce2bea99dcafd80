"""What a server says about its fitness to serve (Part 4, 6.6.2.4.2)."""

from datetime import datetime
from typing import NamedTuple

from asyncua import ua

from opcua2mqtt.model import NodeId, now_us
from opcua2mqtt.opcua.session.calls import Session

MAINTENANCE = 0
NO_DATA = 1
HEALTHY = 200  # and above

_NODES = (NodeId(0, ua.ObjectIds.Server_ServiceLevel), NodeId(0, ua.ObjectIds.Server_EstimatedReturnTime))


class Health(NamedTuple):
    """One reading of a server's ServiceLevel."""

    stated_level: int | None  # None if the server gives none
    returns_in: float | None = None  # seconds until its EstimatedReturnTime, if that lies ahead

    @property
    def level(self) -> int:
        """A server that states no level has at least answered, so it counts as healthy."""
        return HEALTHY if self.stated_level is None else self.stated_level

    def __str__(self) -> str:
        if self.stated_level is None:
            return "it states no service level"
        unhealthy = {MAINTENANCE: "maintenance", NO_DATA: "no data"}.get(self.level, "degraded")
        return f"its service level is {self.level} ({'healthy' if self.level >= HEALTHY else unhealthy})"


async def read_health(session: Session) -> Health:
    level, return_time = (await session.read(_NODES)).values
    try:
        # It is by the server's clock, which may be hours from ours.
        returns_in = (
            datetime.fromisoformat(return_time).timestamp() - (now_us() - session.channel.clock_offset_us) / 1e6
        )
    except (TypeError, ValueError):
        returns_in = 0
    is_byte = type(level) is int and 0 <= level <= 0xFF
    return Health(level if is_byte else None, returns_in if returns_in > 0 else None)
