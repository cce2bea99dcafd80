"""The writers of all groups, and what a start has to declare before any of them runs."""

import asyncio
import itertools
from collections.abc import Container, Sequence

import orjson
import structlog

from opcua2mqtt.config import Group, ShardConfig, Source
from opcua2mqtt.config.broker_topics import BrokerTopics
from opcua2mqtt.config.brokers import broker_key
from opcua2mqtt.config.publish import SNAPSHOT_FORMATS
from opcua2mqtt.model import Gap, Instant
from opcua2mqtt.outbox import CORRUPT, Loss
from opcua2mqtt.status import GroupStatus, SourceStatus
from opcua2mqtt.stream import records
from opcua2mqtt.stream.cursor import Cursor
from opcua2mqtt.stream.destination import Destination
from opcua2mqtt.stream.gaps import gap_list
from opcua2mqtt.stream.group import GroupWriter
from opcua2mqtt.stream.records import GROUP_PREFIX, GroupRecord, group_key
from opcua2mqtt.stream.retained.background_job import Spawn
from opcua2mqtt.stream.retained.current import BROWSED_PREFIX
from opcua2mqtt.stream.retained.saved_values import SAVED_PREFIX
from opcua2mqtt.stream.retained.topics import RetainedTopics

log = structlog.get_logger()

_SHARD_KEY = "shard"
_MOVED = "the source may have been read by another shard until now"


class Writers:
    """Opens a GroupWriter for each running group, and keeps the records of the groups that are not running."""

    def __init__(
        self,
        destination: Destination,
        sources: Sequence[Source],
        shard: ShardConfig,
        *,
        spawn: Spawn = asyncio.create_task,
        of_other_shards: Container[str] = (),
        brokers: BrokerTopics | None = None,
    ) -> None:
        """`sources` are those that this process starts with, and `of_other_shards` the ids of the rest."""
        self._spawn = spawn
        self._retained = RetainedTopics(destination, spawn, of_other_shards, brokers or BrokerTopics())
        self._destination = destination
        self._open: dict[str, GroupWriter] = {}
        self._unreported: dict[str, Gap] = {}  # by key: declared for a group that has not been opened since
        self._connected_brokers: set[str] = set()  # those that this process has reached at least once
        stored = self._closed_records()
        used_queues = [cursor.queue for record in stored.values() for cursor in record.cursors]
        used_queues += gap_list.history_queues(destination.records)
        self._queues = itertools.count(
            max(destination.highest_queue, self._retained.highest_queue, *used_queues, 0) + 1
        )
        if destination.interruption:
            self._start_anew(stored, destination.interruption)
        if cause := destination.interruption or self._may_have_moved(shard):
            for source in sources:
                for group in source.groups:
                    self._declare_unknown_past(source, group, cause)
        destination.stage(_SHARD_KEY, orjson.dumps([shard.count, shard.index]))
        destination.begin(self._lost)

    def open(self, source: Source, group: Group, source_status: SourceStatus, status: GroupStatus) -> GroupWriter:
        key = group_key(source.id, group.id)
        stored = self._destination.records.get(key)
        record = records.load(stored) if stored else GroupRecord()
        writer = GroupWriter(
            key, record, self._destination, self._queues.__next__, source_status, status, self._retained, self._spawn
        )
        writer.configure(source, group)
        if gap := self._unreported.pop(key, None):
            writer.report_declared(gap)
        self._open[key] = writer
        return writer

    def close(self, source_id: str, group_id: str) -> None:
        self._open.pop(group_key(source_id, group_id)).close()

    def clear_unused_topics(self) -> None:
        """Once every group of the configuration is open."""
        streams = (stream for writer in self._open.values() for stream in writer.streams)
        self._retained.keep_only({stream.cursor.queue for stream in streams if stream.config.owns_topics})
        for prefix in (BROWSED_PREFIX, SAVED_PREFIX):
            self._forget(prefix, but=self._open)

    def warn_of_removed_brokers(self, configured: Container[str]) -> None:
        for name, count in self._retained.count_by_broker().items():
            if name not in configured:
                effect = "they stay on that broker until it is configured again"
                log.warning("retained.unknown_broker", broker=broker_key(name), topics=count, effect=effect)

    def stop(self) -> None:
        """Once every group is closed."""
        self._retained.close()

    def broker_connected(self, broker: str) -> None:
        self._retained.broker_reached(broker)
        if broker in self._connected_brokers:
            for writer in self._open.values():
                writer.presence.broker_came_back(broker)
        self._connected_brokers.add(broker)

    def _forget(self, prefix: str, *, but: Container[str] = ()) -> None:
        """Empties the records of one kind, except those of the groups with these keys."""
        for key, value in list(self._destination.records.items()):
            if value and key.startswith(prefix) and key.removeprefix(prefix) not in but:
                self._destination.stage(key, b"")

    def _closed_records(self) -> dict[str, GroupRecord]:
        return {
            key: records.load(value)
            for key, value in self._destination.records.items()
            if key.startswith(GROUP_PREFIX) and key not in self._open
        }

    def _start_anew(self, stored: dict[str, GroupRecord], cause: str) -> None:
        if cause != CORRUPT:
            log.warning("outbox.unclean", reason=cause, effect="new streams start with a gap")
        self._forget(SAVED_PREFIX)  # newer values may have been published
        for key, value in gap_list.started_anew(self._destination.records).items():
            self._destination.stage(key, value)
        for key, record in stored.items():
            numbered = [cursor for cursor in record.cursors if cursor.format not in SNAPSHOT_FORMATS]
            since_us = min((cursor.since_us for cursor in numbered), default=0)
            gap = Gap.since(Instant.at(since_us), cause, stale=True)
            for cursor in record.cursors:
                cursor.start_anew()
            # A change of the items may be among what is forgotten, and a wrong handle misnames a value.
            record.items = record.items._replace(confirmed_id=None)
            self._declare(key, record, gap)

    def _may_have_moved(self, shard: ShardConfig) -> str | None:
        """A shard's first start cannot tell a new plant from sources that it takes over."""
        stored = self._destination.records.get(_SHARD_KEY)
        before = orjson.loads(stored) if stored else [1, 0]
        return _MOVED if self._destination.durable and before != [shard.count, shard.index] else None

    def _declare_unknown_past(self, source: Source, group: Group, cause: str) -> None:
        key = group_key(source.id, group.id)
        if key not in self._destination.records:
            cursors = [Cursor(next(self._queues), each.broker, each.format, each.topic) for each in group.streams]
            self._declare(key, GroupRecord(cursors), Gap.of_unknown_start(cause, stale=cause != _MOVED))

    def _declare(self, key: str, record: GroupRecord, gap: Gap, queue: int | None = None) -> None:
        for cursor in record.cursors:
            if queue in (None, cursor.queue):
                cursor.declare(gap)
        if queue is None:  # one stream's gap is not to spread to the others when the group is opened
            self._unreported[key] = gap
        self._destination.stage(key, records.dump(record))

    def _lost(self, loss: Loss) -> None:
        if loss.gap:
            self._retained.lost(loss.queue)
        for writer in self._open.values():
            if writer.lost(loss) and loss.queue is not None:
                return
        for key, record in self._closed_records().items():
            cursors = [cursor for cursor in record.cursors if loss.queue in (None, cursor.queue)]
            for cursor in cursors:
                cursor.dropped += loss.messages
            if cursors and loss.gap:
                self._declare(key, record, loss.gap, loss.queue)
