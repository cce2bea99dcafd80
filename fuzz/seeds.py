"""Sound inputs for each target to start from, most of them written by asyncua's encoder."""

import uuid
from datetime import UTC, datetime

from asyncua import ua
from asyncua.ua.ua_binary import struct_to_binary, variant_to_binary

from fuzz.targets import SEPARATOR, SERVICES
from opcua2mqtt.model import NodeId
from tests.support import fake_server, wire
from tests.support.fake_space import HAS_COMPONENT, FakeSpace
from tests.support.wire import NULL, array, pack, text

_TIME = datetime(2026, 10, 12, 8, 31, 4, tzinfo=UTC)
_SAMPLES = {
    **dict.fromkeys(["SByte", "Byte", "Int16", "UInt16", "Int32", "UInt32", "Int64", "UInt64"], 7),
    "Boolean": True,
    "Float": 69.8,
    "Double": 0.3,
    "String": "Größe",
    "DateTime": _TIME,
    "Guid": uuid.UUID(int=1),
    "ByteString": b"\0\xff",
    "NodeId": ua.NodeId("Temp", 2),
    "ExpandedNodeId": ua.ExpandedNodeId(42, 0, NamespaceUri="urn:plc", ServerIndex=1),
    "StatusCode": ua.StatusCode(ua.StatusCodes.BadOutOfRange),
    "QualifiedName": ua.QualifiedName("Pose", 2),
    "LocalizedText": ua.LocalizedText("Bereit", "de"),
    "ExtensionObject": ua.Range(0, 100),
    "DataValue": ua.DataValue(ua.Variant(1.5), SourceTimestamp=_TIME),
    "DiagnosticInfo": ua.DiagnosticInfo(SymbolicId=1, AdditionalInfo="more"),
}


def _variants():
    for name, value in _SAMPLES.items():
        for shaped in (value, [value, value], [[value], [value]]):
            yield variant_to_binary(ua.Variant(shaped, ua.VariantType[name]))
    yield variant_to_binary(ua.Variant([ua.Variant(1), ua.Variant("two")], ua.VariantType.Variant))


def frames():
    opened = wire.response("OpenSecureChannel", fake_server.channel_opened())
    security = pack("I", 1) + text(fake_server.POLICY_NONE) + NULL * 2
    start = wire.frame(b"ACKF", pack("5I", 0, 8192, 8192, 1 << 20, 16))
    start += wire.frame(b"OPNF", security + pack("II", 1, 1) + opened)
    error = pack("I", ua.StatusCodes.BadTooManySessions) + text("busy")

    def chunk(part, sequence, body):
        return wire.frame(b"MSG" + part, pack("4I", 1, 1, sequence, 2) + body)

    for rest in (chunk(b"F", 3, b"b"), chunk(b"A", 3, error), wire.frame(b"ERRF", error)):
        for cut in (b"\1", b"\xff"):
            yield cut + start + chunk(b"C", 2, b"a") + rest


def responses():
    def seed(service, body):
        return bytes([SERVICES.index(service)]) + wire.response(service, body)

    for variant in _variants():
        stamped = b"\x3f" + variant + pack("IqHqH", 0x480, 1 << 57, 1, 1 << 57, 1)
        yield seed("Read", array([stamped, b"\1" + variant]) + NULL)
        yield seed("Publish", pack("IiI?", 1, 1, 1, False) + wire.data_changes(1, {0: variant, 1: variant}))
    space = FakeSpace()
    space.link("Press", HAS_COMPONENT, "Temp")
    yield seed("Browse", array([space.browse_result(wire.as_node("Press"), HAS_COMPONENT, False)]))
    yield seed("GetEndpoints", fake_server.endpoints("opc.tcp://192.0.2.10:4840"))
    endpoint = ua.EndpointDescription(UserIdentityTokens=[ua.UserTokenPolicy("anonymous")])
    yield seed("CreateSession", struct_to_binary(ua.CreateSessionResult(ServerEndpoints=[endpoint])))
    yield seed("OpenSecureChannel", fake_server.channel_opened())


def _data_type(kind, *members, parent=22, abstract=False):
    definition = ua.StructureDefinition()
    definition.StructureType = ua.StructureType(kind)
    for name, data_type, rank, optional in members:
        node = ua.NodeId(*reversed(wire.as_node(data_type)))
        definition.Fields.append(ua.StructureField(Name=name, DataType=node, ValueRank=rank, IsOptional=optional))
    return wire.node_id(parent) + bytes([abstract]) + variant_to_binary(ua.Variant(definition))


def layouts():
    point, second = NodeId(1, 0), NodeId(1, 1)
    first = _data_type(0, ("X", wire.FLOAT, -1, False), ("Y", wire.DOUBLE, -1, False))
    at = pack("fd", 69.8, 2)
    for definition, body in [
        (_data_type(0, ("Stops", point, 1, False), ("Limits", 884, -1, False)), array([at]) + pack("dd", 0, 1)),
        (_data_type(0, ("M", wire.INT16, 2, False), ("Any", 24, -1, False)), pack("3i2h", 2, 2, 1, 8, 9) + b"\1\1"),
        (_data_type(1, ("Next", second, -1, True), ("S", wire.STRING, -1, False)), pack("II", 1, 0) + NULL * 2),
        (_data_type(2, ("A", wire.BYTE, -1, False), ("B", point, -1, False), parent=12756), pack("I", 2) + at),
        (_data_type(3, ("Part", point, -1, True)), wire.extension(point, at)),
        (_data_type(0, ("Mode", NodeId(1, 2), -1, False), parent=point), at + pack("i", 1)),
    ]:
        mode = wire.node_id(29) + b"\0" + wire.enum_definition("None", "Auto")
        yield b"\3" + first + definition + mode + wire.structure(second, body)


def dictionary():
    def fields(*each):
        return "".join(f'<opc:Field Name="{name}" TypeName="{kind}" {more}/>' for name, kind, more in each)

    others = (
        f'<opc:StructuredType Name="P">{fields(("X", "opc:Float", ""))}</opc:StructuredType>'
        '<opc:EnumeratedType Name="E" LengthInBits="8" IsOptionSet="true"/><opc:OpaqueType Name="O"/>'
    )
    bits = ("H", "opc:Bit", ""), ("Reserved1", "opc:Bit", 'Length="7"'), ("A", "tns:T", 'SwitchField="H"')
    member = 'SwitchField="S" SwitchValue="1" SwitchOperand="Equals"'
    for base, members, body in [
        ("ua:ExtensionObject", [("N", "opc:Int32", ""), ("A", "tns:P", 'LengthField="N"')], pack("if", 1, 69.8)),
        ("ua:ExtensionObject", bits, b"\1\0"),
        ("ua:Union", [("S", "opc:UInt32", ""), ("A", "ua:Range", member)], pack("Idd", 1, 0, 1)),
        ("tns:P", [("A", "tns:E", 'Length="2"'), ("B", "opc:CharArray", "")], pack("fBB", 1, 2, 3) + text("x")),
    ]:
        xml = f'<opc:StructuredType Name="T" BaseType="{base}">{fields(*members)}</opc:StructuredType>{others}'
        yield wire.dictionary(xml) + SEPARATOR + wire.structure(NodeId(1, 0), body)


SEEDS = {"frames": frames, "responses": responses, "layouts": layouts, "dictionary": dictionary}
