"""Streams whose one retained message says everything, so that only the newest matters.

- A new snapshot takes the place of those that still wait in the outbox. It has no `opcua.seq` and declares no gap.
- It is stored again when its broker has come back, or the outbox has given it up.
- One that is too large for the outbox clears the topic, since the one before it is no longer true.
"""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import structlog

from opcua2mqtt.model import Message, now_us
from opcua2mqtt.outbox import Entry, Offer
from opcua2mqtt.stream.retained.background_job import BackgroundJob
from opcua2mqtt.stream.retained.context import STOP_TIMEOUT, GroupContext
from opcua2mqtt.stream.stream import Draft, StreamWriter

log = structlog.get_logger()

_JITTER = 0.2  # the part of a cycle by which one may come early


class Snapshot(NamedTuple):
    """What a stream has to say now."""

    encode: Callable[[], bytes]  # called when it is stored, which spares the work for one that is replaced before
    is_repeat: bool = False  # whether it carries `opcua.keyframe`
    is_current: bool = True  # False if it says that the PLC is away. `Cursor.retains_current` keeps it.


class Snapshots:
    """One group's snapshot streams."""

    def __init__(self, context: GroupContext) -> None:
        self._context = context
        self._senders: dict[StreamWriter, _Sender] = {}
        context.presence.subscribe_to_brokers(self._broker_came_back)

    def configure(self, source_id: str, streams: Sequence[StreamWriter]) -> None:
        """Takes all streams of the group."""
        earlier = self._senders
        self._senders = {}
        for stream in streams:
            if stream.config.is_snapshot:
                sender = earlier.get(stream)
                if sender and sender.config.format == stream.config.format:
                    earlier.pop(stream).reconfigured()
                else:
                    sender = _Sender(self._context, stream)
                self._senders[stream] = sender
                stream.cursor.retains_current |= self._context.retained.hold(stream, source_id, {stream.config.topic})
        for sender in earlier.values():
            sender.job.cancel()

    def put(self, stream: StreamWriter, snapshot: Snapshot, *, cycle: float = 0, delay: float = 0) -> None:
        """It is stored soon: after `delay` seconds, and not more often than once in `cycle` seconds."""
        self._senders[stream].put(snapshot, cycle, delay)

    def lost(self, stream: StreamWriter) -> None:
        if sender := self._senders.get(stream):
            sender.repeat()

    async def finish(self) -> None:
        """Stores those that still wait for their time."""
        for sender in list(self._senders.values()):
            await sender.job.finish(STOP_TIMEOUT)

    def close(self) -> None:
        for sender in self._senders.values():
            sender.job.cancel()

    def _broker_came_back(self, broker: str) -> None:
        for stream, sender in self._senders.items():
            if stream.config.broker == broker:
                sender.repeat()


class _Sender:
    """Keeps one stream's newest snapshot, and stores it."""

    def __init__(self, context: GroupContext, stream: StreamWriter) -> None:
        self.config = stream.config
        self.job = BackgroundJob(context.spawn, self._store)
        self._context = context
        self._stream = stream
        self._newest: Snapshot | None = None
        self._is_stored = True
        self._cycle = 0.0
        self._next_cycle_at = 0.0
        self._too_large = False

    def put(self, snapshot: Snapshot, cycle: float, delay: float) -> None:
        self._newest = snapshot
        self._is_stored = False
        self._cycle = cycle
        self.job.request(max(time.monotonic() + delay, self._next_cycle_at if cycle else 0))

    def repeat(self) -> None:
        if self._newest and self._is_stored:
            self.put(self._newest._replace(is_repeat=True), 0, 0)

    def reconfigured(self) -> None:
        if self.config != self._stream.config:
            self.config = self._stream.config
            self.repeat()

    async def _store(self) -> bool:
        snapshot = self._newest
        if snapshot is None or self._is_stored:
            return True
        stream = self._stream
        config = self.config
        destination = self._context.destination
        attributes = self._context.attributes() | {"opcua.stream": stream.cursor.stream}
        if snapshot.is_repeat:
            attributes["opcua.keyframe"] = "true"
        queue = stream.cursor.queue
        message = Message(config.topic, snapshot.encode(), attributes, {}, 0)
        destination.discard_snapshots(queue)
        [admission] = await destination.admit([Offer(queue, [message], "keyframe")])
        too_large = bool(admission.too_large)
        if too_large and not self._too_large:
            effect = "its topic is cleared; raise buffer.max_size"
            log.error("snapshot.too_large", topic=config.topic, bytes=len(message.payload), effect=effect)
            [admission] = await destination.admit([Offer(queue, [message._replace(payload=b"")], "keyframe")])
        elif too_large:
            self._is_stored = snapshot is self._newest
            return True
        if not admission.admitted or config != self.config:
            return False
        cursor = stream.cursor.copy()
        cursor.gap = None
        cursor.retains_current = snapshot.is_current
        entry = Entry(queue, config.qos, True, config.attributes == "payload", now_us(), now_us(), admission.admitted)
        if not self._context.write(stream, Draft(cursor, entry, [])):
            return False
        self._too_large = too_large
        self._is_stored = snapshot is self._newest
        self._next_cycle_at = max(self._next_cycle_at, time.monotonic() - _JITTER * self._cycle) + self._cycle
        return True
