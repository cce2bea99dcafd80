"""The outbox's rules: what gets in, who waits, and what is dropped when it is full."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any, Literal, NamedTuple

import orjson
import structlog

from opcua2mqtt.config import BufferConfig
from opcua2mqtt.model import Message, Stored
from opcua2mqtt.outbox.cursor import Cursor
from opcua2mqtt.outbox.ledger import Ledger
from opcua2mqtt.outbox.store import Store
from opcua2mqtt.status import Status

log = structlog.get_logger()

SYNC_INTERVAL = 5.0  # seconds of readings that a power cut can cost
_ROW_BYTES = 260  # a row's numbers, and the attributes that the cursor adds
_READ_BYTES = 4 * 1024 * 1024


class Offer(NamedTuple):
    """What the messages of one batch have in common."""

    source: str
    kind: Literal["changes", "poll", "keyframe"]
    qos: int
    retain: bool
    embed: bool
    since_us: int
    received_us: int
    marks: dict[str, Any]


class Outbox:
    def __init__(self, folder: Path, config: BufferConfig, source_ids: Iterable[str], status: Status) -> None:
        self._config, self._status = config, status
        self._ledger = Ledger(folder, config.max_size, source_ids, status.outbox)
        self.arrived = asyncio.Event()
        self._room_made = asyncio.Event()
        self.jammed = False  # whether a wait for room was in vain, and nothing has left since
        self._no_droppable_until = 0
        self._measure()

    def __len__(self) -> int:
        return self._status.outbox.messages

    def cursor(self, source: str) -> Cursor:
        """Each commit replaces it, so it is not to be kept."""
        cursors = self._ledger.cursors
        return cursors.get(source) or cursors.setdefault(source, Cursor())

    def edit_cursor(self, source: str) -> Cursor:
        """The changes are saved with the next commit."""
        self._ledger.unsaved.add(source)
        return self.cursor(source)

    def commit(self) -> None:
        self._ledger.commit()

    async def offer(self, messages: list[Message], offer: Offer) -> None:
        """Stores the messages and the marks in one transaction, unless they exceed the whole outbox.

        Changes wait for `offer_timeout`, and then `on_full` decides. A poll waits as long as it takes. A keyframe
        holds nothing new, so it gives way, and is still owed.
        """
        waiting_since = time.monotonic()
        while True:
            while (fitting := self._fitting(messages)) < len(messages) and self._reclaim():
                pass
            if fitting == len(messages):
                if self._store(messages, offer, last=True):
                    return
                fitting = 0  # the disk had less room than it seemed
            elif not len(self) and (taken := self._take_part(messages, fitting, offer)):
                messages, waiting_since = messages[taken:], time.monotonic()
                continue

            patience = 0 if self.jammed else waiting_since + self._config.offer_timeout - time.monotonic()
            if messages and offer.kind == "poll":
                self._note_full("polls wait for room")
                await self._wait_for_room(None)
            elif messages and patience > 0:
                await self._wait_for_room(patience)
            else:
                self.jammed = True
                evicting = offer.kind == "changes" and self._config.on_full == "drop_oldest"
                if not (evicting and self._evict(messages[fitting:])):
                    return self._give_up(messages, fitting, offer)

    def _reclaim(self) -> bool:
        """Frees the space of messages that have left. Returns whether there was any."""
        if self._ledger.deleted:
            return self._ledger.commit()
        return not len(self) and self._ledger.using(lambda store: store.shrink(eager=True), False)

    def _take_part(self, messages: list[Message], fitting: int, offer: Offer) -> int:
        """For more than even the empty outbox holds. Returns how many were dealt with."""
        if fitting:
            return fitting if self._store(messages[:fitting], offer, last=False) else 0
        if offer.kind == "keyframe" or self._status.outbox.max_bytes < self._config.max_size:
            return 0
        self._drop(messages[:1], offer, "a message is larger than buffer.max_size allows, and is dropped")
        return 1

    def _cost(self, message: Message) -> int:
        attributes = sum(map(len, message.attributes.values()))
        return self._ledger.store.cost(len(message.payload) + len(message.topic) + attributes + _ROW_BYTES)

    def _fitting(self, messages: Sequence[Message]) -> int:
        room = self._ledger.using(Store.room, 0)
        most = len(messages) if self._config.capacity is None else max(self._config.capacity - len(self), 0)
        for count, message in enumerate(messages[:most]):
            room -= self._cost(message)
            if room < 0:
                return count
        return min(most, len(messages))

    def _store(self, messages: Sequence[Message], offer: Offer, *, last: bool) -> bool:
        source, kind, qos, retain, embed, since_us, received_us, marks = offer
        ledger, cursor = self._ledger, copy(self.cursor(source))
        rows, size = [], 0
        for number, message in enumerate(messages, start=ledger.last_id + 1):
            start_us = since_us if cursor.gap_from_us is None else min(since_us, cursor.gap_from_us)
            attributes = orjson.dumps(message.attributes | cursor.next_attributes(received_us))
            terms = number, source, qos, retain, embed, kind != "poll", message.values, start_us, received_us
            rows.append(Stored(*terms, message.record_name, message.topic, attributes, message.payload))
            cursor.last_id, cursor.since_us = number, since_us
            size += len(message.payload) + len(attributes)
        if last:
            cursor.marks = cursor.marks | marks
            cursor.stale &= kind == "changes"
        if not ledger.commit(rows, (source, cursor)):
            return False
        if size > ledger.store.step // 2:
            ledger.using(Store.checkpoint, None)
        if status := self._status.sources.get(source):
            status.messages += len(rows)
        self.arrived.set()
        return True

    async def _wait_for_room(self, timeout: float | None) -> None:
        self._room_made.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._room_made.wait()

    def _give_up(self, messages: Sequence[Message], fitting: int, offer: Offer) -> None:
        if offer.kind == "keyframe":
            self.edit_cursor(offer.source).stale = True
        elif messages:
            stored = fitting if fitting and self._store(messages[:fitting], offer, last=False) else 0
            self._drop(messages[stored:], offer, "new messages are dropped")
        self.edit_cursor(offer.source).marks.update(offer.marks)
        self.commit()

    def _drop(self, messages: Sequence[Message], offer: Offer, effect: str) -> None:
        self._note_full(effect)
        self.count_dropped(offer.source, len(messages), sum(message.values for message in messages))
        self.edit_cursor(offer.source).declare(offer.since_us, offer.received_us, stale=True)

    def _evict(self, newcomers: Sequence[Message]) -> bool:
        """Drops old messages to make room for these. Returns whether there were any."""
        ledger = self._ledger

        def choose(store: Store) -> list[Stored]:
            lacking_bytes = min(sum(map(self._cost, newcomers)) - store.room(), _READ_BYTES)
            lacking = len(self) + len(newcomers) - self._config.capacity if self._config.capacity else 0
            chosen: list[Stored] = []
            for i, message in enumerate(store.droppable(self._no_droppable_until)):
                if i == 0:
                    self._no_droppable_until = message.id - 1  # polls may pile up in front
                if message.id not in ledger.lent and message.id not in ledger.deleted:
                    chosen.append(message)
                    lacking_bytes -= store.cost(len(message.payload) + len(message.attributes))
                    if lacking_bytes <= 0 and len(chosen) >= lacking:
                        break
            return chosen

        evicted: list[Stored] = ledger.using(choose, []) if newcomers and ledger.commit() else []
        for message in evicted:
            self._note_full("the oldest messages are dropped")
            self.count_dropped(message.source, 1, message.values)
            self.edit_cursor(message.source).declare(message.since_us, message.received_us, stale=True)
            ledger.delete(message)
        return bool(evicted) and ledger.commit()

    def count_dropped(self, source: str, messages: int, values: int) -> None:
        self.edit_cursor(source).dropped += messages
        if status := self._status.sources.get(source):
            status.dropped_messages += messages
            status.dropped_values += values

    def _note_full(self, effect: str) -> None:
        status = self._status.outbox
        if not status.full:
            status.full, status.last_error = True, f"full: {effect}"
            log.warning("outbox.full", messages=len(self), max_bytes=status.max_bytes, effect=effect)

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
            self.jammed = False
            self._room_made.set()

    async def maintain(self) -> None:
        ledger, synced_at, synced_id = self._ledger, time.monotonic(), self._ledger.last_id
        while True:
            await asyncio.sleep(1)
            ledger.commit()
            if ledger.using(Store.shrink, False):
                while ledger.using(Store.shrink, False):
                    await asyncio.sleep(0.01)
                ledger.using(Store.checkpoint, None)
            self._measure()
            self._room_made.set()  # the disk may have room again
            if len(self):
                self.arrived.set()  # in case a read has failed
            else:
                self.jammed = self._status.outbox.full = False
            if ledger.last_id != synced_id and time.monotonic() - synced_at >= SYNC_INTERVAL - 1:
                synced_at, synced_id = time.monotonic(), ledger.last_id
                await asyncio.to_thread(ledger.store.sync)

    def _measure(self) -> None:
        status, ledger = self._status.outbox, self._ledger
        status.disk_bytes = ledger.using(Store.measure, status.disk_bytes)
        status.max_bytes = ledger.store.size
        status.oldest_us = ledger.using(Store.oldest_us, None) if len(self) else None

    def close(self) -> None:
        self._ledger.close()
