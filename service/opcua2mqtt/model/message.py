"""What is to be published, before and after the outbox."""

from typing import NamedTuple


class Message(NamedTuple):
    """One payload for one topic, in a form that suits every MQTT version."""

    topic: str
    payload: bytes
    shared_attributes: dict[str, str]  # the same object for all messages of a batch, so that it is stored once
    own_attributes: dict[str, str]
    values: int  # how many it holds; 0 for a snapshot, and for the empty message that clears a topic
    tag_name: str | None = None  # in a format with a message for each value, the tag that it is about

    @property
    def attributes(self) -> dict[str, str]:
        return self.shared_attributes | self.own_attributes


class Stored(NamedTuple):
    """A message in the outbox."""

    id: int  # rises in the order of storing
    queue: int  # each stream has its own
    qos: int
    retain: bool
    embed: bool  # whether its attributes go in the payload
    received_us: int
    # The fields of Message:
    topic: str
    payload: bytes
    shared_attributes: dict[str, str]
    own_attributes: dict[str, str]
    values: int
    tag_name: str | None

    @property
    def attributes(self) -> dict[str, str]:
        return self.shared_attributes | self.own_attributes

    @property
    def is_snapshot(self) -> bool:
        return self.retain and not self.values and bool(self.payload)

    @property
    def source(self) -> str:
        return self.shared_attributes.get("opcua.source", "")
