"""The end of the line, which only counts. A client library would cost as much as the bridge, on the same machine."""

import contextlib
import re
import socket
import struct
import threading
import time

_TOPICS = b"opcua/"
_SPARKPLUG_TOPICS = b"spBv1.0/bench/DDATA/"
_METRIC_NAME = b"Line4_Tag"  # each tag's begins so
_CONNECT = b"\x10\x0d\x00\x04MQTT\x05\x02\x00\x00\x00\x00\x00"  # MQTT 5, clean start, no keep-alive, no id
_PUBLISH = 3
_SUBACK = 9
# What a broker answers to CONNECT and PINGREQ. This CONNACK leaves Receive Maximum at its largest.
_ANSWERS = {1: b"\x20\x03\x00\x00\x00", 12: b"\xd0\x00"}
# Attributes with which the bridge says that a message is not simply the next changes.
_TROUBLE = re.compile(rb"opcua\.(gap|dropped|overflow|keyframe|bad_status)")


class Counter:
    """Counts values, as a subscriber or in the place of a broker. `arrivals` holds (time, values) for each read."""

    def __init__(self, work):
        self.values = 0
        self.arrivals = []
        self.trouble = None
        self._work = work
        self._topics = _SPARKPLUG_TOPICS if work.format == "sparkplug" else _TOPICS
        self._counted = 0  # in all streams
        self._wanted = 0
        self._reached = threading.Event()
        self._subscribed = threading.Event()
        self._socket = socket.socket()

    def connect(self, port):
        self._socket.connect(("127.0.0.1", port))
        self._socket.sendall(_CONNECT + _subscribe(self._topics + b"#"))
        threading.Thread(target=self._read, args=[self._socket], daemon=True).start()
        assert self._subscribed.wait(10), "Mosquitto did not confirm the subscription"

    def listen(self, port):
        """Accepts every message of one client, at a fraction of Mosquitto's CPU time."""

        def serve():
            with contextlib.suppress(OSError), self._socket.accept()[0] as client:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._read(client)

        self._socket.bind(("127.0.0.1", port))
        self._socket.listen()
        threading.Thread(target=serve, daemon=True).start()

    def close(self):
        self._socket.close()

    def reaches(self, values, timeout):
        """Returns the moment that so many have arrived, or false after `timeout`."""
        self._wanted = values
        self._reached.clear()
        return self.values >= values or (self._reached.wait(timeout) and self.values >= values)

    def _read(self, connection):
        unread = b""
        with contextlib.suppress(OSError):
            while data := connection.recv(1 << 18):
                now = time.monotonic()
                answers = []
                unread = self._take_packets(unread + data, answers)
                if answers:
                    connection.sendall(b"".join(answers))
                if new := self._counted // self._work.streams - self.values:
                    self.arrivals.append((now, new))
                    self.values += new
                if self.values >= self._wanted and not self._reached.is_set():
                    self._reached.set()

    def _take_packets(self, data, answers):
        """Returns what is left, which is no whole packet."""
        position = 0
        while True:
            try:
                length, start = _variable_integer(data, position + 1)
            except IndexError:
                return data[position:]
            if start + length > len(data):
                return data[position:]
            kind = data[position] >> 4
            if kind == _PUBLISH:
                after_topic = start + 2 + (data[start] << 8 | data[start + 1])
                if data[position] & 6:  # it has a QoS, and so a packet id
                    answers += b"\x40\x02", data[after_topic : after_topic + 2]
                    after_topic += 2
                if data.startswith(self._topics, start + 2):
                    self._count(data, after_topic, start + length)
            elif kind == _SUBACK:
                self._subscribed.set()
            elif kind in _ANSWERS:
                answers.append(_ANSWERS[kind])
            position = start + length

    def _count(self, data, properties, end):
        length, start = _variable_integer(data, properties)
        if trouble := _TROUBLE.search(data, start, start + length):
            self.trouble = f"a message carries {trouble[0].decode()}"
        if self._topics == _SPARKPLUG_TOPICS:
            self._counted += data.count(_METRIC_NAME, start, end)
            return
        # All values are numbers or Booleans, so a colon is a key. One key of a grouped message is ts_us.
        self._counted += 1 if self._work.message_per_value else data.count(b":", start + length, end) - 1


def _subscribe(topic_filter):
    size = len(topic_filter)
    return struct.pack(f">BBHBH{size}sB", 0x82, 6 + size, 1, 0, size, topic_filter, 0)


def _variable_integer(data, position):
    """The number, and the position after it."""
    number = 0
    shift = 0
    while (digit := data[position]) >= 0x80:
        number |= (digit & 0x7F) << shift
        shift += 7
        position += 1
    return number | digit << shift, position + 1
