"""Where numbered messages go: into the outbox, or with `run --print` to stdout."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import orjson

from opcua2mqtt.config import SPARKPLUG
from opcua2mqtt.model import Message
from opcua2mqtt.outbox import Admission, Entry, Loss, Offer
from opcua2mqtt.status import StreamStatus


class Destination(Protocol):
    """What the streams need of the outbox. `Outbox` says what each of these does."""

    @property
    def durable(self) -> bool: ...
    @property
    def interruption(self) -> str | None: ...
    @property
    def records(self) -> Mapping[str, bytes]: ...
    @property
    def highest_queue(self) -> int: ...
    def begin(self, on_loss: Callable[[Loss], None]) -> None: ...
    def attach(self, number: int, broker: str, status: StreamStatus, *, polled: bool, shares_reader: bool) -> None: ...
    def attach_history(self, number: int, broker: str, status: StreamStatus) -> None: ...
    def detach(self, number: int) -> None: ...
    def open_queue(self, number: int, broker: str) -> None: ...
    def has_room(self, queue: int) -> bool: ...
    def can_spare(self, size: int) -> bool: ...
    def newest_id(self, queue: int) -> int: ...
    def has_sent(self, queue: int, message_id: int) -> bool: ...
    def discard_snapshots(self, queue: int) -> None: ...
    async def admit(self, offers: Sequence[Offer]) -> list[Admission]: ...
    def admit_history(self, queue: int, messages: Sequence[Message]) -> Admission: ...
    def stage(self, key: str, value: bytes) -> None: ...
    def commit(self, entries: Sequence[Entry], records: Mapping[str, bytes]) -> bool: ...


class Printer:
    """A destination that writes each message as a line of JSON. It always has room, and keeps nothing."""

    durable = False
    interruption = None
    highest_queue = 0

    def __init__(self) -> None:
        self.records: dict[str, bytes] = {}
        self._brokers: dict[int, str] = {}  # by queue

    def begin(self, on_loss: Callable[[Loss], None]) -> None:
        """It loses nothing."""

    def attach(self, number: int, broker: str, status: StreamStatus, *, polled: bool, shares_reader: bool) -> None:
        self._brokers[number] = broker

    def attach_history(self, number: int, broker: str, status: StreamStatus) -> None:
        self._brokers[number] = broker

    def detach(self, number: int) -> None:
        """It has no queues."""

    def open_queue(self, number: int, broker: str) -> None:
        """It has no queues."""

    def has_room(self, queue: int) -> bool:
        return True

    def can_spare(self, size: int) -> bool:
        return True

    def newest_id(self, queue: int) -> int:
        return 0

    def has_sent(self, queue: int, message_id: int) -> bool:
        return True

    def discard_snapshots(self, queue: int) -> None:
        """None waits."""

    async def admit(self, offers: Sequence[Offer]) -> list[Admission]:
        return [Admission(offer.messages) for offer in offers]

    def admit_history(self, queue: int, messages: Sequence[Message]) -> Admission:
        return Admission(messages)

    def stage(self, key: str, value: bytes) -> None:
        self.records[key] = value

    def commit(self, entries: Sequence[Entry], records: Mapping[str, bytes]) -> bool:
        for entry in entries:
            for message in entry.messages:
                payload = self._shown(entry.queue, message.payload)
                line = {"topic": message.topic, "payload": payload, "attributes": message.attributes}
                sys.stdout.buffer.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))
        sys.stdout.buffer.flush()
        self.records.update(records)
        return True

    def _shown(self, queue: int, payload: bytes) -> object:
        if self._brokers.get(queue) == SPARKPLUG:
            from opcua2mqtt.sparkplug.decode import as_json

            return as_json(payload)
        return orjson.Fragment(payload) if payload else None
