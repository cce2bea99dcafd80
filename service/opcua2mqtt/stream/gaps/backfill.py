"""One group's side of filling gaps: what is to be read next, and where that goes.

Streams that want the same slice share one reading of it. One that has no room falls behind, and holds up no other.
"""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import structlog

from opcua2mqtt.config import Group, Stream
from opcua2mqtt.model import Batch, TagTable
from opcua2mqtt.model.fill import Fill, Findings
from opcua2mqtt.outbox import Loss
from opcua2mqtt.status import GroupStatus, SourceStatus, StreamStatus
from opcua2mqtt.stream.cursor import Cursor
from opcua2mqtt.stream.destination import Destination
from opcua2mqtt.stream.gaps.gap_list import ListedGap
from opcua2mqtt.stream.gaps.history import HistoryStream
from opcua2mqtt.stream.gaps.reporting import Gaps
from opcua2mqtt.stream.gaps.skews import Skews
from opcua2mqtt.stream.stream import StreamWriter

log = structlog.get_logger()

_LEFT_BEHIND_AFTER = 2.0  # seconds for which a stream without room keeps the others from their next slice
_SHORTEST_WAIT = 0.005
_LONGEST_WAIT = 1.0


class Backfill:
    """The history streams of one group, as the reader of the server's history sees them."""

    def __init__(
        self,
        gaps: Gaps,
        destination: Destination,
        new_queue: Callable[[], int],
        source_status: SourceStatus,
        status: GroupStatus,
    ) -> None:
        self._gaps = gaps
        self._stored_lists = gaps.stored_lists
        self._destination = destination
        self._new_queue = new_queue
        self._source_status = source_status
        self._status = status
        self._streams: dict[int, HistoryStream] = {}  # by the queue of the stream whose history it carries
        self._attributes: dict[str, str] = {}
        self._longest_us = 0
        self._skews = Skews()

    @property
    def is_on(self) -> bool:
        return bool(self._streams)

    @property
    def writers(self) -> list[StreamWriter]:
        return [stream.writer for stream in self._streams.values()]

    def configure(self, group: Group, live: Sequence[StreamWriter], attributes: dict[str, str]) -> None:
        """`attributes` say where the values are from."""
        self._attributes = attributes
        self._longest_us = int((group.subscribe.backfill or 0) * 1e6)
        configs = {each.cursor.queue: config for each in live if (config := group.history_of(each.config))}
        self._stored_lists.configure(live, set(configs))
        for queue in self._streams.keys() - configs.keys():
            self._destination.detach(self._streams.pop(queue).writer.cursor.queue)
        for queue, config in configs.items():
            if queue not in self._streams:
                self._streams[queue] = self._open(queue, config)
            self._streams[queue].writer.configure(config)
        self._status.history = [stream.writer.status for stream in self._streams.values()]
        self._stored_lists.stage()
        self._stored_lists.show()

    def _open(self, queue: int, config: Stream) -> HistoryStream:
        listed = self._stored_lists.lists[queue]
        listed.cursor = listed.cursor or Cursor(self._new_queue(), config.broker)
        status = StreamStatus(config.broker, config.format, config.topic)
        self._destination.attach_history(listed.cursor.queue, config.broker, status)
        writer = StreamWriter(config, listed.cursor, status)
        return HistoryStream(writer, listed, self._gaps, self._destination)

    def close(self) -> None:
        self._stored_lists.close()
        while self._streams:
            self._destination.detach(self._streams.popitem()[1].writer.cursor.queue)

    def lost(self, loss: Loss) -> bool:
        """Returns whether any were history of this group. That is told on its stream, and is not read again."""
        writers = [each.writer for each in self._streams.values() if loss.queue in (None, each.writer.cursor.queue)]
        for writer in writers:
            self._gaps.declare_dropped(writer, loss.messages, loss.values)
            if loss.gap:
                writer.cursor.declare(loss.gap._replace(stale=False))
            self._stored_lists.stage()
        return bool(writers)

    def note_live(self, tags: TagTable, batch: Batch) -> None:
        """Before the table remembers the batch."""
        if self._streams:
            self._skews.note(tags, batch)

    def skews_since(self, from_us: int) -> list[tuple[str, int]]:
        """The names of tags that are stamped by another clock than the server's, each with how far that is ahead."""
        return self._skews.since(from_us)

    async def next_fill(self) -> Fill:
        """Stores what was taken, and waits until some stream wants more."""
        while True:
            self._stored_lists.added.clear()
            started = time.monotonic()
            busy = [stream for stream in self._streams.values() if stream.is_busy]
            if sum(map(self._store_some, busy)):
                await asyncio.sleep(time.monotonic() - started)  # at least half of the time is left to live values
                continue
            fills = [gap.fill(self._longest_us) for _, gap in self._ready()]
            if fills and all(started - stream.taken_at >= _LEFT_BEHIND_AFTER for stream in busy):
                return min(fills, key=lambda fill: (fill.to_us, fill.done_us))
            # Room is looked for ever less often while none comes.
            waits = [min(started - stream.moved_at + _SHORTEST_WAIT, _LONGEST_WAIT) for stream in busy]
            with suppress(TimeoutError):
                async with asyncio.timeout(min(waits, default=None)):
                    await self._stored_lists.added.wait()

    def take(self, fill: Fill, tags: TagTable, findings: Findings) -> None:
        """What was read for this fill. It is stored by `next_fill`."""
        if fill.clock_offset_us is None and fill.done_us > fill.from_us:  # it begins later than the gap does
            findings = findings._replace(unfilled=tags.current_names())
        self._source_status.history_values += sum(len(part.batch) for part in findings.parts)
        for stream, gap in self._ready():
            if gap.done_us is not None and gap.fill(self._longest_us) == fill:
                stream.take(gap, tags, findings, self._attributes)

    def _ready(self) -> Iterator[tuple[HistoryStream, ListedGap]]:
        for stream in self._streams.values():
            if not stream.is_busy and (waiting := stream.listed.waiting):
                yield stream, waiting[0]

    def _store_some(self, stream: HistoryStream) -> bool:
        """Returns whether it got any further."""
        gap = stream.listed.waiting[0]
        messages = stream.store_some()
        if messages is None:
            return False
        stream.writer.status.messages += messages
        self._source_status.messages += messages
        if gap.state != "filling":
            stream.listed.trim()
            self._log_end(stream, gap)
        self._stored_lists.show()
        return True

    def _log_end(self, stream: HistoryStream, gap: ListedGap) -> None:
        group = {"group": self._status.id} if self._status.id else {}
        log.info(
            "backfill.done",
            source=self._source_status.id,
            **group,
            topic=stream.writer.config.topic,
            from_us=gap.from_us,
            to_us=gap.to_us,
            unfilled=gap.unfilled_count,
        )
