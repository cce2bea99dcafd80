"""A subscriber that only counts. A client library would cost as much as the bridge, on the same machine."""

import socket
import struct
import threading
import time

_TOPIC = b"opcua/#"
_CONNECT = b"\x10\x0d\x00\x04MQTT\x05\x02\x00\x00\x00\x00\x00"  # MQTT 5, clean start, no keep-alive, no id
_SUBSCRIBE = struct.pack(f">BBHBH{len(_TOPIC)}sB", 0x82, 6 + len(_TOPIC), 1, 0, len(_TOPIC), _TOPIC, 0)
_PUBLISH, _SUBACK = 3, 9
# Attributes with which the bridge says that a message is not simply the next changes.
_TROUBLE = (b"opcua.gap", b"opcua.dropped", b"opcua.overflow", b"opcua.keyframe", b"opcua.bad_status")


class Counter:
    """`arrivals` holds (time, values) for each message."""

    def __init__(self, record):
        self.values = 0
        self.arrivals = []
        self.trouble = None
        self._record = record
        self._wanted = 0
        self._reached, self._subscribed = threading.Event(), threading.Event()
        self._socket = socket.socket()

    def connect(self, port):
        self._socket.connect(("127.0.0.1", port))
        self._socket.sendall(_CONNECT + _SUBSCRIBE)
        threading.Thread(target=self._read, daemon=True).start()
        assert self._subscribed.wait(10), "Mosquitto did not confirm the subscription"

    def close(self):
        self._socket.close()

    def reaches(self, values, timeout):
        """Returns the moment that so many have arrived, or false after `timeout`."""
        self._wanted = values
        self._reached.clear()
        return self.values >= values or (self._reached.wait(timeout) and self.values >= values)

    def _read(self):
        with self._socket.makefile("rb", 1 << 18) as stream:
            while kind := stream.read(1):
                packet = stream.read(_variable_integer(iter(lambda: stream.read(1)[0], None))[0])
                if kind[0] >> 4 == _PUBLISH:
                    self._count(packet)
                elif kind[0] >> 4 == _SUBACK:
                    self._subscribed.set()

    def _count(self, packet):
        now, start = time.monotonic(), 2 + int.from_bytes(packet[:2])
        length, size = _variable_integer(packet[start : start + 4])
        body = start + size + length
        properties = packet[start:body]
        for name in _TROUBLE:
            if name in properties:
                self.trouble = f"a message carries {name.decode()}"
        # All values are numbers or Booleans, so a colon is a key. One key of a grouped message is ts_us.
        count = 1 if self._record else packet.count(b":", body) - 1
        self.arrivals.append((now, count))
        self.values += count
        if self.values >= self._wanted and not self._reached.is_set():
            self._reached.set()


def _variable_integer(digits):
    """The number, and how many bytes it took."""
    number = 0
    for place, digit in enumerate(digits):
        number |= (digit & 0x7F) << 7 * place
        if digit < 0x80:
            break
    return number, place + 1
