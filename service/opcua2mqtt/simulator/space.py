"""Adds and changes the nodes of the simulator's namespace."""

from datetime import UTC
from typing import Any

from asyncua import Node, Server, ua

NAMESPACE_URI = "urn:opcua2mqtt:simulator"
NAMESPACE = 2  # 0 is the standard's and 1 the server's own


def node_id(identifier: Any) -> ua.NodeId:
    return ua.NodeId(identifier, ua.Int16(NAMESPACE))


def variant(value: Any, type_name: str) -> ua.Variant:
    return ua.Variant(value, ua.VariantType[type_name])


class Space:
    """The simulator's nodes, by their path from Objects. That is also their id, unless another is given."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self._folders: dict[str, Node] = {"": server.nodes.objects}
        self._ids: dict[str, ua.NodeId] = {}

    async def add(
        self, path: str, value: ua.Variant, *, identifier: Any = None, data_type: ua.NodeId | None = None
    ) -> Node:
        folder, _, name = path.rpartition("/")
        self._ids[path] = node_id(path if identifier is None else identifier)
        parent = await self._folder(folder)
        node: Node = await parent.add_variable(
            self._ids[path], ua.QualifiedName(name, NAMESPACE), value, datatype=data_type
        )
        return node

    async def add_analog(self, path: str, value: ua.Variant, low: float, high: float) -> None:
        """A variable with an EURange, which a deadband in percent refers to."""
        node = await self.add(path, value)
        await node.delete_reference(ua.ObjectIds.BaseDataVariableType, ua.ObjectIds.HasTypeDefinition)
        await node.add_reference(ua.ObjectIds.AnalogItemType, ua.ObjectIds.HasTypeDefinition, bidirectional=False)
        eu_range = ua.Range(Low=ua.Double(low), High=ua.Double(high))
        await node.add_property(node_id(f"{path}/EURange"), ua.QualifiedName("EURange", 0), eu_range)

    async def set(self, path: str, value: ua.Variant, status: int = ua.StatusCodes.Good) -> None:
        now = ua.DateTime.now(UTC)
        data = ua.DataValue(value, ua.StatusCode(ua.UInt32(status)), SourceTimestamp=now, ServerTimestamp=now)
        await self.server.write_attribute_value(self._ids[path], data)

    async def _folder(self, path: str) -> Node:
        if path not in self._folders:
            above, _, name = path.rpartition("/")
            parent = await self._folder(above)
            self._folders[path] = await parent.add_folder(node_id(path), ua.QualifiedName(name, NAMESPACE))
        return self._folders[path]
