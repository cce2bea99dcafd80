"""A node's id and deadband, as all the tools give them."""

from opcua2mqtt.config.node_ids import parse_node_id
from opcua2mqtt.config.problems import excerpt
from opcua2mqtt.config.values import parse_choice
from opcua2mqtt.config.yaml_writer import Expanding
from opcua2mqtt.importers.references import join, like
from opcua2mqtt.importers.table import Table, number, or_reference
from opcua2mqtt.model import NodeId


def node_id_of(text: str, node: Table) -> NodeId | Expanding | None:
    """None if the node has to be left out, which its table then tells. An id with a variable is checked later."""
    if isinstance(text, Expanding):
        return text
    try:
        return parse_node_id(text)
    except ValueError as error:
        node.drop_all(f"the node {excerpt(text)} is left out: {error}")
        return None


def uri_prefix(uri: str) -> str:
    """What stands before the identifier in a node id with this namespace URI."""
    return like(uri, str(NodeId(uri, 0)).removesuffix("i=0"))


def deadband(table: Table, kind_key: str, amount_key: str) -> str | None:
    kind = table.take(kind_key, lambda value: parse_choice(value, ("none", "absolute", "percent")))
    if kind in (None, "none"):
        return None
    amount = table.take(amount_key, or_reference(number))
    if not amount:
        return None
    if isinstance(amount, Expanding):
        return join([amount, "%"]) if kind == "percent" else amount
    return f"{min(amount, 100):.15g}%" if kind == "percent" else f"{amount:.15g}"
