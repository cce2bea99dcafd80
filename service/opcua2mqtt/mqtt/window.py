"""The packets in flight on one connection.

- Every PUBLISH goes through here, in the order in which it was added, within Receive Maximum and `max_rate`.
- A message is done when each of its packets is. At QoS 0 that is when a later ping is answered.
- A packet is overtaken once the broker has answered a later one. If it then stays unanswered for two keep-alives, it
  counts as refused. Its id is not used again on this connection, since the answer may yet come.
- MQTT 3.1.1 has no Receive Maximum, and Mosquitto acknowledges and discards what comes while it holds its fill of
  QoS 2 packets, which may be one. So there nothing follows a QoS 2 packet until we have released it.
"""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, repeat, takewhile
from operator import itemgetter

import aiomqtt

from opcua2mqtt.mqtt.connection import Connection
from opcua2mqtt.mqtt.liveness import Liveness
from opcua2mqtt.mqtt.packets import PINGREQ, PUBREL_SIZE, BarePacket, Packet
from opcua2mqtt.mqtt.rate import RateLimit
from opcua2mqtt.mqtt.reasons import NO_ANSWER, SUCCESS, UNSPECIFIED_ERROR

_MAX_PACKETS = 1000
_MAX_BYTES = 8 * 1024 * 1024
_MAX_UNANSWERED = 30_000  # of the 65,535 packet ids
_WRITE_BYTES = 256 * 1024  # paho copies what is left of a write each time the socket takes a part of it
# The answers that are worth waiting for together. Of a larger window, the rest keeps the broker busy meanwhile.
_FEW_ANSWERS = 8
_MANY_ANSWERS = 100
_LOOK_EVERY = 0.25
_OUT_OF_ORDER = 1.0  # seconds by which a broker that works in parallel may answer out of order


# Gets the keys of some packets, and SUCCESS or the reason code with which they were refused.
Report = Callable[[Sequence[int], int], None]

# Plain tuples, since there is one of each for every packet.
_Queued = tuple[Report, int, int, BarePacket]  # with its key and its size
_Written = tuple[Report, int, int, int]  # with its key, its size, and the position of its end on the connection
_report = itemgetter(0)
_position = itemgetter(3)


@dataclass(slots=True, eq=False)
class _Delivery:
    """The Report for the packets of one message, which sums them up."""

    unanswered: int
    done: Callable[[int], None]  # gets SUCCESS, or the reason code with which one of them was refused
    refusal: int = SUCCESS

    def __call__(self, keys: Sequence[int], refusal: int) -> None:
        self.refusal = refusal or self.refusal
        self.unanswered -= len(keys)
        if not self.unanswered:
            self.done(self.refusal)


