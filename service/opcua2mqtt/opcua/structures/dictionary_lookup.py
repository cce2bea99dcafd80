"""Asks a server for the type dictionaries behind some encodings."""

import asyncio
import base64
import struct
from collections.abc import Sequence
from contextlib import suppress

from opcua2mqtt.codes import status_name
from opcua2mqtt.model import NodeId
from opcua2mqtt.opcua.session.browsing import VARIABLE, browse
from opcua2mqtt.opcua.session.calls import Session, with_structures
from opcua2mqtt.opcua.session.sizes import TOO_MUCH
from opcua2mqtt.opcua.structures.dictionary import MAX_DICTIONARY_BYTES, Dictionaries, Dictionary, Entry, Missing
from opcua2mqtt.opcua.structures.layouts import Layouts
from opcua2mqtt.opcua.structures.lookup import Outcomes
from opcua2mqtt.opcua.structures.shapes import Unusable
from opcua2mqtt.opcua.wire import encode

_HAS_DESCRIPTION = NodeId(0, 39)
_HAS_COMPONENT = NodeId(0, 47)
_BINARY_TYPE_SYSTEM = NodeId(0, 93)
_MAX_DICTIONARIES = 64
_MAX_REFERENCES = 100_000
_PIECE = 32 * 1024


class DictionaryLookup:
    """Finds layouts in type dictionaries. It keeps those it has read, since one can be megabytes of many types."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._read: dict[NodeId, Dictionary] = {}
        self._refused: dict[NodeId, str] = {}
        self._bytes_left = MAX_DICTIONARY_BYTES

    async def find(self, encodings: Sequence[NodeId]) -> Outcomes:
        """An encoding refers to a description, which holds the type's name and is a component of the dictionary."""
        descriptions = await self._follow(encodings, _HAS_DESCRIPTION, inverse=False)
        homes = await self._follow(list(descriptions.values()), _HAS_COMPONENT, inverse=True)
        if not homes:
            return {}
        names = dict(zip(homes, (await self._session.read(list(homes))).values, strict=True))
        entries = {
            encoding: Entry(homes[description], name)
            for encoding, description in descriptions.items()
            if isinstance(name := names.get(description), str)
        }
        for home in {entry.dictionary for entry in entries.values()}:
            await self._load(home)
        outcomes, incomplete = self._outcomes(entries)
        if incomplete:
            # A dictionary imports another by its namespace, which only its text gives for certain.
            (system,) = await browse(
                self._session, [_BINARY_TYPE_SYSTEM], _HAS_COMPONENT, node_classes=VARIABLE, most=_MAX_REFERENCES
            )
            for other in system.references[:_MAX_DICTIONARIES]:
                if other.node.namespace != 0:
                    await self._load(other.node)
            outcomes, _ = self._outcomes(entries)
        return outcomes

    def _outcomes(self, entries: dict[NodeId, Entry]) -> tuple[Outcomes, bool]:
        layouts = Layouts(Dictionaries(self._read).shape)
        incomplete = False
        outcomes: Outcomes = {}
        for encoding, entry in entries.items():
            try:
                outcomes[encoding] = self._refused.get(entry.dictionary) or layouts.layout(entry)
            except Unusable as reason:
                outcomes[encoding] = str(reason)
                incomplete |= isinstance(reason, Missing)
        return outcomes, incomplete

    async def _follow(self, nodes: Sequence[NodeId], kind: NodeId, *, inverse: bool) -> dict[NodeId, NodeId]:
        results = await browse(self._session, nodes, kind, inverse=inverse, most=_MAX_REFERENCES)
        return {node: each.references[0].node for node, each in zip(nodes, results, strict=True) if each.references}

    async def _load(self, node: NodeId) -> None:
        if node in self._read or node in self._refused:
            return
        try:
            if len(self._read) + len(self._refused) >= _MAX_DICTIONARIES:
                raise Unusable(f"the server has more than the limit of {_MAX_DICTIONARIES} type dictionaries")
            xml = await self._download(node)
            if len(xml) > self._bytes_left:
                raise Unusable(f"the type dictionaries are larger than the limit of {MAX_DICTIONARY_BYTES >> 20} MiB")
            self._bytes_left -= len(xml)
            self._read[node] = await asyncio.to_thread(Dictionary, xml)  # it can take a second
        except Unusable as reason:
            self._refused[node] = str(reason)

    async def _download(self, node: NodeId) -> bytes:
        xml, status = await self._bytes(node, None)
        if status in TOO_MUCH:
            # Larger than the server's own limit on a message, so by index range.
            pieces: list[bytes] = []
            for start in range(0, self._bytes_left + 1, _PIECE):
                piece, _ = await self._bytes(node, f"{start}:{start + _PIECE - 1}".encode())
                pieces.append(piece)
                if len(piece) != _PIECE:
                    break
            xml = b"".join(pieces)
        if not xml:
            raise Unusable(f"the type dictionary {node} cannot be read ({status_name(status) if status else 'empty'})")
        return xml

    async def _bytes(self, node: NodeId, index_range: bytes | None) -> tuple[bytes, int]:
        asked = encode.node_id(node) + struct.pack("<I", encode.VALUE) + encode.byte_string(index_range)
        batch = await self._session.read_encoded([asked + b"\0\0" + encode.byte_string(None)], with_structures({}))
        raw = b""
        if isinstance(batch.values[0], str):
            with suppress(ValueError):
                raw = base64.b64decode(batch.values[0], validate=True)
        return raw, batch.statuses.get(0, 0)
