"""A real outbox, feed and session without a network. The test plays the PLC's reader, and the broker."""

import itertools
from pathlib import Path

from opcua2mqtt.app.edge_node import update_device
from opcua2mqtt.config import config_from_data
from opcua2mqtt.model import EPOCH_TICKS, Batch, Instant, NodeId, NodeSpec, Tag, TagInfo, TagTable, now_us
from opcua2mqtt.mqtt.packets import MAX_PACKET, Terms
from opcua2mqtt.sparkplug.data import Data
from opcua2mqtt.sparkplug.on_trust import OnTrust
from opcua2mqtt.sparkplug.record import NodeRecord
from opcua2mqtt.sparkplug.sequencer import Sequencer
from opcua2mqtt.sparkplug.session import Session
from opcua2mqtt.status import BrokerStatus
from tests.outbox.box import PLC, Box
from tests.sparkplug.host import Host
from tests.sparkplug.wire import packets

INT32 = 6
DOUBLE = 11
TEXT = 12
STRUCTURE = 22


def _for_json(native):
    kind, value = native
    return {name: _for_json(inner) for name, inner in value.items()} if kind == STRUCTURE and value else value


class Bench:
    """One device, `a`. The nth value has the timestamp n, unless it is given another."""

    def __init__(self, folder, tahu, *, aliases=False, **buffer):
        source = {"id": "a", "config": PLC | {"nodes": ["i=1"]}, "publish": {"format": "sparkplug"}}
        node = {"group_id": "g", "edge_node_id": "n", "aliases": aliases}
        self._config = config_from_data({"sparkplug": node, "sources": [source]}, Path(), {})
        self._stamps = itertools.count(1)
        self.box = Box(folder, self._config.sources, **buffer)
        self.host = Host(tahu)
        self.status = BrokerStatus()
        self.unanswered = []
        self.sizes = []
        self.session = None
        self._join()

    def _join(self):
        self.devices = {}
        self.table = TagTable()
        self.writer = self.box.groups["a"]
        self.backlog = self.box.outbox.backlog("sparkplug")
        update_device(self.devices, "a", {"": self.writer})

    def restart(self):
        self.session = None
        self.box.reopen()
        self._join()

    def tags(self, **kinds):
        """The tags from now on, each with its declared type."""
        nodes = {name: NodeId(2, name) for name in kinds}
        handles = self.table.adopt([Tag(name, node, NodeSpec(name, node)) for name, node in nodes.items()])
        self.table.describe({handle: TagInfo(kind, -1) for handle, kind in zip(handles, kinds.values(), strict=True)})
        self.writer.note_tags(self.table)
        self.writer.reading_began()

    def batch(self, *changes, stamps=None, **fields):
        """Each change is a name, a kind and a value."""
        natives = [(kind, value) for _, kind, value in changes]
        ticks = [EPOCH_TICKS + 10_000 * stamp for stamp in stamps or [next(self._stamps) for _ in changes]]
        handles = [self.table.names.index(name) for name, _, _ in changes]
        values = list(map(_for_json, natives))
        return Batch(handles, values, ticks, [0] * len(ticks), natives=natives, received_us=now_us(), **fields)

    async def change(self, *changes, **fields):
        await self.writer.commit(self.table, [self.batch(*changes, **fields)], Instant.now(), None)

    def connect(self, max_packet=MAX_PACKET):
        if self.session:
            self.session.close()
        self.unanswered = []
        node = self._config.edge_node()
        record = NodeRecord(self.box.outbox)
        record.move_bd_seq(1)
        sequencer = Sequencer(node, Terms(version5=False, max_packet=max_packet), self._receive)
        data = Data(record, aliases=node.aliases)
        self.session = Session(sequencer, self.devices, self.backlog, record, data, OnTrust(self.backlog), self.status)

    def _receive(self, message, done):
        for packet in message.packets:
            self.sizes.append(packet.size)
            [(first, body)] = packets(packet.head + packet.tail)
            end = 2 + int.from_bytes(body[:2])
            self.host.take(body[2:end].decode(), first >> 1 & 3, first & 1, body[end:])
        self.unanswered.append(done)

    def send(self):
        """All that goes without an answer."""
        while self.session.fill(1000):
            pass

    def answer(self, refusal=0):
        while self.unanswered:
            self.unanswered.pop(0)(refusal)

    def settle(self):
        """Until the node has nothing more to say."""
        for _ in range(1000):
            self.answer()
            self.send()
            self.send()
            if not self.unanswered:
                return
        raise AssertionError("the node never comes to rest")

    def data(self, name):
        return [(each.value, each.historical) for each in self.host.of(name) if each.kind == "DDATA"]

    @property
    def birth(self):
        """The last one."""
        return self.host.births["a"][-1]