class Window:
    """Writes packets to one connection as fast as its broker allows, and reports what became of each message."""

    def __init__(self, connection: Connection, rate: RateLimit | None, wake: Callable[[], None]) -> None:
        self.terms = connection.terms
        self.liveness = Liveness(connection.ping_interval, connection.keepalive)
        self._keepalive = connection.keepalive
        self._ended = connection.ended
        self._send_queue = connection.send_queue
        self._rate = rate
        self._wake = wake
        self._queued: deque[_Queued] = deque()
        self._in_flight: dict[int, _Written] = {}  # by packet id, in the order of their positions
        self._before_ping: deque[_Written] = deque()  # those of QoS 0
        self._overtaken: dict[int, _Written] = {}
        self._overtaken_at: dict[int, float] = {}
        self._given_up: set[int] = set()
        self._unreleased = 0  # the id of the QoS 2 packet that holds back the rest, on MQTT 3.1.1
        self._bytes = 0
        self._last_id = 0
        self._looked_at = 0.0
        self._answered_since_giving_up = True
        self._answer_reader = connection.take_over_publishing(self)

    @property
    def free(self) -> int:
        """How many more packets could be written now."""
        if self._queued or self._bytes >= _MAX_BYTES or self._send_queue.is_busy:
            return 0
        return self._room()

    @property
    def caught_up(self) -> bool:
        """Whether the broker has dealt with everything so far, so that a hang-up would be over what comes next."""
        if self._queued or self._in_flight or self._before_ping:
            return False
        newest = next(reversed(self._overtaken_at.values()), None)
        return newest is None or time.monotonic() - newest >= _OUT_OF_ORDER

    @property
    def awaited_bytes(self) -> int:
        oldest = next(iter(self._in_flight.values()), None)
        return self.liveness.awaited_bytes(_position(oldest) if oldest else None)

    @property
    def next_turn(self) -> float:
        """Seconds after which `flush` is to be called, even if nothing happens."""
        return min(self._rate.wait() or _LOOK_EVERY, _LOOK_EVERY) if self._rate else _LOOK_EVERY

    def add(self, packets: list[Packet], done: Callable[[int], None]) -> None:
        """The packets of one message."""
        self.add_each(range(len(packets)), packets, [each.size for each in packets], _Delivery(len(packets), done))
        if not packets:
            done(SUCCESS)

    def add_each(self, keys: Sequence[int], packets: Sequence[BarePacket], sizes: list[int], report: Report) -> None:
        """Packets that are reported by their keys, together where their answers come together."""
        self._queued.extend(zip(repeat(report), keys, sizes, packets))

    def flush(self) -> None:
        """Writes what may go now. Raises MqttError if the connection is of no more use."""
        while self._queued and not self._send_queue.is_busy and not self._ended.done() and (room := self._room()):
            self._write(room)
        if time.monotonic() - self._looked_at >= _LOOK_EVERY / 2:
            self._looked_at = time.monotonic()
            self._find_overtaken()
            self._give_up_overtaken()
            self._keep_alive()

    def close(self) -> None:
        """A message is refused once one of its packets is, even if the rest are never answered."""
        for delivery, *_ in (*self._in_flight.values(), *self._overtaken.values(), *self._queued):
            if isinstance(delivery, _Delivery) and delivery.refusal and delivery.unanswered:
                delivery.unanswered = 0
                delivery.done(delivery.refusal)

    def _room(self) -> int:
        if self._unreleased in self._in_flight:
            return 0
        unanswered = len(self._in_flight) + len(self._overtaken) + len(self._given_up)
        room = min(
            _MAX_PACKETS - len(self._in_flight) - len(self._before_ping),
            min(self.terms.receive_maximum, _MAX_UNANSWERED) - unanswered,
        )
        room = max(room, 0)  # an overtaken packet is in flight again with its PUBREL, even in a full window
        return min(room, self._rate.available()) if self._rate else room

    def _write(self, room: int) -> None:
        queued = self._queued
        in_flight = self._in_flight
        waiting = len(queued)
        start = self.liveness.written
        position = start
        packet_id = self._last_id
        parts: list[bytes] = []
        needs_ping = False
        for _ in range(min(room, waiting)):
            report, key, size, (qos, head, tail) = queued.popleft()
            position += size
            if qos:
                packet_id = packet_id % 0xFFFF + 1
                while packet_id in in_flight or packet_id in self._overtaken or packet_id in self._given_up:
                    packet_id = packet_id % 0xFFFF + 1
                in_flight[packet_id] = report, key, size, position
                parts += (head, packet_id.to_bytes(2), tail)
            else:
                self._before_ping.append((report, key, size, position))
                parts += (head, tail)
                needs_ping = True
            if qos == 2 and not self.terms.version5:
                self._unreleased = packet_id
                break
            if position - start >= _WRITE_BYTES:
                break
        self._last_id = packet_id
        self._bytes += position - start
        if self._rate:
            self._rate.spend(waiting - len(queued))
        self.liveness.wrote(position - start)
        if needs_ping:
            self._ping(after=parts)
        else:
            self._send_queue.send(parts)
            if len(in_flight) >= _FEW_ANSWERS:
                self._answer_reader.gather(min(len(in_flight), _MANY_ANSWERS))

    def _ping(self, after: list[bytes]) -> None:
        self.liveness.wrote(len(PINGREQ))
        self.liveness.pinged()
        self._send_queue.send([*after, PINGREQ])

    def _keep_alive(self) -> None:
        if self.liveness.is_dead(self.awaited_bytes, self._send_queue.unsent_bytes):
            raise aiomqtt.MqttError("the broker does not answer")
        if self.liveness.ping_due(answer_owed=bool(self._in_flight)):
            self._ping(after=[])

    def _find_overtaken(self) -> None:
        confirmed = self.liveness.confirmed
        for packet_id in list(takewhile(lambda each: _position(self._in_flight[each]) < confirmed, self._in_flight)):
            self._overtaken[packet_id] = self._in_flight.pop(packet_id)
            self._overtaken_at[packet_id] = time.monotonic()
            self._wake()

    def _give_up_overtaken(self) -> None:
        before = time.monotonic() - 2 * self._keepalive
        overdue = list(takewhile(lambda each: self._overtaken_at[each] < before, self._overtaken))
        if not overdue:
            return
        for packet_id in overdue:
            self._given_up.add(packet_id)
            del self._overtaken_at[packet_id]
            self._settle([self._overtaken.pop(packet_id)], NO_ANSWER)
        # Only a new connection gives back their share of Receive Maximum, or cures a broker that answers only pings.
        crowded = 2 * len(self._given_up) >= min(self.terms.receive_maximum, _MAX_UNANSWERED)
        if crowded or not self._answered_since_giving_up:
            raise aiomqtt.MqttError("the broker does not acknowledge our messages")
        self._answered_since_giving_up = False

    def on_answers(self, packet_ids: Sequence[int], reason: int) -> None:
        self._answered_since_giving_up = True
        self._given_up.difference_update(packet_ids)
        self._settle(self._take(packet_ids), reason)

    def on_released(self, packet_id: int) -> None:
        self.liveness.wrote(PUBREL_SIZE)
        for report, key, size, _ in self._take([packet_id]):
            # The answer that is owed now is to the PUBREL.
            self._in_flight[packet_id] = report, key, size, self.liveness.written

    def on_ping_answer(self) -> None:
        position = self.liveness.ping_answered()
        passed = []
        while self._before_ping and _position(self._before_ping[0]) < position:
            passed.append(self._before_ping.popleft())
        self._settle(passed, SUCCESS)

    def on_sent(self) -> None:
        self._wake()

    def _take(self, packet_ids: Sequence[int]) -> list[_Written]:
        """Those of these packets that wait for an answer."""
        packets = list(filter(None, map(self._in_flight.pop, packet_ids, repeat(None))))
        if self._overtaken:
            for packet_id in packet_ids:
                if packet := self._overtaken.pop(packet_id, None):
                    del self._overtaken_at[packet_id]
                    packets.append(packet)
        if packets:
            self.liveness.answered(max(map(_position, packets)))
        if self._unreleased and self._unreleased in packet_ids:
            self._unreleased = 0
        return packets

    def _settle(self, packets: list[_Written], reason: int) -> None:
        for report, its_packets in groupby(packets, _report):
            _, keys, sizes, _ = zip(*its_packets, strict=True)
            self._bytes -= sum(sizes)
            report(keys, reason if reason >= UNSPECIFIED_ERROR else SUCCESS)
            self._wake()
