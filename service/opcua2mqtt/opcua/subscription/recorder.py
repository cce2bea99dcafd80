"""Hands one group's messages to its sink, in order and once. What is missing is fetched again, or declared.

- A message is acknowledged only after the sink has it, so the server keeps it until then.
- A gap is declared only when nothing waits for the sink, because it goes on the next message that is stored.
"""

import asyncio
from abc import ABC, abstractmethod
from array import array
from collections.abc import AsyncIterator, Callable, Iterator

from opcua2mqtt.codes import StatusCodes, status_name
from opcua2mqtt.errors import ServiceError
from opcua2mqtt.model import EPOCH_TICKS, Batch, Checkpoint, Gap, Instant, Position, now_us, ticks_to_us
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.sink import Sink
from opcua2mqtt.opcua.structures import Catalog
from opcua2mqtt.opcua.subscription.calls import SubscriptionLost, raise_if_fatal
from opcua2mqtt.opcua.subscription.monitored import Monitored
from opcua2mqtt.opcua.subscription.overflow import Spread
from opcua2mqtt.opcua.subscription.sequence import Sequence, following
from opcua2mqtt.opcua.subscription.slices import decode_slices
from opcua2mqtt.opcua.subscription.track import Track
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import Reader
from opcua2mqtt.opcua.wire.notifications import Collector, MessageHeader, Notification, PublishHeader, message_header

_MAX_REPUBLISHED = 10_000
_QUEUE_FULL = "a queue on the server came back full; a larger queue_size would bridge this"


