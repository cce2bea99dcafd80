"""Layouts of a server's structures, fetched when a value first needs them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from opcua2mqtt.model import NodeId
from opcua2mqtt.opcua.reader import Read

if TYPE_CHECKING:
    from opcua2mqtt.opcua.session import Session


class Catalog:
    """Belongs to one session, since a program download can change any layout."""

    def __init__(self, session: "Session") -> None:
        self._session = session
        self.layouts: dict[NodeId, Read | None] = {}
        self.variables: Sequence[NodeId] = ()  # those being read, for servers that do not link encodings to types

    async def learn(self, encodings: set[NodeId]) -> bool:
        """Takes encodings that have no layout or did not fit theirs. Returns whether decoding again can help."""
        self.layouts.update(dict.fromkeys(encodings))
        return False
