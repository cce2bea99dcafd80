"""The bytes from a broker that have yet to be dealt with. No I/O.

Nearly all of them are PUBACKs that accept a message. A run of those is taken in one step, where paho would take three
reads and a dozen statements for each.
"""

import re
import struct

_PUBACK = 0x40
# By remaining length: a PUBACK may leave out its properties, and its reason code too (MQTT 5, 3.4.2). The reasons are
# Success and No matching subscribers.
_RUNS = {
    2: re.compile(rb"(?:\x40\x02..)+", re.DOTALL),
    3: re.compile(rb"(?:\x40\x03..[\x00\x10])+", re.DOTALL),
    4: re.compile(rb"(?:\x40\x04..[\x00\x10]\x00)+", re.DOTALL),
}


class Incoming:
    """What has been read from the socket, and not yet taken."""

    def __init__(self) -> None:
        self.data = bytearray()

    def take(self, most: int) -> bytes:
        """Like the `recv` of a socket that does not block."""
        if not self.data:
            raise BlockingIOError
        taken = bytes(self.data[:most])
        del self.data[:most]
        return taken

    def take_accepted(self) -> list[int]:
        """The packet ids of the accepting PUBACKs that come next, if any. The data must begin with a packet."""
        data = self.data
        if len(data) < 2 or data[0] != _PUBACK or data[1] not in _RUNS or not (run := _RUNS[data[1]].match(data)):
            return []
        packet_ids = [packet_id for (packet_id,) in struct.iter_unpack(f">2xH{data[1] - 2}x", run[0])]
        del data[: run.end()]
        return packet_ids
