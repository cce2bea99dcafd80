"""The Browse and BrowseNext services, for many nodes at a time."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from asyncua import ua

from opcua2mqtt.codes import StatusCodes, is_bad
from opcua2mqtt.errors import ServiceError
from opcua2mqtt.model import MAX_NODES, NodeId
from opcua2mqtt.opcua.pacing import paced
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.session.sizes import TOO_MUCH
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import Reader, decoding
from opcua2mqtt.opcua.wire.replies import result_count

HIERARCHICAL = NodeId(0, ua.ObjectIds.HierarchicalReferences)
# Node classes, which are also the bits of a mask.
OBJECT = 1
VARIABLE = 2

MAX_REFERENCES = 5 * MAX_NODES  # for one call of browse(): room for each variable's folder and properties
TOO_MANY = StatusCodes.BadQueryTooComplex  # our own refusal, past one of our limits

_PAGE_SIZES = (1000, 100, 10)  # references for each node; the smaller ones where a node's page is refused as too large
_MAX_PAGES = 20_000
_REFERENCE_COST = 16  # in elements of a response
TEXT_PER_REFERENCE = 128  # characters of names and ids that take as much memory as one more reference
_ALL_BUT_DISPLAY_NAME = 0b101111
_NO_VIEW = b"\0" * 14
# A server short of continuation points gives none, or frees an older one (Part 4, 7.9).
_SHORT_OF_POINTS = (StatusCodes.BadNoContinuationPoints, StatusCodes.BadContinuationPointInvalid)


class Reference(NamedTuple):
    """A reference from a browsed node, with what the server says about its target."""

    node: NodeId  # always with a namespace index
    name: str  # the browse name, without its namespace
    node_class: int
    kind: NodeId  # the reference's type
    type_definition: NodeId
    name_namespace: int = 0


class Browsed(NamedTuple):
    """The result of browsing one node."""

    status: int  # 0, or why the references are missing. They are never given in part.
    references: list[Reference]


class _Page(NamedTuple):
    """One node's part of a Browse or BrowseNext response."""

    status: int
    point: bytes | None
    references: list[Reference]


async def browse(
    session: Session,
    nodes: Sequence[NodeId],
    kind: NodeId = HIERARCHICAL,
    *,
    inverse: bool = False,
    node_classes: int = 0,
    most: int = MAX_REFERENCES,
) -> list[Browsed]:
    """For each node, its references of this kind or a subtype, in the server's order, less those to other servers.

    Once their weight is more than `most` in all, the unfinished nodes get the status TOO_MANY.
    Raises only when the link or the session has failed.
    """
    options = struct.pack("<I", inverse) + encode.node_id(kind)
    options += struct.pack("<?II", True, node_classes, _ALL_BUT_DISPLAY_NAME)
    asked = [encode.node_id(node) + options for node in nodes]
    browser = _Browser(session, most)
    results = await browser.browse(asked, _PAGE_SIZES[0])

    async def once_more(places: list[int], page_size: int) -> None:
        for place, result in zip(places, await browser.browse([asked[i] for i in places], page_size), strict=True):
            results[place] = result

    for page_size in _PAGE_SIZES[1:]:
        await once_more([i for i, result in enumerate(results) if result.status in TOO_MUCH], page_size)
    for place in [i for i, result in enumerate(results) if result.status in _SHORT_OF_POINTS]:
        await once_more([place], _PAGE_SIZES[0])
    return results


def weight(references: Sequence[Reference]) -> int:
    """How many they count as, since the server decides how long their texts are."""
    parts = (part for each in references for part in (each.name, *each.node, *each.kind, *each.type_definition))
    return len(references) + sum(len(part) for part in parts if isinstance(part, str | bytes)) // TEXT_PER_REFERENCE


class _Browser:
    """The requests of one call of `browse`, which share its limits on references and pages."""

    def __init__(self, session: Session, most: int) -> None:
        self._session = session
        self._references_left = most
        self._pages_left = _MAX_PAGES

    async def browse(self, asked: list[bytes], page_size: int) -> list[Browsed]:
        async def call(part: Sequence[bytes]) -> list[Browsed]:
            before = self._references_left
            try:
                return await self._to_the_end(part, page_size)
            except ServiceError as error:
                self._references_left = before
                if error.status in TOO_MUCH:
                    raise
                self._session.raise_if_fatal(error)
                return [Browsed(error.status, []) for _ in part]

        parts = await self._session.in_parts("Browse", asked, call, lambda status: [Browsed(status, [])])
        return [result for part in parts for result in part]

    async def _to_the_end(self, asked: Sequence[bytes], page_size: int) -> list[Browsed]:
        """Uses up the continuation points of one Browse before the next, since a session has only a few."""
        results = [Browsed(0, []) for _ in asked]
        unfinished = list(range(len(asked)))
        points: list[bytes] = []
        request = encode.Request("Browse", _NO_VIEW + struct.pack("<I", page_size) + encode.array(asked))
        while unfinished and self._references_left >= 0 and self._pages_left > 0:
            try:
                pages = await self._pages(request, len(unfinished))
            except ServiceError:
                await self._release(points)
                raise
            async for place, page in paced(zip(unfinished, pages, strict=True), lambda each: len(each[1].references)):
                if is_bad(page.status):
                    results[place] = Browsed(page.status, [])
                else:
                    results[place].references.extend(page.references)
                    self._references_left -= weight(page.references)
            unfinished = [place for place, page in zip(unfinished, pages, strict=True) if page.point]
            points = [page.point for page in pages if page.point]
            request = _browse_next(points, release=False)
            self._pages_left -= bool(points)
        await self._release(points)
        for place in unfinished:
            results[place] = Browsed(TOO_MANY, [])
        return results

    async def _release(self, points: list[bytes]) -> None:
        if points:
            with suppress(ServiceError):
                await self._session.channel.call(_browse_next(points, release=True))

    async def _pages(self, request: encode.Request, count: int) -> list[_Page]:
        reader = await self._session.channel.call(request)
        with decoding():
            unread = (_read_page(reader) for _ in range(result_count(reader, count)))
            pages = [page async for page in paced(unread, lambda page: len(page.references))]
        if any(isinstance(each.node.namespace, str) for page in pages for each in page.references):
            indexes = await self._session.namespaces()
            pages = [page._replace(references=_with_indexes(page.references, indexes)) for page in pages]
        return pages


def _browse_next(points: list[bytes], *, release: bool) -> encode.Request:
    return encode.Request("BrowseNext", bytes([release]) + encode.array([encode.byte_string(each) for each in points]))


def _read_page(reader: Reader) -> _Page:
    status = reader.uint32()
    point = reader.byte_string()
    references = []
    for _ in range(reader.count(_REFERENCE_COST)):
        kind = reader.node_id()
        reader.skip(1)
        node, server = reader.expanded_node_id()
        name_namespace, name = reader.qualified_name()
        reader.localized_text()
        reference = Reference(node, name, reader.uint32(), kind, reader.expanded_node_id()[0], name_namespace)
        if not server:
            references.append(reference)
    return _Page(status, None if is_bad(status) else point, references)


def _with_indexes(references: list[Reference], indexes: dict[str, int]) -> list[Reference]:
    found = []
    for reference in references:
        namespace, identifier = reference.node
        if (index := indexes.get(namespace) if isinstance(namespace, str) else namespace) is not None:
            found.append(reference._replace(node=NodeId(index, identifier)))
    return found
