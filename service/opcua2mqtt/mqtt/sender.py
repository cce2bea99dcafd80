"""Moves messages from the outbox into a connection's window, and settles them as the broker answers."""

import asyncio
import time
from functools import partial
from typing import NamedTuple, Protocol

import structlog

from opcua2mqtt.model import Stored, now_us
from opcua2mqtt.mqtt.connection import PACKET_TOO_LARGE, refusal_name
from opcua2mqtt.mqtt.denials import Denials
from opcua2mqtt.mqtt.packets import Terms
from opcua2mqtt.mqtt.size_limit import SizeLimit
from opcua2mqtt.mqtt.window import Window
from opcua2mqtt.status import BrokerStatus

log = structlog.get_logger()

_SCAN = 200  # messages looked at in one turn of the event loop, to get past those that are held
_MAX_NAMES_LOGGED = 1000
_EXCUSE = 0.5  # seconds after a refusal in which a hang-up is laid to it; Mosquitto can follow one with the other
_HANGS_UP = "the broker hangs up on this topic's message"


class Backlog(Protocol):
    """What the MQTT side needs of the outbox."""

    arrived: asyncio.Event

    def __len__(self) -> int: ...
    def read(self, after: int, limit: int) -> tuple[list[Stored], int]: ...
    def lend(self, message: Stored) -> None: ...
    def settle(self, message: Stored, *, accepted: bool) -> None: ...
    def count_dropped(self, source: str, messages: int, values: int) -> None: ...


class _Sent(NamedTuple):
    message: Stored
    largest_packet: int
    too_large: list[str]


class Sender:
    """Outlives a connection."""

    def __init__(self, backlog: Backlog, status: BrokerStatus) -> None:
        self._backlog, self._status = backlog, status
        self._denials, self._limit = Denials(status), SizeLimit()
        self._sent: dict[int, _Sent] = {}
        self._after = 0
        self._suspect, self._strikes = 0, 0  # the oldest message in flight at the last hang-ups, and their number
        self._alone: set[int] = set()  # messages that go one at a time
        self._lone = 0  # the last that did
        self._held_turn = True
        self._excused_until = 0.0
        self._named: set[tuple[str, str]] = set()

    def fill(self, window: Window, terms: Terms) -> bool:
        """Returns whether there is more to look at right away."""
        if not window.free or self._lone in self._sent:
            return False
        # Held topics and the others take turns, so that neither can starve.
        if self._held_turn and (due := self._denials.take_due()):
            self._held_turn = not self._try_held(window, terms, *due)
            return not self._held_turn
        turn_passes, self._held_turn = not self._held_turn, True
        return self._send_next(window, terms) or turn_passes

    def _send_next(self, window: Window, terms: Terms) -> bool:
        start, free = self._after, window.free
        messages, last = self._backlog.read(start, _SCAN if self._status.denied else free)
        for message in messages:
            if message.topic in self._denials:
                continue
            if not free or not self._send(window, terms, message):
                self._after = message.id - 1
                return False
            free -= 1
        self._after = last
        return last > start and free > 0 and bool(self._status.denied or len(self._backlog) > len(self._sent))

    def _try_held(self, window: Window, terms: Terms, topic: str, first_id: int) -> bool:
        """Returns False if it has to wait until the window is empty."""
        if first_id in self._sent and self._sent[first_id].message.topic == topic:
            return True
        messages, last = self._backlog.read(first_id - 1, 1)
        if not any(message.topic == topic for message in messages):  # it was dropped meanwhile
            messages, last = self._backlog.read(first_id - 1, _SCAN)
        if message := next((message for message in messages if message.topic == topic), None):
            self._denials.move_on(topic, message.id)
            if not self._send(window, terms, message):
                self._denials.put_back(topic, message.id)
                return False
        elif last >= first_id:
            self._denials.put_back(topic, last + 1)
        else:
            self._release(topic, first_id)
        return True

    def _release(self, topic: str, first_id: int) -> None:
        self._denials.release(topic)
        self._after = min(self._after, first_id - 1)

    def _send(self, window: Window, terms: Terms, message: Stored) -> bool:
        """Returns False if it has to wait until the window is empty."""
        if self._lone in self._sent or message.id in self._alone or self._status.denied.get(message.topic) == _HANGS_UP:
            if not window.idle:
                return False
            self._lone = message.id
        packets, too_large = self._limit.packets(message, terms)
        self._sent[message.id] = _Sent(message, max((packet.size for packet in packets), default=0), too_large)
        self._backlog.lend(message)
        window.add(packets, partial(self._answered, message.id))
        return True

    def _answered(self, message_id: int, refusal: int) -> None:
        message, largest_packet, too_large = self._sent.pop(message_id)
        self._alone.discard(message_id)
        self._backlog.settle(message, accepted=not refusal)
        if refusal:
            self._excused_until = time.monotonic() + _EXCUSE
            first = message.topic not in self._denials or self._is_trial(message)
            smaller = refusal == PACKET_TOO_LARGE and first and self._limit.refused(largest_packet, for_its_size=True)
            return self._denials.deny(message.topic, message.id, refusal_name(refusal), retry_now=smaller)
        self._status.count_published(max(now_us() - message.received_us, 0) / 1e6)
        if too_large:
            self._count_too_large(message, too_large)
        if self._is_trial(message):
            self._release(message.topic, message.id)
        return None

    def _is_trial(self, message: Stored) -> bool:
        return self._denials.is_trial(message.topic, message.id)

    def _count_too_large(self, message: Stored, names: list[str]) -> None:
        self._backlog.count_dropped(message.source, 1, len(names))
        for name in names:
            if (message.source, name) not in self._named and len(self._named) < _MAX_NAMES_LOGGED:
                self._named.add((message.source, name))
                log.error("value.too_large", source=message.source, name=name, effect="the broker's limit drops it")

    def connection_ended(self) -> None:
        """Takes back what was unanswered.

        Some brokers refuse a message by hanging up. If that keeps happening at one message, they go one at a time,
        and the one that still ends the connection counts as denied.
        """
        sent, self._sent, self._after = self._sent, {}, 0
        for message, _, _ in sent.values():
            self._backlog.settle(message, accepted=False)
        if time.monotonic() < self._excused_until:
            return
        self._denials.retry_now(but_not=_HANGS_UP)  # new rights often come with a restart of the broker
        if not sent:
            return
        message, largest_packet, _ = sent[min(sent)]
        self._strikes = self._strikes + 1 if message.id == self._suspect else 1
        self._suspect = message.id
        if message.id == self._lone and (self._strikes >= 3 or self._status.denied.get(message.topic) == _HANGS_UP):
            smaller = self._limit.refused(largest_packet, for_its_size=False)
            self._denials.deny(message.topic, message.id, _HANGS_UP, retry_now=smaller)
        elif self._strikes >= 2:
            self._alone = set(sent) if len(sent) > 1 else self._alone | sent.keys()
