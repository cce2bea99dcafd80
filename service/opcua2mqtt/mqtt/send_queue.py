"""Writes packets of our own making through paho, by its private names."""

import fcntl
import sys
import termios
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from paho.mqtt import client as paho


class SendQueue:
    """paho's queue of packets for the socket. Ours and its own leave in the order in which they were added."""

    def __init__(self, client: paho.Client, *, websocket: bool) -> None:
        self._client = client
        if websocket:
            self._send_whole_frames()

    def _send_whole_frames(self) -> None:
        """paho's websocket reports 0 bytes for a frame that is written in part, and paho then forgets its packet."""
        client: Any = self._client
        send = client._sock_send

        def send_frame(data: bytes) -> int:
            """Each call writes more of the frame. A full socket raises BlockingIOError, and paho keeps the packet."""
            sent = 0
            while data and not sent:
                sent = send(data)
            return sent

        client._sock_send = send_frame

    @property
    def is_busy(self) -> bool:
        return self._client.want_write()

    @property
    def unsent_bytes(self) -> int:
        """What is in the queue, and on Linux also what the other end of the TCP connection has yet to confirm."""
        unsent = sum(packet["to_process"] for packet in self._client._out_packet)
        if sock := self._client.socket():
            with suppress(OSError, ValueError):
                unsent += int.from_bytes(fcntl.ioctl(sock.fileno(), termios.TIOCOUTQ, bytes(4)), sys.byteorder)
        return unsent

    def send(self, parts: Sequence[bytes]) -> None:
        """Whole packets, in one write."""
        data = b"".join(parts)
        client = self._client
        # aiomqtt starts its writer a turn late. If the queue were empty by then, that writer would spin for ever.
        has_writer = self.is_busy
        # With a QoS, paho does not report the packet as published once it is written.
        client._out_packet.append(
            {
                "command": paho.PUBLISH,
                "mid": 0,
                "qos": 1,
                "pos": 0,
                "to_process": len(data),
                "packet": data,
                "info": None,
            }
        )
        if not has_writer:
            client.loop_write()
