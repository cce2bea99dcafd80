"""One constant of every type under Types, and one of every kind of status under Status."""

import math
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from asyncua import ua

from opcua2mqtt.simulator.space import NAMESPACE, Space, node_id, variant
from opcua2mqtt.simulator.structures import Structures

_SCALARS: dict[str, Any] = {
    "Boolean": True,
    "SByte": -128,
    "Byte": 255,
    "Int16": -32768,
    "UInt16": 65535,
    "Int32": -(2**31),
    "UInt32": 2**32 - 1,
    "Int64": -(2**63),
    "UInt64": 2**64 - 1,
    "Float": 69.8,
    "Double": 0.1 + 0.2,
    "String": "Größe 温度",
    "DateTime": datetime(2026, 10, 12, 8, 31, 4, 123000, UTC),
    "Guid": UUID("72962b91-fa75-4ae6-8d28-b404dc7daf63"),
    "ByteString": b"\x00\x01\xfe\xff",
    "XmlElement": ua.XmlElement(ua.String("<part>7</part>")),
    "NodeId": node_id("Counter"),
    "ExpandedNodeId": ua.ExpandedNodeId(ua.Int32(42), ua.Int16(NAMESPACE)),
    "StatusCode": ua.StatusCode(ua.UInt32(ua.StatusCodes.BadOutOfRange)),
    "QualifiedName": ua.QualifiedName("Pose", NAMESPACE),
    "LocalizedText": ua.LocalizedText("Bereit", "de"),
    "DiagnosticInfo": ua.DiagnosticInfo(SymbolicId=ua.Int32(1)),
}
_OTHERS = {
    "NullString": variant(None, "String"),
    "NullByteString": variant(None, "ByteString"),
    "NaN": variant(math.nan, "Double"),
    "Infinity": variant(math.inf, "Float"),
    "EmptyArray": variant([], "Int32"),
    "Int32Array": variant([1, -2, 3], "Int32"),
    "FloatArray": variant([69.8, 0.1], "Float"),
    "StringArray": variant(["a", "b"], "String"),
    "ArrayWithNaN": variant([1.5, math.nan], "Double"),
    "Matrix": variant([[1, 2, 3], [4, 5, 6]], "Int32"),
    "Range": variant(ua.Range(Low=ua.Double(0), High=ua.Double(100)), "ExtensionObject"),
}
_STATUSES = {
    "Bad": ua.StatusCodes.BadSensorFailure,
    "Uncertain": ua.StatusCodes.UncertainLastUsableValue,
    "GoodOverride": ua.StatusCodes.GoodLocalOverride,
}


async def add_samples(space: Space, structures: Structures) -> None:
    for name, scalar in _SCALARS.items():
        await space.add(f"Types/{name}", variant(scalar, name), data_type=_standard(name))
    for name, value in _OTHERS.items():
        await space.add(f"Types/{name}", value)
    await space.add("Types/NullArray", variant([], "Int32"))  # asyncua cannot create one, only set it
    await space.set("Types/NullArray", ua.Variant(None, ua.VariantType.Int32, is_array=True))
    await space.add("Types/Empty", ua.Variant(), data_type=_standard("BaseDataType"))
    mixed = variant([variant(1, "Int32"), variant("two", "String")], "Variant")
    await space.add("Types/VariantArray", mixed, data_type=_standard("BaseDataType"))
    await space.add("Types/Enumeration", variant(1, "Int32"), data_type=structures.state_type)
    order = structures.order("Hinge", 12, 1, [(0, 0.5), (1.5, 2)])
    await space.add("Types/Structure", variant(order, "ExtensionObject"), data_type=structures.order_type)
    for name, status in _STATUSES.items():
        await space.add(f"Status/{name}", variant(1.5, "Double"))
        await space.set(f"Status/{name}", variant(1.5, "Double"), status)


def _standard(type_name: str) -> ua.NodeId:
    return ua.NodeId(getattr(ua.ObjectIds, type_name))
