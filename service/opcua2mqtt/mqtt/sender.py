"""Moves messages from a backlog into a connection's window, and settles them as the broker answers.

- A message leaves the backlog only when the broker has accepted it. Any other is sent again.
- Every message up to a queue's read position is in flight or on a held topic. Whatever ends that moves it back.
- Trials of held topics and the other messages take turns, so that neither can starve.
- While a message that goes alone is in flight, nothing else is sent, so that a hang-up can be laid to it.
"""

import asyncio
import time
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, Protocol

import structlog

from opcua2mqtt.model import Stored, now_us
from opcua2mqtt.mqtt.denials import Denials
from opcua2mqtt.mqtt.hang_ups import Suspects, Trials
from opcua2mqtt.mqtt.packets import Packet, packet_sizes, whole_packets
from opcua2mqtt.mqtt.reasons import NO_ANSWER, PACKET_TOO_LARGE, reason_name
from opcua2mqtt.mqtt.size_limit import SizeLimit
from opcua2mqtt.mqtt.window import Window
from opcua2mqtt.status import BrokerStatus

log = structlog.get_logger()

_SCAN = 200  # messages looked at in one turn of the event loop, to get past those that are held
_MAX_NAMES_LOGGED = 1000
_HANG_UP_FOLLOWS = 0.5  # seconds after a refusal in which a hang-up is part of it, as with Mosquitto and HiveMQ
_HANGS_UP = "the broker hangs up on this topic's message"
_UNTRIED = "waits for its trial, as the broker hangs up on another topic of its source"


class Backlog(Protocol):
    """What the MQTT side needs of the outbox. `outbox.Backlog` says what each of these does."""

    arrived: asyncio.Event
    denied: set[str]

    def __len__(self) -> int: ...
    @property
    def has_unread(self) -> bool: ...
    def take(self, limit: int) -> list[Stored]: ...
    def peek(self, queue: int, from_id: int, limit: int) -> list[Stored]: ...
    def go_back_to(self, queue: int, message_id: int) -> None: ...
    def lend(self, *messages: Stored) -> None: ...
    def settle(self, *messages: Stored, accepted: bool) -> None: ...
    def count_left_out(self, message: Stored, values: int, names: Sequence[str] = ()) -> None: ...


class _Refusal(NamedTuple):
    """A message that the broker refused with a reason code."""

    message: Stored
    reason: int
    at: float


