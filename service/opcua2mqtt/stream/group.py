"""One group's way from batches to the outbox.

When `commit` returns, each of its values is stored for each stream, or is counted and declared as dropped there.
"""

import math
import time
from collections.abc import Callable, Sequence

from opcua2mqtt.codes import overflowed
from opcua2mqtt.config import SPARKPLUG, Group, Source
from opcua2mqtt.formats import FORMATS, Encode
from opcua2mqtt.model import NOT_GOOD, TOO_LARGE, Batch, Checkpoint, EventBatch, Gap, Instant, ItemRecord, TagTable
from opcua2mqtt.outbox import Loss
from opcua2mqtt.status import GroupStatus, SourceStatus
from opcua2mqtt.stream.deadband import DeadbandFilter
from opcua2mqtt.stream.destination import Destination
from opcua2mqtt.stream.gaps import gap_list
from opcua2mqtt.stream.gaps.backfill import Backfill
from opcua2mqtt.stream.gaps.reporting import Gaps
from opcua2mqtt.stream.gaps.stored_lists import StoredGapLists
from opcua2mqtt.stream.group_store import GroupStore
from opcua2mqtt.stream.group_streams import GroupStreams
from opcua2mqtt.stream.presence import Presence
from opcua2mqtt.stream.records import GroupRecord
from opcua2mqtt.stream.retained.alarms import AlarmStreams
from opcua2mqtt.stream.retained.background_job import Spawn
from opcua2mqtt.stream.retained.context import GroupContext
from opcua2mqtt.stream.retained.current import CurrentState
from opcua2mqtt.stream.retained.snapshots import Snapshots
from opcua2mqtt.stream.retained.topics import RetainedTopics
from opcua2mqtt.stream.stream import StreamWriter

_VALUE_TOO_LARGE = "a value has more elements than the limit"
_OVERFLOWED = "a queue on the server has overflowed"


