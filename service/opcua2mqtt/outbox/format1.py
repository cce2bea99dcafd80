"""Converts an outbox of format 1, which release 0.1.0 wrote, in place.

- The first transaction adds the new tables, converts the cursors and raises the version, so that 0.1.0 keeps out.
- Each further one moves a few messages from the old table to the new, into the pages that they have just freed.
- The old tables are dropped last. While they exist the work is unfinished, and the next start goes on with it.
"""

import sqlite3
import zlib
from itertools import groupby
from typing import Any, NamedTuple

import orjson
import structlog

from opcua2mqtt.model import Message
from opcua2mqtt.outbox import schema
from opcua2mqtt.outbox.rows import Entry, Row, pack, runs

log = structlog.get_logger()

_BROKER = "mqtt"  # the only one that there was
_SHARED = ("opcua.endpoint", "opcua.source", "opcua.subscription_id", "opcua.stream")


class _OldMessage(NamedTuple):
    """A row of the table `messages`."""

    id: int
    source: str
    qos: int
    retain: int
    embed: int
    droppable: int
    values: int
    since_us: int
    received_us: int
    record_name: str | None
    topic: str
    attributes: bytes
    payload: bytes


def is_unfinished(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'cursors'").fetchall())


def migrate(db: sqlite3.Connection, step_bytes: int, row_bytes: int) -> None:
    log.info("outbox.migrating", to_format=schema.FORMAT)
    cursors = db.execute("SELECT * FROM cursors ORDER BY source").fetchall()
    for source, state, checksum in cursors:
        schema.verify(checksum, _cursor_checksum, source, state)
    queues = {source: number for number, (source, _, _) in enumerate(cursors, start=1)}
    if db.execute("PRAGMA user_version").fetchone()[0] == 1:
        with schema.transaction(db):
            for statement in schema.STATEMENTS:
                db.execute(statement)
            for source, state, _ in cursors:
                _convert_cursor(db, source, orjson.loads(state), queues[source])
            db.execute(f"PRAGMA user_version = {schema.FORMAT}")
    # The version is read from the file's own header, and not from its log.
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    while old := _oldest(db, step_bytes):
        with schema.transaction(db):
            db.execute("DELETE FROM messages WHERE id <= ?", (old[-1].id,))
            rows = _convert_messages(old, queues, row_bytes)
            db.executemany(schema.INSERT_ROW, [(*row, schema.row_checksum(row)) for row in rows])
    with schema.transaction(db):
        db.execute("DROP TABLE messages")
        db.execute("DROP TABLE cursors")


def _cursor_checksum(source: str, state: bytes) -> int:
    return zlib.crc32(state, zlib.crc32(str.encode(source)))


def _message_checksum(message: _OldMessage) -> int:
    columns = "%d %s %d %d %d %d %d %d %d %s %s" % message[:-2]  # noqa: UP031 (as format 1 spelled it)
    return zlib.crc32(message.payload, zlib.crc32(message.attributes, zlib.crc32(columns.encode())))


def _oldest(db: sqlite3.Connection, max_bytes: int) -> list[_OldMessage]:
    messages = []
    rows = db.execute("SELECT * FROM messages ORDER BY id")
    for *fields, checksum in rows:
        message = _OldMessage._make(fields)
        schema.verify(checksum, _message_checksum, message)
        messages.append(message)
        max_bytes -= len(message.payload) + len(message.attributes)
        if max_bytes <= 0:
            break
    rows.close()
    return messages


def _convert_messages(old: list[_OldMessage], queues: dict[str, int], row_bytes: int) -> list[Row]:
    def together(message: _OldMessage) -> tuple[Any, ...]:
        return message.source, message.qos, message.retain, message.embed, message.received_us

    rows = []
    for (source, qos, retain, embed, received_us), each in groupby(old, together):
        if source not in queues:
            raise schema.Corrupt("a message belongs to no source")
        stored = list(each)
        ids = [message.id for message in stored]
        since_us = min(message.since_us for message in stored)
        for run in runs(_as_messages(stored), row_bytes):
            entry = Entry(queues[source], qos, bool(retain), bool(embed), since_us, received_us, run)
            rows.append(pack(_BROKER, entry, run, ids[: len(run)]))
            del ids[: len(run)]
    return rows


def _as_messages(stored: list[_OldMessage]) -> list[Message]:
    messages = []
    shared: dict[str, str] = {}
    for old in stored:
        own = orjson.loads(old.attributes)
        if (common := {name: own.pop(name) for name in _SHARED if name in own}) != shared:
            shared = common
        messages.append(Message(old.topic, old.payload, shared, own, old.values, old.record_name))
    return messages


def _convert_cursor(db: sqlite3.Connection, source: str, old: dict[str, Any], queue: int) -> None:
    """A source had one stream, which becomes that of its unnamed group. See stream/records.py for the result."""
    marks = old["marks"]
    settled_id, _, settled_stream = (marks.get("items_settled") or "").partition("/")
    cursor = {"queue": queue, "broker": _BROKER, "keyframe_owed": old["stale"]}
    cursor |= {key: old[key] for key in ("stream", "seq", "dropped", "since_us")}
    if old["gap_from_us"] is not None:
        cursor["gap"] = sorted([old["gap_from_us"], old["gap_to_us"] or old["gap_from_us"]])
        cursor["gap_goes_on"] = old["gap_to_us"] is None
    group = {
        "boot": None,
        "cursors": [cursor],
        "checkpoint": None,
        "confirmed_id": settled_id if settled_stream == old["stream"] else None,
        "unread_since": None if marks.get("unread_us") is None else [0, marks["unread_us"]],
    }
    if "complete_us" in marks:
        group["checkpoint"] = [
            [0, marks["complete_us"]],
            0,
            marks.get("subscriptions"),
            marks.get("sequences", []),
            None,
        ]
    records = {f"group/{source}/": group, f"source/{source}": {"attempt_us": marks.get("attempt_us")}}
    for key, value in records.items():
        fields = key, old["last_id"], orjson.dumps(value)
        db.execute(schema.REPLACE_RECORD, (*fields, schema.record_checksum(*fields)))
