"""A damaged file, a failing sync, and a format that we do not know."""

import asyncio
import errno
import os
import random
import sqlite3
from contextlib import closing

import pytest

from opcua2mqtt.errors import BridgeError
from opcua2mqtt.outbox import outbox
from opcua2mqtt.outbox.store import Store
from tests.outbox.box import Box, attribute, payloads, until


def set_aside(box):
    return [path for path in box.folder.glob("outbox.db.corrupt-*") if not path.name.endswith("-wal")]


async def next_message(box):
    await box.put(b"next")
    return box.take()[-1:]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: b"rubbish" * 999, lambda data: data[: len(data) // 2], lambda data: data[:100]],
    ids=["empty", "rubbish", "half", "header"],
)
async def test_a_file_that_is_corrupt_at_the_start_is_set_aside_and_declared(make_box, damage):
    box = make_box()
    await box.put(*[1000] * 50)
    stream = box.cursor().stream
    box.outbox.close()
    box.path.write_bytes(damaged := damage(box.path.read_bytes()))
    box.open()
    assert [path.read_bytes() for path in set_aside(box)] == [damaged]
    assert [source.gaps for source in box.status.sources.values()] == [1, 1]
    box.kill()  # the gap must not be forgotten
    box.open()
    assert box.cursor().keyframe_owed
    message = await next_message(box)
    assert attribute(message, "gap")[0].startswith("0-")
    assert attribute(message, "stream") != [stream]


def alter(box, change, row_id):
    box.outbox.close()
    with closing(sqlite3.connect(box.path, isolation_level=None)) as db:
        db.execute(f"UPDATE rows SET {change} WHERE id = {row_id}")
    box.open()


@pytest.mark.parametrize("change", ["body = x'7b7d'", "head = x'5b5d'", "since_us = 'one'", "head = NULL"])
async def test_damage_that_is_found_while_running(make_box, change):
    box = make_box()
    await box.put(b"1")
    await box.put(b"2")
    alter(box, change, 2)
    assert payloads(box.take()) == [b"1"]  # it was read before the damage showed
    assert (len(set_aside(box)), len(box.outbox), box.outbox.waiting()) == (1, 0, {})
    assert [source.gaps for source in box.status.sources.values()] == [1, 1]
    message = await next_message(box)
    assert attribute(message, "seq") == ["3"]
    assert attribute(message, "gap")[0].startswith("0-")


async def test_no_flipped_bit_gives_a_crash_or_a_wrong_message(tmp_path):
    box = Box(tmp_path, max_size="64KiB")
    for _ in range(5):
        await box.put(200, 200)
    stored = box.outbox.backlog("mqtt").take(10)
    box.outbox.close()
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    files[tmp_path / "outbox.witness"] = b"%020dstopped\n" % 10  # so that it is not these copies that are declared
    chance = random.Random(5)
    noticed = 0
    for _ in range(150):
        for path in tmp_path.iterdir():
            path.unlink()
        for path, content in files.items():
            path.write_bytes(content)
        data = bytearray(files[box.path])
        data[chance.choice([i for i in range(64, len(data)) if data[i]])] ^= 1 << chance.randrange(8)
        box.path.write_bytes(data)
        box.open()
        taken = box.take()
        await box.outbox.tidy()
        await box.put(b"next")
        last = box.take()
        box.outbox.close()
        assert all(message in stored for message in taken)
        assert taken == stored or attribute(last, "gap")[-1].startswith("0-")
        noticed += bool(set_aside(box))
    assert noticed > 100


async def test_a_newer_format_is_refused_untouched(tmp_path):
    box = Box(tmp_path)
    await box.put(b"1")
    box.outbox.close()
    with closing(sqlite3.connect(box.path)) as db:
        db.execute("PRAGMA user_version = 3")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(BridgeError, match=r"has format 3.*left untouched"):
        box.open()
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


async def test_new_messages_are_synced_to_the_disk(make_box, monkeypatch):
    box = make_box()
    synced = asyncio.Event()
    loop = asyncio.get_running_loop()
    with monkeypatch.context() as patch:
        patch.setattr(outbox, "SYNC_INTERVAL", 1.01)
        patch.setattr(Store, "sync", lambda _: loop.call_soon_threadsafe(synced.set))
        upkeep = asyncio.create_task(box.outbox.maintain())
        await asyncio.sleep(0.05)
        assert not synced.is_set()
        await box.put(b"1")
        await asyncio.wait_for(synced.wait(), 30)
        upkeep.cancel()
        await asyncio.wait([upkeep])


async def test_a_failed_sync_is_a_problem_until_one_succeeds(make_box, monkeypatch):
    def fail(_file):
        raise OSError(errno.EIO, "Input/output error")

    box = make_box()
    box.status.sources["a"].enter("streaming")
    monkeypatch.setattr(outbox, "SYNC_INTERVAL", 1.01)
    upkeep = asyncio.create_task(box.outbox.maintain())
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        await box.put(b"1")
        await until(lambda: box.status.problems)
        await box.put(b"2")  # a write that succeeds says nothing about it
        assert box.status.problems == ["the outbox's disk fails"]
        assert "Input/output error" in box.status.outbox.last_error
    await until(lambda: box.status.ready)
    assert payloads(box.take()) == [b"1", b"2"]
    upkeep.cancel()
    await asyncio.wait([upkeep])
