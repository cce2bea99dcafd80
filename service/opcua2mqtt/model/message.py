"""What is to be published, before and after the outbox."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any, NamedTuple, TypeVar

SEQ = "opcua.seq"

T = TypeVar("T", bound=tuple[Any, ...])


class Message(NamedTuple):
    """One payload for one topic, in a form that suits every MQTT version."""

    topic: str
    payload: bytes
    shared_attributes: dict[str, str]  # the same object for all messages of a batch, so that it is stored once
    own_attributes: dict[str, str]
    values: int  # how many it holds; 0 for a snapshot, and for the empty message that clears a topic
    tag_name: str | None = None  # in a format with a message for each value, the tag that it is about; or events.EVENT
    seq: int = 0  # its place in the stream, or 0 where it has none

    @property
    def attributes(self) -> dict[str, str]:
        return _attributes(self)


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
    seq: int = 0

    @property
    def attributes(self) -> dict[str, str]:
        return _attributes(self)

    @property
    def is_snapshot(self) -> bool:
        return self.retain and not self.values and bool(self.payload)

    @property
    def source(self) -> str:
        return self.shared_attributes.get("opcua.source", "")


def _attributes(message: Message | Stored) -> dict[str, str]:
    numbering = {SEQ: str(message.seq)} if message.seq else {}
    return message.shared_attributes | numbering | message.own_attributes


def from_columns(kind: type[T], *columns: Iterable[Any]) -> list[T]:
    """Named tuples, from a column for every field. That takes half the time of calling the class for each.

    The shortest column gives their number, so a field that is the same in all may be an endless `repeat`.
    """
    return list(map(tuple.__new__, repeat(kind), zip(*columns, strict=False)))
