"""One page of the list of tags. The search runs here, since a browser cannot be sent 200,000 rows each second."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from opcua2mqtt.model import NodeId, Tag
from opcua2mqtt.status import GroupStatus, Status
from opcua2mqtt.web.tag_rows import configured_address, tag_row
from opcua2mqtt.web.tag_slices import TagSlice, tag_slices

PAGE_SIZE = 50
MAX_OPENED = 5

_EXACT, _AT_THE_END, _WITHIN = _RANKS = range(3)


class Search(NamedTuple):
    """What the page asks for. An empty text, source or group stands for all."""

    text: str = ""
    source: str = ""
    group: str = ""
    problems_only: bool = False
    offset: int = 0
    opened: frozenset[str] = frozenset()  # the keys of the rows that are wanted in full


async def find_tags(status: Status, search: Search) -> dict[str, Any]:
    """The best matches come first, and equal ones in the order of the configuration."""
    pattern = _Pattern(search.text)
    by_rank: list[list[TagSlice]] = [[] for _ in _RANKS]
    sources = [source for source in status.sources.values() if search.source in ("", source.id)]
    for source in sources:
        for group in [group for group in source.groups.values() if search.group in ("", group.id)]:
            async for tags in tag_slices(source, group):
                for rank, matching in pattern.matches(tags.with_problems() if search.problems_only else tags):
                    by_rank[rank].append(matching)

    rows: list[dict[str, Any]] = []
    total = 0
    for tags in chain.from_iterable(by_rank):
        skip = max(0, search.offset - total)
        rows += [tag_row(tags, handle, search.opened) for handle in tags.handles[skip : skip + PAGE_SIZE - len(rows)]]
        total += len(tags.handles)
    return {"total": total, "offset": search.offset, "page_size": PAGE_SIZE, "rows": rows}


class _Pattern:
    """Matches a tag that has each word in its name, its node id or its configured address, in any letter case."""

    def __init__(self, text: str) -> None:
        self._text = text.strip().casefold()
        self._words = set(self._text.split())
        # We know a tag's namespace by URI only if it was configured so. For the others, the identifier must do.
        self._without_uri = re.sub(r"^nsu=[^;]*;(?=.)", "", self._text)
        self._words_without_uri = set(self._without_uri.split())

    def matches(self, tags: TagSlice) -> Iterator[tuple[int, TagSlice]]:
        """The tags of each rank."""
        if not self._text:
            yield _EXACT, tags
            return
        ranks = [self._rank(tags.group, tags.table.tags[handle]) for handle in tags.handles]
        for rank in _RANKS:
            handles = [handle for handle, its_rank in zip(tags.handles, ranks, strict=True) if its_rank == rank]
            yield rank, tags._replace(handles=handles)

    def _rank(self, group: GroupStatus, tag: Tag) -> int | None:
        lines = (
            f"\n{tag.name}\n{group.qualified(tag.name)}\n{tag.address}\n{configured_address(tag) or ''}\n".casefold()
        )
        target = tag.spec.target
        has_uri = isinstance(target, NodeId) and isinstance(target.namespace, str)
        for word in self._words if has_uri else self._words_without_uri:
            if word not in lines:
                return None
        if f"\n{self._text}\n" in lines:
            return _EXACT
        return _AT_THE_END if f"{self._without_uri}\n" in lines else _WITHIN
