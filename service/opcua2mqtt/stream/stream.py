"""One entry of a group's `publish`: its format and its numbering."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from opcua2mqtt.config import Stream
from opcua2mqtt.formats import FORMATS, Encode, events
from opcua2mqtt.formats.order import last_values
from opcua2mqtt.model import Batch, EventBatch, Gap, Message, Stored, TagTable
from opcua2mqtt.outbox import FULL, Admission, Entry
from opcua2mqtt.status import StreamStatus
from opcua2mqtt.stream.cursor import Cursor

MESSAGE_TOO_LARGE = "a message was too large for buffer.max_size"


class Drop(NamedTuple):
    """New messages that were not admitted."""

    messages: Sequence[Message]
    gap: Gap
    is_new_gap: bool


class Draft(NamedTuple):
    """One stream's part of a transaction. It has no effect until that has succeeded."""

    cursor: Cursor  # as it will be
    entry: Entry | None
    drops: list[Drop]
    told: Gap | None = None  # the gap that its messages declare


class StreamWriter:
    """Turns a group's batches into one stream's messages. It lasts through edits of that stream's settings."""

    def __init__(self, config: Stream, cursor: Cursor, status: StreamStatus) -> None:
        self.config = config
        self.cursor = cursor
        self.status = status
        self.encoder: Encode | None = None  # for a format that has none of its own

    def configure(self, config: Stream) -> None:
        before = self.cursor.format, self.cursor.topic, self.config.retain
        is_retained_anew = config.retain and before != (config.format, config.topic, True)
        if self.cursor.format and (config.format != self.cursor.format or is_retained_anew):
            self.cursor.owe_keyframe()  # steady tags would never show in the new form
        self.config = config
        self.cursor.format = config.format
        self.cursor.topic = config.topic
        self.status.format = config.format
        self.status.topic = config.topic

    def encode(self, batches: Sequence[Batch], tags: TagTable, of_group: dict[str, str]) -> Sequence[Message]:
        """`of_group` has the attributes that say where the values are from."""
        batches = [last_values(batch) for batch in batches] if self.config.coalesce else _by_cycle(batches)
        encode = self.encoder or FORMATS[self.config.format].encode
        assert encode is not None
        messages = []
        for batch in batches:
            if batch.values:
                messages += encode(self.config, batch, tags, of_group | _attributes(batch))
        return messages

    def encode_events(self, batches: Sequence[EventBatch], of_group: dict[str, str]) -> Sequence[Message]:
        if self.config.format != "event":
            return []
        return [message for batch in batches for message in events.encode(self.config, batch, of_group)]

    def draft(self, admission: Admission, last: Batch | EventBatch, since_us: int) -> Draft:
        """Numbers what was admitted and declares what was not. `last` is the last batch that the messages are from."""
        cursor = self.cursor.copy()
        per_value = FORMATS[self.config.format].message_per_value
        is_keyframe = last.origin == "keyframe"
        drops = []
        if admission.too_large:
            # A keyframe that can never fit is not tried for ever.
            gap = _gap(since_us, last, MESSAGE_TOO_LARGE, stale=last.origin == "live")
            drops.append(_drop(cursor, admission.too_large, gap))
        entry = None
        told = None
        if admission.admitted:
            entry = self._number(cursor, admission.admitted, last, since_us, repeat_gap=is_keyframe and per_value)
            told = Gap(*cursor.gap, cursor.gap_cause) if cursor.gap else None
        if not (admission.later or (last.cycle_goes_on and per_value)):
            cursor.end_cycle()
        if admission.dropped and is_keyframe:
            cursor.owe_keyframe()  # it held nothing new, so nothing is lost
        elif admission.dropped:
            drops.append(_drop(cursor, admission.dropped, _gap(since_us, last, FULL, stale=True)))
        elif last.origin != "live" and not admission.later:
            cursor.end_all_values()
        return Draft(cursor, entry, drops, told)

    def _number(
        self, cursor: Cursor, messages: Sequence[Message], last: Batch | EventBatch, since_us: int, *, repeat_gap: bool
    ) -> Entry:
        # If these messages are dropped later, the gap that they carry must be declared again.
        start_us = min(since_us, cursor.gap[0]) if cursor.gap else since_us
        numbered = cursor.number(messages, last.received_us, repeat_gap=repeat_gap)
        cursor.since_us = since_us
        config = self.config
        embed = config.attributes == "payload"
        return Entry(cursor.queue, config.qos, config.retain, embed, start_us, last.received_us, numbered)


def _gap(since_us: int, last: Batch | EventBatch, cause: str, *, stale: bool) -> Gap:
    """A clock that was set back can swap the two ends."""
    return Gap(min(since_us, last.received_us), max(since_us, last.received_us), cause, stale=stale)


def _drop(cursor: Cursor, messages: Sequence[Message], gap: Gap) -> Drop:
    cursor.dropped += len(messages)
    return Drop(messages, gap, cursor.declare(gap))


def _by_cycle(batches: Sequence[Batch]) -> Sequence[Batch]:
    """A server divides a cycle among responses by node, so only the whole shows which values are of one scan."""
    if len(batches) == 1:
        return batches
    cycles = []
    for _, of_subscription in groupby(batches, lambda batch: batch.subscription_id):
        parts = []
        for batch in of_subscription:
            parts.append(batch)
            if not batch.cycle_goes_on:
                cycles.append(Batch.joined(parts))
                parts = []
        if parts:
            cycles.append(Batch.joined(parts))
    return cycles


def filled_span(message: Stored) -> tuple[int, int] | None:
    """That of the gap whose history it carries."""
    from_us, _, to_us = message.shared_attributes.get("opcua.backfill", "").rpartition("-")
    return (int(from_us), int(to_us)) if to_us else None


def _attributes(batch: Batch) -> dict[str, str]:
    attributes = {}
    if batch.subscription_id is not None:
        attributes["opcua.subscription_id"] = str(batch.subscription_id)
    if batch.polled_us is not None:
        attributes["opcua.polled_us"] = str(batch.polled_us)
    if batch.origin == "keyframe":
        attributes["opcua.keyframe"] = "true"
    if batch.backfill:
        attributes["opcua.backfill"] = f"{batch.backfill[0]}-{batch.backfill[1]}"
    return attributes
