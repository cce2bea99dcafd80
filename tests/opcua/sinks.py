import asyncio
import math

from opcua2mqtt.model import ItemRecord


class NoBackfill:
    """An opcua.sink.HistorySink that never wants anything."""

    async def next_fill(self):
        await asyncio.Event().wait()


class ListSink:
    """An opcua.sink.Sink that keeps what it is given."""

    keyframe_due_at = math.inf
    history = NoBackfill()
    wants_infos = False
    current = None
    reading = False

    def __init__(self):
        self.checkpoint = None
        self.items = ItemRecord()
        self.batches = []
        self.gaps = []
        self.gap_places = []  # for each gap, the number of batches before it
        self.keyframes = []
        self.keyframe_owed = False

    @property
    def values(self):
        return [value for batch in self.batches for value in batch.values]

    async def commit(self, tags, batches, since, checkpoint):
        for batch in batches:
            tags.remember(batch)
        self.batches += batches
        self.checkpoint = checkpoint or self.checkpoint

    async def send_keyframes(self, current, tags):
        if self.keyframe_owed:
            self.keyframe_owed = False
            self.keyframes += current()

    def reading_began(self):
        self.reading = True

    def reading_ended(self, seconds_ago=0):
        self.reading = False

    def declare(self, gap):
        self.gaps.append(gap)
        self.gap_places.append(len(self.batches))
        self.keyframe_owed |= gap.stale

    def read_from(self, endpoint):
        self.endpoint = endpoint

    def owe_keyframe(self):
        self.keyframe_owed = True

    def resume(self, tags):
        pass

    def note_checkpoint(self, checkpoint):
        self.checkpoint = checkpoint

    def note_items(self, items):
        self.items = items
        return True


class DictStore:
    """An opcua.sink.SourceStore in memory."""

    durable = True
    attempts = None
    session = None

    def load_attempts(self):
        return self.attempts

    def save_attempts(self, record):
        self.attempts = record

    def load_session(self):
        return self.session

    async def save_session(self, record):
        self.session = record
