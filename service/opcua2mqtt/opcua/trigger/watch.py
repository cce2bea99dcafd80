"""Stands between the subscription to a trigger and its group's sink.

- It never waits, since the session's one Publish loop calls it.
- A message is acknowledged once `commit` returns. By then each of its firings is on disk: as a gap, or in the
  checkpoint as one that still owes a record. The trigger's last value is there too, for an edge across a restart.
- The checkpoint's time never passes a firing that owes a record. So where the subscription cannot be resumed, the gap
  which is declared for that covers those firings.
"""

import math
from collections.abc import Callable, Iterator, Sequence

from opcua2mqtt.codes import overflowed
from opcua2mqtt.config import When
from opcua2mqtt.model import NOT_GOOD, Batch, Checkpoint, Gap, Instant, ItemRecord, TagTable, ticks_to_us
from opcua2mqtt.opcua.sink import Sink
from opcua2mqtt.opcua.subscription.monitored import Monitored
from opcua2mqtt.opcua.trigger.firings import Firing, Firings, Sample

_OVERFLOWED = "the trigger's queue on the server overflowed"
_TOO_MANY = "thousands of the trigger's values came at once"


class TriggerWatch:
    """The Sink of a trigger's Subscriber, for one connection. It gives the values to `firings`."""

    keyframe_due_at = math.inf
    wants_infos = False
    current = None

    def __init__(self, when: When, sink: Sink, monitored: Monitored, changed: Callable[[], None]) -> None:
        """`changed` is called when there may be a firing to read, or a record to store."""
        self.firings = Firings(when, sink.declare)
        self._sink = sink
        self._monitored = monitored
        self._changed = changed
        self._position = sink.checkpoint  # the subscription's own, which knows nothing of records
        if (stored := sink.checkpoint) and stored.trigger and stored.subscriptions_id == monitored.id:
            self.firings.restore(stored.trigger)

    @property
    def checkpoint(self) -> Checkpoint | None:
        return self._sink.checkpoint

    @property
    def items(self) -> ItemRecord:
        return self._sink.items

    @property
    def sampling_us(self) -> int:
        """The longest time from one look of the server at the trigger to the next."""
        return int(max((max(each.pace, each.sampling_interval) for each in self._monitored.terms), default=0) * 1e6)

    def note_items(self, items: ItemRecord) -> bool:
        return self._sink.note_items(items)

    def note_tags(self, tags: TagTable) -> None:
        """The trigger is none of the group's tags."""

    def reading_began(self) -> None:
        self._sink.reading_began()

    def reading_ended(self, seconds_ago: float = 0) -> None:
        self._sink.reading_ended(seconds_ago)

    def read_from(self, endpoint: str) -> None:
        self._sink.read_from(endpoint)

    async def commit(
        self, tags: TagTable, batches: Sequence[Batch], since: Instant, checkpoint: Checkpoint | None
    ) -> None:
        if checkpoint is None:  # a part of one message, for which there is no position to store a firing with
            self.declare(Gap.since(since, _TOO_MANY))
            return
        sampling_us = self.sampling_us
        for batch in batches:
            for position, sample in enumerate(_samples(batch, since, checkpoint.clock_offset_us or 0)):
                if overflowed(batch.statuses.get(position, 0)):
                    self.firings.lose_sight(Gap.since(since, _OVERFLOWED))
                self.firings.take(sample, sampling_us)
        self.note_checkpoint(checkpoint)
        self._changed()

    def declare(self, gap: Gap) -> None:
        self.firings.lose_sight(gap)
        self.save()

    def note_checkpoint(self, checkpoint: Checkpoint) -> None:
        self._position = checkpoint
        self.save()

    def note_progress(self, checkpoint: Checkpoint) -> None:
        """After each message or keep-alive."""
        self._position = checkpoint
        self.firings.note_complete(checkpoint.complete.earlier(checkpoint.lag_us))
        if self.firings.confirmed:
            self._changed()

    def save(self) -> None:
        if (checkpoint := self.checkpoint_with_record_of(None)) and checkpoint != self._sink.checkpoint:
            self._sink.note_checkpoint(checkpoint)

    def checkpoint_with_record_of(self, firing: Firing | None) -> Checkpoint | None:
        """The one to store in the same transaction as that firing's record."""
        position = self._position
        if position is None or position.subscriptions_id != self._monitored.id:
            return None
        return position._replace(
            complete=min(position.complete, self.firings.unstored_since(without=firing) or position.complete),
            trigger=self.firings.state(without=firing),
        )

    async def send_keyframes(self, current: Callable[[], Sequence[Batch]], tags: TagTable) -> None:
        """A record is never repeated."""

    def owe_keyframe(self) -> None:
        """The next record has every node."""

    def resume(self, tags: TagTable) -> None:
        """A trigger has no deadband to carry on."""


def _samples(batch: Batch, since: Instant, clock_offset_us: int) -> Iterator[Sample]:
    """The batch holds changes from `since` on. That stands in for a timestamp which is missing or cannot be right."""
    now = Instant.now()
    for position, value in enumerate(batch.values):
        source_us = ticks_to_us(batch.source_ticks[position])
        server_us = ticks_to_us(batch.server_ticks[position])
        sampled_us = (server_us or source_us or 0) + clock_offset_us
        sampled = max(now.earlier(now.wall_us - sampled_us), since) if sampled_us <= batch.received_us else since
        is_good = not batch.statuses.get(position, 0) & NOT_GOOD
        yield Sample(batch.handles[position], value, is_good, source_us or server_us or batch.received_us, sampled)
