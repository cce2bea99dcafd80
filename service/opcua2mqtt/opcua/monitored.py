"""What a server holds for us: subscriptions, and the monitored item behind each handle."""

import os
from dataclasses import dataclass, field
from typing import NamedTuple

from opcua2mqtt.model import Deadband
from opcua2mqtt.tags import TagTable


class Timing(NamedTuple):
    """A subscription's periods in seconds, as granted."""

    publishing: float
    keep_alive: float


class Wish(NamedTuple):
    """What the configuration asks for a monitored item."""

    sampling_interval: float
    queue_size: int
    deadband: Deadband | None


class Item(NamedTuple):
    subscription_id: int
    id: int
    queue_size: int  # as granted
    wish: Wish


@dataclass(slots=True)
class Monitored:
    """Outlives a connection, and by way of memory.py the process."""

    plan: str  # a digest of the configuration that it was made from
    id: str = field(default_factory=lambda: os.urandom(8).hex())  # ties stored sequence numbers to these subscriptions
    tags: TagTable = field(default_factory=TagTable)
    subscriptions: dict[int, Timing] = field(default_factory=dict)
    items: dict[int, Item] = field(default_factory=dict)  # by handle
    bands: dict[int, float] = field(default_factory=dict)  # absolute deadbands, by handle
    revised: list[str] = field(default_factory=list)
