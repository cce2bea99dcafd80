"""Packets in flight on one connection: as many as the broker allows, and no more."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from opcua2mqtt.mqtt.connection import Connection
from opcua2mqtt.mqtt.packets import Packet

_MAX_PACKETS = 1000
_MAX_BYTES = 8 * 1024 * 1024
_WRITE_BYTES = 256 * 1024  # paho copies what is left of a write each time the socket takes a part of it


@dataclass(slots=True)
class Delivery:
    """The packets of one message."""

    unanswered: int
    done: Callable[[int], None]  # gets 0, or the reason code with which the broker refused one of them
    refusal: int = 0


class Window:
    def __init__(self, connection: Connection, wake: Callable[[], None]) -> None:
        self._connection, self._wake = connection, wake
        self._size = min(connection.terms.receive_maximum, _MAX_PACKETS)
        self._queued: deque[tuple[Packet, Delivery]] = deque()
        self._in_flight: dict[int, tuple[int, Delivery]] = {}
        self._written: list[Delivery] = []  # at QoS 0, done once the socket has taken them
        self._bytes = 0
        self._last_id = 0
        self._progress_at = time.monotonic()
        connection.take_over_publishing(self._answered, wake)

    @property
    def free(self) -> int:
        if self._queued or self._bytes >= _MAX_BYTES or self._connection.sending:
            return 0
        return self._size - len(self._in_flight)

    @property
    def idle(self) -> bool:
        return not (self._queued or self._in_flight or self._written)

    @property
    def silent_for(self) -> float:
        """Seconds for which an answer has been owed and none has come."""
        return time.monotonic() - self._progress_at if self._in_flight and not self._connection.sending else 0

    def add(self, packets: list[Packet], done: Callable[[int], None]) -> None:
        delivery = Delivery(len(packets), done)
        self._queued.extend((packet, delivery) for packet in packets)
        if not packets:
            done(0)

    def flush(self) -> None:
        connection, queued, in_flight = self._connection, self._queued, self._in_flight
        if not in_flight or connection.sending:
            self._progress_at = time.monotonic()
        while not connection.sending and not connection.ended.done():
            while self._written:
                self._settle(self._written.pop(), 0)
            parts: list[bytes] = []
            size = 0
            while queued and len(in_flight) < self._size and size < _WRITE_BYTES:
                packet, delivery = queued.popleft()
                size += len(packet.tail)
                if packet.qos:
                    packet_id = self._next_id()
                    in_flight[packet_id] = len(packet.tail), delivery
                    self._bytes += len(packet.tail)
                    parts += (packet.head, packet_id.to_bytes(2), packet.tail)
                else:
                    self._written.append(delivery)
                    parts += (packet.head, packet.tail)
            if not parts:
                return
            connection.send(parts)

    def close(self) -> None:
        """A message is refused once one of its parts is, even if the rest are never answered."""
        waiting = [delivery for _, delivery in (*self._in_flight.values(), *self._queued)]
        for delivery in waiting:
            if delivery.refusal and delivery.unanswered:
                delivery.unanswered = 0
                delivery.done(delivery.refusal)

    def _next_id(self) -> int:
        while True:
            self._last_id = self._last_id % 0xFFFF + 1
            if self._last_id not in self._in_flight:
                return self._last_id

    def _answered(self, packet_id: int, reason: int) -> None:
        if packet_id in self._in_flight:
            size, delivery = self._in_flight.pop(packet_id)
            self._bytes -= size
            self._progress_at = time.monotonic()
            self._settle(delivery, reason)

    def _settle(self, delivery: Delivery, reason: int) -> None:
        if reason >= 0x80:  # below that, such as "no matching subscribers", is success
            delivery.refusal = reason
        delivery.unanswered -= 1
        if not delivery.unanswered:
            delivery.done(delivery.refusal)
        self._wake()
