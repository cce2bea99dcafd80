"""The normative statements that only a broker can see, held against what an edge node wrote to its connections."""

from tests.support.relay import Relay

_PUBLISH = 3
_SUBSCRIBE = 8
_DISCONNECT = 14


class Tap(Relay):
    """A relay that keeps what each client has sent, in `sent`."""

    def __init__(self, target_port):
        super().__init__(target_port)
        self.sent = []

    async def _serve(self, link, client_reader, client_writer):
        kept = bytearray()
        self.sent.append(kept)
        read = client_reader.read

        async def read_and_keep(size):
            data = await read(size)
            kept.extend(data)
            return data

        client_reader.read = read_and_keep
        await super()._serve(link, client_reader, client_writer)


class _Reader:
    """A position in MQTT's bytes."""

    def __init__(self, data):
        self.data = bytes(data)

    def take(self, size):
        taken = self.data[:size]
        self.data = self.data[size:]
        return taken

    def text(self):
        return self.take(int.from_bytes(self.take(2)))

    def sized(self):
        size = 0
        for shift in range(0, 28, 7):
            digit = int.from_bytes(self.take(1))
            size |= (digit & 127) << shift
            if digit < 128:
                break
        return self.take(size)


def packets(data):
    """The first byte and the body of each."""
    reader = _Reader(data)
    while reader.data:
        yield reader.take(1)[0], reader.sized()


def breaches(connections, tahu, group_id, node_id):
    """Of all connections of a node, from the first in its life on. Those of other clients are passed over."""
    ours = [list(packets(data)) for data in connections if b"-sparkplug" in data[:100]]
    assert ours, "the node has not connected"
    return [
        f"{statement}: connection {number}"
        for number, sent in enumerate(ours)
        for holds, statement in _statements(sent, number % 256, tahu, f"spBv1.0/{group_id}/{{}}/{node_id}")
        if not holds
    ]


def _statements(sent, bd_seq, tahu, topics):
    connect = _Reader(sent[0][1])
    connect.text()
    version, flags = connect.take(4)[:2]
    is_5 = version == 5

    def properties(reader):
        return reader.sized() if is_5 else b""

    def bd_seq_of(content):
        return next(metric.value for metric in tahu.decode(content).metrics if metric.name == "bdSeq")

    # No properties, and so no session expiry.
    yield flags & 0x02 and not properties(connect), f"principles-persistence-clean-session-{50 if is_5 else 311}"
    connect.text()
    yield flags & 0x04, "message-flow-edge-node-birth-publish-will-message"
    yield flags & 0x18 == 0x08, "message-flow-edge-node-birth-publish-will-message-qos"
    yield not flags & 0x20, "message-flow-edge-node-birth-publish-will-message-will-retained"
    properties(connect)
    yield connect.text().decode() == topics.format("NDEATH"), "message-flow-edge-node-birth-publish-will-message-topic"
    yield bd_seq_of(connect.text()) == bd_seq, "topics-nbirth-bdseq-increment"

    subscriptions = {}
    last_topic = None
    for first, body in sent[1:]:
        reader = _Reader(body)
        if first >> 4 == _SUBSCRIBE:
            reader.take(2)
            properties(reader)
            while reader.data:
                topic = reader.text().decode()
                subscriptions[topic] = reader.take(1)[0] & 3
        elif first >> 4 == _PUBLISH:
            last_topic = reader.text().decode()
            reader.take(2 if first & 6 else 0)
            properties(reader)
            if last_topic == topics.format("NBIRTH"):
                yield subscriptions.get(topics.format("NCMD")) == 1, "message-flow-edge-node-ncmd-subscribe"
                yield bd_seq_of(reader.data) == bd_seq, "payloads-nbirth-bdseq-repeat"
            elif last_topic == topics.format("NDEATH"):
                yield bd_seq_of(reader.data) == bd_seq, "payloads-ndeath-bdseq"
        elif first >> 4 == _DISCONNECT:
            yield last_topic == topics.format("NDEATH"), "payloads-ndeath-will-message-publisher"
            yield not is_5 or body[:1] == b"\x04", "payloads-ndeath-will-message-publisher-disconnect-mqtt50"
