"""What gets into the outbox, who waits, and what is dropped when it is full."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import orjson
import structlog

from opcua2mqtt.config import BufferConfig
from opcua2mqtt.model import Kind, Message, Stored
from opcua2mqtt.outbox.ledger import Ledger
from opcua2mqtt.outbox.store import Store
from opcua2mqtt.status import Status

log = structlog.get_logger()

_ROW_BYTES = 260  # a row's numbers, and the attributes that the cursor adds
_EVICT_BYTES = 4 * 1024 * 1024  # in one step
_KEPT_FREE = 8  # topics that the broker denies leave one part in this many to the others


class Offer(NamedTuple):
    """What messages that are stored together have in common."""

    source: str
    kind: Kind
    qos: int
    retain: bool
    embed: bool
    since_us: int
    received_us: int
    marks: dict[str, Any]


class _Need(NamedTuple):
    """The room that a source last wanted for denied topics."""

    messages: int
    size: int


class Intake:
    def __init__(self, ledger: Ledger, config: BufferConfig, status: Status, arrived: asyncio.Event) -> None:
        self._ledger, self._config, self._status, self._arrived = ledger, config, status, arrived
        self._room_made = asyncio.Event()
        self._jammed = False  # whether a wait for room was in vain, and nothing has left since
        self._crowded_out: dict[str, _Need] = {}  # sources whose denied topics have had their share
        self._warned_of_size: set[str] = set()
        self._no_droppable_until = 0

    def takes_keyframe(self, source: str) -> bool:
        return not self._jammed and source not in self._crowded_out

    def message_left(self) -> None:
        self._jammed = False
        self._room_made.set()

    def look_again(self) -> None:
        """The disk may have room again, or the broker may have allowed a topic."""
        self._room_made.set()
        self._crowded_out = {source: need for source, need in self._crowded_out.items() if self._crowds(need)}
        if not len(self._ledger):
            self._jammed = False
            self._status.outbox.full &= self._ledger.failing

    async def offer(self, messages: list[Message], offer: Offer) -> None:
        """Stores the messages and the marks in one transaction, unless they exceed the whole outbox.

        Changes wait for `offer_timeout`, and then `on_full` decides. A poll waits as long as it takes. A keyframe
        holds nothing new, so it gives way, and is still owed.
        """
        denied = self._status.broker.denied
        while denied and (held := [message for message in messages if message.topic in denied]):
            if not self._crowds(need := _Need(len(held), sum(map(self._cost, held)))):
                break
            if offer.kind == "poll":
                self._note_full("polls on topics that the broker denies wait for room")
                await self._wait_for_room(None)
                continue
            self._crowded_out[offer.source] = need
            if offer.kind == "keyframe":
                return self._give_up(messages, 0, offer)
            if self._config.on_full == "drop_newest":
                self._note_full("new messages on topics that the broker denies are dropped")
                self._drop(held, offer)
                messages = [message for message in messages if message.topic not in denied]
            elif not self._evict(held):
                break
        return await self._admit(messages, offer)

    async def _admit(self, messages: list[Message], offer: Offer) -> None:
        waiting_since = time.monotonic()
        while True:
            while (fitting := self._fitting(messages)) < len(messages) and self._reclaim():
                pass
            if fitting == len(messages):
                if self._store(messages, offer, last=True):
                    return
                fitting = 0  # the disk had less room than it seemed
            elif (rest := self._take_part(messages, fitting, offer)) is not None:
                messages, waiting_since = rest, time.monotonic()
                continue

            patience = 0 if self._jammed else waiting_since + self._config.offer_timeout - time.monotonic()
            if messages and offer.kind == "poll":
                self._note_full("polls wait for room")
                await self._wait_for_room(None)
            elif messages and patience > 0:
                await self._wait_for_room(patience)
            else:
                self._jammed = True
                evicting = offer.kind == "changes" and self._config.on_full == "drop_oldest"
                if not (evicting and self._evict(messages[fitting:])):
                    return self._give_up(messages, fitting, offer)

    def _crowds(self, need: _Need) -> bool:
        """Whether it would take room that is kept for the other topics."""
        ledger, capacity = self._ledger, self._config.capacity
        if not (self._status.broker.denied and len(ledger)):
            return False
        if capacity and capacity - len(ledger) - need.messages < max(capacity // _KEPT_FREE, 1):
            return True
        return ledger.using(Store.free, 0) - need.size < ledger.store.size // _KEPT_FREE

    def _reclaim(self) -> bool:
        """Frees the space of messages that have left. Returns whether there was any."""
        if self._ledger.deleted:
            return self._ledger.commit()
        return self._ledger.using(lambda store: store.shrink(eager=True), False)

    def _take_part(self, messages: list[Message], fitting: int, offer: Offer) -> list[Message] | None:
        """For when the whole cannot be waited for. Returns what is left, or None if nothing could be done."""
        ledger = self._ledger
        if too_large := [message for message in messages if self._cost(message) > ledger.store.largest]:
            self._drop_too_large(too_large, offer)
            return [message for message in messages if self._cost(message) <= ledger.store.largest]
        # Changes stay whole where they can, because after a kill the server sends all of them again.
        # Messages that the broker denies do not leave, so there is no waiting for their room.
        if fitting and (offer.kind == "poll" or not len(ledger) or self._status.broker.denied):
            return messages[fitting:] if self._store(messages[:fitting], offer, last=False) else None
        if fitting or len(ledger) or ledger.failing or ledger.store.size < self._config.max_size:
            return None
        self._drop_too_large(messages[:1], offer)
        return messages[1:]

    def _cost(self, message: Message) -> int:
        attributes = sum(map(len, message.attributes.values()))
        return self._ledger.store.cost(len(message.payload) + len(message.topic) + attributes + _ROW_BYTES)

    def _fitting(self, messages: Sequence[Message]) -> int:
        costs, capacity = list(map(self._cost, messages)), self._config.capacity
        room = self._ledger.using(lambda store: store.room(enough=sum(costs)), 0)
        most = len(messages) if capacity is None else max(capacity - len(self._ledger), 0)
        for count, cost in enumerate(costs[:most]):
            room -= cost
            if room < 0:
                return count
        return min(most, len(messages))

    def _store(self, messages: Sequence[Message], offer: Offer, *, last: bool) -> bool:
        source, kind, qos, retain, embed, since_us, received_us, marks = offer
        ledger, cursor = self._ledger, replace(self._ledger.cursor(source))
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
        self._arrived.set()
        return True

    async def _wait_for_room(self, timeout: float | None) -> None:
        self._room_made.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._room_made.wait()

    def _give_up(self, messages: Sequence[Message], fitting: int, offer: Offer) -> None:
        if offer.kind == "keyframe":
            self._ledger.edit_cursor(offer.source).stale = True
        elif messages:
            stored = fitting if fitting and self._store(messages[:fitting], offer, last=False) else 0
            self._note_full("new messages are dropped")
            self._drop(messages[stored:], offer)
        self._ledger.edit_cursor(offer.source).marks.update(offer.marks)
        self._ledger.commit()

    def _drop_too_large(self, messages: Sequence[Message], offer: Offer) -> None:
        if offer.source not in self._warned_of_size:
            self._warned_of_size.add(offer.source)
            size = max(len(message.payload) for message in messages)
            log.error("message.too_large", source=offer.source, bytes=size, effect="dropped; raise buffer.max_size")
        self._status.outbox.last_error = f"a message of {offer.source} is too large for buffer.max_size"
        self._drop(messages, offer)

    def _drop(self, messages: Sequence[Message], offer: Offer) -> None:
        self.count_dropped(offer.source, len(messages), sum(message.values for message in messages))
        self._ledger.edit_cursor(offer.source).declare(offer.since_us, offer.received_us, stale=True)

    def _evict(self, newcomers: Sequence[Message]) -> bool:
        """Drops old messages to make room for these. Returns whether there were any."""
        ledger, capacity = self._ledger, self._config.capacity

        def choose(store: Store) -> list[Stored]:
            lacking_bytes = min(sum(map(self._cost, newcomers)) - store.room(), _EVICT_BYTES)
            lacking = len(ledger) + len(newcomers) - capacity if capacity else 0
            chosen: list[Stored] = []
            # Polls may pile up in front, or fill the whole outbox, and are to be searched only once.
            passed = ledger.last_id
            for message in store.droppable(self._no_droppable_until):
                passed = min(passed, message.id - 1)
                if message.id not in ledger.lent:
                    chosen.append(message)
                    lacking_bytes -= store.cost(len(message.payload) + len(message.attributes))
                    if lacking_bytes <= 0 and len(chosen) >= lacking:
                        break
            self._no_droppable_until = passed
            return chosen

        evicted: list[Stored] = ledger.using(choose, []) if newcomers and ledger.commit() else []
        for message in evicted:
            self._note_full("the oldest messages are dropped")
            self.count_dropped(message.source, 1, message.values)
            ledger.edit_cursor(message.source).declare(message.since_us, message.received_us, stale=True)
            ledger.delete(message)
        return bool(evicted) and ledger.commit()

    def count_dropped(self, source: str, messages: int, values: int) -> None:
        self._ledger.edit_cursor(source).dropped += messages
        if status := self._status.sources.get(source):
            status.dropped_messages += messages
            status.dropped_values += values

    def _note_full(self, effect: str) -> None:
        status = self._status.outbox
        if not status.full:
            status.full, status.last_error = True, f"full: {effect}"
            log.warning("outbox.full", messages=len(self._ledger), max_bytes=status.max_bytes, effect=effect)
