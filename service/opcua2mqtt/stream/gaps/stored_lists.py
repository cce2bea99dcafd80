"""Keeps a group's lists of gaps in the outbox and in the status."""

import asyncio
import math
import time
from collections.abc import Sequence

from opcua2mqtt.model import Checkpoint, Gap, TagTable, now_us
from opcua2mqtt.outbox import Loss
from opcua2mqtt.status import GapState, GroupStatus
from opcua2mqtt.stream.destination import Destination
from opcua2mqtt.stream.gaps import gap_list
from opcua2mqtt.stream.gaps.gap_list import GapList, ListedGap
from opcua2mqtt.stream.stream import StreamWriter, filled_span

_ANNOUNCE_AGAIN = 0.5  # seconds; a cause that lasts adds a gap with every message


class StoredGapLists:
    """The list of gaps of each of one group's streams."""

    def __init__(self, key: str, destination: Destination, status: GroupStatus) -> None:
        stored = destination.records.get(key)
        self.key = key
        self.lists = gap_list.load(stored) if stored else {}  # by the queue of each stream
        self.added = asyncio.Event()
        self._destination = destination
        self._status = status
        self._streams: Sequence[StreamWriter] = ()
        self._filled: set[int] = set()
        self._announced_at = -math.inf
        self._announcement: asyncio.TimerHandle | None = None
        self._closed = False

    def configure(self, streams: Sequence[StreamWriter], filled: set[int]) -> None:
        """`filled` has the queues of the streams whose gaps are to be filled."""
        self._streams = streams
        self._filled = filled
        self.lists = {stream.cursor.queue: self.lists.get(stream.cursor.queue) or GapList() for stream in streams}
        for queue in self.lists.keys() - filled:
            self.lists[queue].stop_filling()

    def close(self) -> None:
        self._closed = True
        if self._announcement:
            self._announcement.cancel()

    def note_clock(self, checkpoint: Checkpoint | None) -> None:
        """Before any gap that ends at this checkpoint is told."""
        if self._filled and checkpoint and checkpoint.clock_offset_us is not None:
            changes = [self.lists[queue].clock.note(checkpoint.clock_offset_us, now_us()) for queue in self._filled]
            if any(changes):
                self.stage()

    def note_lost(self, loss: Loss, tags: TagTable | None) -> None:
        """If it is history, its gap is not filled after all. The outbox may hold some after backfill was turned off."""
        span = (loss.gap.from_us, loss.gap.to_us) if loss.gap else loss.message and filled_span(loss.message)
        for each in self.lists.values():
            if span and each.cursor and loss.queue in (None, each.cursor.queue):
                each.note_lost(span, loss.names or (tags.current_names() if tags else ()))
                self.stage()
                self.show()

    def note_declared(self, gap: Gap) -> None:
        """A snapshot tells no gap, so a group that has nothing else lists it as it is declared."""
        if self._streams and all(stream.config.is_snapshot for stream in self._streams):
            self.note_told(self._streams[0], gap)
        self.show()

    def note_told(self, stream: StreamWriter, gap: Gap) -> None:
        """Just before the commit of the message that tells it."""
        queue = stream.cursor.queue
        state: GapState = "filling" if queue in self._filled else "declared"
        if queue in self.lists and self.lists[queue].add(gap, state):
            self.stage()
            self.added.set()

    def stage(self) -> None:
        """A group that has had no gap and fills none needs no record."""
        is_needed = self.key in self._destination.records or any(each != GapList() for each in self.lists.values())
        if is_needed and not self._closed:
            self._destination.stage(self.key, gap_list.dump(self.lists))

    def show(self) -> None:
        """With the gaps that still wait for a message to tell them, whose end is not known yet."""
        gaps = [gap for each in self.lists.values() for gap in each.gaps]
        listed = {gap.span for gap in gaps}
        for cursor in (stream.cursor for stream in self._streams if not stream.config.is_snapshot):
            if cursor.gap and cursor.gap not in listed:
                gaps.append(ListedGap(*cursor.gap, cursor.gap_cause))
        status = self._status
        status.unfilled_us = max((each.unfilled_us for each in self.lists.values()), default=0)
        shown = gap_list.as_shown(status.id, gaps)
        if shown != status.last_gaps:
            status.last_gaps = shown
            self._announce_soon()

    def _announce_soon(self) -> None:
        wait = self._announced_at + _ANNOUNCE_AGAIN - time.monotonic()
        if self._announcement or self._closed:
            return
        if wait > 0:
            self._announcement = asyncio.get_running_loop().call_later(wait, self._announce)
        else:
            self._announce()

    def _announce(self) -> None:
        self._announcement = None
        self._announced_at = time.monotonic()
        self._status.changed()
