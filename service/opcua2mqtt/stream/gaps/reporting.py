"""The one owner of gaps and drops. Whatever has missed changes says so here, and nowhere else."""

import math
import time
from collections.abc import Iterable

import structlog

from opcua2mqtt.model import Gap
from opcua2mqtt.status import GroupStatus, SourceStatus
from opcua2mqtt.stream.gaps.stored_lists import StoredGapLists
from opcua2mqtt.stream.stream import MESSAGE_TOO_LARGE, Drop, StreamWriter

log = structlog.get_logger()

_LOG_AGAIN = 60.0  # seconds; a cause that lasts declares a gap with every message


class Gaps:
    """Puts one group's gaps and drops on its streams, with the keyframe that they owe. Counts, logs and lists them."""

    def __init__(self, source: SourceStatus, group: GroupStatus, stored_lists: StoredGapLists) -> None:
        self.stored_lists = stored_lists
        self._source = source
        self._group = group
        self._logged_cause = ""
        self._logged_at = -math.inf
        self._logged_too_large = False

    def declare(self, gap: Gap, streams: Iterable[StreamWriter]) -> None:
        """On all of the group's streams for what was not read, and on one for what only that one has dropped."""
        is_new = {stream: stream.cursor.declare(gap) for stream in streams}
        newly_hit = [stream for stream in is_new if is_new[stream]]
        # A snapshot drops its gap untold, so only a numbered stream can show that this is more of the same.
        numbered = [stream for stream in is_new if not stream.config.is_snapshot]
        if any(is_new[stream] for stream in numbered or newly_hit):
            self.report(gap, newly_hit)

    def declare_dropped(self, stream: StreamWriter, messages: int, values: int) -> None:
        stream.cursor.dropped += messages
        self._count_dropped(stream, messages, values)

    def report(self, gap: Gap, streams: Iterable[StreamWriter]) -> None:
        """Counts and logs a gap that is already on these streams' cursors."""
        for stream in streams:
            stream.status.gaps += 1
        self.stored_lists.note_declared(gap)
        self._group.gaps += 1
        self._source.gaps += 1
        if gap.cause != self._logged_cause or time.monotonic() - self._logged_at >= _LOG_AGAIN:
            self._logged_cause = gap.cause
            self._logged_at = time.monotonic()
            group = {"group": self._group.id} if self._group.id else {}
            log.warning("source.gap", source=self._source.id, **group, from_us=gap.from_us, reason=gap.cause)

    def report_drop(self, stream: StreamWriter, drop: Drop) -> None:
        """Counts and logs a drop that is already on the stream's cursor."""
        self._count_dropped(stream, len(drop.messages), sum(message.values for message in drop.messages))
        if drop.is_new_gap:
            self.report(drop.gap, [stream])
        if drop.gap.cause == MESSAGE_TOO_LARGE and not self._logged_too_large:
            self._logged_too_large = True
            size = max(len(message.payload) for message in drop.messages)
            log.error("message.too_large", source=self._source.id, bytes=size, effect="dropped; raise buffer.max_size")

    def _count_dropped(self, stream: StreamWriter, messages: int, values: int) -> None:
        stream.status.dropped_messages += messages
        self._source.dropped_messages += messages
        self._source.dropped_values += values
