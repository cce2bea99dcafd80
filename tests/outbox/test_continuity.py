"""Which starts go on with their streams, and which begin new ones with a gap."""

import os
import subprocess
import time

import pytest

from opcua2mqtt.config import BufferConfig, ShardConfig
from opcua2mqtt.model import ItemRecord, now_us
from opcua2mqtt.outbox import Outbox, witness
from opcua2mqtt.status import OutboxStatus
from tests.outbox.box import Box, attribute, die, of, payloads, run_until_killed, source, spans

RESTORES = {
    "cp -a": ("cp -a state copy", "rm -r state && cp -a copy state"),
    "cp -a over it": ("cp -a state copy", "rm -f state/*-wal && cp -a copy/. state"),
    "mv": ("cp -a state copy", "rm -r state && mv copy state"),
    "tar": ("tar cf copy.tar state", "rm -r state && tar xf copy.tar"),
    "outbox.db over it": ("cp state/outbox.db* .", "cp outbox.db* state"),
    "outbox.db alone": ("cp state/outbox.db* .", "rm state/* && cp outbox.db* state"),
}


@pytest.fixture
def box(tmp_path):
    (tmp_path / "state").mkdir()
    box = Box(tmp_path / "state")
    yield box
    box.outbox.close()


def shell(box, command):
    time.sleep(0.02)  # a file's time of birth has the kernel's tick, of up to 10 ms
    subprocess.run(command, shell=True, cwd=box.folder.parent, check=True)


async def next_message(box):
    await box.put(b"next")
    return box.take()[-1:]


async def assert_goes_on(box, stream):
    message = await next_message(box)
    assert (attribute(message, "stream"), attribute(message, "seq"), spans(message)) == ([stream], ["2"], [])
    assert box.status.sources["a"].gaps == 0


async def assert_begins_anew(box, stream):
    assert box.status.sources["a"].gaps == 1
    assert box.cursor().keyframe_owed
    assert box.groups["a"].items.confirmed_id is None  # a change of the items may be among what is forgotten
    message = await next_message(box)
    assert attribute(message, "stream") != [stream]
    assert attribute(message, "seq") == ["1"]
    ((start, end),) = spans(message)
    assert (start, end) == (100, pytest.approx(now_us(), abs=60 * 10**6))


@pytest.mark.parametrize("running", [False, True], ids=["stopped", "running"])
@pytest.mark.parametrize("way", RESTORES)
async def test_a_restored_copy_begins_new_streams_with_a_gap(box, way, running):
    back_up, restore = RESTORES[way]
    box.groups["a"].note_items(ItemRecord("0011"))
    await box.put(b"in the copy")
    stream = box.cursor().stream
    if not running:
        box.outbox.close()
    shell(box, back_up)
    if not running:
        box.open()
    await box.put(b"published, and then forgotten")
    box.outbox.close()
    shell(box, restore)
    box.open()
    backlog = box.take()
    assert (payloads(backlog), attribute(backlog, "stream")) == ([b"in the copy"], [stream])
    await assert_begins_anew(box, stream)


@pytest.mark.parametrize("change", ["true", f"chown -R {os.getuid()}:{os.getgid()} state", "chmod -R g+rw state"])
async def test_a_restart_goes_on_whatever_happens_to_owner_and_mode(box, change):
    await box.put(b"1")
    stream = box.cursor().stream
    box.outbox.close()
    shell(box, change)
    box.open()
    await assert_goes_on(box, stream)


async def test_a_folder_that_is_renamed_goes_on(box):
    await box.put(b"1")
    stream = box.cursor().stream
    box.outbox.close()
    box.folder = box.folder.rename(box.folder.with_name("renamed"))
    box.open()
    await assert_goes_on(box, stream)


@pytest.mark.parametrize("renewed", [False, True])
async def test_a_start_after_kill_9_goes_on(box, renewed):
    async def work():
        box.open()
        if renewed:
            box.outbox._ledger.renew_witness()
        await box.put(b"1")
        die()

    stream = box.cursor().stream
    box.outbox.close()
    assert run_until_killed(work)
    box.open()
    assert payloads(box.take()) == [b"1"]
    await assert_goes_on(box, stream)


async def test_a_reboot_after_a_clean_stop_costs_nothing(box, monkeypatch):
    await box.put(b"1")
    stream = box.cursor().stream
    box.outbox.close()
    monkeypatch.setattr(witness, "boot_id", lambda: "another boot")
    box.open()
    await assert_goes_on(box, stream)


@pytest.mark.parametrize("reboot", [True, False], ids=["power cut", "log cut short"])
async def test_lost_commits_are_declared_and_their_numbers_not_used_again(box, monkeypatch, reboot):
    box.groups["a"].note_items(ItemRecord("0011"))
    await box.put(b"safe")
    on_disk = {path: path.read_bytes() for path in box.folder.iterdir() if reboot or "witness" not in path.name}
    await box.put(b"published, but never on the disk")
    published = box.take()
    box.kill()
    for path, content in on_disk.items():
        path.write_bytes(content)
    if reboot:
        monkeypatch.setattr(witness, "boot_id", lambda: "another boot")
    box.open()
    assert box.take() == published[:1]
    await assert_begins_anew(box, published[0].attributes["opcua.stream"])


async def test_a_start_that_fails_early_does_not_forget_a_power_cut(box, monkeypatch):
    await box.put(b"1")
    stream = box.cursor().stream
    box.kill()
    monkeypatch.setattr(witness, "boot_id", lambda: "another boot")
    Outbox(box.folder, BufferConfig(), OutboxStatus()).close()
    box.open()
    await assert_begins_anew(box, stream)


async def test_a_source_that_comes_from_another_shard_declares_a_gap_once(tmp_path):
    box = Box(tmp_path, [source("a")], ShardConfig(count=3, index=1))
    await box.put(b"first")
    assert spans(box.take())[0][0] == 0  # a shard's first start may be a take-over as well
    box.shard = ShardConfig(count=2, index=1)
    box.sources = [source("a"), source("b")]
    box.reopen()
    assert [status.gaps for status in box.status.sources.values()] == [0, 1]
    box.kill()
    box.open()
    for name in "abb":
        await box.put(b"next", source=name)
    taken = box.take()
    assert spans(of("a", taken)) == []
    assert [gap and gap[:2] for gap in attribute(of("b", taken), "gap")] == ["0-", None]

    box.sources.append(source("new"))
    box.reopen()
    assert [status.gaps for status in box.status.sources.values()] == [0, 0, 0]
    box.outbox.close()
