"""Reads a broker's answers in paho's place, by its private names."""

import asyncio
import socket
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol

from paho.mqtt import client as paho

from opcua2mqtt.mqtt.incoming import Incoming
from opcua2mqtt.mqtt.reasons import SUCCESS, UNSPECIFIED_ERROR

_READ_BYTES = 16 * 1024
_FRAMES_PER_TURN = 1000
_SMALLEST_ANSWER = 4  # bytes
_GATHER_FOR = 0.003  # seconds


class Listener(Protocol):
    """Hears what becomes of the packets that were given to `SendQueue.send`."""

    def on_answers(self, packet_ids: Sequence[int], reason: int) -> None:
        """PUBACKs, PUBCOMPs, or PUBRECs that refuse."""

    def on_released(self, packet_id: int) -> None:
        """A PUBREC came, and our PUBREL is in the send queue."""

    def on_ping_answer(self) -> None:
        """A PINGRESP."""

    def on_sent(self) -> None:
        """The send queue is empty."""


class AnswerReader:
    """Takes all that has come in one read. paho gets from that whatever is not a run of plain acknowledgements."""

    def __init__(self, client: Any, listener: Listener, ended: "asyncio.Future[None]", *, websocket: bool) -> None:
        self._client = client
        self._listener = listener
        self._ended = ended
        self._reads_per_turn = _FRAMES_PER_TURN if websocket else 1  # paho reads a frame at a time
        self._receive = client._sock_recv
        self._incoming = Incoming()
        self._gathering: asyncio.TimerHandle | None = None
        client._sock_recv = self._incoming.take
        client.loop_read = self._read
        client._handle_pubackcomp = self._acknowledged
        client._handle_pubrec = self._received
        client._handle_pingresp = self._ping_answered

    def gather(self, count: int) -> None:
        """Has the kernel hold back the next answers until so many are there, but only for a moment.

        A broker writes each one by itself. To be woken for every few costs more than the messages do.
        """
        if self._gathering is None:
            self._gathering = self._ended.get_loop().call_later(_GATHER_FOR, self._read_now)
            self._wake_at(count * _SMALLEST_ANSWER)

    def _stop_gathering(self) -> None:
        if self._gathering:
            self._gathering.cancel()
            self._gathering = None
            self._wake_at(1)

    def _wake_at(self, unread_bytes: int) -> None:
        if sock := self._client.socket():
            with suppress(OSError):
                getattr(sock, "_socket", sock).setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, unread_bytes)

    def _read_now(self) -> None:
        """Not every kernel reports what it has held back once it is asked for less."""
        try:
            self._read()
        except Exception as error:  # noqa: BLE001 (it ends the connection, as in aiomqtt's own reader)
            if not self._ended.done():
                self._ended.set_exception(error)

    def _read(self) -> None:
        client = self._client
        incoming = self._incoming
        self._stop_gathering()
        for _ in range(self._reads_per_turn):
            try:
                incoming.data += self._receive(_READ_BYTES)
            except BlockingIOError:
                return
            except OSError:
                incoming.data.clear()
            if not incoming.data and client._sock is not None:
                client._loop_rc_handle(paho.MQTT_ERR_CONN_LOST)
            self._hand_on()
            if client._sock is None:
                return

    def _hand_on(self) -> None:
        client = self._client
        while self._incoming.data and client._sock is not None:
            between_packets = not client._in_packet["command"]
            if between_packets and (packet_ids := self._incoming.take_accepted()):
                self._listener.on_answers(packet_ids, SUCCESS)
            elif (outcome := client._packet_read()) > 0:
                client._loop_rc_handle(outcome)

    def _id_and_reason(self) -> tuple[int, int]:
        """Of the packet that paho has just read."""
        body = self._client._in_packet["packet"]
        return int.from_bytes(body[:2]), body[2] if len(body) > 2 else SUCCESS

    def _acknowledged(self, _kind: str) -> int:
        packet_id, reason = self._id_and_reason()
        self._listener.on_answers([packet_id], reason)
        return paho.MQTT_ERR_SUCCESS

    def _received(self) -> int:
        packet_id, reason = self._id_and_reason()
        if reason >= UNSPECIFIED_ERROR:
            return self._acknowledged("PUBREC")
        self._listener.on_released(packet_id)
        return int(self._client._send_pubrel(packet_id))

    def _ping_answered(self) -> int:
        self._listener.on_ping_answer()
        return paho.MQTT_ERR_SUCCESS
