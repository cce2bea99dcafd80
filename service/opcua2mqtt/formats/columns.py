"""JSON for the formats that have a message for each value, made a column at a time.

A call of orjson for each message would cost more than decoding its value, and each result holds on to 4 KiB.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

import orjson

from opcua2mqtt.model import EPOCH_TICKS, MAX_TICKS, TagTable

T = TypeVar("T")

_TICKS_PER_MS = 10_000


class TagTexts(Generic[T]):
    """What all messages of a tag share. It is made when it is first needed, and kept until its table changes."""

    def __init__(self, make: Callable[[TagTable, int], T]) -> None:
        """`make` gets a table and a handle."""
        self._make = make
        self._tables: WeakKeyDictionary[TagTable, tuple[int, dict[int, T]]] = WeakKeyDictionary()

    def of(self, tags: TagTable, handles: Sequence[int]) -> list[T]:
        version, texts = self._tables.get(tags, (None, {}))
        if version != tags.version:
            texts = {}
            self._tables[tags] = tags.version, texts
        try:
            return list(map(texts.__getitem__, handles))
        except KeyError:
            texts.update({handle: self._make(tags, handle) for handle in handles if handle not in texts})
            return list(map(texts.__getitem__, handles))


def each_as_json(values: list[Any]) -> Iterable[bytes]:
    texts = orjson.dumps(values)[1:-1].split(b",")
    # There are more pieces than values if any value has a comma of its own.
    return texts if len(texts) == len(values) else map(orjson.dumps, values)


def milliseconds(column: Iterable[int]) -> list[int | None]:
    """Since 1970, or None where the ticks stand for no timestamp."""
    return [(ticks - EPOCH_TICKS) // _TICKS_PER_MS if 0 < ticks < MAX_TICKS else None for ticks in column]


def joined(*columns: bytes | Iterable[bytes]) -> list[bytes]:
    """One payload from each line of the columns. Plain bytes stand for a column that is the same throughout."""
    pieces = [repeat(column) if isinstance(column, bytes) else column for column in columns]
    return list(map(b"".join, zip(*pieces, strict=False)))
