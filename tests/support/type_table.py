"""What the variables under Types must become in JSON. The simulator and the node-opcua server both have them."""

TYPES = {
    "Boolean": True,
    "SByte": -128,
    "Byte": 255,
    "Int16": -32768,
    "UInt16": 65535,
    "Int32": -2147483648,
    "UInt32": 4294967295,
    "Int64": -9223372036854775808,
    "UInt64": 18446744073709551615,
    "Float": 69.8,
    "Double": 0.30000000000000004,
    "String": "Größe 温度",
    "DateTime": "2026-10-12T08:31:04.123000Z",
    "Guid": "72962b91-fa75-4ae6-8d28-b404dc7daf63",
    "ByteString": "AAH+/w==",
    "XmlElement": "<part>7</part>",
    "NodeId": "ns=2;s=Counter",
    "ExpandedNodeId": "ns=2;i=42",
    "StatusCode": "BadOutOfRange",
    "LocalizedText": "Bereit",
    "Enumeration": 1,
    "Empty": None,
    "NullString": None,
    "NullByteString": None,
    "NullArray": None,
    "EmptyArray": [],
    "Int32Array": [1, -2, 3],
    "FloatArray": [69.8, 0.1],
    "StringArray": ["a", "b"],
    "VariantArray": [1, "two"],
    "Matrix": [[1, 2, 3], [4, 5, 6]],
    "NaN": None,
    "Infinity": None,
    "ArrayWithNaN": [1.5, None],
    "QualifiedName": None,
    "DiagnosticInfo": None,
}
UNSUPPORTED = {
    "NaN": "Double",
    "Infinity": "Float",
    "ArrayWithNaN": "Double",
    "QualifiedName": "QualifiedName",
    "DiagnosticInfo": "DiagnosticInfo",
}
STRUCTURES = {
    "Range": {"Low": 0.0, "High": 100.0},
    "Structure": {
        "Product": "Hinge",
        "Quantity": 12,
        "State": 1,
        "Route": [{"X": 0.0, "Y": 0.5}, {"X": 1.5, "Y": 2.0}],
    },
}


def type_nodes(names):
    return [{"node_id": f"ns=2;s=Types/{name}", "name": name} for name in names]