class Recorder(ABC):
    """One group's side of the Publish loop, for one connection. A subclass knows what the messages hold."""

    collector: type[Collector]
    starts_with_current: bool  # whether a new item first reports its current value, before which nothing can be missing

    def __init__(self, session: Session, catalog: Catalog, monitored: Monitored, sink: Sink) -> None:
        self.monitored = monitored
        self.must_catch_up = bool(monitored.subscriptions)
        self.caught_up = asyncio.Event()  # set once all that was queued during an outage has come
        self.unread_since: Instant | None = None  # holds the checkpoint back while items are still being made
        self.on_progress: Callable[[Checkpoint], None] | None = None  # also hears of the time that keep-alives add
        self._session = session
        self._catalog = catalog
        self._sink = sink
        self._started = Instant.now()
        self._tracks: dict[int, Track] = {}
        self._batches: list[Batch] = []  # while there are any, the tracks are ahead of the sink
        self._since = self._started  # the start of the time that they speak for
        if self.must_catch_up:
            self._resume_tracks()
        else:
            self.caught_up.set()

    @property
    def keyframe_due_at(self) -> float | None:
        return None

    @abstractmethod
    async def send_keyframes(self, *, caught_up: bool) -> None:
        """Between rounds. `caught_up` says that the server has nothing older waiting."""

    @abstractmethod
    def structures_learned(self) -> None:
        """Some that went out as null can be decoded now."""

    @abstractmethod
    def declare(self, gap: Gap) -> None:
        """Called only while nothing waits for the sink."""

    @abstractmethod
    async def _prepare(self, piece: Notification) -> None:
        """Asks the server for what else is needed to store it. Later, the link may be gone."""

    @abstractmethod
    def _accept(self, batch: Batch) -> None:
        """Sees each batch once, in order, after any gap before it."""

    @abstractmethod
    async def _store(self, batches: list[Batch], since: Instant, checkpoint: Checkpoint | None) -> None:
        """Those that were accepted since the last call."""

    def _resume_tracks(self) -> None:
        monitored = self.monitored
        checkpoint = self._sink.checkpoint
        ours = checkpoint.positions if checkpoint and checkpoint.subscriptions_id == monitored.id else ()
        positions = {position.subscription_id: position for position in ours}
        complete = checkpoint.complete_by(self._session.channel.clock_offset_us) if checkpoint else Instant.at(0)
        for number in monitored.subscriptions:
            sequence = Sequence(positions.get(number, Position(number, 0, 0)), transferred=monitored.transferred)
            self._tracks[number] = Track(sequence, complete, resumed_at=self._started)

    def _track(self, subscription_id: int) -> Track:
        if subscription_id not in self._tracks:
            sequence = Sequence(Position(subscription_id, 0, 0))
            self._tracks[subscription_id] = Track(
                sequence, self._started, resumed_at=None, starts_with_current=self.starts_with_current
            )
        return self._tracks[subscription_id]

    async def catch_up(self) -> None:
        """Fetches what the server sent while we were away (Part 4, 6.7)."""
        self.must_catch_up = False
        for track in list(self._tracks.values()):
            for _ in range(_MAX_REPUBLISHED):
                if not await self._republish(track):
                    break

    async def take(self, response: PublishHeader, body: Reader, sent_us: int | None, received_us: int) -> None:
        """The message of a Publish response. Its values are safe, and acknowledged, only after `flush`."""
        track = self._track(response.subscription_id)
        sequence = track.sequence
        header = message_header(body)
        if not header.publish_ticks and sent_us:  # node-opcua leaves it out
            header = header._replace(publish_ticks=sent_us * 10 + EPOCH_TICKS)
        sequence.listed(response.available, header.sequence)
        missing = sequence.missing_before(header.sequence)
        if not (sequence.position.sequence or track.resumed or 0 <= missing <= _MAX_REPUBLISHED):
            sequence.skip_to(header.sequence)  # a server that does not start at 1
            missing = 0
        if missing > 0:
            await self._repair(track, header.sequence, missing)
        ended = None
        if header.keep_alive:
            if missing >= 0 and not response.more:
                track.end_cycle(self._by_our_clock(header.publish_ticks, received_us))
        elif missing >= 0:
            ended = await self._add(track, header, body, received_us, more=response.more)
        elif not sequence.is_repeat(header.sequence, header.publish_ticks):
            raise SubscriptionLost("the server's numbering went backwards")
        if missing >= 0:
            sequence.caught_up()
        self.monitored.fruitless_resumptions = 0
        if not (self.caught_up.is_set() or any(each.resumed for each in self._tracks.values())):
            self.caught_up.set()
        _raise_if_ended(ended)

    async def flush(self) -> None:
        if self._batches:
            await self._commit(self._checkpoint())
            for track in self._tracks.values():
                track.sequence.stored()
        if self.on_progress and self._tracks and self.monitored.subscriptions:
            self.on_progress(self._checkpoint())

    def acknowledgements(self) -> Iterator[tuple[int, int]]:
        for track in self._tracks.values():
            yield from track.sequence.acknowledgements()

    def finish(self) -> None:
        if self._tracks:
            self.note_progress()

    def note_progress(self) -> None:
        """Keep-alives may have moved the time on since the last commit."""
        if self.monitored.subscriptions and not self._batches:
            self._sink.note_checkpoint(self._checkpoint())

    async def _repair(self, track: Track, up_to: int, missing: int) -> None:
        if missing > _MAX_REPUBLISHED:
            raise SubscriptionLost(f"the server's numbering jumped by {missing}")
        sequence = track.sequence
        while sequence.expected != up_to:
            if await self._republish(track):
                continue
            if not sequence.is_notice(up_to):
                await self._declare_lost(track, "the server no longer has a message that did not reach us")
            sequence.skip_to(following(sequence.expected))

    async def _republish(self, track: Track) -> bool:
        """Returns whether the server still had the message that is expected next."""
        expected = track.sequence.expected
        try:
            body = await self._session.channel.call(encode.republish(track.id, expected))
        except ServiceError as error:
            raise_if_fatal(self._session, error)
            return False
        header = message_header(body)
        if header.sequence != expected or header.keep_alive:
            return False
        ended = await self._add(track, header, body, now_us(), more=None)
        await self.flush()
        self.monitored.fruitless_resumptions = 0
        if ended != StatusCodes.GoodSubscriptionTransferred:  # that was news for our old session
            _raise_if_ended(ended)
        return True

    async def _add(
        self, track: Track, header: MessageHeader, body: Reader, received_us: int, more: bool | None
    ) -> int | None:
        """`more` is None for a republished message. Returns the status with which it ends the subscription, if so."""
        ended = None
        damage = None
        publish_ticks = header.publish_ticks
        newest_ticks = 0
        async for piece, spread in self._slices(body):
            batch = piece.batch
            batch.received_us = received_us
            batch.subscription_id = track.id
            batch.cycle_goes_on = bool(more or piece.rest)
            if batch.cycle_goes_on:  # it is held for long, so its size counts for more than the speed of a list
                batch.handles = array("I", batch.handles)
            if track.resumed or not header.publish_ticks:
                newest_ticks = max(newest_ticks, max(batch.server_ticks, default=0))
                publish_ticks = header.publish_ticks or newest_ticks
            published = self._by_our_clock(publish_ticks, received_us)
            if piece.damage and not damage:
                await self._declare_lost(track, piece.damage)
            if (
                track.may_have_overflowed(batch, spread, published, self.monitored, republished=more is None)
                or piece.overflowed
            ):
                await self.flush()
                self.declare(Gap.since(self._changes_since(track), _QUEUE_FULL))
            self._accept(batch)
            since = self._changes_since(track)
            self._since = min(self._since, since) if self._batches else since
            self._batches.append(batch)
            if piece.rest:
                await self._commit(None)
            ended = piece.ended if ended is None else ended
            damage = damage or piece.damage
        track.sequence.take(header.sequence, publish_ticks)
        if more is not None:
            newest = self._by_our_clock(newest_ticks, received_us) if ticks_to_us(newest_ticks) else None
            track.note_response(published, newest, more=more)
        return ended

    async def _slices(self, body: Reader) -> AsyncIterator[tuple[Notification, Spread]]:
        count = len(self.monitored.tags.tags)
        async for piece in decode_slices(self._catalog, body, self.collector):
            handles = piece.batch.handles
            spread = Spread.of(handles)
            if spread.highest >= count:
                piece.batch = piece.batch.take([i for i, handle in enumerate(handles) if handle < count])
                piece.damage = "the server sent values for items that we did not ask for"
                spread = Spread.of(piece.batch.handles)
            await self._prepare(piece)
            yield piece, spread

    async def _commit(self, checkpoint: Checkpoint | None) -> None:
        await self._store(self._batches, self._since, checkpoint)
        self._batches = []

    def _checkpoint(self) -> Checkpoint:
        monitored = self.monitored
        tracks = [self._track(number) for number in monitored.subscriptions]
        complete = min(track.complete for track in tracks)
        return Checkpoint(
            min(complete, self.unread_since) if self.unread_since else complete,
            monitored.lag_us,
            monitored.id,
            tuple(track.sequence.position for track in tracks),
            self._session.channel.clock_offset_us,
        )

    def _changes_since(self, track: Track) -> Instant:
        return track.complete.earlier(self.monitored.lag_us)

    def _by_our_clock(self, server_ticks: int, received_us: int) -> Instant:
        """A response may have waited long in a buffer, so its arrival serves only as the latest that it can be."""
        server_us = ticks_to_us(server_ticks)
        wall_us = min(server_us + self._session.channel.clock_offset_us, received_us) if server_us else received_us
        now = Instant.now()
        return now.earlier(max(now.wall_us - wall_us, 0))

    async def _declare_lost(self, track: Track, cause: str) -> None:
        """What is lost may be a tag's last change, so a keyframe is owed."""
        await self.flush()
        self.declare(Gap.since(self._changes_since(track), cause, stale=True))


def _raise_if_ended(status: int | None) -> None:
    if status is not None:
        raise SubscriptionLost(f"the server ended the subscription: {status_name(status)}")
