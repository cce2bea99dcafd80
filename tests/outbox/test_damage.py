"""A damaged file, a power cut, and a format that we do not know."""

import asyncio
import random
import sqlite3
from contextlib import closing

import pytest

from opcua2mqtt.errors import BridgeError
from opcua2mqtt.outbox import outbox, witness
from opcua2mqtt.outbox.store import Store
from tests.outbox.box import Box, attribute, payloads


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
    stream = box.outbox.cursor("a").stream
    box.outbox.close()
    box.path.write_bytes(damaged := damage(box.path.read_bytes()))
    box.open()
    assert [path.read_bytes() for path in set_aside(box)] == [damaged]
    box.kill()  # the gap must not be forgotten
    box.open()
    assert box.outbox.cursor("a").stale
    message = await next_message(box)
    assert attribute(message, "gap") == ["0-299"]
    assert attribute(message, "stream") != [stream]


@pytest.mark.parametrize("change", ["payload = x'7b7d'", "topic = 'other'", "qos = 'one'", "attributes = NULL"])
async def test_damage_that_is_found_while_running(make_box, change):
    box = make_box()
    await box.put(b"1", b"2")
    box.outbox.close()
    with closing(sqlite3.connect(box.path, isolation_level=None)) as db:
        db.execute(f"UPDATE messages SET {change} WHERE id = 2")
    box.open()
    assert box.take() == []
    assert (len(set_aside(box)), len(box.outbox)) == (1, 0)
    message = await next_message(box)
    assert (attribute(message, "seq"), attribute(message, "gap")) == (["3"], ["0-299"])


async def test_no_flipped_bit_gives_a_crash_or_a_wrong_message(tmp_path):
    box = Box(tmp_path, max_size="64KiB")
    await box.put(*[200] * 10)
    stored, _ = box.outbox.read(0, 10)
    box.outbox.close()
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    chance, noticed = random.Random(5), 0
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
        db.execute("PRAGMA user_version = 2")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(BridgeError, match=r"has format 2.*left untouched"):
        box.open()
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("reboot", [True, False], ids=["power cut", "log cut short"])
async def test_lost_commits_are_declared_and_their_numbers_not_used_again(make_box, monkeypatch, reboot):
    box = make_box()
    await box.put(b"safe")
    on_disk = {path: path.read_bytes() for path in box.folder.iterdir() if reboot or "witness" not in path.name}
    await box.put(b"published, but never on the disk")
    published = box.take()
    box.kill()
    for path, content in on_disk.items():
        path.write_bytes(content)
    if reboot:
        monkeypatch.setattr(witness, "_boot_id", lambda: b"another boot")
    box.open()
    await box.put(b"after")
    safe, after = box.take()
    assert safe == published[0]
    assert attribute([after], "stream") != attribute([safe], "stream")
    assert attribute([after], "gap") == ["100-399"]


async def test_a_reboot_after_a_clean_stop_costs_nothing(make_box, monkeypatch):
    box = make_box()
    await box.put(b"1")
    box.outbox.close()
    monkeypatch.setattr(witness, "_boot_id", lambda: b"another boot")
    box.open()
    message = await next_message(box)
    assert (attribute(message, "seq"), attribute(message, "gap")) == (["2"], [None])


async def test_an_older_copy_of_the_file_starts_a_new_stream(make_box):
    box = make_box()
    await box.put(b"1")
    box.outbox.close()
    copy = box.path.read_bytes()
    box.open()
    await box.put(b"2")
    box.outbox.close()
    box.path.write_bytes(copy)
    box.open()
    await box.put(b"3")
    messages = box.take()
    assert payloads(messages) == [b"1", b"3"]
    assert len(set(attribute(messages, "stream"))) == 2


async def test_new_messages_are_synced_to_the_disk(make_box, monkeypatch):
    box, synced, loop = make_box(), asyncio.Event(), asyncio.get_running_loop()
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
