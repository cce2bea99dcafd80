"""What a server holds for one group: subscriptions, and the monitored item behind each handle."""

import os
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from opcua2mqtt.config import Group
from opcua2mqtt.model import Band, TagTable
from opcua2mqtt.opcua.nodes.deadband import FoundBand
from opcua2mqtt.opcua.nodes.survey import Bulk


class SubscriptionRequest(NamedTuple):
    """What we ask for a subscription. Times are in seconds."""

    publishing_interval: float
    keep_alive: float
    max_values: int  # in one response


class Subscription(NamedTuple):
    """A subscription as granted. Times are in seconds."""

    publishing_interval: float
    keep_alive: float
    lifetime: float  # for which it outlives a lost link
    requested: SubscriptionRequest


class ItemRequest(NamedTuple):
    """What we ask for a monitored item."""

    sampling_interval: float
    queue_size: int
    auto: bool = False  # whether the size is our choice, and not the user's
    band: Band | None = None


class Terms(NamedTuple):
    """What was granted for a request. Items with equal terms share one object, as there may be 200,000."""

    requested: ItemRequest
    queue_size: int
    sampling_interval: float
    slowed_to: float = 0  # the sampling interval that was asked in the end, to make the queue hold a cycle

    @property
    def pace(self) -> float:
        """The least time between two samples. Some servers name a longer interval than they keep to."""
        intervals = self.slowed_to or self.requested.sampling_interval, self.sampling_interval
        return min(filter(None, intervals), default=0)

    @property
    def span(self) -> float:
        """The seconds for which the queue is sure to hold every sample."""
        return self.queue_size * self.pace

    @property
    def is_users_queue(self) -> bool:
        """Whether the queue is as large as the user has written."""
        return not self.requested.auto and self.queue_size >= self.requested.queue_size

    @property
    def last_value_only(self) -> bool:
        """A `queue_size: 1` asks for no more than the last value of each cycle."""
        return not self.requested.auto and self.requested.queue_size == 1


class Item(NamedTuple):
    """A monitored item."""

    subscription_id: int
    id: int
    terms: Terms


QualifiedPath = tuple[tuple[int, str], ...]  # browse names, each with its namespace


class SelectedField(NamedTuple):
    """One select clause for a configured field of events."""

    name: str
    path: QualifiedPath
    is_status: bool  # whether a StatusCode is its value, and not the reason that it has none


class Selection(NamedTuple):
    """What an item for events asks of each, beside the standard fields."""

    fields: tuple[SelectedField, ...]
    condition_id: bool


@dataclass(slots=True)
class Monitored:
    """One group's subscriptions and items. It is kept across connections, and in the session file across restarts."""

    plan: str  # a digest of the configuration that it was made from
    id: str = field(default_factory=lambda: os.urandom(8).hex())  # ties stored sequence numbers to these subscriptions
    tags: TagTable = field(default_factory=TagTable)
    subscriptions: dict[int, Subscription] = field(default_factory=dict)
    items: dict[int, Item] = field(default_factory=dict)  # by handle, as are the next two
    bulks: dict[int, Bulk] = field(default_factory=dict)
    found_bands: dict[int, tuple[object, FoundBand]] = field(default_factory=dict)  # with the deadband it is for
    terms: set[Terms] = field(default_factory=set)  # those of all items, and during a change some that were
    selection: Selection | None = None  # of an events group's one item
    response_bytes: int = 0  # what large values can take in one response
    fruitless_resumptions: int = 0  # in a row, as where one message ends the link each time
    transferred: bool = False  # whether it was moved to a new session on this connection

    @property
    def lag_us(self) -> int:
        """A change just before a cycle ends may be sampled, and then published, only in the next."""
        sampling = max((max(each.pace, each.sampling_interval) for each in self.terms), default=0)
        publishing = max((each.publishing_interval for each in self.subscriptions.values()), default=0)
        return int((sampling + publishing) * 1e6)


class Keeper(Protocol):
    """Remembers a group's `monitored` for a later connection. `resume.memory.GroupMemory` says what these do."""

    @property
    def monitored(self) -> Monitored: ...
    async def begin_change(self) -> None: ...
    async def end_change(self, group: Group, *, tags_differ: bool) -> None: ...
