"""What is known of one server of a source. No I/O."""

import math
from dataclasses import dataclass

from opcua2mqtt.config import SourceConfig
from opcua2mqtt.opcua.redundancy.health import Health
from opcua2mqtt.opcua.retry import Retry
from opcua2mqtt.opcua.session.sizes import CallSizes


@dataclass(slots=True, eq=False)
class Server:
    """One server. Its handshake limit, its refusals and its call sizes are its own."""

    config: SourceConfig  # the source's, with this server as the endpoint
    retry: Retry
    sizes: CallSizes
    peer: str | None = None  # the `peer_digest` of its last attempt
    health: Health | None = None  # None before the first attempt, and after one that failed
    failure: str | None = None  # of its last attempt
    failures: int = 0  # since it last streamed steadily
    refused: bool = False  # whether its last attempt ended in a refusal
    given_up: bool = False  # whether that refusal would be the end of a source with no other server
    rests_until: float = -math.inf  # by the steady clock

    @property
    def endpoint(self) -> str:
        return self.config.endpoint

    @property
    def level(self) -> int:
        """Lower than any service level, unless its last attempt gave one."""
        return self.health.level if self.health else -1

    @property
    def condition(self) -> str | None:
        """What its last attempt has shown."""
        return str(self.health) if self.health else self.failure
