"""A small OPC UA server on loopback, unsecured, that a test can make misbehave at any step."""

import contextlib
import socket
import socketserver
import struct
import threading
from collections import Counter

from asyncua import ua
from asyncua.ua.ua_binary import struct_to_binary

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.config import SourceConfig
from opcua2mqtt.opcua.wire.builtin import Reader
from tests.support import wire
from tests.support.fake_space import VALUE, FakeSpace
from tests.support.wire import NULL, array, pack

POLICY_NONE = "http://opcfoundation.org/UA/SecurityPolicy#None"
CHUNK_BODY = 65535 - 24


class FakeServer(socketserver.ThreadingTCPServer):
    """`script` maps a service's name, or Hello, to a function that takes the Peer and answers in the server's place."""

    daemon_threads = True

    def __init__(self, **script):
        super().__init__(("127.0.0.1", 0), Peer)
        self.port = self.server_address[1]
        self.endpoint = f"opc.tcp://127.0.0.1:{self.port}"
        self.space = FakeSpace()
        self.script = script
        self.calls = Counter()
        self.asked = []  # (node, attribute) of all Reads
        self.closing = threading.Event()

    def start(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def config(self, **settings):
        return SourceConfig(endpoint=self.endpoint, security_policy="none", security_mode="none", **settings)


def silent(peer):
    """A script that never answers."""


def channel_opened():
    return pack("IIIqI", 0, 1, 1, 0, 3_600_000) + wire.text(b"")


def endpoints(url, logins=()):
    endpoint = ua.EndpointDescription(EndpointUrl=url, SecurityPolicyUri=POLICY_NONE, UserIdentityTokens=list(logins))
    endpoint.SecurityMode = ua.MessageSecurityMode.None_
    return array([struct_to_binary(endpoint)])


def session_created():
    ids = wire.node_id("session") + wire.node_id("token")
    return ids + pack("d", 60_000) + NULL * 6 + pack("I", 0)


class Peer(socketserver.StreamRequestHandler):
    """One connection. `service`, `body` and `request_id` are those of the request being answered, `url` Hello's."""

    disable_nagle_algorithm = True

    def handle(self):
        self.sequence = self.published = 0
        self.held = []  # the ids of requests that a script answers later
        self.items, self.sent = {}, {}  # by client handle: the node, and the value that was last published
        # The client hangs up in the middle of many a script.
        with contextlib.suppress(OSError):
            while self._receive():
                self.server.calls[self.service] += 1
                self.server.script.get(self.service, Peer.behave)(self)

    def _receive(self):
        data = b""
        while len(header := self.rfile.read(8)) == 8:
            kind, part, size = struct.unpack("<3scI", header)
            reader = Reader(self.rfile.read(size - 8), 4)
            if kind == b"HEL":
                self.service = "Hello"
                self.url = Reader(reader.data, 20).string()
                return True
            for _ in range(3 if kind == b"OPN" else 0):
                reader.byte_string()
            reader.skip(4 if kind == b"OPN" else 8)
            self.request_id = reader.uint32()
            data += reader.data[reader.pos :]
            if part == b"F":
                self.body = Reader(data)
                self.service = ua.ObjectIdNames[self.body.node_id().identifier].partition("Request_")[0]
                self.body.node_id()
                self.body.skip(27)
                return kind != b"CLO"
        return False

    def send(self, data):
        self.request.sendall(data)

    def chunk(self, body, part=b"F"):
        self.sequence += 1
        opening = self.service == "OpenSecureChannel"
        security = wire.text(POLICY_NONE) + NULL + NULL if opening else pack("I", 1)
        content = pack("I", 1) + security + pack("II", self.sequence, self.request_id) + body
        self.send(wire.frame((b"OPN" if opening else b"MSG") + part, content))

    def answer(self, body, status=0):
        message = wire.response(self.service, body, status)
        for start in range(0, len(message), CHUNK_BODY):
            self.chunk(message[start : start + CHUNK_BODY], b"C" if start + CHUNK_BODY < len(message) else b"F")

    def hang_up(self):
        self.request.shutdown(socket.SHUT_RDWR)

    def behave(self):
        if self.service == "Hello":
            return self.send(wire.frame(b"ACKF", pack("5I", 0, 65535, 65535, 0, 0)))
        answers = {
            "OpenSecureChannel": channel_opened,
            "GetEndpoints": lambda: endpoints(self.server.endpoint),
            "CreateSession": session_created,
            "ActivateSession": lambda: NULL * 3,
            "CloseSession": bytes,
            "Read": self._read,
            "Browse": self._browse,
            "CreateSubscription": lambda: pack("IdII", 1, *self.body.unpack(struct.Struct("<dII"))),
            "CreateMonitoredItems": self._create_items,
            "Publish": self._publish,
        }
        if self.service not in answers:
            return self.answer(b"", StatusCodes.BadServiceUnsupported)
        return self.answer(answers[self.service]())

    def _value_id(self):
        node, attribute, index_range = self.body.node_id(), self.body.uint32(), self.body.string()
        self.body.qualified_name()
        return node, attribute, index_range

    def _read(self):
        self.body.skip(12)
        asked = [self._value_id() for _ in range(self.body.count())]
        self.server.asked += [each[:2] for each in asked]
        return array(self.server.space.data_value(*each) for each in asked) + NULL

    def _browse(self):
        self.body.skip(18)
        results = []
        for _ in range(self.body.count()):
            node, inverse, kind = self.body.node_id(), bool(self.body.uint32()), self.body.node_id()
            self.body.skip(9)
            results.append(self.server.space.browse_result(node, kind.identifier, inverse))
        return array(results) + NULL

    def _create_items(self):
        self.body.skip(8)
        results = []
        for _ in range(self.body.count()):
            node = self._value_id()[0]
            _, handle, interval = self.body.unpack(struct.Struct("<IId"))
            self.body.skip_extension_object()
            queue_size, _ = self.body.unpack(struct.Struct("<I?"))
            self.items[handle] = node
            results.append(pack("IIdI", 0, handle + 1, interval, queue_size) + b"\0\0\0")
        return array(results) + NULL

    def _publish(self):
        """What has changed since the last time, or a keep-alive."""
        self.server.closing.wait(0.05)
        values = {handle: self.server.space.attributes[node, VALUE] for handle, node in self.items.items()}
        changed = {handle: value for handle, value in values.items() if self.sent.get(handle) != value}
        self.sent = values
        self.published += bool(changed)
        return pack("I", 1) + NULL + b"\0" + wire.data_changes(self.published + (not changed), changed) + NULL + NULL
