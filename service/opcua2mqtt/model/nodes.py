"""Nodes as the configuration names them, and as a session finds them."""

import base64
import re
from collections.abc import Iterable
from typing import NamedTuple
from uuid import UUID


class NodeId(NamedTuple):
    """A node's address. The namespace is an index, or a URI that each session has to look up."""

    namespace: int | str
    identifier: int | str | UUID | bytes  # a string keeps bytes that are not UTF-8 as surrogate escapes

    @property
    def identifier_text(self) -> str:
        if isinstance(self.identifier, bytes):
            return base64.b64encode(self.identifier).decode()
        return _RAW_BYTE.sub("\ufffd", str(self.identifier))

    def __str__(self) -> str:
        text = f"{_IDENTIFIER_LETTERS[type(self.identifier)]}={self.identifier_text}"
        if isinstance(self.identifier, str) and _RAW_BYTE.search(self.identifier):  # this form reads back unchanged
            text = "s%=" + _RAW_BYTE.sub(lambda raw: f"%{ord(raw[0]) & 0xFF:02X}", self.identifier.replace("%", "%25"))
        if isinstance(self.namespace, str):
            return f"nsu={self.namespace.replace('%', '%25').replace(';', '%3B')};{text}"
        return f"ns={self.namespace};{text}" if self.namespace else text


_IDENTIFIER_LETTERS = {int: "i", str: "s", UUID: "g", bytes: "b"}
_RAW_BYTE = re.compile("[\udc80-\udcff]")


class Deadband(NamedTuple):
    """The least change that is reported, as configured."""

    amount: float
    percent: bool = False  # of the node's EURange


def format_path(parts: Iterable[str]) -> str:
    return "".join("/" + part.replace("\\", "\\\\").replace("/", "\\/") for part in parts)


class BrowsePath(NamedTuple):
    """One node, by browse names from the root: ("Objects", "Press", "Temp")."""

    parts: tuple[str, ...]


class Subtree(NamedTuple):
    """Every variable below a path whose name passes the globs."""

    parts: tuple[str, ...]
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


def address_of(target: NodeId | BrowsePath | Subtree) -> str:
    """As the configuration would have it."""
    return str(target) if isinstance(target, NodeId) else format_path(target.parts)


class NodeSpec(NamedTuple):
    """One entry of a source's `nodes`. A setting that is None is taken from the `subscribe` block."""

    name: str  # for a subtree, its path, which serves only to report on it
    target: NodeId | BrowsePath | Subtree
    sampling_interval: float | None = None
    queue_size: int | None = None
    deadband: Deadband | None = None
    unit: str | None = None  # in place of the server's


class Tag(NamedTuple):
    """A variable as one session knows it."""

    name: str
    node_id: NodeId | None  # always with a namespace index; None if it was not found
    spec: NodeSpec
    status: int = 0  # why it was not found

    @property
    def address(self) -> str:
        return address_of(self.node_id or self.spec.target)
