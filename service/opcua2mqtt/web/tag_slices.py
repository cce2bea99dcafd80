"""Goes through a group's tags a slice at a time, since there may be 200,000 and the bridge has other work."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from opcua2mqtt.model import NOT_GOOD, TagTable
from opcua2mqtt.status import GroupStatus, SourceStatus

SLICE = 1000  # tags looked at before the rest of the bridge gets its turn


class TagSlice(NamedTuple):
    """Some tags of one group."""

    source: SourceStatus
    group: GroupStatus
    table: TagTable  # which the handles are of; a new session may have given the group another
    handles: Sequence[int]

    def with_problems(self) -> "TagSlice":
        """Those that are refused, not Good or unsupported. While their group is not read, that is all of them."""
        if not self.source.is_streaming(self.group):
            return self
        last = self.table.keyframe(self.handles)
        flagged = {last.handles[position] for position in last.unsupported}
        flagged.update(last.handles[position] for position, status in last.statuses.items() if status & NOT_GOOD)
        tags = self.table.tags
        refused = self.group.refused
        handles = [each for each in self.handles if each in flagged or tags[each].status or tags[each].name in refused]
        return self._replace(handles=handles)


async def tag_slices(source: SourceStatus, group: GroupStatus) -> AsyncIterator[TagSlice]:
    table = group.tags
    every = range(len(table.tags))
    for start in every[::SLICE]:
        handles: Sequence[int] = every[start : start + SLICE]
        if table.retired:
            handles = [handle for handle in handles if handle not in table.retired]
        yield TagSlice(source, group, table, handles)
        await asyncio.sleep(0)
