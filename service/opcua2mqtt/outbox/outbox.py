"""The outbox as the streams and the publishers see it, and its upkeep."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from opcua2mqtt.config import BufferConfig
from opcua2mqtt.model import Message
from opcua2mqtt.outbox.backlog import Backlog
from opcua2mqtt.outbox.eviction import discard_snapshots
from opcua2mqtt.outbox.intake import Intake
from opcua2mqtt.outbox.ledger import Ledger, Loss
from opcua2mqtt.outbox.offer import Admission, Offer
from opcua2mqtt.outbox.queue import Queue
from opcua2mqtt.outbox.rows import Entry
from opcua2mqtt.outbox.schema import DiskError
from opcua2mqtt.outbox.store import Store
from opcua2mqtt.status import OutboxStatus, StreamStatus

SYNC_INTERVAL = 5.0  # seconds of readings that a power cut can cost
_TICK = 1.0
_SPARE = 0.2  # of the room that is free


class Outbox:
    """One file with a queue of messages for each stream, and the records that must change together with them."""

    durable = True

    def __init__(self, folder: Path, config: BufferConfig, status: OutboxStatus) -> None:
        self._status = status
        self._ledger = Ledger(folder, config.max_size, status)
        self._intake = Intake(self._ledger, config, status, lambda broker: self.backlog(broker).denied)
        self._backlogs: dict[str, Backlog] = {}
        for queue in self._ledger.queues.values():
            self.backlog(queue.broker).notice(queue)
        self._measure()

    def __len__(self) -> int:
        return self._ledger.messages

    @property
    def interruption(self) -> str | None:
        """Why this start cannot show that it goes on where the last run ended."""
        return self._ledger.interruption

    @property
    def records(self) -> Mapping[str, bytes]:
        return self._ledger.records

    @property
    def highest_queue(self) -> int:
        return max(self._ledger.queues, default=0)

    def begin(self, on_loss: Callable[[Loss], None]) -> None:
        """To be called once the records that answer for an interruption are staged."""
        self._ledger.on_loss = on_loss
        self._ledger.begin()

    def backlog(self, broker: str) -> Backlog:
        if broker not in self._backlogs:
            self._backlogs[broker] = Backlog(self._ledger, self._intake.message_left)
        return self._backlogs[broker]

    def waiting(self) -> dict[str, int]:
        """The number of messages for each broker that has any."""
        return {broker: len(backlog) for broker, backlog in self._backlogs.items() if len(backlog)}

    def attach(self, number: int, broker: str, status: StreamStatus, *, polled: bool, shares_reader: bool) -> None:
        """Says whose queue this is."""
        queue = self._ledger.queues.setdefault(number, Queue(number, broker))
        queue.status = status
        queue.polled = polled
        queue.shares_reader = shares_reader
        status.waiting = queue.messages

    def attach_history(self, number: int, broker: str, status: StreamStatus) -> None:
        """For a stream that carries history."""
        self.attach(number, broker, status, polled=False, shares_reader=False)
        self._ledger.queues[number].history = True

    def detach(self, number: int) -> None:
        """The queue's stream is gone. What it holds is still delivered."""
        queue = self._ledger.queues[number]
        self._intake.shortages.end(queue)
        queue.status = None

    def open_queue(self, number: int, broker: str) -> None:
        """For messages in the name of a stream that may have gone."""
        self._ledger.queues.setdefault(number, Queue(number, broker))

    def newest_id(self, queue: int) -> int:
        return self._ledger.queues[queue].newest_id

    def has_sent(self, queue: int, message_id: int) -> bool:
        """Whether its messages up to this one have had their turn on the broker's present connection, or have left."""
        its_queue = self._ledger.queues[queue]
        return not its_queue.messages or self.backlog(its_queue.broker).position(its_queue) >= message_id

    def discard_snapshots(self, queue: int) -> None:
        """A newer one follows, so this is no loss."""
        discard_snapshots(self._ledger, self._ledger.queues[queue])

    def has_room(self, queue: int) -> bool:
        """False from a loss until the stream is clear of the limit again."""
        return self._ledger.queues[queue].lacking is None

    def can_spare(self, size: int) -> bool:
        """Whether records of so many bytes, which the streams can do without, would leave the messages their room."""
        return size <= _SPARE * self._ledger.using(Store.room, 0)

    async def admit(self, offers: Sequence[Offer]) -> list[Admission]:
        """What is to become of each offer. The room is there for a commit that follows with no `await` in between."""
        return await self._intake.admit(offers)

    def admit_history(self, queue: int, messages: Sequence[Message]) -> Admission:
        """As `admit`, but it takes only spare room, and does not wait for any."""
        return self._intake.admit_history(self._ledger.queues[queue], messages)

    def stage(self, key: str, value: bytes) -> None:
        """The record goes with the next commit, or within a second."""
        self._ledger.stage(key, value)

    def commit(self, entries: Sequence[Entry], records: Mapping[str, bytes]) -> bool:
        """The messages, these records and the staged ones, in one transaction. Returns whether the disk took it."""
        if not self._ledger.commit(entries, records):
            return False
        for entry in entries:
            queue = self._ledger.queues[entry.queue]
            self._intake.patience.message_stored(queue)
            self.backlog(queue.broker).notice(queue)
        return True

    async def maintain(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_synced())
            while True:
                await asyncio.sleep(_TICK)
                await self.tidy()

    async def tidy(self) -> None:
        ledger = self._ledger
        ledger.flush()
        if ledger.using(Store.shrink, False):
            until = time.monotonic() + _TICK
            while time.monotonic() < until and ledger.using(Store.shrink, False):
                await asyncio.sleep(0.002)
            ledger.using(Store.checkpoint, None)
        self._measure()
        self._intake.look_again()
        for backlog in self._backlogs.values():
            backlog.look_again()

    async def _keep_synced(self) -> None:
        ledger = self._ledger
        synced_id = 0  # a killed run may have left commits that were never synced
        while True:
            await asyncio.sleep(SYNC_INTERVAL - 1)  # the rest is for the disk
            last_id = ledger.last_id
            if last_id == synced_id:
                continue
            ledger.renew_witness()
            try:
                await asyncio.to_thread(ledger.store.sync)
            except DiskError as error:
                ledger.note_disk("sync", str(error))
            else:
                ledger.note_disk("sync", None)
                synced_id = last_id

    def _measure(self) -> None:
        ledger = self._ledger
        self._status.disk_bytes = ledger.using(Store.measure, self._status.disk_bytes)
        self._status.max_bytes = ledger.store.size
        self._status.oldest_us = ledger.using(Store.oldest_us, None) if len(self) else None

    def close(self) -> None:
        self._ledger.close()
