"""What a stream asks of the outbox before it numbers its messages, and the answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from opcua2mqtt.model import Message, Origin


class Offer(NamedTuple):
    """New messages of one stream."""

    queue: int
    messages: Sequence[Message]
    origin: Origin


@dataclass(slots=True)
class Admission:
    """What becomes of an offer's messages. Each is in exactly one of these."""

    admitted: Sequence[Message]
    later: Sequence[Message] = ()  # to be offered again
    dropped: Sequence[Message] = ()  # for lack of room
    too_large: Sequence[Message] = ()  # even for an empty outbox
