"""One page of the tag table. The search runs here, since a browser cannot be sent 200,000 rows each second."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import orjson

from opcua2mqtt.codes import status_name
from opcua2mqtt.model import NOT_GOOD, now_us
from opcua2mqtt.status import SourceStatus, Status
from opcua2mqtt.tags import TagTable
from opcua2mqtt.web.reports import MAX_TEXT, age, cut

PAGE_SIZE = 50
SLICE = 1000  # tags looked at before the rest of the bridge gets its turn


class Search(NamedTuple):
    text: str = ""
    source: str = ""  # all, if empty
    problems_only: bool = False
    offset: int = 0


async def find_tags(status: Status, search: Search) -> dict[str, Any]:
    rows: list[dict[str, Any]] = []
    total = 0
    for source in [source for source in status.sources.values() if search.source in ("", source.id)]:
        table = source.tags  # a new session may replace it while we are away
        for start in range(0, len(table.tags), SLICE):
            found = _matches(source, table, range(start, min(start + SLICE, len(table.tags))), search)
            skip = max(0, search.offset - total)
            rows += [_row(source, table, handle) for handle in found[skip : skip + PAGE_SIZE - len(rows)]]
            total += len(found)
            await asyncio.sleep(0)
    return {"total": total, "offset": search.offset, "page_size": PAGE_SIZE, "rows": rows}


def _matches(source: SourceStatus, table: TagTable, handles: Sequence[int], search: Search) -> Sequence[int]:
    text = search.text.strip().casefold()
    if table.retired:
        handles = [handle for handle in handles if handle not in table.retired]
    if "=" in text:  # no name holds one, so this is part of a node id
        handles = [handle for handle in handles if text in _node_id(table, handle).casefold()]
    else:
        for word in set(text.split()):
            handles = [handle for handle in handles if word in table.names[handle].casefold()]
    if search.problems_only:
        handles = [handle for handle in handles if _has_problem(source, table, handle)]
    return handles


def _node_id(table: TagTable, handle: int) -> str:
    return str(table.tags[handle].node_id or "")


def _has_problem(source: SourceStatus, table: TagTable, handle: int) -> bool:
    reading = table.reading(handle)
    return bool(reading.status & NOT_GOOD or reading.unsupported or reading.tag.name in source.refused)


def _row(source: SourceStatus, table: TagTable, handle: int) -> dict[str, Any]:
    reading = table.reading(handle)
    refused = source.refused.get(reading.tag.name)
    has_value = bool(reading.received_us) and not refused
    if refused:
        level, quality = "bad", refused
    elif reading.status & NOT_GOOD:
        level, quality = "bad" if reading.status >> 31 else "uncertain", status_name(reading.status)
    elif reading.unsupported:
        level, quality = "uncertain", cut(f"Unsupported: {reading.unsupported}")
    else:
        level, quality = ("good", status_name(reading.status)) if has_value else ("none", "No value yet")
    return {
        "source": source.id,
        "name": cut(reading.tag.name),
        "node_id": cut(_node_id(table, handle)),
        "value": _preview(reading.value) if has_value else None,
        "quality": quality,
        "level": level,
        "age": age(reading.received_us, now_us()) if has_value else None,
        "stale": has_value and source.state != "streaming",
    }


def _preview(value: Any) -> str:
    """The start of the value's JSON. As text, because JavaScript would round a 64-bit integer."""
    text = ""
    for piece in _pieces(value):
        text += piece
        if len(text) > MAX_TEXT:
            break
    return cut(text)


def _pieces(value: Any) -> Iterator[str]:
    """Lazily, so that an array of millions costs no more than the part that is shown."""
    if isinstance(value, dict):
        yield "{"
        for position, (key, item) in enumerate(value.items()):
            yield ", " if position else ""
            yield from _pieces(key)
            yield ": "
            yield from _pieces(item)
        yield "}"
    elif isinstance(value, list | tuple):
        yield "["
        for position, item in enumerate(value):
            yield ", " if position else ""
            yield from _pieces(item)
        yield "]"
    else:
        yield orjson.dumps(value[:MAX_TEXT] if isinstance(value, str) else value).decode()
