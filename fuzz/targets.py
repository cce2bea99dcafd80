"""Each target takes any bytes. It may refuse them with our own errors, and what it decodes must be fit for JSON."""

import asyncio
import logging
from contextlib import suppress

import orjson
from asyncua import ua
from asyncua.crypto.security_policies import SecurityPolicyNone

from opcua2mqtt.errors import DecodeError, LinkError
from opcua2mqtt.model import NodeId
from opcua2mqtt.opcua.session import browsing
from opcua2mqtt.opcua.session.connect import describe_security
from opcua2mqtt.opcua.structures.definitions import DataType, Definitions, EnumDefinition, StructureDefinition
from opcua2mqtt.opcua.structures.dictionary import Dictionaries, Dictionary, Entry
from opcua2mqtt.opcua.structures.layouts import Layouts
from opcua2mqtt.opcua.structures.shapes import Unusable
from opcua2mqtt.opcua.wire import decode, notifications
from opcua2mqtt.opcua.wire.builtin import NULL_NODE, Reader, decoding
from opcua2mqtt.opcua.wire.replies import Reply, open_reply, parse
from opcua2mqtt.opcua.wire.transport import Transport

logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)
_loop = asyncio.new_event_loop()

SERVICES = ("Read", "Publish", "Browse", "GetEndpoints", "CreateSession", "OpenSecureChannel")
SEPARATOR = b"\0\0\0\0"  # between a dictionary and the values


class _Socket(asyncio.Transport):
    def write(self, data):
        pass

    def abort(self):
        pass


def frames(data):
    """The first byte says how the rest is cut up by the network. Returns the responses that arrive."""
    return _loop.run_until_complete(_frames(data[1:], max(data[:1] or b"\0") * 8 + 1))


async def _frames(data, size):
    transport = Transport(SecurityPolicyNone())
    transport.connection_made(_Socket())

    def opened(reply):
        result = parse(open_reply(reply, "OpenSecureChannel")[0], ua.OpenSecureChannelResult)
        transport.connection.set_channel(result, ua.SecurityTokenRequestType.Issue, b"")

    transport.on_opened = opened
    waiting = [transport.hello("opc.tcp://192.0.2.10:4840"), *(transport.send(b"?") for _ in range(3))]
    for start in range(0, len(data), size):
        if not transport.failure:
            transport.data_received(data[start : start + size])
    with suppress(LinkError):
        transport.send(bytes(2000))  # within whatever limits the server has set
    orjson.dumps(str(transport.failure))
    transport.connection_lost(None)
    assert all(future.done() for future in waiting)
    return [future.result() for future in waiting if not future.exception()]


def responses(data):
    """The first byte picks the service. Returns what was decoded."""
    service = SERVICES[max(data[:1] or b"\0") % len(SERVICES)]
    with suppress(LinkError), decoding():
        result = _response(service, open_reply(Reply(data[1:], 0), service)[0])
        orjson.dumps(result, default=str)
        return result
    return None


def _response(service, reader):
    if service == "Read":
        return decode.read_results(reader)[0].values
    if service == "Publish":
        notifications.publish_header(reader)
        return notifications.notification(reader).batch.values
    if service == "Browse":
        return [browsing._read_page(reader) for _ in range(reader.count())]
    if service == "GetEndpoints":
        return [describe_security(parse(reader, ua.EndpointDescription)) for _ in range(reader.count())]
    return repr(parse(reader, getattr(ua, f"{service}Result")))


def layouts(data):
    """Types ns=1;i=0, 1 ..., each a parent, IsAbstract and a definition, and then values. Returns the values."""
    definitions = Definitions()
    reader = Reader(data, 0, definitions.readers)
    with suppress(DecodeError), decoding():
        for number in range(reader.byte()):
            parent, abstract, definition = reader.node_id(), bool(reader.byte()), reader.variant()
            if not isinstance(definition, StructureDefinition | EnumDefinition | Unusable):
                definition = Unusable("there is none")
            definitions.types[NodeId(1, number)] = DataType(
                definition, None if parent == NULL_NODE else parent, abstract
            )
            definitions.needs(NodeId(1, number))
    return _values(Layouts(definitions.shape), list(definitions.types), data[reader.pos :])


def dictionary(data):
    """XML, the separator, and then values of its types ns=1;i=0, 1 ... Returns the values."""
    xml, _, values = data.partition(SEPARATOR)
    try:
        parsed = Dictionary(xml)
    except Unusable:
        return []
    keys = [Entry(NULL_NODE, name) for name in parsed.types]
    return _values(Layouts(Dictionaries({NULL_NODE: parsed}).shape), keys, values)


def _values(maker, keys, data):
    reads = {}
    for number, key in enumerate(keys):
        try:
            reads[NodeId(1, number)] = maker.layout(key).read
        except Unusable as reason:
            orjson.dumps(str(reason))
    reader, values = Reader(data, 0, reads), []
    with suppress(DecodeError), decoding():
        while reader.pos < len(data):
            values.append(reader.variant())
    # An element is at most some 64 bytes of JSON, and a value is allowed 512 of them and 32 for each byte.
    assert len(orjson.dumps(values)) <= 64 * (512 + 32) * (len(data) + 1)
    return values
