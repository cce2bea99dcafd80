"""What a retained stream of `format: tag` or `format: state` sends beside the changes themselves.

- A repeat is encoded from the latest value, and is stored only if that is still the latest. So it never comes after a
  newer one.
- The outbox holds at most one round of the repeats that are for a broker's return, however often the broker returns.
"""

import asyncio
import time
from collections.abc import Collection, Iterable
from itertools import islice

from opcua2mqtt.codes import StatusCodes, status_name
from opcua2mqtt.formats import state
from opcua2mqtt.formats.attributes import BAD_STATUS, UNSUPPORTED
from opcua2mqtt.formats.tag import TagEncoder
from opcua2mqtt.formats.topics import fill_topic
from opcua2mqtt.model import NOT_GOOD, Message, now_us
from opcua2mqtt.outbox import Entry, Offer
from opcua2mqtt.stream.retained.background_job import BackgroundJob
from opcua2mqtt.stream.retained.context import STOP_TIMEOUT, GroupContext
from opcua2mqtt.stream.retained.latest_values import LatestValues, Value
from opcua2mqtt.stream.retained.snapshots import Snapshot, Snapshots
from opcua2mqtt.stream.stream import Draft, StreamWriter

_AT_A_TIME = 2000
_FIRST_VALUES = 5.0  # seconds for which a state waits until every tag has a value


class TagRepeats:
    """Repeats single tags on one stream of `format: tag`."""

    def __init__(self, stream: StreamWriter, latest: LatestValues, context: GroupContext) -> None:
        self._stream = stream
        self._latest = latest
        self._context = context
        self._job = BackgroundJob(context.spawn, self._store_owed)
        self._owed: dict[str, None] = {}  # names, in order
        self._owes_all = False
        self._round_ends_at = 0  # the id of the last repeat in the outbox

    def values_came(self, names: Collection[str], *, is_repeat: bool) -> None:
        """Their messages go with the reader's commit, or with a keyframe that this stream may not be part of."""
        if self._owed and not is_repeat:
            for name in names:
                self._owed.pop(name, None)

    def repeat(self, names: Iterable[str]) -> None:
        self._owed.update(dict.fromkeys(names))
        if self._owed:
            self._job.request()

    def send_all_again(self) -> None:
        self._owes_all = True
        self._job.request()

    async def finish(self) -> None:
        self._owes_all = False
        await self._job.finish(STOP_TIMEOUT)

    def close(self) -> None:
        self._job.cancel()

    async def _store_owed(self) -> bool:
        destination = self._context.destination
        queue = self._stream.cursor.queue
        if self._owes_all and destination.has_sent(queue, self._round_ends_at):
            self._owes_all = False
            self._owed.update(dict.fromkeys(self._latest.names))
        if self._owed and destination.has_room(queue) and await self._store(list(islice(self._owed, _AT_A_TIME))):
            self._job.request()
            await asyncio.sleep(0)  # the readers get their turn between two parts
        return not (self._owed or self._owes_all)

    async def _store(self, names: list[str]) -> bool:
        """Returns whether that got any further."""
        stream = self._stream
        config = stream.config
        context = self._context
        with_quality = "quality" in config.fields
        attributes = context.attributes() | {"opcua.keyframe": "true"}
        values = {name: value for name in names if (value := self._latest.value(name, with_quality=with_quality))}
        for name in set(names).difference(values):
            del self._owed[name]
        messages = [self._message(name, value, attributes) for name, value in values.items()]
        [admission] = await context.destination.admit([Offer(stream.cursor.queue, messages, "keyframe")])
        if context.is_committing() or config != stream.config:
            return False
        still_true = {
            name
            for name, value in values.items()
            if name in self._owed and value == self._latest.value(name, with_quality=with_quality)
        }
        admitted = [message for message in admission.admitted if message.tag_name in still_true]
        settled = [message.tag_name for message in (*admitted, *admission.too_large)]
        cursor = stream.cursor.copy()
        if with_quality and context.presence.state in ("away", "stopped") and self._owed.keys() <= set(settled):
            cursor.retains_current = False
        numbered = cursor.number_repeats(admitted)
        embed = config.attributes == "payload"
        entry = Entry(cursor.queue, config.qos, True, embed, now_us(), now_us(), numbered) if numbered else None
        if not context.write(stream, Draft(cursor, entry, [])):
            return False
        for name in filter(None, settled):
            self._owed.pop(name, None)
        if entry:
            self._round_ends_at = context.destination.newest_id(cursor.queue)
        return bool(settled) or not messages

    def _message(self, name: str, value: Value, attributes: dict[str, str]) -> Message:
        config = self._stream.config
        encoder = TagEncoder(config.fields, *self._latest.description(name))
        flags = {}
        if value.status & NOT_GOOD:
            flags[BAD_STATUS] = f"{name}={status_name(value.status)}"
        if value.unsupported:
            flags[UNSUPPORTED] = f"{name}={value.unsupported}"
        payload = encoder.payload(value.value, value.timestamp_ms, value.status)
        return Message(fill_topic(config, None, name), payload, attributes, flags, 1, name)


class StateRepeats:
    """Makes the snapshots of one stream of `format: state`. Only the tags that have changed are encoded anew."""

    def __init__(self, stream: StreamWriter, latest: LatestValues, context: GroupContext, snapshots: Snapshots) -> None:
        self.cycle = 0.0  # seconds
        self._stream = stream
        self._latest = latest
        self._presence = context.presence
        self._snapshots = snapshots
        self._encoders: dict[str, TagEncoder] = {}
        self._members: dict[str, bytes] = {}
        self._changed: set[str] = set()
        self._has_news = False  # whether a value has come since the last snapshot was encoded
        self._incomplete_since: float | None = None

    def values_came(self, names: Collection[str], *, is_repeat: bool) -> None:
        self._changed.update(names)
        self._has_news |= not is_repeat
        self._put()

    def repeat(self, names: Iterable[str]) -> None:
        """Something else than their value has changed, or the group has lost them."""
        for name in names:
            self._encoders.pop(name, None)
            self._members.pop(name, None)
            self._changed.add(name)
        if self._changed and self._latest:
            self._put()

    def send_all_again(self) -> None:
        """`Snapshots` sends the last one again."""

    async def finish(self) -> None:
        """`Snapshots` stores the last one."""

    def close(self) -> None:
        """It has no task of its own."""

    def _put(self) -> None:
        now = time.monotonic()
        if self._latest.is_complete:
            self._incomplete_since = None
        elif self._incomplete_since is None:
            self._incomplete_since = now
        delay = 0 if self._incomplete_since is None else self._incomplete_since + _FIRST_VALUES - now
        is_current = self._presence.state not in ("away", "stopped")
        snapshot = Snapshot(self._encode, is_repeat=not (self._has_news and is_current), is_current=is_current)
        self._snapshots.put(self._stream, snapshot, cycle=self.cycle, delay=delay)

    def _encode(self) -> bytes:
        latest = self._latest
        fields = self._stream.config.fields
        with_quality = "quality" in fields
        waiting = Value(None, now_us() // 1000, StatusCodes.BadWaitingForInitialData)
        members = self._members
        for name in self._changed.union(latest.names.keys() - members.keys()).intersection(latest.names):
            if name not in self._encoders:
                self._encoders[name] = TagEncoder(fields, *latest.description(name))
            value, timestamp_ms, status, _ = latest.value(name, with_quality=with_quality) or waiting
            members[name] = state.member(name, self._encoders[name].payload(value, timestamp_ms, status))
        self._changed.clear()
        self._has_news = False
        return state.payload(map(members.__getitem__, latest.names), now_us())
