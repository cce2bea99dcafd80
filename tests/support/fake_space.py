"""The nodes of the fake server: raw Variants by attribute, and references."""

from collections import defaultdict

from opcua2mqtt.codes import StatusCodes
from tests.support import wire
from tests.support.wire import as_node, pack

IS_ABSTRACT, VALUE, DATA_TYPE, DEFINITION = 8, 13, 14, 23
HAS_ENCODING, HAS_DESCRIPTION, HAS_SUBTYPE, HAS_COMPONENT = 38, 39, 45, 47


class FakeSpace:
    """A type named T has the encoding named T.bin."""

    def __init__(self):
        self.attributes = {}  # by (node, attribute): a Variant's bytes, a status, or a function of the index range
        self.references = defaultdict(dict)  # by (node, kind, inverse); the keys are the targets

    def set(self, node, variant, attribute=VALUE):
        self.attributes[as_node(node), attribute] = variant

    def link(self, source, kind, target):
        self.references[as_node(source), kind, False][as_node(target)] = None
        self.references[as_node(target), kind, True][as_node(source)] = None

    def variable(self, name, variant, data_type=wire.VARIANT):
        self.set(name, variant)
        self.set(name, b"\x11" + wire.node_id(data_type), DATA_TYPE)

    def define(self, name, *members, kind=0, parent=wire.STRUCTURE, abstract=False, linked=True):
        """Without `linked`, there is no node for the encoding."""
        self.subtype(name, parent, wire.structure_definition(members, kind, f"{name}.bin", parent))
        self.set(name, pack("B?", wire.BOOLEAN, abstract), IS_ABSTRACT)
        if linked:
            self.link(name, HAS_ENCODING, f"{name}.bin")

    def subtype(self, name, parent, definition=StatusCodes.BadAttributeIdInvalid):
        self.link(parent, HAS_SUBTYPE, name)
        self.set(name, definition, DEFINITION)

    def dictionary(self, name, xml, types=()):
        """As a server of version 1.03 has it. `types` are names, or a dict of names in the XML by ours."""
        self.set(name, bytes([wire.BYTE_STRING]) + wire.text(xml))
        self.link(93, HAS_COMPONENT, name)
        for ours in types:
            self.subtype(ours, wire.STRUCTURE)
            self.link(ours, HAS_ENCODING, f"{ours}.bin")
            self.link(f"{ours}.bin", HAS_DESCRIPTION, f"{ours}.description")
            self.link(name, HAS_COMPONENT, f"{ours}.description")
            in_xml = types[ours] if isinstance(types, dict) else ours
            self.set(f"{ours}.description", bytes([wire.STRING]) + wire.text(in_xml))

    def data_value(self, node, attribute, index_range=None):
        found = self.attributes.get((node, attribute), StatusCodes.BadNodeIdUnknown)
        found = found(index_range) if callable(found) else found
        return pack("BI", 2, found) if isinstance(found, int) else b"\1" + found

    def browse_result(self, node, kind, inverse):
        def reference(target):
            name = pack("H", 1) + wire.text(str(target.identifier).encode(errors="surrogateescape"))
            return wire.node_id(kind) + b"\1" + wire.node_id(target) + name + pack("BIH", 0, 2, 0)

        return pack("I", 0) + wire.NULL + wire.array(map(reference, self.references.get((node, kind, inverse), ())))
