"""What a group's writer lends to the parts that send messages of their own accord."""

from collections.abc import Callable
from typing import NamedTuple

from opcua2mqtt.stream.destination import Destination
from opcua2mqtt.stream.presence import Presence
from opcua2mqtt.stream.retained.background_job import Spawn
from opcua2mqtt.stream.retained.topics import RetainedTopics
from opcua2mqtt.stream.stream import Draft, StreamWriter

STOP_TIMEOUT = 2.0  # seconds for which a stop waits for room for its last messages


class GroupContext(NamedTuple):
    """One group's way into the outbox for snapshots and repeats, which no reader waits for."""

    destination: Destination
    retained: RetainedTopics
    presence: Presence
    spawn: Spawn
    attributes: Callable[[], dict[str, str]]  # those that say where the group's values are from
    write: Callable[[StreamWriter, Draft], bool]  # stores what was admitted; returns whether the disk took it
    is_committing: Callable[[], bool]  # whether the reader's messages are encoded, and wait for room
