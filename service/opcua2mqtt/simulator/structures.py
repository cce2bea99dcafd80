"""Structures and enumerations of the simulator's own, like a PLC's user-defined types."""

import struct
from typing import NamedTuple

from asyncua import Server, ua
from asyncua.common.structures104 import new_enum, new_struct, new_struct_field
from asyncua.ua.ua_binary import Primitives

from opcua2mqtt.simulator.space import NAMESPACE, node_id

STATES = ("Stopped", "Running", "Blocked")


class Structures(NamedTuple):
    """The ids of the types, and their values encoded by hand, since asyncua's classes would be shared by a process."""

    state_type: ua.NodeId
    position_type: ua.NodeId
    position_encoding: ua.NodeId
    order_type: ua.NodeId
    order_encoding: ua.NodeId

    def position(self, x: float, y: float) -> ua.ExtensionObject:
        return ua.ExtensionObject(self.position_encoding, ua.ByteString(struct.pack("<dd", x, y)))

    def order(self, product: str, quantity: int, state: int, route: list[tuple[float, float]]) -> ua.ExtensionObject:
        body = Primitives.String.pack(product) + struct.pack("<Iii", quantity, state, len(route))
        body += b"".join(struct.pack("<dd", *stop) for stop in route)
        return ua.ExtensionObject(self.order_encoding, ua.ByteString(body))


async def define_structures(server: Server) -> Structures:
    state = await new_enum(server, node_id("MachineState"), ua.QualifiedName("MachineState", NAMESPACE), list(STATES))
    texts = [ua.LocalizedText(text) for text in STATES]
    await state.add_property(node_id("MachineState/EnumStrings"), ua.QualifiedName("EnumStrings", 0), texts)
    position, (position_encoding,) = await new_struct(
        server,
        node_id("Position"),
        ua.QualifiedName("Position", NAMESPACE),
        [new_struct_field("X", ua.VariantType.Double), new_struct_field("Y", ua.VariantType.Double)],
    )
    route = new_struct_field("Route", position, array=True)
    route.ArrayDimensions = [ua.UInt32(0)]  # any length
    order, (order_encoding,) = await new_struct(
        server,
        node_id("Order"),
        ua.QualifiedName("Order", NAMESPACE),
        [
            new_struct_field("Product", ua.VariantType.String),
            new_struct_field("Quantity", ua.VariantType.UInt32),
            new_struct_field("State", state),
            route,
        ],
    )
    return Structures(state.nodeid, position.nodeid, position_encoding.nodeid, order.nodeid, order_encoding.nodeid)
