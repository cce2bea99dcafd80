"""One stream's history, which is a stream of its own.

- A gap's progress is stored in the same transaction as the messages that advance it.
- It takes only spare room, and holds one slice while there is none.
- Nothing that happens to it is listed as a gap, so it never gives itself more to fill.
"""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from opcua2mqtt.model import Batch, Message, TagTable, now_us
from opcua2mqtt.model.fill import Findings, Part
from opcua2mqtt.outbox import Admission
from opcua2mqtt.stream.deadband import DeadbandFilter
from opcua2mqtt.stream.destination import Destination
from opcua2mqtt.stream.gaps import gap_list
from opcua2mqtt.stream.gaps.gap_list import GapList, ListedGap
from opcua2mqtt.stream.gaps.reporting import Gaps
from opcua2mqtt.stream.stream import StreamWriter

_STEP = 2000  # values that are formatted at a time, while live values wait


class HistoryStream:
    """Stores the slices of one stream's gaps, a step at a time."""

    def __init__(self, writer: StreamWriter, listed: GapList, gaps: Gaps, destination: Destination) -> None:
        self.writer = writer
        self.listed = listed
        self.taken_at = 0.0  # when it took its slice
        self.moved_at = 0.0  # when it last took or stored something
        self._stored_lists = gaps.stored_lists
        self._gaps = gaps
        self._destination = destination
        self._gap: ListedGap | None = None
        self._tags = TagTable()
        self._of_group: dict[str, str] = {}
        self._deadbands = DeadbandFilter()
        self._clock_offset_us = 0
        self._late_us = 0
        self._parts: deque[Part] = deque()
        self._step: list[Part] = []  # those that are formatted
        self._messages: Sequence[Message] = ()  # what is left of them

    @property
    def is_busy(self) -> bool:
        return bool(self._parts or self._step)

    def take(self, gap: ListedGap, tags: TagTable, findings: Findings, of_group: dict[str, str]) -> None:
        """`of_group` says where the values are from. The slice may still wait when another server is in use."""
        self._of_group = dict(of_group)
        if gap is not self._gap or tags is not self._tags:
            self._deadbands = DeadbandFilter()
        self._gap = gap
        self._tags = tags
        self._clock_offset_us = findings.clock_offset_us
        self._late_us = findings.late_us
        self._parts = deque(findings.parts)
        self.taken_at = time.monotonic()
        self.moved_at = self.taken_at
        gap.note_unfilled(findings.unfilled)

    def store_some(self) -> int | None:
        """Returns the number of messages that it has stored, or None if it must wait for room."""
        gap = self._gap
        assert gap is not None
        if not self._step:
            self._format_step(gap)
        admission = self._destination.admit_history(self.writer.cursor.queue, self._messages)
        if admission.too_large:
            self._give_up(gap, admission.too_large)
        self._messages = [*admission.admitted, *admission.later]
        if admission.later and not admission.admitted:
            return None
        if not self._commit(gap, Admission(admission.admitted, admission.later)):
            return None
        self._messages = admission.later
        if not admission.later:
            self._step = []
        self.moved_at = time.monotonic()
        return len(admission.admitted)

    def _format_step(self, gap: ListedGap) -> None:
        values = 0
        while self._parts and values < _STEP:
            part = self._parts.popleft()
            values += len(part.batch)
            batch = replace(part.batch, origin="history", backfill=gap.span, received_us=now_us())
            self._step.append(part._replace(batch=self._filtered(batch)))
        self._messages = self.writer.encode([part.batch for part in self._step], self._tags, self._of_group)

    def _filtered(self, batch: Batch) -> Batch:
        """No server applies a subscription's filter to its history."""
        bands = self._tags.bands
        ours = {handle: bands[handle]._replace(on_server=False) for handle in bands.keys() & batch.handles}
        return self._deadbands.filter(batch, ours) if ours else batch

    def _give_up(self, gap: ListedGap, messages: Sequence[Message]) -> None:
        self._gaps.declare_dropped(self.writer, len(messages), sum(message.values for message in messages))
        names = {message.tag_name for message in messages if message.tag_name}
        gap.note_unfilled(names or {self._tags.names[handle] for part in self._step for handle in part.batch.handles})

    def _commit(self, gap: ListedGap, admission: Admission) -> bool:
        """Returns False, with nothing changed, if the disk refuses it."""
        last = self._step[-1]
        draft = self.writer.draft(admission, last.batch, gap.from_us)
        progress = gap.progress
        self.listed.cursor = draft.cursor
        if not admission.later:
            is_last = not self._parts and last.done_us >= gap.to_us + self._late_us
            gap.advance(last.done_us, self._clock_offset_us, is_last=is_last)
        record = {self._stored_lists.key: gap_list.dump(self._stored_lists.lists)}
        if not self._destination.commit([draft.entry] if draft.entry else [], record):
            self.listed.cursor = self.writer.cursor
            gap.state, gap.done_us, gap.clock_offset_us = progress
            return False
        self.writer.cursor = draft.cursor
        return True
