"""The Publish loop. A response is acknowledged only after the sink has it, so the server keeps it until then."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import structlog

from opcua2mqtt.codes import StatusCodes, status_name
from opcua2mqtt.config import SubscribeConfig
from opcua2mqtt.errors import LinkError, ServiceError
from opcua2mqtt.model import now_us, ticks_to_us
from opcua2mqtt.opcua import encode
from opcua2mqtt.opcua.channel import PROBE
from opcua2mqtt.opcua.deadband import Deadbands
from opcua2mqtt.opcua.decode import Notification, notification, publish_header
from opcua2mqtt.opcua.monitored import Monitored, Timing
from opcua2mqtt.opcua.replies import Reply, open_reply
from opcua2mqtt.opcua.sequence import QueueWatch, distance, following
from opcua2mqtt.opcua.session import Session
from opcua2mqtt.opcua.sink import Sink

log = structlog.get_logger()

_MAX_REQUESTS = 16
_MAX_REPUBLISHED = 10_000
_NOTICE_WITHIN = 9.5  # seconds, or three publishing intervals if that is longer
_GONE = {StatusCodes.BadNoSubscription, StatusCodes.BadSubscriptionIdInvalid}
_SESSION_GONE = {
    StatusCodes.BadSessionIdInvalid,
    StatusCodes.BadSessionClosed,
    StatusCodes.BadSessionNotActivated,
    StatusCodes.BadSecureChannelIdInvalid,
    StatusCodes.BadSecureChannelClosed,
    StatusCodes.BadServerHalted,
    StatusCodes.BadShutdown,
}


class SubscriptionLost(LinkError):
    """There is nothing left to resume."""


@dataclass(slots=True)
class _Track:
    id: int
    timing: Timing
    sequence: int  # of the last message stored
    complete_us: int  # every change until then is stored, or declared missing
    queues: QueueWatch
    publish_ticks: int = 0  # of the last message stored
    due: float = 0  # when silence becomes suspect
    doubted: bool = False

    @property
    def patience(self) -> float:
        return max(5.0, self.timing.keep_alive + max(self.timing.publishing / 2, 1.5))


class Publishing:
    def __init__(
        self,
        session: Session,
        monitored: Monitored,
        config: SubscribeConfig,
        sink: Sink,
        on_unknown_nodes: Callable[[set[int]], None],
    ) -> None:
        self._session, self._channel, self._monitored, self._sink = session, session.channel, monitored, sink
        self._config, self._on_unknown_nodes = config, on_unknown_nodes
        self._tracks: dict[int, _Track] = {}
        self._deadbands = Deadbands()
        self._inbox: asyncio.Queue[asyncio.Future[Reply]] = asyncio.Queue()  # holds no more than is outstanding
        self._acknowledge: list[tuple[int, int]] = []
        self._outstanding = 0
        self._most = _MAX_REQUESTS
        self._wanted = 3
        self._started_us = now_us()
        self._keyframe_at = time.monotonic() + (config.keyframe_interval or math.inf)
        self._values_missing = False  # whether the tag table lacks current values that will not come by themselves

    async def catch_up(self) -> None:
        """Fetches what the server sent while we were away (Part 4, 6.7)."""
        marks = self._sink.marks
        ours = marks.get("subscriptions") == self._monitored.id
        sequences = dict(marks["sequences"]) if ours else {}
        for subscription_id in self._monitored.subscriptions:
            track = self._track(subscription_id, outage=True)
            track.sequence = sequences.get(subscription_id, 0)
            track.complete_us = marks.get("complete_us", 0)
        self._values_missing = True
        for track in self._tracks.values():
            for _ in range(_MAX_REPUBLISHED):
                if not await self._republish(track, following(track.sequence)):
                    break

    async def run(self) -> None:
        asked = time.monotonic()
        await self._channel.call(PROBE)
        round_trip = time.monotonic() - asked
        self._wanted += int(round_trip / self._config.publishing_interval)
        try:
            while True:
                if self._tracks.keys() != self._monitored.subscriptions.keys():
                    self._tracks = {id: self._tracks.get(id) or self._track(id) for id in self._monitored.subscriptions}
                self._send_requests()
                if (future := await self._next_response()) is not None:
                    await self._handle(future)
                await self._send_keyframe()
        finally:
            if self._tracks:
                self._sink.mark(self._marks())  # keep-alives have moved the time on

    def _track(self, subscription_id: int, outage: bool = False) -> _Track:
        timing = self._monitored.subscriptions[subscription_id]
        queues = QueueWatch(int(timing.publishing * 1e6), self._started_us if outage else 0)
        track = self._tracks[subscription_id] = _Track(subscription_id, timing, 0, self._started_us, queues)
        track.due = time.monotonic() + track.patience
        return track

    def _send_requests(self) -> None:
        while self._outstanding < min(self._wanted + len(self._tracks) - 1, self._most):
            self._channel.send(encode.publish(self._acknowledge)).add_done_callback(self._inbox.put_nowait)
            self._acknowledge = []
            self._outstanding += 1

    async def _next_response(self) -> "asyncio.Future[Reply] | None":
        if self._inbox.empty():
            track = min(self._tracks.values(), key=lambda track: track.due)
            with suppress(TimeoutError):
                async with asyncio.timeout(min(track.due, self._keyframe_at) - time.monotonic()):
                    return await self._inbox.get()
            if self._inbox.empty() and time.monotonic() >= track.due:
                await self._doubt(track)
            return None
        await asyncio.sleep(0)  # a backlog must not starve the other tasks
        return self._inbox.get_nowait()

    async def _doubt(self, track: _Track) -> None:
        """Tells a dead link, after which we resume, from a dead subscription, after which we start anew."""
        if track.doubted:
            raise SubscriptionLost("the server answers, but has stopped publishing")
        left = max(_NOTICE_WITHIN, 3 * track.timing.publishing) - track.patience
        await self._channel.call(PROBE, min(max(left, 1), self._channel.timeout))
        track.doubted, track.due = True, time.monotonic() + max(1, min(left, track.timing.publishing) / 2)

    async def _handle(self, future: "asyncio.Future[Reply]") -> None:
        self._outstanding -= 1
        try:
            reply = future.result()
            reader, _ = open_reply(reply, "Publish")
        except ServiceError as error:
            return await self._refused(error)
        started = time.monotonic()
        subscription_id, more = publish_header(reader)
        if subscription_id not in self._monitored.subscriptions:
            return None
        track = self._tracks.get(subscription_id) or self._track(subscription_id)
        message = await self._session.decode(reader, notification)
        if more:
            self._wanted = min(self._wanted + 1, _MAX_REQUESTS)
        missing = distance(following(track.sequence), message.sequence)
        if missing > 0:
            await self._repair(track, message.sequence, missing)
        if message.keep_alive:
            if missing >= 0 and not more:
                track.complete_us = self._published_us(message, reply.received_us)
        elif missing >= 0:
            await self._store(track, message, reply.received_us, more)
        elif message.publish_ticks <= track.publish_ticks:
            self._acknowledge.append((track.id, message.sequence))  # a repeat
        else:
            raise SubscriptionLost("the server's numbering went backwards")
        if message.ended is not None:
            raise SubscriptionLost(f"the server ended the subscription: {status_name(message.ended)}")
        if self._values_missing and not more and self._inbox.empty():
            await self._read_missing_values()
        now = time.monotonic()
        for other in self._tracks.values():
            other.due += now - started  # the server cannot be blamed for the time that we took
        track.due, track.doubted = now + track.patience, False
        return None

    async def _refused(self, error: ServiceError) -> None:
        self._raise_if_fatal(error)
        if error.status == StatusCodes.BadTooManyPublishRequests and self._outstanding:
            self._most = self._outstanding
        else:
            # If a message went with it, the next one shows the hole. If all fail, the silence is noticed.
            await self._channel.sleep(0.1)

    def _raise_if_fatal(self, error: ServiceError) -> None:
        self._channel.raise_if_failed()
        if error.status in _GONE:
            raise SubscriptionLost(f"the server no longer has the subscription: {status_name(error.status)}")
        if error.status in _SESSION_GONE:
            raise error

    async def _repair(self, track: _Track, up_to: int, missing: int) -> None:
        if missing > _MAX_REPUBLISHED:
            raise SubscriptionLost(f"the server's numbering jumped by {missing}")
        declared = False
        while (sequence := following(track.sequence)) != up_to:
            if await self._republish(track, sequence):
                declared = False
                continue
            if not declared:
                self._lost(track, "the server no longer has a message that did not reach us")
            track.sequence, declared = sequence, True

    async def _republish(self, track: _Track, sequence: int) -> bool:
        try:
            reader = await self._channel.call(encode.republish(track.id, sequence))
        except ServiceError as error:
            self._raise_if_fatal(error)
            return False
        message = await self._session.decode(reader, notification)
        if message.sequence != sequence or message.keep_alive:
            return False
        # Whether it ended a cycle is not known, so it is taken not to have.
        await self._store(track, message, now_us(), more=None)
        return True

    async def _store(self, track: _Track, message: Notification, received_us: int, more: bool | None) -> None:
        batch, monitored = message.batch, self._monitored
        batch.received_us, batch.subscription_id = received_us, track.id
        published_us, since_us = self._published_us(message, received_us), self._since_us(track)
        if batch.handles and max(batch.handles) >= len(monitored.tags.tags):
            batch = batch.take([i for i, handle in enumerate(batch.handles) if handle < len(monitored.tags.tags)])
            message.damage = "the server sent values for items that we did not ask for"
        if track.queues.came_back_full(batch.handles, monitored.items, track.complete_us, published_us, more):
            self._sink.gap(since_us, "a queue on the server came back full; a larger queue_size would bridge this")
        if message.damage:
            self._lost(track, message.damage)
        if unknown := {batch.handles[i] for i, code in batch.statuses.items() if code == StatusCodes.BadNodeIdUnknown}:
            self._on_unknown_nodes(unknown)
        if monitored.bands:
            batch = self._deadbands.filter(batch, monitored.bands)
        stored = _Track(track.id, track.timing, message.sequence, track.complete_us, track.queues)
        if more is False:
            stored.complete_us = published_us
        await self._sink.put(batch, monitored.tags, since_us, self._marks(stored))
        track.sequence, track.complete_us = stored.sequence, stored.complete_us
        track.publish_ticks = message.publish_ticks
        self._acknowledge.append((track.id, message.sequence))

    def _marks(self, newer: _Track | None = None) -> dict[str, object]:
        tracks = (self._tracks | {newer.id: newer} if newer else self._tracks).values()
        return {
            "subscriptions": self._monitored.id,
            "sequences": [(track.id, track.sequence) for track in tracks],
            "complete_us": min(track.complete_us for track in tracks),
        }

    def _published_us(self, message: Notification, received_us: int) -> int:
        """By our clock. A response may have waited long in a buffer, so its arrival will not do."""
        published_us = ticks_to_us(message.publish_ticks)
        return min(published_us + self._channel.clock_offset_us, received_us) if published_us else received_us

    def _since_us(self, track: _Track) -> int:
        return changes_since_us(track.complete_us, self._config)

    def _lost(self, track: _Track, reason: str) -> None:
        """What is lost may be a tag's last change, so all values are read again for a keyframe."""
        self._sink.gap(self._since_us(track), reason, stale=True)
        self._monitored.tags.forget()
        self._values_missing = True

    async def _read_missing_values(self) -> None:
        table = self._monitored.tags
        nodes = {h: node for h in self._monitored.items if not table.has_value(h) and (node := table.tags[h].node_id)}
        try:
            batch = await self._session.read(list(nodes.values()))
        except ServiceError as error:
            self._raise_if_fatal(error)
        else:
            batch.handles = list(nodes)
            table.remember(batch)
        self._values_missing = False

    async def _send_keyframe(self) -> None:
        now = time.monotonic()
        due = now >= self._keyframe_at
        if due:
            period = self._config.keyframe_interval or math.inf
            self._keyframe_at += period * (1 + (now - self._keyframe_at) // period)
        if (due or self._sink.wants_keyframe) and not self._values_missing:
            batch = self._monitored.tags.keyframe(next(iter(self._tracks)))
            if batch:
                await self._sink.put(batch, self._monitored.tags, batch.received_us, {})


def changes_since_us(complete_us: int, config: SubscribeConfig) -> int:
    """A change just before a cycle ends may be sampled, and then published, only in the next."""
    return max(0, complete_us - int((config.sampling_interval + config.publishing_interval) * 1e6))