class GroupWriter:
    """Takes one group's batches from its reader, and stores them for each of the group's streams.

    The reader awaits one `commit` or `send_keyframes` at a time.
    """

    def __init__(
        self,
        key: str,
        record: GroupRecord,
        destination: Destination,
        new_queue: Callable[[], int],
        source_status: SourceStatus,
        status: GroupStatus,
        retained: RetainedTopics,
        spawn: Spawn,
    ) -> None:
        self.status = status
        self.keyframe_due_at = math.inf
        self.wants_infos = False  # whether a stream uses what the server says about the tags
        self.presence = Presence()
        self.tags: TagTable | None = None  # the table that is being read
        self._destination = destination
        self._source_status = source_status
        self._group_streams = GroupStreams(record.cursors, destination, new_queue, status)
        self._gaps = Gaps(source_status, status, StoredGapLists(gap_list.key_beside(key), destination, status))
        self._store = GroupStore(key, record, destination, self._group_streams, self._gaps, source_status)
        self.history = Backfill(self._gaps, destination, new_queue, source_status, status)
        self._attributes: dict[str, str] = {}
        self._endpoint: str | None = None  # of the server in use, in a redundant set
        self._keyframe_interval = math.inf
        self._filtered: TagTable | None = None
        self._deadbands = DeadbandFilter()
        context = GroupContext(
            destination,
            retained,
            self.presence,
            spawn,
            attributes=lambda: self._attributes,
            write=lambda stream, draft: self._store.write({stream: draft}, self.checkpoint),
            is_committing=lambda: self._store.is_committing,
        )
        self.snapshots = Snapshots(context)
        self.current = CurrentState(key, context, self.snapshots, self._was_read)
        self._alarm_streams = AlarmStreams(self.snapshots, self.presence, self._was_read)
        self.alarms = self._alarm_streams.alarms

    @property
    def streams(self) -> list[StreamWriter]:
        return self._group_streams.streams

    @property
    def checkpoint(self) -> Checkpoint | None:
        return self._store.checkpoint

    @property
    def items(self) -> ItemRecord:
        return self._store.items

    def configure(self, source: Source, group: Group) -> None:
        """At the start, and after each edit. It holds from the next message on."""
        self._attributes = {"opcua.endpoint": self._endpoint or source.config.endpoint, "opcua.source": source.id}
        if group.id:
            self._attributes["opcua.group"] = group.id
        interval = group.subscribe.keyframe_interval or math.inf
        if interval != self._keyframe_interval:
            self._keyframe_interval = interval
            self.keyframe_due_at = time.monotonic() + interval
        self.status.mode = group.mode
        self.wants_infos = any(FORMATS[stream.format].needs_infos(stream) for stream in group.streams)
        self._group_streams.configure(source, group)
        self.snapshots.configure(source.id, self.streams)
        self.current.configure(source, group, self.streams)
        self._alarm_streams.configure(self.streams)
        self.status.alarms = self.alarms if group.events else None
        self.history.configure(group, self.streams, self._attributes)
        self._gaps.stored_lists.note_clock(self.checkpoint)
        self._store.stage()

    def use_encoder(self, format_name: str, encode: Encode) -> None:
        """After each `configure`, for a format that has no encoder of its own."""
        for stream in (*self.streams, *self.history.writers):
            if stream.config.format == format_name:
                stream.encoder = encode

    def note_tags(self, tags: TagTable) -> None:
        """These are the group's tags, though they may have no value for a long time."""
        self.tags = tags

    def read_from(self, endpoint: str) -> None:
        """The values that follow come from this server of a redundant set."""
        self._endpoint = endpoint
        self._attributes["opcua.endpoint"] = endpoint

    async def stop(self) -> None:
        """After its reader has stopped: stores the messages that say so."""
        self.presence.stop()
        await self.current.finish()
        await self.snapshots.finish()

    def close(self) -> None:
        """What its streams have left in the outbox is still delivered.

        Its reader may take a moment to stop. By then the record may be another writer's, so nothing more is stored.
        """
        self.presence.stop()
        self._store.close()
        self.current.close()
        self.snapshots.close()
        self.history.close()
        self._group_streams.close()

    def reading_began(self) -> None:
        """The group is being read, for the first time or again."""
        self.presence.reading_began()

    def reading_ended(self, seconds_ago: float = 0) -> None:
        """The group is not being read, until `reading_began` or the next commit."""
        self.presence.reading_ended(seconds_ago)
        self.current.is_resumed = False

    def declare(self, gap: Gap) -> None:
        """Changes were not read. It goes on the next message of every stream."""
        self._deadbands.forget()
        self._gaps.declare(gap, self.streams)
        self._store.stage()

    def report_declared(self, gap: Gap) -> None:
        """For a gap that was put on the stored cursors before this group was started."""
        for stream in self.streams:
            stream.cursor.declare(gap)
        self._gaps.report(gap, self.streams)
        self._store.stage()

    def lost(self, loss: Loss) -> bool:
        """The outbox has given up messages that it had stored. Returns whether any were this group's."""
        self._gaps.stored_lists.note_lost(loss, self.tags)
        of_history = self.history.lost(loss)
        streams = [stream for stream in self.streams if loss.queue in (None, stream.cursor.queue)]
        if not streams:
            return of_history
        for stream in streams:
            self._gaps.declare_dropped(stream, loss.messages, loss.values)
            if loss.gap:
                self.snapshots.lost(stream)
                self.current.lost(stream)
        if loss.gap:
            self._gaps.declare(loss.gap, [stream for stream in streams if not stream.config.is_snapshot])
        self._store.stage()
        return True

    def note_items(self, items: ItemRecord) -> bool:
        """Stores it now. Returns whether the disk took it; if not, it goes with a later commit."""
        self._store.items = items
        self._store.stage()
        return self._destination.commit([], {})

    def note_checkpoint(self, checkpoint: Checkpoint) -> None:
        """For time that has passed with no change."""
        self._store.checkpoint = checkpoint
        self._gaps.stored_lists.note_clock(checkpoint)
        self._store.stage()
        self._destination.commit([], {})

    def resume(self, tags: TagTable) -> None:
        """The subscriptions behind these tags go on over a new connection."""
        self._filter_for(tags).resume(tags.bands)
        self.current.is_resumed = True

    def owe_keyframe(self) -> None:
        """Consumers may hold wrong values, though no change was missed."""
        for stream in self.streams:
            stream.cursor.owe_keyframe()
        self._store.stage()

    async def commit(
        self, tags: TagTable, batches: Sequence[Batch], since: Instant, checkpoint: Checkpoint | None
    ) -> None:
        """The batches, at least one, hold the changes from `since` on. Without a checkpoint, more of them follow."""
        self.presence.reading_began()
        self.tags = tags
        if tags.bands:
            self._filter_for(tags).forget_valueless(tags)
            batches = [self._filter_for(tags).filter(batch, tags.bands) for batch in batches]
        for batch in batches:
            self.history.note_live(tags, batch)
            tags.remember(batch)
            self._count_read(batch, since)
        self.current.note_values(tags, batches)
        await self._store_values(self.streams, tags, batches, since.wall_us, checkpoint)

    async def commit_events(self, batches: Sequence[EventBatch], since: Instant, checkpoint: Checkpoint | None) -> None:
        """As `commit`. The reader has put their conditions on `alarms`."""
        self.status.events += sum(not event.repeated for batch in batches for event in batch.events)
        waiting = {stream: stream.encode_events(batches, self._attributes) for stream in self.streams}
        await self._store.store(waiting, batches[-1], since.wall_us, checkpoint)

    @property
    def wants_refresh(self) -> bool:
        """Whether a stream that has lost events has room again. The server's repeats are its keyframe."""
        owed = (stream for stream in self.streams if stream.cursor.keyframe_owed and not stream.config.is_snapshot)
        return any(self._destination.has_room(stream.cursor.queue) for stream in owed)

    def refresh_asked(self) -> None:
        """A stream that loses one of the repeats is owed them anew."""
        for stream in self.streams:
            stream.cursor.begin_all_values()
            stream.cursor.end_all_values()

    async def send_keyframes(self, current: Callable[[], Sequence[Batch]], tags: TagTable) -> None:
        """To each stream that is owed one and has room again, and to all when `keyframe_due_at` has come."""
        overdue = time.monotonic() - self.keyframe_due_at
        if overdue >= 0:
            self.keyframe_due_at += self._keyframe_interval * (1 + overdue // self._keyframe_interval)
            streams = self.streams
        else:
            owed = (stream for stream in self.streams if stream.cursor.keyframe_owed)
            streams = [stream for stream in owed if self._destination.has_room(stream.cursor.queue)]
        if streams and (batches := [batch for batch in current() if batch]):
            for batch in batches:
                self._filter_for(tags).note_keyframe(batch)
            self.current.note_values(tags, batches)
            await self._store_values(streams, tags, batches, batches[-1].received_us, None)

    def _was_read(self) -> bool:
        return self.checkpoint is not None

    def _filter_for(self, tags: TagTable) -> DeadbandFilter:
        if tags is not self._filtered:  # its handles mean other tags
            self._filtered = tags
            self._deadbands = DeadbandFilter()
        return self._deadbands

    def _count_read(self, batch: Batch, since: Instant) -> None:
        self.status.values += len(batch)
        self._source_status.values += len(batch)
        if batch.statuses:
            self._source_status.bad_values += sum(1 for status in batch.statuses.values() if status & NOT_GOOD)
            # `opcua.overflow` says it too, but only a gap is filled, and Sparkplug has no attributes.
            streams = [each for each in self.streams if self.history.is_on or each.config.format == SPARKPLUG]
            if streams and any(map(overflowed, batch.statuses.values())):
                self._gaps.declare(Gap.since(since, _OVERFLOWED), streams)
        if batch.unsupported and (too_large := sum(word == TOO_LARGE for word in batch.unsupported.values())):
            for stream in self.streams:
                self._gaps.declare_dropped(stream, 1, too_large)
            self._gaps.declare(Gap.since(since, _VALUE_TOO_LARGE), self.streams)

    async def _store_values(
        self,
        streams: Sequence[StreamWriter],
        tags: TagTable,
        batches: Sequence[Batch],
        since_us: int,
        checkpoint: Checkpoint | None,
    ) -> None:
        last = batches[-1]
        waiting = {stream: stream.encode(batches, tags, self._attributes) for stream in streams}
        if last.origin != "live":
            for stream in streams:
                stream.cursor.begin_all_values()
        await self._store.store(waiting, last, since_us, checkpoint)
