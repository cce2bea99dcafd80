"""One group's transactions: its messages, together with its cursors and its checkpoint.

- The checkpoint is stored with the last of the messages that it covers, never before them.
- Cursors advance only if the transaction that holds their messages succeeds.
"""

from collections.abc import Mapping, Sequence

from opcua2mqtt.model import Batch, Checkpoint, EventBatch, Message
from opcua2mqtt.outbox import Offer
from opcua2mqtt.status import SourceStatus
from opcua2mqtt.stream import records
from opcua2mqtt.stream.destination import Destination
from opcua2mqtt.stream.gaps.reporting import Gaps
from opcua2mqtt.stream.group_streams import GroupStreams
from opcua2mqtt.stream.records import GroupRecord
from opcua2mqtt.stream.stream import Draft, StreamWriter


class GroupStore:
    """Has a group's messages admitted and numbered, and stores them with the group's record."""

    def __init__(
        self,
        key: str,
        record: GroupRecord,
        destination: Destination,
        group_streams: GroupStreams,
        gaps: Gaps,
        source_status: SourceStatus,
    ) -> None:
        self.checkpoint = record.checkpoint
        self.items = record.items
        self.is_committing = False  # whether the reader's messages are encoded, and wait for room
        self._key = key
        self._destination = destination
        self._group_streams = group_streams
        self._gaps = gaps
        self._source_status = source_status
        self._closed = False

    def close(self) -> None:
        """The record may be another writer's from now on."""
        self._closed = True

    async def store(
        self,
        waiting: Mapping[StreamWriter, Sequence[Message]],
        last: Batch | EventBatch,
        since_us: int,
        checkpoint: Checkpoint | None,
    ) -> None:
        """In one transaction, unless the outbox has room only for a part at a time."""
        while waiting:
            offers = [Offer(stream.cursor.queue, messages, last.origin) for stream, messages in waiting.items()]
            self.is_committing = True
            try:
                admissions = await self._destination.admit(offers)
            finally:
                self.is_committing = False
            if self._closed:
                return
            drafts = {}
            later = {}
            for stream, admission in zip(waiting, admissions, strict=True):
                drafts[stream] = stream.draft(admission, last, since_us)
                if admission.later:
                    later[stream] = admission.later
            if self.write(drafts, self.checkpoint if later else checkpoint or self.checkpoint):
                waiting = later

    def write(self, drafts: Mapping[StreamWriter, Draft], checkpoint: Checkpoint | None) -> bool:
        """Returns False, with nothing changed, if the disk refuses the messages."""
        streams = self._group_streams.streams
        cursors = [drafts[stream].cursor if stream in drafts else stream.cursor for stream in streams]
        record = records.dump(GroupRecord(cursors, checkpoint, self.items))
        entries = [draft.entry for draft in drafts.values() if draft.entry]
        told = [(stream, draft.told) for stream, draft in drafts.items() if draft.told]
        self._gaps.stored_lists.note_clock(checkpoint)
        for stream, gap in told:
            self._gaps.stored_lists.note_told(stream, gap)
        if entries and not self._destination.commit(entries, {self._key: record}):
            return False
        self.checkpoint = checkpoint
        for stream, draft in drafts.items():
            stream.cursor = draft.cursor
            if draft.entry:
                stream.status.messages += len(draft.entry.messages)
                self._source_status.messages += len(draft.entry.messages)
            for drop in draft.drops:
                self._gaps.report_drop(stream, drop)
        if told:
            self._gaps.stored_lists.show()
        if not entries:  # a drop holds even if the disk refuses its record, which then goes with a later commit
            self._destination.stage(self._key, record)
            self._destination.commit([], {})
        return True

    def stage(self) -> None:
        """The record goes with the next transaction."""
        if self._closed:
            return
        record = GroupRecord([stream.cursor for stream in self._group_streams.streams], self.checkpoint, self.items)
        self._destination.stage(self._key, records.dump(record))
