"""The folder's lock and modes, and its format. A failure of a format test means that users' folders would break."""

import json
import sqlite3
import stat
from contextlib import closing

import pytest

from opcua2mqtt.app.state import locked_state
from opcua2mqtt.errors import BridgeError
from opcua2mqtt.model import Checkpoint, Gap, Instant, ItemRecord, Position
from opcua2mqtt.stream import records
from tests.outbox.box import Box, source


def test_a_second_process_is_refused(tmp_path):
    with locked_state(tmp_path), pytest.raises(BridgeError, match="another opcua2mqtt"), locked_state(tmp_path):
        pass
    with locked_state(tmp_path):
        assert (tmp_path / "lock").exists()


async def test_everything_is_private(tmp_path):
    tmp_path.chmod(0o755)
    with locked_state(tmp_path), closing((box := Box(tmp_path)).outbox):
        await box.put(b"1")
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    assert modes == dict.fromkeys(["lock", "outbox.db", "outbox.db-wal", "outbox.witness"], 0o600)
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700


def test_a_folder_for_everyone_keeps_its_mode(tmp_path):
    tmp_path.chmod(0o1777)
    with locked_state(tmp_path):
        assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o1777


async def test_the_format_of_the_outbox(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "boot_id", lambda: "a boot")
    box = Box(tmp_path, [source("a")])
    box.cursor().stream = "00ff"
    await box.put(b'{"x":1}', b'{"x":2}')
    box.groups["a"].declare(Gap(5, 6, "a cause", stale=True))
    box.groups["a"].note_items(ItemRecord("0011", Instant(3, 4)))
    box.groups["a"].note_checkpoint(Checkpoint(Instant(1, 2), 10, "0011", (Position(7, 8, 9, True),), 11))
    box.outbox.close()
    with closing(sqlite3.connect(box.path)) as db:
        db.row_factory = sqlite3.Row
        assert db.execute("PRAGMA user_version").fetchone()[0] == 2
        (row,) = map(dict, db.execute("SELECT * FROM rows"))
        group, shard = map(dict, db.execute("SELECT * FROM records"))
    assert list(row.items()) == [
        *{"id": 2, "queue": 1, "broker": "mqtt", "messages": 2, "size": 197, "since_us": 100}.items(),
        ("received_us", 199),
        (
            "head",
            b'[1,false,false,{"opcua.source":"a\x0300ff"},[1,0],["a","a"],[7,7],[{},{}],[3,3],[null,null],[1,2]]',
        ),
        ("body", b'{"x":1}{"x":2}'),
        ("checksum", 1761241152),
    ]
    assert shard == {"key": "shard", "last_id": 2, "value": b"[1,0]", "checksum": 207065680}
    assert group["key"] == "group/a/"
    cursor = {"queue": 1, "broker": "mqtt", "format": "grouped", "topic": "a", "stream": "00ff", "seq": 2, "dropped": 0}
    cursor |= {"since_us": 100, "gap": [5, 6], "gap_goes_on": False, "keyframe_owed": True, "keyframe_gap": None}
    cursor |= {"gap_cause": "a cause", "retains_current": False}
    assert json.loads(group["value"]) == {
        "boot": "a boot",
        "cursors": [cursor],
        "checkpoint": [[1, 2], 10, "0011", [[7, 8, 9, True]], 11],
        "before_reboot": False,
        "trigger": None,
        "passed_alarms": "",
        "confirmed_id": "0011",
        "unread_since": [3, 4],
    }
    assert (tmp_path / "outbox.witness").read_bytes().startswith(b"00000000000000000002stopped\n")
