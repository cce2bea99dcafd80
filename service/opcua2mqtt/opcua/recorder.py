"""Hands each subscription's messages to the sink in order and once. What is missing is fetched again, or declared."""

from collections.abc import Callable
from dataclasses import dataclass, field

from opcua2mqtt.codes import StatusCodes, status_name
from opcua2mqtt.config import SubscribeConfig
from opcua2mqtt.errors import LinkError, ServiceError
from opcua2mqtt.model import Message, now_us, ticks_to_us
from opcua2mqtt.opcua.monitored import Monitored
from opcua2mqtt.opcua.nodes.deadband import Deadbands
from opcua2mqtt.opcua.nodes.refusals import MISSING
from opcua2mqtt.opcua.sequence import OverrunWatch, QueueWatch, distance, following
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.sink import Sink
from opcua2mqtt.opcua.structures import Catalog
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.decode import Notification, notification

_MAX_REPUBLISHED = 10_000
_GONE = {StatusCodes.BadNoSubscription, StatusCodes.BadSubscriptionIdInvalid}


class SubscriptionLost(LinkError):
    """There is nothing left to resume."""


def raise_if_fatal(session: Session, error: ServiceError) -> None:
    """Returns if the server has refused just that request, and the subscriptions can go on."""
    session.channel.raise_if_failed()
    if error.status in _GONE:
        raise SubscriptionLost(f"the server no longer has the subscription: {status_name(error.status)}")
    if error.status != StatusCodes.BadTimeout:  # some servers hand back a Publish request that has waited long
        session.raise_if_fatal(error)


def changes_since_us(complete_us: int, config: SubscribeConfig) -> int:
    """A change just before a cycle ends may be sampled, and then published, only in the next."""
    return max(0, complete_us - int((config.sampling_interval + config.publishing_interval) * 1e6))


@dataclass(slots=True)
class _Track:
    id: int
    queues: QueueWatch
    overruns: OverrunWatch
    resumed: bool  # until the first cycle has ended
    complete_us: int  # every change until then is taken, or declared missing
    sequence: int = 0  # of the last message taken
    publish_ticks: int = 0  # of that message
    cycle_us: int = 0  # when the first part of an unfinished cycle was sent


@dataclass(slots=True)
class _Group:
    """Responses that are to be stored in one transaction."""

    since_us: int
    received_us: int
    messages: list[Message] = field(default_factory=list)
    acknowledgements: list[tuple[int, int]] = field(default_factory=list)


