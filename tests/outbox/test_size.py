"""The outbox on disk, its write-ahead log included."""

import asyncio
import random
import resource
import shutil
import signal
from contextlib import contextmanager

import pytest

from opcua2mqtt.config.values import parse_size
from opcua2mqtt.outbox.store import Store
from tests.outbox.box import attribute, payloads, source
from tests.support.waiting import TIMEOUT


@pytest.mark.parametrize("policy", ["drop_newest", "drop_oldest"])
@pytest.mark.parametrize("max_size", ["64KiB", "100KiB", "1000KiB", "1MiB", "6MiB"])
async def test_random_use_stays_in_bounds_and_accounts_for_every_message(make_box, monkeypatch, max_size, policy):
    box = make_box(max_size=max_size, on_full=policy, offer_timeout=0)
    limit = parse_size(max_size)
    chance = random.Random(f"{max_size} {policy}")
    sizes = []
    checkpoint = Store.checkpoint

    def measured_checkpoint(store):
        # The most is on disk when the file has the log's pages, and the log is not yet cut.
        store._db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        sizes.append(box.disk_bytes)
        checkpoint(store)

    monkeypatch.setattr(Store, "checkpoint", measured_checkpoint)
    offered = {"a": {}, "b": {}}
    taken = []
    for step in range(300):
        name = chance.choice("ab")
        draining = step % 150 > 125
        if chance.random() < (0.6 if draining else 0.05):
            taken += box.take(chance.choice([1, 5, 100]))
        elif chance.random() < 0.03:
            await box.outbox.tidy()
        else:
            largest = chance.choice([20, 300, 3000, limit // 50, limit // 20, limit // 3])
            count = chance.choice([1, 1, 3, 15 if largest <= 3000 else 2])
            bodies = [b"%d.%d " % (step, i) + bytes(chance.randint(0, largest)) for i in range(count)]
            number = await box.put(*bodies, source=name)
            offered[name] |= {body.split()[0]: number * 100 + 50 for body in bodies}
        sizes.append(box.disk_bytes)
    assert limit / 2 < max(sizes) <= limit

    for owner, times in offered.items():
        taken += box.take()
        await box.put(b"last ", source=owner)
        taken += box.take()
        messages = [message for message in taken if message.source == owner]
        names = [payload.split()[0] for payload in payloads(messages[:-1])]
        missing = times.keys() - names
        assert names == [name for name in times if name not in missing]
        assert int(attribute(messages, "dropped")[-1]) == len(missing) > 0
        gaps = [tuple(map(int, gap.split("-"))) for gap in attribute(messages, "gap") if gap]
        assert all(any(start <= times[name] <= end for start, end in gaps) for name in missing)


async def test_space_is_given_back(make_box):
    box = make_box(max_size="16MiB")
    while not box.status.outbox.full:
        await box.put(*[10_000] * 10)
    assert box.disk_bytes > 10 << 20
    box.take()
    for _ in range(10):
        await box.outbox.tidy()
    assert box.status.outbox.disk_bytes == box.disk_bytes < 2 << 20
    assert not box.status.outbox.full


async def test_a_backlog_survives_a_smaller_max_size(make_box):
    box = make_box(max_size="4MiB")
    for _ in range(100):
        await box.put(10_000)
    box.config["max_size"] = "256KiB"
    box.reopen()
    assert len(box.take()) == 100
    await box.put(b"new")
    await box.outbox.tidy()
    assert payloads(box.take()) == [b"new"]
    assert box.disk_bytes <= 256 << 10


async def test_a_small_disk_is_a_small_outbox(make_box, monkeypatch):
    box = make_box()
    usage = shutil.disk_usage("/")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=500_000 - box.disk_bytes))
    await box.outbox.tidy()
    while not box.status.outbox.full:
        await box.put(2000)
    assert 250_000 < box.disk_bytes <= box.status.outbox.max_bytes == 500_000


@contextmanager
def files_limited_to(size):
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("policy", ["drop_newest", "drop_oldest"])
async def test_a_disk_that_refuses_writes_is_a_full_outbox(make_box, capsys, policy):
    box = make_box([source("a"), source("b", mode="poll")], on_full=policy)
    with files_limited_to(300_000):  # capsys keeps the log in memory, out of the limit's way
        for _ in range(400):
            await box.put(2000)
        poll = asyncio.create_task(box.put(200_000, source="b", origin="poll"))
        await asyncio.sleep(0.02)
        assert not poll.done()
    assert box.status.outbox.full
    await box.outbox.tidy()
    await poll
    await box.put(b"last")
    messages = [message for message in box.take() if message.source == "a"]
    assert 50 < len(messages) < 400
    assert len(messages) + int(attribute(messages, "dropped")[-1]) == 401
    assert any(attribute(messages, "gap"))
    assert not list(box.folder.glob("*corrupt*"))


@pytest.mark.parametrize("offer_timeout", ["1ms", "200ms"])
async def test_a_full_disk_makes_the_source_dropping_and_the_bridge_not_ready(make_box, capsys, offer_timeout):
    box = make_box(offer_timeout=offer_timeout)
    status = box.status.sources["a"]
    status.enter("streaming")

    async def tidy_often():
        while True:
            await asyncio.sleep(0.02)
            await box.outbox.tidy()  # it has the disk tried again, which must not renew the wait

    upkeep = asyncio.create_task(tidy_often())
    with files_limited_to(100_000):
        async with asyncio.timeout(TIMEOUT):
            await box.put(150_000)
        upkeep.cancel()
        await box.outbox.tidy()
        assert (status.state, status.dropped_messages) == ("dropping", 1)
        assert box.status.problems == ["the outbox's disk fails"]
    await box.outbox.tidy()
    assert box.outbox.has_room(box.cursor().queue)
    await box.put(b"keyframe", origin="keyframe")
    await box.outbox.tidy()
    assert (status.state, box.status.problems) == ("streaming", [])
