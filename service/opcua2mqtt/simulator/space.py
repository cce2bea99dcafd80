"""Adds and changes the nodes of the simulator's namespace."""

from datetime import UTC
from typing import Any

from asyncua import Node, Server, ua

NAMESPACE_URI = "urn:opcua2mqtt:simulator"
NAMESPACE = 2  # 0 is the standard's and 1 the server's own

# The common codes of UNECE Recommendation 20, from which Part 8, 5.6.3 derives a unit's id.
_UNITS_URI = "http://www.opcfoundation.org/UA/units/un/cefact"
_UNIT_CODES = {"°C": "CEL", "kN": "B47", "%": "P1", "m/s": "MTS", "kg": "KGM", "N·m": "NU", "°": "DD"}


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
        await self.add(path, value)
        await self._specialise(path, ua.ObjectIds.AnalogItemType)
        await self._add_property(path, "EURange", ua.Range(Low=ua.Double(low), High=ua.Double(high)))

    async def add_unit(self, path: str, symbol: str) -> None:
        unit_id = ua.Int32(int.from_bytes(_UNIT_CODES[symbol].encode()))
        unit = ua.EUInformation(ua.String(_UNITS_URI), unit_id, ua.LocalizedText(symbol))
        await self._specialise(path, ua.ObjectIds.AnalogUnitType)
        await self._add_property(path, "EngineeringUnits", unit)

    async def name_states(self, path: str, false_state: str, true_state: str) -> None:
        await self._specialise(path, ua.ObjectIds.TwoStateDiscreteType)
        await self._add_property(path, "FalseState", ua.LocalizedText(false_state))
        await self._add_property(path, "TrueState", ua.LocalizedText(true_state))

    async def describe(self, path: str, text: str) -> None:
        description = ua.DataValue(ua.Variant(ua.LocalizedText(text)))
        await self.server.write_attribute_value(self._ids[path], description, ua.AttributeIds.Description)

    async def set(self, path: str, value: ua.Variant, status: int = ua.StatusCodes.Good) -> None:
        now = ua.DateTime.now(UTC)
        data = ua.DataValue(value, ua.StatusCode(ua.UInt32(status)), SourceTimestamp=now, ServerTimestamp=now)
        await self.server.write_attribute_value(self._ids[path], data)

    async def _specialise(self, path: str, variable_type: int) -> None:
        """One that already has a special type keeps it."""
        node = self.server.get_node(self._ids[path])
        if await node.read_type_definition() == ua.NodeId(ua.Int32(ua.ObjectIds.BaseDataVariableType)):
            await node.delete_reference(ua.ObjectIds.BaseDataVariableType, ua.ObjectIds.HasTypeDefinition)
            await node.add_reference(variable_type, ua.ObjectIds.HasTypeDefinition, bidirectional=False)

    async def _add_property(self, path: str, name: str, value: object) -> None:
        node = self.server.get_node(self._ids[path])
        await node.add_property(node_id(f"{path}/{name}"), ua.QualifiedName(name, 0), value)

    async def _folder(self, path: str) -> Node:
        if path not in self._folders:
            above, _, name = path.rpartition("/")
            parent = await self._folder(above)
            self._folders[path] = await parent.add_folder(node_id(path), ua.QualifiedName(name, NAMESPACE))
        return self._folders[path]
