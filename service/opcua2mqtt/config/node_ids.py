"""Node ids (OPC UA Part 6, 5.3.1.10) and browse paths in text form. Each function raises ValueError with the reason."""

import base64
import re
import sys
from urllib.parse import unquote
from uuid import UUID

from opcua2mqtt.model import MAX_DEPTH, NodeId

IDENTIFIER_TYPES = {"numeric": "i", "string": "s", "guid": "g", "opaque": "b"}

_MAX_IDENTIFIER = 4096  # Part 3, 8.2.4
_NODE_ID = re.compile(r"(?:ns=([^;]*);|nsu=([^;]*);)?([isgb]|s%)=(.*)", re.DOTALL)
_GUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_PATH_STEP = re.compile(r"/((?:[^/\\]|\\[/\\])+)")


def parse_node_id(text: str) -> NodeId:
    match = _NODE_ID.fullmatch(text)
    if not match:
        raise ValueError(_why_no_node_id(text))
    index, uri, letter, identifier = match.groups()
    if uri is None:
        return NodeId(0 if index is None else parse_namespace_index(index), parse_identifier(letter, identifier))
    if not uri.strip():
        raise ValueError("the namespace URI after nsu= is empty")
    # Interned, because thousands of nodes share one URI.
    return NodeId(sys.intern(unquote(uri)), parse_identifier(letter, identifier))


def parse_namespace_index(text: str) -> int:
    if ":" in text:
        raise ValueError("a namespace URI goes after nsu=, and ns= takes an index")
    return _number(text, 0xFFFF, "a namespace index")


def parse_identifier(letter: str, text: str) -> int | str | UUID | bytes:
    if not text:
        raise ValueError("the identifier is empty")
    if letter == "s%":  # a string that is not UTF-8, percent-encoded
        return parse_identifier("s", unquote(text, errors="surrogateescape"))
    if letter == "i":
        return _number(text, 0xFFFF_FFFF, "a numeric identifier")
    if letter == "g":
        if not _GUID.fullmatch(text):
            raise ValueError("a GUID is written as in 09087e75-8e5e-499b-954f-f2a9603db28a")
        return UUID(text)
    identifier = text if letter == "s" else _base64(text)
    if len(identifier) > _MAX_IDENTIFIER:
        raise ValueError(f"the identifier is longer than the {_MAX_IDENTIFIER} that OPC UA allows")
    return identifier


def parse_path(text: str) -> tuple[str, ...]:
    r"""The browse names of /Objects/Press/Temp. Within a name, \/ is a slash and \\ a backslash."""
    if not text.startswith("/"):
        raise ValueError("a path begins with a slash, as in /Objects/Press/Temp")
    parts: list[str] = []
    position = 0
    while step := _PATH_STEP.match(text, position):
        if len(parts) == MAX_DEPTH:
            raise ValueError(f"the path is deeper than the limit of {MAX_DEPTH} levels")
        parts.append(re.sub(r"\\(.)", r"\1", step[1]))
        position = step.end()
    rest = text[position:]
    if rest.startswith(("\\", "/\\")):
        raise ValueError(r"a backslash in a path must be followed by / or \, which it makes part of the name")
    if not parts or rest not in ("", "/"):
        raise ValueError("the path has an empty part; write it as in /Objects/Press/Temp")
    return tuple(parts)


def _number(text: str, highest: int, what: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 20 and int(text) <= highest):
        raise ValueError(f"{what} is a whole number from 0 to {highest}")
    return int(text)


def _base64(text: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise ValueError("an opaque identifier is written in base64, with its padding") from None


def _why_no_node_id(text: str) -> str:
    if text.startswith("/"):
        return "that is a path, which is given as {path: /Objects/...}"
    if _NODE_ID.fullmatch(text.lower()):
        return "ns=, nsu=, i=, s=, g= and b= are written in lower case"
    if _NODE_ID.fullmatch(text.replace(" ", "")):
        return "there may be no space before the identifier"
    return "a node id is written as ns=2;s=Temp, ns=2;i=7 or nsu=<uri>;s=Temp, with i=, s=, g= or b="
