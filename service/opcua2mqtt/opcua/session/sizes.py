"""How many items a server takes in one call: what it advertises, and what its refusals have taught."""

import structlog

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.model import MAX_NODES

log = structlog.get_logger()

# The OperationLimits variable for each service (Part 5, 6.3.11).
LIMIT_NODES = {"Read": 11705, "Browse": 11710, "MonitoredItems": 11714}

TOO_MUCH = {
    StatusCodes.BadTooManyOperations,
    StatusCodes.BadRequestTooLarge,
    StatusCodes.BadResponseTooLarge,
    StatusCodes.BadEncodingLimitsExceeded,
    StatusCodes.BadTcpMessageTooLarge,
    StatusCodes.BadTcpNotEnoughResources,
    StatusCodes.BadOutOfMemory,
}

_CAUTIOUS = 1000  # some PLCs drop the socket on more
_FLOOR = 50  # a link that fails under calls this small has some other trouble


class CallSizes:
    """Outlives a session, since a server that drops the socket on a large call would do so again."""

    def __init__(self, source_id: str = "") -> None:
        self.advertised: dict[str, int] = {}
        self.learned: dict[str, int] = {}
        self.shrinks = 0  # how often a size was made smaller after a call that cost the link
        self._proven: dict[str, int] = {}
        self.source_id = source_id

    def size(self, service: str) -> int:
        # A poll is one Read unless the server objects, so that its values belong together.
        default = MAX_NODES if service == "Read" else _CAUTIOUS
        return min(default, self.advertised.get(service, default), self.learned.get(service, default))

    def succeeded(self, service: str, count: int) -> None:
        self._proven[service] = max(count, self._proven.get(service, 0))

    def refused(self, service: str, count: int) -> None:
        self.learned[service] = (count + 1) // 2
        log.debug("server.call_shrunk", source=self.source_id, service=service, items=self.learned[service])

    def has_worked(self, service: str, count: int) -> bool:
        """To be asked before a call, so that all the calls under which one link ends are judged alike."""
        return count <= self._proven.get(service, 0)

    def unanswered(self, service: str, count: int, *, had_worked: bool) -> None:
        """The call timed out or the link ended under it. A size that has worked is blamed only the second time."""
        if count <= _FLOOR:
            return
        self._proven.pop(service, None)
        if not had_worked:
            self.shrinks += 1
            self.learned[service] = max(_FLOOR, min(count // 2, _CAUTIOUS))
            log.info("server.call_shrunk", source=self.source_id, service=service, items=self.learned[service])
