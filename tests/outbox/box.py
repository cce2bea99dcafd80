"""An outbox in a folder, with shorthand for both of its ends."""

import itertools
import json
import os

from opcua2mqtt.config import BufferConfig
from opcua2mqtt.model import Message
from opcua2mqtt.outbox import Offer, Outbox
from opcua2mqtt.status import SourceStatus, Status


class Box:
    """The nth offer speaks for the time from n * 100 to n * 100 + 99."""

    def __init__(self, folder, **config):
        self.folder, self.config = folder, {"offer_timeout": "1ms"} | config
        self.path = folder / "outbox.db"
        self._offers = itertools.count(1)
        self.open()

    def open(self):
        self.status = Status({name: SourceStatus(name, "opc.tcp://192.0.2.10:4840", "subscribe") for name in "ab"})
        self.outbox = Outbox(self.folder, BufferConfig(**self.config), "ab", self.status)

    def reopen(self):
        self.outbox.close()
        self.open()

    def kill(self):
        """Leaves the files as a killed process would."""
        files = {path: path.read_bytes() for path in self.folder.iterdir()}
        self.outbox.close()
        for path, content in files.items():
            path.write_bytes(content)

    async def put(self, *payloads, source="a", topic=None, kind="changes", qos=1, retain=False, attributes=None):
        """A payload is bytes, or a size. Returns the offer's number, which is also its mark."""
        number = next(self._offers)
        bodies = [os.urandom(payload) if isinstance(payload, int) else payload for payload in payloads]
        messages = [Message(topic or source, body, attributes or {}, 3) for body in bodies]
        times = number * 100, number * 100 + 99
        await self.outbox.offer(messages, Offer(source, kind, qos, retain, False, *times, {"offer": number}))
        return number

    def take(self, most=10**9):
        """The oldest messages, as accepted by a broker."""
        taken, after = [], 0
        while len(taken) < most:
            messages, last = self.outbox.read(after, min(most - len(taken), 500))
            if last == after:
                break
            for message in messages:
                self.outbox.lend(message)
                self.outbox.settle(message, accepted=True)
            taken, after = taken + messages, last
        return taken

    @property
    def disk_bytes(self):
        return sum(path.stat().st_size for path in self.folder.glob("outbox.db*"))


def attribute(messages, name):
    return [json.loads(message.attributes).get(f"opcua.{name}") for message in messages]


def payloads(messages):
    return [message.payload for message in messages]
