"""Numbers the node's messages, and keeps them within the broker's limit. No I/O of its own."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from opcua2mqtt.config.sparkplug import EdgeNode
from opcua2mqtt.mqtt.packets import Packet, Terms
from opcua2mqtt.sparkplug.metrics import PAYLOAD_OVERHEAD, payload
from opcua2mqtt.sparkplug.protobuf import varint

Done = Callable[[int], None]  # gets 0 once the broker is known to have a message, or else why it has refused it

_PACKET_OVERHEAD = 8  # the most bytes of a PUBLISH at QoS 0, beside its topic and payload


class Outgoing(NamedTuple):
    """The packets that are delivered or refused together."""

    kind: str
    device_id: str
    packets: list[Packet]
    first_payload: bytes


def _unheeded(_refusal: int) -> None:
    """For a message that is not sent again."""


class Sequencer:
    """Everything that one connection publishes goes through here, so `seq` follows the order on the wire."""

    def __init__(self, node: EdgeNode, terms: Terms, add: Callable[[Outgoing, Done], None]) -> None:
        """`add` passes them on to the connection."""
        self.node = node
        self.terms = terms
        self.packets = 0  # so far
        self.largest_sent = 0  # in bytes of metrics, as is the next
        self.largest_passed = 0
        self._add = add
        self._seq = 0

    def most_bytes(self, kind: str, device_id: str) -> int:
        """Of the metrics of one message."""
        topic = self.node.topic(kind, device_id)
        return self.terms.max_packet - len(topic.encode()) - _PACKET_OVERHEAD - PAYLOAD_OVERHEAD

    def send(self, kind: str, device_id: str, pieces: Sequence[bytes], done: Done = _unheeded) -> None:
        """A message for each piece of framed metrics."""
        if kind == "NBIRTH":
            self._seq = 0
        topic = self.node.topic(kind, device_id)
        payloads = []
        for metrics in pieces:
            payloads.append(payload(metrics, self._seq))
            self._seq = (self._seq + 1) % 256
        packets = [self._packet(topic, content, qos=0) for content in payloads]
        self.packets += len(packets)
        largest = max(map(len, pieces), default=0)
        self.largest_sent = max(self.largest_sent, largest)

        def answered(refusal: int) -> None:
            self.largest_passed = max(self.largest_passed, largest)
            done(refusal)

        self._add(Outgoing(kind, device_id, packets, payloads[0] if payloads else b""), answered)

    def send_death(self, metrics: bytes, done: Done) -> None:
        content = payload(metrics, None)
        packet = self._packet(self.node.topic("NDEATH"), content, qos=1)
        self._add(Outgoing("NDEATH", "", [packet], content), done)

    def _packet(self, topic: str, content: bytes, qos: int) -> Packet:
        """Not retained, and with no properties. MQTT writes a length just as Protocol Buffers does."""
        name = topic.encode()
        tail = b"\0" + content if self.terms.version5 else content
        length = varint(2 + len(name) + (2 if qos else 0) + len(tail))
        return Packet(qos, bytes((0x30 | qos << 1,)) + length + len(name).to_bytes(2) + name, tail)