class Recorder:
    """A message is acknowledged only after the sink has it, so the server keeps it until then."""

    def __init__(
        self,
        session: Session,
        catalog: Catalog,
        monitored: Monitored,
        config: SubscribeConfig,
        sink: Sink,
        on_unknown_nodes: Callable[[set[int]], None],
    ) -> None:
        self._session, self._monitored, self._config, self._sink = session, monitored, config, sink
        self._catalog = catalog
        self._on_unknown_nodes = on_unknown_nodes
        self._tracks: dict[int, _Track] = {}
        self._deadbands = Deadbands()
        self._group: _Group | None = None  # while there is one, the tracks are ahead of the sink
        self._started_us = now_us()
        self.to_acknowledge: list[tuple[int, int]] = []
        self.values_missing = False  # whether the tag table lacks current values that will not come by themselves

    async def catch_up(self) -> None:
        """Fetches what the server sent while we were away (Part 4, 6.7)."""
        marks = self._sink.marks
        ours = marks.get("subscriptions") == self._monitored.id
        stored = {number: last for number, *last in marks["sequences"]} if ours else {}
        for subscription_id in self._monitored.subscriptions:
            track = self._track(subscription_id, resumed=True)
            track.complete_us = min(marks.get("complete_us", 0), self._started_us - 1)  # our clock may have gone back
            track.sequence, track.publish_ticks = stored.get(subscription_id, (0, 0))
            if track.sequence:  # its acknowledgement may never have been sent
                self.to_acknowledge.append((track.id, track.sequence))
        self.values_missing = True
        for track in self._tracks.values():
            for _ in range(_MAX_REPUBLISHED):
                if not await self._republish(track, following(track.sequence)):
                    break

    async def take(self, subscription_id: int, message: Notification, received_us: int, more: bool) -> None:
        """A message from a Publish response. `more` says that the server has further ones waiting.

        Its values are safe, and acknowledged, only after `flush`.
        """
        track = self._tracks.get(subscription_id) or self._track(subscription_id)
        missing = distance(following(track.sequence), message.sequence)
        if not (track.sequence or track.resumed or 0 <= missing <= _MAX_REPUBLISHED):
            track.sequence, missing = message.sequence - 1, 0  # a server that does not start at 1
        if missing > 0:
            await self._repair(track, message.sequence, missing)
        if message.keep_alive:
            if missing >= 0 and not more:
                track.complete_us, track.cycle_us = self._published_us(message, received_us), 0
        elif missing >= 0:
            await self._add(track, message, received_us, more)
        elif 0 < message.publish_ticks <= track.publish_ticks:
            self.to_acknowledge.append((track.id, message.sequence))  # a repeat
        else:
            raise SubscriptionLost("the server's numbering went backwards")
        _raise_if_ended(message)

    async def flush(self) -> None:
        if group := self._group:
            await self._sink.put(group.messages, "changes", group.since_us, group.received_us, self._marks())
            self.to_acknowledge += group.acknowledgements
            self._group = None

    def finish(self) -> None:
        if self._tracks and not self._group:
            self._sink.mark(self._marks())  # keep-alives have moved the time on

    def _track(self, subscription_id: int, *, resumed: bool = False) -> _Track:
        interval = self._monitored.subscriptions[subscription_id].publishing
        watches = QueueWatch(int(interval * 1e6), self._started_us if resumed else 0), OverrunWatch(interval)
        track = self._tracks[subscription_id] = _Track(subscription_id, *watches, resumed, self._started_us)
        return track

    async def _repair(self, track: _Track, up_to: int, missing: int) -> None:
        if missing > _MAX_REPUBLISHED:
            raise SubscriptionLost(f"the server's numbering jumped by {missing}")
        declared = False
        while (sequence := following(track.sequence)) != up_to:
            if await self._republish(track, sequence):
                declared = False
                continue
            if not declared:
                await self._lost(track, "the server no longer has a message that did not reach us")
            track.sequence, declared = sequence, True

    async def _republish(self, track: _Track, sequence: int) -> bool:
        try:
            reader = await self._session.channel.call(encode.republish(track.id, sequence))
        except ServiceError as error:
            raise_if_fatal(self._session, error)
            return False
        message = await self._catalog.decode(reader, notification)
        if message.sequence != sequence or message.keep_alive:
            return False
        message.publish_ticks = message.publish_ticks or max(message.batch.server_ticks, default=0)
        await self._add(track, message, now_us(), more=None)  # whether it ended a cycle is not known
        await self.flush()
        if message.ended != StatusCodes.GoodSubscriptionTransferred:  # that was news for our old session
            _raise_if_ended(message)
        return True

    async def _add(self, track: _Track, message: Notification, received_us: int, more: bool | None) -> None:
        batch, monitored = message.batch, self._monitored
        batch.received_us, batch.subscription_id = received_us, track.id
        published_us = self._published_us(message, received_us)
        since_us = changes_since_us(track.complete_us, self._config)
        if batch.handles and max(batch.handles) >= len(monitored.tags.tags):
            batch = batch.take([i for i, handle in enumerate(batch.handles) if handle < len(monitored.tags.tags)])
            message.damage = "the server sent values for items that we did not ask for"
        if message.damage:
            await self._lost(track, message.damage)
        if unknown := {batch.handles[i] for i, code in batch.statuses.items() if code in MISSING}:
            self._on_unknown_nodes(unknown)
        passed = self._deadbands.filter(batch, monitored.bands) if monitored.bands else batch
        messages = self._sink.messages(passed, monitored.tags)
        # If one message holds it all, no node repeats, and the values need not be counted.
        repeats = len(messages) != 1 or messages[0].values != len(batch)
        overran = track.overruns.overran(batch, monitored.items, repeats=repeats, more=more)
        if (
            track.queues.came_back_full(batch.handles, monitored.items, track.complete_us, published_us, more)
            or overran
        ):
            await self.flush()  # a gap goes on the first message after it
            self._sink.gap(since_us, "a queue on the server came back full; a larger queue_size would bridge this")
        group = self._group = self._group or _Group(since_us, received_us)
        group.since_us, group.received_us = min(group.since_us, since_us), received_us
        group.messages += messages
        group.acknowledgements.append((track.id, message.sequence))
        track.sequence, track.publish_ticks = message.sequence or track.sequence, message.publish_ticks
        if more is not None:
            self._move_on(track, message, published_us, more)

    def _move_on(self, track: _Track, message: Notification, published_us: int, more: bool) -> None:
        """A server may empty its queues at once and send the parts later, even after an outage."""
        track.cycle_us = track.cycle_us or published_us
        if more:
            return
        if track.resumed and (newest_us := ticks_to_us(max(message.batch.server_ticks, default=0))):
            track.cycle_us = min(
                track.cycle_us, max(newest_us + self._session.channel.clock_offset_us, track.complete_us)
            )
        track.complete_us, track.cycle_us, track.resumed = track.cycle_us, 0, False

    def _marks(self) -> dict[str, object]:
        tracks = [self._tracks.get(number) or self._track(number) for number in self._monitored.subscriptions]
        return {
            "subscriptions": self._monitored.id,
            "sequences": [(track.id, track.sequence, track.publish_ticks) for track in tracks],
            "complete_us": min(track.complete_us for track in tracks),
        }

    def _published_us(self, message: Notification, received_us: int) -> int:
        """By our clock. A response may have waited long in a buffer, so its arrival will not do."""
        published_us = ticks_to_us(message.publish_ticks)
        return min(published_us + self._session.channel.clock_offset_us, received_us) if published_us else received_us

    async def _lost(self, track: _Track, reason: str) -> None:
        """What is lost may be a tag's last change, so all values are read again for a keyframe."""
        await self.flush()
        self._sink.gap(changes_since_us(track.complete_us, self._config), reason, stale=True)
        self._monitored.tags.forget()
        self.values_missing = True


def _raise_if_ended(message: Notification) -> None:
    if message.ended is not None:
        raise SubscriptionLost(f"the server ended the subscription: {status_name(message.ended)}")
