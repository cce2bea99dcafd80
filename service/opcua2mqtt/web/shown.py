"""Texts, values and times in the form in which the page gets them."""

from collections.abc import Iterator
from typing import Any

import orjson

from opcua2mqtt.model import now_us

MAX_TEXT = 300


def age(moment_us: int | None) -> float | None:
    """In seconds, so that the browser's clock does not matter."""
    return round(max(0, now_us() - moment_us) / 1e6, 1) if moment_us else None


def cut(text: str, most: int = MAX_TEXT) -> str:
    """Leaves out the middle, since long names differ at the end."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2) :]}"


def value_text(value: Any, most: int) -> str:
    """About `most` characters of the value's JSON. As text, because JavaScript would round a 64-bit integer.

    It never ends within a number, which would then read as another.
    """
    pieces = []
    room = most
    for piece in _pieces(value, most):
        is_string = piece.startswith('"')
        if room <= 0 or (is_string and len(piece) > room):
            pieces.append(piece[: max(0, room)] + "…")
            break
        pieces.append(piece)
        room -= len(piece)
    return "".join(pieces)


def _pieces(value: Any, most: int) -> Iterator[str]:
    """Lazily, so that an array of millions costs no more than the part that is shown."""
    if isinstance(value, dict):
        yield "{"
        for position, (key, item) in enumerate(value.items()):
            yield ", " if position else ""
            yield from _pieces(key, most)
            yield ": "
            yield from _pieces(item, most)
        yield "}"
    elif isinstance(value, list | tuple):
        yield "["
        for position, item in enumerate(value):
            yield ", " if position else ""
            yield from _pieces(item, most)
        yield "]"
    else:
        yield orjson.dumps(value[:most] if isinstance(value, str) else value).decode()
