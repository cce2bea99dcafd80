"""OPC UA's binary encoding by hand, for what no proper encoder would write."""

import struct

from asyncua import ua

from opcua2mqtt.model import NodeId
from opcua2mqtt.opcua.wire import encode

BOOLEAN, BYTE, INT16, UINT16, INT32, UINT32, FLOAT, DOUBLE, STRING, BYTE_STRING = 1, 3, 4, 5, 6, 7, 10, 11, 12, 15
STRUCTURE, VARIANT = 22, 24
NULL = b"\xff\xff\xff\xff"


def pack(layout, *values):
    return struct.pack("<" + layout, *values)


def text(value):
    return encode.byte_string(value.encode() if isinstance(value, str) else value)


def array(items):
    return encode.array(list(items))


def as_node(node):
    """A number is a standard node, and a text one of the server's own."""
    return node if isinstance(node, NodeId) else NodeId(0 if isinstance(node, int) else 1, node)


def node_id(node):
    return encode.node_id(as_node(node))


def extension(encoding, body):
    return node_id(encoding) + b"\1" + text(body)


def without_length(encoding, body):
    """An ExtensionObject as a server writes it that cannot go back to fill in the length."""
    return node_id(encoding) + b"\1" + NULL + body


def structure(encoding, body):
    """As a Variant."""
    return bytes([STRUCTURE]) + extension(encoding, body)


def int32(number):
    """As a Variant."""
    return pack("Bi", INT32, number)


def member(name, data_type, rank=-1, optional=False):
    return text(name) + b"\0" + node_id(data_type) + pack("i", rank) + NULL + pack("I?", 0, optional)


def structure_definition(members, kind=0, encoding=0, base=STRUCTURE):
    """As a Variant. Each member is the arguments of `member`."""
    fields = array(member(*each) for each in members)
    return structure(122, node_id(encoding) + node_id(base) + pack("i", kind) + fields)


def enum_definition(*names):
    return structure(123, array(pack("q", i) + b"\0\0" + text(name) for i, name in enumerate(names)))


def response(service, body, status=0):
    name = "ServiceFault" if status else f"{service}Response"
    header = pack("qII", 0, 0, status) + b"\0" + NULL + b"\0\0\0"
    return node_id(getattr(ua.ObjectIds, f"{name}_Encoding_DefaultBinary")) + header + body


def data_changes(sequence, variants):
    """A NotificationMessage, from Variants by client handle."""
    values = array(pack("IB", handle, 1) + variant for handle, variant in variants.items())
    return pack("Iq", sequence, 0) + array([extension(811, values + NULL)] if variants else [])


def frame(kind, body):
    return kind + pack("I", len(body) + 8) + body


def dictionary(types, namespace="urn:plc", imports=""):
    return (
        '<opc:TypeDictionary xmlns:opc="http://opcfoundation.org/BinarySchema/" xmlns:ua="http://opcfoundation.org/UA/"'
        f' xmlns:tns="{namespace}" {imports} TargetNamespace="{namespace}">{types}</opc:TypeDictionary>'
    ).encode()
