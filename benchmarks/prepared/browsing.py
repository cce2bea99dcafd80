"""Browse, for a tree with the tags in folders below Objects. Encoded by hand, as asyncua would take many seconds."""

import struct

from asyncua import ua
from asyncua.ua.ua_binary import nodeid_from_binary

_IN_A_FOLDER = 1000  # which fill one page
_ORGANIZES = bytes((0, ua.ObjectIds.Organizes))
_OBJECT = 1
_VARIABLE = 2


def browse(names, body):
    """The results for a request's nodes."""
    body.skip(18)  # the view, and the size of a page
    (count,) = struct.unpack("<i", body.read(4))
    parts = [struct.pack("<i", count)]
    for _ in range(count):
        node = nodeid_from_binary(body)
        body.skip(4)
        nodeid_from_binary(body)
        body.skip(9)
        references = _children(names, node)
        parts += struct.pack("<Iii", 0, -1, len(references)), *references
    return b"".join([*parts, struct.pack("<i", 0)])


def _children(names, node):
    match node.NamespaceIndex, node.Identifier:
        case 0, ua.ObjectIds.RootFolder:
            return [_reference(bytes((0, ua.ObjectIds.ObjectsFolder)), "Objects", _OBJECT)]
        case 0, ua.ObjectIds.ObjectsFolder:
            firsts = range(0, len(names), _IN_A_FOLDER)
            return [_reference(struct.pack("<BHI", 2, 2, first), f"Area{first:06}", _OBJECT) for first in firsts]
        case 2, int(first):
            inside = names[first : first + _IN_A_FOLDER]
            return [_reference(struct.pack("<BH", 3, 2) + _string(name), name, _VARIABLE) for name in inside]
    return []


def _reference(node, name, node_class):
    """It has no display name and no type definition."""
    return b"".join([_ORGANIZES, b"\1", node, b"\0\0", _string(name), struct.pack("<xI2x", node_class)])


def _string(text):
    return struct.pack("<i", len(text)) + text.encode()
