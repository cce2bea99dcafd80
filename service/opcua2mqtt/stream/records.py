"""What the outbox keeps for each group, as JSON. A change here is a change of the state_dir's format."""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any

import orjson

from opcua2mqtt.model import Checkpoint, Instant, ItemRecord, Position, TriggerState
from opcua2mqtt.model.clock import boot_id
from opcua2mqtt.stream.cursor import Cursor

GROUP_PREFIX = "group/"

_CURSOR_KEYS = [each.name for each in fields(Cursor) if each.name not in ("told_topics", "owed_anew")]
_cursor_values = attrgetter(*_CURSOR_KEYS)


@dataclass(slots=True)
class GroupRecord:
    """A group's position and its streams' cursors."""

    cursors: list[Cursor] = field(default_factory=list)
    checkpoint: Checkpoint | None = None
    items: ItemRecord = field(default_factory=ItemRecord)


def group_key(source_id: str, group_id: str) -> str:
    return f"{GROUP_PREFIX}{source_id}/{group_id}"  # neither id holds a slash


def dump(record: GroupRecord) -> bytes:
    checkpoint = record.checkpoint
    stored = {
        "boot": boot_id(),
        "cursors": [dump_cursor(cursor) for cursor in record.cursors],
        "checkpoint": checkpoint and checkpoint[:5],
        "before_reboot": bool(checkpoint and checkpoint.before_reboot),
        "trigger": checkpoint and checkpoint.trigger,
        "passed_alarms": checkpoint and checkpoint.passed_alarms,
        "confirmed_id": record.items.confirmed_id,
        "unread_since": record.items.unread_since,
    }
    return orjson.dumps(stored, default=list)


def load(value: bytes) -> GroupRecord:
    stored = orjson.loads(value)
    same_boot = stored["boot"] is not None and stored["boot"] == boot_id()

    def instant(pair: list[int]) -> Instant:
        moment = Instant(*pair)
        return moment if same_boot and moment <= Instant.now() else Instant.at(moment.wall_us)

    record = GroupRecord([load_cursor(each) for each in stored["cursors"]])
    if stored["checkpoint"]:
        complete, lag_us, subscriptions_id, positions, clock_offset_us = stored["checkpoint"]
        record.checkpoint = Checkpoint(
            instant(complete),
            lag_us,
            subscriptions_id,
            tuple(Position(*position) for position in positions),
            clock_offset_us,
            before_reboot=stored.get("before_reboot") or not same_boot,
            trigger=TriggerState(*stored["trigger"]) if stored.get("trigger") else None,
            passed_alarms=stored.get("passed_alarms", ""),
        )
    record.items = ItemRecord(stored["confirmed_id"], stored["unread_since"] and instant(stored["unread_since"]))
    return record


def dump_cursor(cursor: Cursor) -> dict[str, Any]:
    return dict(zip(_CURSOR_KEYS, _cursor_values(cursor), strict=True))


def load_cursor(stored: dict[str, Any]) -> Cursor:
    spans: dict[str, Any] = {key: tuple(stored[key]) for key in ("gap", "keyframe_gap") if stored.get(key)}
    return Cursor(**stored | spans)
