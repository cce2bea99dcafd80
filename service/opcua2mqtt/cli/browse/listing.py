"""The variables as a configuration or a tag sheet. Each function returns the text, and notes for stderr."""

from opcua2mqtt.cli.browse.explore import Findings
from opcua2mqtt.cli.browse.settings import carry_over
from opcua2mqtt.cli.browse.target import Target
from opcua2mqtt.cli.browse.views import in_tree_order
from opcua2mqtt.config.node_ids import parse_node_id
from opcua2mqtt.config.sheets import write_sheet
from opcua2mqtt.config.yaml_writer import dump_config
from opcua2mqtt.errors import BridgeError
from opcua2mqtt.model import NodeId
from opcua2mqtt.opcua.nodes.naming import settle_names

_TITLES = ("Node ID", "Name", "Type", "Value", "Unit", "Description")


def as_yaml(found: Findings, target: Target) -> tuple[str, list[str]]:
    entries, notes = _entries(found, target)
    data, more = carry_over(target, [{"node_id": text, "name": name} for _, text, name in entries])
    return dump_config(data), notes + more


def as_csv(found: Findings, target: Target) -> tuple[str, list[str]]:
    entries, notes = _entries(found, target)
    rows = []
    for node, text, name in entries:
        about = found.descriptions[node]
        info = found.infos[node]
        rows.append((text, name, about.type, about.shown, info.unit, info.description))
    return write_sheet(rows, _TITLES), notes


def _entries(found: Findings, target: Target) -> tuple[list[tuple[NodeId, str, str]], list[str]]:
    """Each variable's node, id and name. The names are those that `browse:` in a configuration gives."""
    variables = found.tree.variables
    names = settle_names([each.path for each in variables], set(), in_topic=target.names_in_topic)
    name_of = dict(zip((each.node for each in variables), names, strict=True))
    nodes = [each.node for each in in_tree_order(found.tree.top)]
    entries = [(node, text, name_of[node]) for node in nodes if (text := _lasting_id(node, found.uris))]
    if not entries:
        raise BridgeError("No variables were found, so there is nothing to list. Look at the tree without --format.")
    notes = [f"Listed {len(entries):,} of the server's variables."]
    if len(entries) < len(nodes):
        notes.append(f"Left out {len(nodes) - len(entries):,} whose ids are not valid in OPC UA.")
    return entries, notes


def _lasting_id(node: NodeId, uris: dict[int, str]) -> str | None:
    """With the namespace's URI, which a download does not move."""
    uri = uris.get(int(node.namespace), "") if node.namespace else ""
    text = str(NodeId(uri, node.identifier) if uri.strip() else node)
    try:
        parse_node_id(text)
    except ValueError:
        return None
    return text
