"""Dividing a message that is too large for the broker."""

from collections.abc import Callable
from typing import Any, NamedTuple

import orjson

from opcua2mqtt.formats.attributes import LISTS, UNSUPPORTED
from opcua2mqtt.model import TOO_LARGE


class Piece(NamedTuple):
    """A message, or one part of it."""

    payload: bytes
    attributes: dict[str, str]


def split(whole: Piece, fits: Callable[[Piece], bool], tag_name: str | None = None) -> tuple[list[Piece], list[str]]:
    """The pieces, and the names of values that are too large even alone.

    Such a value becomes null and is named in `opcua.unsupported`. `tag_name` is the tag of a message in the record
    format, which has one value and cannot be divided. The same message and limit always give the same pieces.
    """
    body: dict[str, Any] = orjson.loads(whole.payload)
    if tag_name is not None:
        marked = whole.attributes | {UNSUPPORTED: f"{tag_name}={TOO_LARGE}"}
        piece = Piece(orjson.dumps(body | {"value": None}), marked)
        return [piece] if fits(piece) else [], [tag_name]

    timestamp = {"ts_us": body.pop("ts_us")}
    common = {key: text for key, text in whole.attributes.items() if key not in LISTS}
    entries = {
        key: {entry.partition("=")[0]: entry for entry in whole.attributes[key].split(",")}
        if key in whole.attributes
        else {}
        for key in LISTS
    }
    widest_part = {"opcua.part": f"{len(body)}/{len(body)}"}

    def make(names: list[str], part: dict[str, str]) -> Piece:
        lists = {key: ",".join(listed[name] for name in names if name in listed) for key, listed in entries.items()}
        attributes = common | {key: text for key, text in lists.items() if text} | part
        return Piece(orjson.dumps({name: body[name] for name in names} | timestamp), attributes)

    too_large = []

    def halve(names: list[str]) -> list[list[str]]:
        if fits(make(names, widest_part)):
            return [names]
        if len(names) > 1:
            return halve(names[: len(names) // 2]) + halve(names[len(names) // 2 :])
        too_large.append(name := names[0])
        body[name] = None
        entries[UNSUPPORTED][name] = f"{name}={TOO_LARGE}"
        return [names] if fits(make(names, widest_part)) else []

    parts = halve(list(body))
    # Without the values that were too large, the rest may well be one message.
    if too_large and fits(piece := make(list(body), {})):
        return [piece], too_large
    return [make(names, {"opcua.part": f"{i}/{len(parts)}"}) for i, names in enumerate(parts, start=1)], too_large
