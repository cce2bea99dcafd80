"""The outbox as the sources and the publisher see it, and its upkeep."""

import asyncio
import time
from collections.abc import Iterable
from pathlib import Path

from opcua2mqtt.config import BufferConfig
from opcua2mqtt.model import Stored
from opcua2mqtt.outbox.intake import Intake
from opcua2mqtt.outbox.ledger import Ledger
from opcua2mqtt.outbox.store import Store
from opcua2mqtt.status import Status

SYNC_INTERVAL = 5.0  # seconds of readings that a power cut can cost
_TICK = 1.0
_READ_BYTES = 4 * 1024 * 1024


class Outbox:
    def __init__(self, folder: Path, config: BufferConfig, source_ids: Iterable[str], status: Status) -> None:
        self._status = status.outbox
        self._ledger = ledger = Ledger(folder, config.max_size, source_ids, status.outbox)
        self.arrived = asyncio.Event()
        self._intake = intake = Intake(ledger, config, status, self.arrived)
        self.cursor, self.edit_cursor, self.commit = ledger.cursor, ledger.edit_cursor, ledger.commit
        self.offer, self.takes_keyframe, self.count_dropped = intake.offer, intake.takes_keyframe, intake.count_dropped
        self._measure()

    def __len__(self) -> int:
        return len(self._ledger)

    def read(self, after: int, limit: int) -> tuple[list[Stored], int]:
        """Some of the messages that follow an id, and the id to go on from."""
        ledger = self._ledger

        def read(store: Store) -> tuple[list[Stored], int]:
            messages, size, last = [], 0, after
            for message in store.read(after, limit):
                last, size = message.id, size + len(message.payload)
                if last not in ledger.deleted and last not in ledger.lent:
                    messages.append(message)
                if size >= _READ_BYTES:
                    break
            return messages, last

        nothing: tuple[list[Stored], int] = [], after
        return ledger.using(read, nothing) if after < ledger.last_id else nothing

    def lend(self, message: Stored) -> None:
        """It is on its way to the broker, and is neither read again nor dropped until it is settled."""
        self._ledger.lent.add(message.id)

    def settle(self, message: Stored, *, accepted: bool) -> None:
        if message.id not in self._ledger.lent:  # the file was replaced meanwhile
            return
        self._ledger.lent.remove(message.id)
        if accepted:
            self._ledger.delete(message)
            self._intake.message_left()

    async def maintain(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_synced())
            while True:
                await asyncio.sleep(_TICK)
                await self.tidy()

    async def tidy(self) -> None:
        ledger = self._ledger
        ledger.commit()
        if ledger.using(Store.shrink, False):
            until = time.monotonic() + _TICK
            while time.monotonic() < until and ledger.using(Store.shrink, False):
                await asyncio.sleep(0.002)
            ledger.using(Store.checkpoint, None)
        self._measure()
        self._intake.look_again()
        if len(self):
            self.arrived.set()  # in case a read has failed, or a denied topic is due

    async def _keep_synced(self) -> None:
        synced_id = self._ledger.last_id
        while True:
            await asyncio.sleep(SYNC_INTERVAL - 1)  # the rest is for the disk
            if self._ledger.last_id != synced_id:
                synced_id = self._ledger.last_id
                await asyncio.to_thread(self._ledger.store.sync)

    def _measure(self) -> None:
        status, ledger = self._status, self._ledger
        status.disk_bytes = ledger.using(Store.measure, status.disk_bytes)
        status.max_bytes = ledger.store.size
        status.oldest_us = ledger.using(Store.oldest_us, None) if len(self) else None

    def close(self) -> None:
        self._ledger.close()
