"""An upgrade from release 0.1.0."""

import itertools
import json
import shutil
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from opcua2mqtt.model import Position
from opcua2mqtt.model.clock import boot_id
from opcua2mqtt.outbox import schema
from tests.outbox.box import Box, attribute, die, group, run_until_killed, source, spans, stream

SOURCES = [source("press"), source("oven", group(stream("oven/{name}", format="record")))]


def old_state(folder):
    return shutil.copytree(Path(__file__).with_name("format1"), folder, ignore=shutil.ignore_patterns("*.md"))


def read_old(folder):
    """The backlog in the terms of `backlog_of`, and the cursors."""
    with closing(sqlite3.connect(folder / "outbox.db")) as db:
        columns = "id, source, qos, retain, embed, value_count, received_us, record_name, topic, payload, attributes"
        backlog = [(*row[:-1], json.loads(row[-1])) for row in db.execute(f"SELECT {columns} FROM messages")]
        return backlog, {name: json.loads(state) for name, state, _ in db.execute("SELECT * FROM cursors")}


def backlog_of(box):
    names = ["id", "source", "qos", "retain", "embed", "values", "received_us", "tag_name", "topic", "payload"]
    names.append("attributes")
    return sorted(tuple(getattr(message, name) for name in names) for message in box.take())


async def assert_opens_whole(folder, backlog, cursors):
    with closing((box := Box(folder, SOURCES, max_size="64KiB")).outbox):
        assert box.outbox.interruption is None
        assert backlog_of(box) == backlog
        for name, old in cursors.items():
            marks = old["marks"]
            writer = box.groups[name]
            assert writer.items.confirmed_id == writer.checkpoint.subscriptions_id == marks["subscriptions"]
            assert writer.checkpoint.positions == tuple(Position(*each) for each in marks["sequences"])
            assert json.loads(box.outbox.records[f"source/{name}"]) == {"attempt_us": marks["attempt_us"]}
            assert box.cursor(name).keyframe_owed
            await box.put(b"next", source=name)
            message = box.take()
            assert attribute(message, "stream") == [old["stream"]]
            assert attribute(message, "seq") == [str(old["seq"] + 1)]
            assert attribute(message, "dropped") == [str(old["dropped"])]
            assert spans(message) == [(old["gap_from_us"], old["gap_to_us"])]


@pytest.mark.parametrize("killed", [False, True], ids=["stopped", "killed"])
async def test_it_opens_whole(tmp_path, killed):
    folder = old_state(tmp_path / "state")
    if killed:
        (folder / "outbox.witness").write_text(f"{14:020}{boot_id()}\n")
    backlog, cursors = read_old(folder)
    assert (len(backlog), sorted(cursors)) == (14, ["oven", "press"])
    await assert_opens_whole(folder, backlog, cursors)


async def test_a_power_cut_before_the_upgrade_is_still_noticed(tmp_path):
    folder = old_state(tmp_path / "state")
    (folder / "outbox.witness").write_text(f"{14:020}another-boot\n")
    backlog, cursors = read_old(folder)
    with closing((box := Box(folder, SOURCES)).outbox):
        assert backlog_of(box) == backlog
        assert box.cursor("press").stream != cursors["press"]["stream"]


async def test_a_damaged_one_is_set_aside_and_declared(tmp_path):
    folder = old_state(tmp_path / "state")
    with closing(sqlite3.connect(folder / "outbox.db", isolation_level=None)) as db:
        db.execute("UPDATE messages SET payload = x'7b7d' WHERE id = 9")
    with closing((box := Box(folder, SOURCES, max_size="64KiB")).outbox):
        assert (box.take(), box.cursor("press").gap[0]) == ([], 0)
        assert list(folder.glob("outbox.db.corrupt-*"))


def before_each_statement(monkeypatch, action):
    connect = sqlite3.connect

    def traced(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_trace_callback(action)
        return db

    monkeypatch.setattr(sqlite3, "connect", traced)


async def test_it_survives_a_kill_inside_and_after_each_transaction(tmp_path, monkeypatch):
    backlog, cursors = read_old(old_state(tmp_path / "original"))
    for kill_at in itertools.count():
        folder = old_state(tmp_path / str(kill_at))

        async def upgrade(folder=folder, kill_at=kill_at):
            passed = itertools.count()
            points = ("BEGIN", "COMMIT", "PRAGMA wal_checkpoint")
            before_each_statement(monkeypatch, lambda sql: sql.startswith(points) and next(passed) == kill_at and die())
            Box(folder, SOURCES, max_size="64KiB").outbox.close()

        killed = run_until_killed(upgrade)
        await assert_opens_whole(folder, backlog, cursors)
        if not killed:
            break
    assert kill_at >= 12  # the cursors, at least three steps of messages, and the end


def fill(folder, max_size, payload_size):
    """Adds messages of `press` as 0.1.0 would, until the file has all the room that it gave it."""
    with closing(sqlite3.connect(folder / "outbox.db", isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA page_size = 4096; VACUUM; BEGIN")
        _, *columns, attributes, _, _ = db.execute("SELECT * FROM messages WHERE id = 1").fetchone()
        for number in itertools.count(15):
            columns[7] += 1  # received_us
            terms = " ".join(map(str, [number, *columns])).encode()
            payload = b"%0*d" % (payload_size, number)
            checksum = zlib.crc32(payload, zlib.crc32(attributes, zlib.crc32(terms)))
            db.execute(f"INSERT INTO messages VALUES (?{',?' * 13})", (number, *columns, attributes, payload, checksum))
            if db.execute("PRAGMA page_count").fetchone()[0] * 4096 + payload_size >= max_size * 3 // 4 - 4 * 4096:
                break
        state = db.execute("SELECT state FROM cursors WHERE source = 'press'").fetchone()[0]
        state = json.dumps(json.loads(state) | {"last_id": number}).encode()
        db.execute("REPLACE INTO cursors VALUES ('press', ?, ?)", (state, zlib.crc32(state, zlib.crc32(b"press"))))
        db.execute("COMMIT")


@pytest.mark.parametrize("payload_size", [5, 1000, 1750, 50_000])
async def test_a_full_one_is_converted_within_max_size(tmp_path, monkeypatch, payload_size):
    max_size = 2 << 20
    folder = old_state(tmp_path / "state")
    fill(folder, max_size, payload_size)
    backlog, _ = read_old(folder)
    size_before = (folder / "outbox.db").stat().st_size
    sizes = []

    def measure(sql):
        if sql.startswith(("BEGIN", "COMMIT", "PRAGMA")):
            sizes.append(sum(path.stat().st_size for path in folder.iterdir()))

    before_each_statement(monkeypatch, measure)
    with closing((box := Box(folder, SOURCES, max_size=max_size)).outbox):
        assert box.path.stat().st_size <= size_before + 8 * 4096  # the new tables' first pages
        assert backlog_of(box) == backlog
        await box.put(b"next", source="press")
        assert len(box.take()) == 1
    assert 0.7 * max_size < max(sizes) <= max_size
    assert int.from_bytes((folder / "outbox.db").read_bytes()[60:64]) == schema.FORMAT
