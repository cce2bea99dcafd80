"""From the configured nodes to this session's node ids."""

from collections.abc import Container, Sequence

from asyncua import ua

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.model import NodeId, NodeSpec, Tag
from opcua2mqtt.opcua.session import Session


class Resolver:
    """Belongs to one session."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def resolve(self, specs: Sequence[NodeSpec], *, in_topic: bool, again: Container[NodeSpec] = ()) -> list[Tag]:
        """Every tag, found or not. What this session has looked up before is reused, except for `again`."""
        namespaces = (await self._session.read([NodeId(0, ua.ObjectIds.Server_NamespaceArray)])).values[0] or []
        tags = []
        for spec in specs:
            node = spec.target
            if isinstance(node, NodeId) and node.namespace in namespaces:
                node = NodeId(namespaces.index(node.namespace), node.identifier)
            if isinstance(node, NodeId) and isinstance(node.namespace, int):
                tags.append(Tag(spec.name, node, spec))
            else:
                tags.append(Tag(spec.name, None, spec, StatusCodes.BadNodeIdUnknown))
        return tags