class Sender:
    """Sends one broker's backlog. It is kept across reconnections, so that a denied topic is not tried afresh."""

    def __init__(self, backlog: Backlog, status: BrokerStatus) -> None:
        self._backlog = backlog
        self._status = status
        self._denials = Denials(status, backlog.denied)
        self._suspects = Suspects()
        self._trials = Trials()
        self._limit = SizeLimit()
        # Of the messages in flight, by id and in the order of sending:
        self._sent: dict[int, Stored] = {}
        self._largest_packet: dict[int, int] = {}
        self._too_large: dict[int, list[str]] = {}  # the names of the values that were left out, if any
        self._alone_id: int | None = None  # of the message that is alone in flight
        self._due_topic: str | None = None  # its trial is the next to be sent
        self._trial_has_turn = True
        self._last_refusal: _Refusal | None = None
        self._newest_retained: dict[str, int] = {}  # by topic: the id of the newest that was sent to be retained
        self._oversized: set[str] = set()  # topics that were cleared because their snapshot is too large
        self._named: set[tuple[str, str]] = set()  # the values that are in the log as too large

    def waits_for_one(self, window: Window) -> bool:
        """Whether a message is alone in flight, so that nothing may be sent."""
        if self._alone_id is not None and window.caught_up:
            self._alone_id = None
        return self._alone_id is not None

    def fill(self, window: Window, room: int) -> bool:
        """Adds up to `room` messages to the window. Returns whether there is more to look at right away."""
        if self._trial_has_turn and self._denials and (topic := self._topic_to_try()):
            self._trial_has_turn = not self._send_trial(window, topic)
            return not self._trial_has_turn
        trial_went = not self._trial_has_turn
        self._trial_has_turn = True
        return self._send_next(window, room) or trial_went

    def _send_next(self, window: Window, room: int) -> bool:
        messages = self._backlog.take(max(room, _SCAN) if self._denials else room)
        if messages and self._send_together(window, messages):
            return len(messages) < room and self._backlog.has_unread
        for index, message in enumerate(messages):
            if message.topic in self._denials:
                self._denials.include(message)
            elif self._trials.must_wait(message):
                self._denials.hold(message, _UNTRIED)
                self._trials.add_untried(message)
            elif room and self._send(window, message):
                room -= 1
            else:
                for unsent in messages[index:]:
                    self._backlog.go_back_to(unsent.queue, unsent.id)
                return False
        return room > 0 and self._backlog.has_unread

    def _send_together(self, window: Window, messages: list[Stored]) -> bool:
        """What `_send` does, for all at once. Returns False, with nothing sent, if any may need care of its own."""
        ids = [message.id for message in messages]
        if self._denials or self._alone_id is not None or self._suspects.any_of(ids):
            return False
        packets = whole_packets(messages, window.terms)
        sizes = packet_sizes(packets)
        if not (self._limit.takes_whole(max(sizes), window.terms) and self._note_retained(messages)):
            return False
        self._sent.update(zip(ids, messages, strict=True))
        self._largest_packet.update(zip(ids, sizes, strict=True))
        self._backlog.lend(*messages)
        window.add_each(ids, packets, sizes, self._answered)
        return True

    def _note_retained(self, messages: list[Stored]) -> bool:
        """Returns False, with nothing noted, if one of them is older than another of its topic that goes before it."""
        newest = self._newest_retained
        noted: dict[str, int] = {}
        for message in messages:
            if message.retain:
                if message.id < (noted.get(message.topic) or newest.get(message.topic, 0)):
                    return False
                noted[message.topic] = message.id
        newest.update(noted)
        return True

    def _topic_to_try(self) -> str | None:
        if self._due_topic is None:
            costly = self._trials.due()
            self._due_topic = costly if costly and not self._trial_in_flight(costly) else self._denials.take_due()
        return self._due_topic

    def _trial_in_flight(self, topic: str) -> bool:
        _, message_id = self._denials.oldest(topic)
        sent = self._sent.get(message_id)
        return sent is not None and sent.topic == topic

    def _send_trial(self, window: Window, topic: str) -> bool:
        """Returns False if it has to wait until the window has caught up."""
        if not self._trial_in_flight(topic):
            message = self._look_for_oldest(topic)
            if message is None:
                return True  # it stays due, unless it was released
            if not self._send(window, message):
                return False
        self._due_topic = None
        return True

    def _look_for_oldest(self, topic: str) -> Stored | None:
        """One step of the search for a held topic's oldest message. A topic that has none left is released."""
        queue, from_id = self._denials.oldest(topic)
        following = self._backlog.peek(queue, from_id, 1)
        if following and following[0].id == from_id and following[0].topic == topic:
            return following[0]
        # The outbox has dropped it meanwhile.
        following = self._backlog.peek(queue, from_id, _SCAN)
        if following:
            next_id = next((each.id for each in following if each.topic == topic), following[-1].id + 1)
            self._denials.move_on(topic, queue, next_id)
        elif not self._denials.leave_queue(topic, queue):
            self._release(topic, accepted=False)
        return None

    def _send(self, window: Window, message: Stored) -> bool:
        """Returns False if it has to wait until the window has caught up."""
        if self._alone_id is not None:
            return False
        if message.id in self._suspects or self._trials.must_go_alone(message):
            if not window.caught_up:
                return False
            self._alone_id = message.id
        # A message that was overtaken must not put an old value in the place of the one that is retained.
        outdated = message.retain and message.id < self._newest_retained.get(message.topic, 0)
        if message.retain and not outdated:
            self._newest_retained[message.topic] = message.id
        packets, too_large = self._packets(message, window, outdated=outdated)
        self._sent[message.id] = message
        self._largest_packet[message.id] = max(packet_sizes(packets), default=0)
        if too_large:
            self._too_large[message.id] = too_large
        self._backlog.lend(message)
        window.add(packets, partial(self._answered, [message.id]))
        return True

    def _packets(self, message: Stored, window: Window, *, outdated: bool) -> tuple[list[Packet], list[str]]:
        if outdated and not message.values:  # it says nothing that a newer one has not replaced
            return [], []
        packets, too_large = self._limit.packets(message._replace(retain=False) if outdated else message, window.terms)
        if too_large and message.is_snapshot and message.topic in self._oversized:
            return [], too_large
        return packets, too_large

    def _answered(self, ids: Sequence[int], refusal: int) -> None:
        messages = list(map(self._sent.pop, ids))
        sizes = list(map(self._largest_packet.pop, ids))
        self._backlog.settle(*messages, accepted=not refusal)
        if not refusal:
            self._accepted(messages)
            return
        for message, largest_packet in zip(messages, sizes, strict=True):
            self._too_large.pop(message.id, None)
            self._refused(message, largest_packet, refusal)

    def _accepted(self, messages: list[Stored]) -> None:
        now = now_us()
        for (_, received_us), each in groupby(messages, attrgetter("queue", "received_us")):
            of_batch = list(each)
            self._status.count_published(max(now - received_us, 0) / 1e6, len(of_batch))
            self._trials.accepted(*of_batch)
        if self._too_large or self._oversized or self._denials:
            for message in messages:
                too_large = self._too_large.pop(message.id, None)
                if message.retain and not message.values:
                    self._note_snapshot(message, too_large=bool(too_large))
                elif too_large:
                    self._count_too_large(message, too_large)
                if self._denials.is_trial(message):
                    self._release(message.topic, accepted=True)

    def _refused(self, message: Stored, largest_packet: int, reason: int) -> None:
        self._denials.deny(message, reason_name(reason))
        if reason != NO_ANSWER:
            self._last_refusal = _Refusal(message, reason, time.monotonic())
        if not self._denials.is_trial(message):
            return  # an older message of the topic was refused before it
        try_smaller = reason == PACKET_TOO_LARGE and self._limit.refused(largest_packet)
        if message.topic in self._trials:
            self._trials.failed(message, try_smaller=try_smaller)
        else:
            self._denials.plan_trial(message.topic, at_once=try_smaller)

    def _release(self, topic: str, *, accepted: bool) -> None:
        self._limit.trial_ended(topic, accepted=accepted)
        for each in (topic, *self._trials.remove(topic)):
            for queue, first_id in self._denials.release(each).items():
                self._backlog.go_back_to(queue, first_id)
            if each == self._due_topic:
                self._due_topic = None

    def _note_snapshot(self, message: Stored, *, too_large: bool) -> None:
        topic = message.topic
        if not too_large:
            self._oversized.discard(topic)
            return
        self._backlog.count_left_out(message, 0)
        if topic not in self._oversized:
            self._oversized.add(topic)
            size = len(message.payload)
            self._status.last_error = f"{topic}: its message of {size:,} bytes is too large for the broker"
            effect = "its topic is cleared, since parts cannot be retained; divide the group, or use format: tag"
            log.error("snapshot.too_large", broker=self._status.key, topic=topic, bytes=size, effect=effect)

    def _count_too_large(self, message: Stored, names: list[str]) -> None:
        self._backlog.count_left_out(message, len(names), names)
        for name in names:
            if (message.source, name) not in self._named and len(self._named) < _MAX_NAMES_LOGGED:
                self._named.add((message.source, name))
                effect = "the broker's limit drops it"
                log.error("value.too_large", broker=self._status.key, source=message.source, name=name, effect=effect)

    def connection_ended(self, *, hung_up: bool) -> None:
        """Takes back what was unanswered. `hung_up` says whether the broker may have ended it over a message."""
        sent = self._sent
        alone = sent.get(self._alone_id) if self._alone_id is not None else None
        largest_packet = self._largest_packet
        refusal = self._last_refusal
        self._sent = {}
        self._largest_packet = {}
        self._too_large = {}
        self._alone_id = None
        self._last_refusal = None
        for message in sent.values():
            self._backlog.settle(message, accepted=False)
            if not self._denials.holds(message):
                self._backlog.go_back_to(message.queue, message.id)

        if hung_up and refusal and time.monotonic() - refusal.at < _HANG_UP_FOLLOWS:
            topic = refusal.message.topic
            if refusal.reason != PACKET_TOO_LARGE and topic in self._denials and topic not in self._trials:
                self._blame(refusal.message, reason_name(refusal.reason), try_smaller=False)
        elif hung_up and alone:
            self._blame(alone, _HANGS_UP, try_smaller=self._limit.hung_up(alone, largest_packet[alone.id]))
        else:
            self._denials.hasten_trials()  # new rights often come with a restart of the broker
            if hung_up and sent:
                self._suspects.hung_up(sent.keys())

    def _blame(self, message: Stored, reason: str, *, try_smaller: bool) -> None:
        self._denials.deny(message, reason)
        self._denials.cancel_trial(message.topic)
        self._trials.failed(message, try_smaller=try_smaller)
        self._suspects.clear()
        self._due_topic = None
