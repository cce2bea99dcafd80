"""The folder's lock and modes, and its format. A failure of a format test means that users' folders would break."""

import json
import sqlite3
import stat
from contextlib import closing

import pytest

from opcua2mqtt.app.sinks import OutboxSink
from opcua2mqtt.app.state import locked_state, service_client_id, session_path
from opcua2mqtt.config import config_from_data
from opcua2mqtt.errors import BridgeError
from opcua2mqtt.model import Deadband, NodeId, Tag
from opcua2mqtt.opcua.memory import Memory, peer_digest, plan_digest
from opcua2mqtt.opcua.monitored import Item, Monitored, Timing, Wish
from opcua2mqtt.opcua.session.connect import Link, Ticket
from opcua2mqtt.opcua.session.identity import TokenPolicy
from opcua2mqtt.outbox import Cursor, witness
from opcua2mqtt.outbox.store import DiskError, Store
from tests.outbox.box import Box
from tests.support.bridge import source

NODES = ["ns=2;s=Counter", {"path": "/Objects/Press/Temp", "deadband": "2%"}, {"browse": "/Objects/Oven"}]


@pytest.fixture
def config(tmp_path):
    return config_from_data(
        {"state_dir": ".", "sources": [source("a", "opc.tcp://192.0.2.10:4840", NODES)]}, tmp_path, {}
    )


def memory_in(box, config):
    path = session_path(box.folder, "a")
    return Memory(OutboxSink(config.sources[0], box.status.sources["a"], box.outbox, path))


async def remember_a_session(box, config):
    settings, memory = config.sources[0].config, memory_in(box, config)
    memory.peer = peer_digest(Link(settings, None, None, None, None, None))
    memory.ticket = Ticket(b"token", b"nonce", TokenPolicy("anonymous", None), 60.0)
    memory.server_started = "2026-01-01T00:00:00.000000Z"
    monitored = Monitored(plan_digest(settings), "0011", subscriptions={7: Timing(0.1, 2.0)}, bands={0: 4.0})
    monitored.tags.add(Tag("Counter", NodeId(2, "Counter"), settings.nodes[0]))
    monitored.items[0] = Item(7, 9, 500, Wish(0.0, 1000, Deadband(2.0, True)))
    await memory.end_change(monitored, differs=True)
    return memory


def test_a_second_process_is_refused(tmp_path):
    with locked_state(tmp_path), pytest.raises(BridgeError, match="another opcua2mqtt"), locked_state(tmp_path):
        pass
    with locked_state(tmp_path):
        assert (tmp_path / "lock").exists()


async def test_everything_is_private(tmp_path, config):
    tmp_path.chmod(0o755)
    with locked_state(tmp_path), closing((box := Box(tmp_path)).outbox):
        await box.put(b"1")
        await remember_a_session(box, config)
        service_client_id(config)
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    names = ["client_id", "lock", "outbox.db", "outbox.db-wal", "outbox.witness", "session-ca978112ca1bbdca.json"]
    assert modes == dict.fromkeys(names, 0o600)
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700


def test_a_folder_for_everyone_keeps_its_mode(tmp_path):
    tmp_path.chmod(0o1777)
    with locked_state(tmp_path):
        assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o1777


async def test_the_format_of_the_outbox(tmp_path):
    box = Box(tmp_path)
    box.outbox.cursor("a").stream = "00ff"
    await box.put(b'{"x":1}', attributes={"opcua.source": "a"})
    box.outbox.close()
    with closing(sqlite3.connect(box.path)) as db:
        db.row_factory = sqlite3.Row
        assert db.execute("PRAGMA user_version").fetchone()[0] == 1
        (message,), (cursor,) = (map(dict, db.execute(f"SELECT * FROM {table}")) for table in ("messages", "cursors"))
    assert list(message.items()) == [
        *{"id": 1, "source": "a", "qos": 1, "retain": 0, "embed": 0, "droppable": 1, "value_count": 3}.items(),
        *{"since_us": 100, "received_us": 199, "record_name": None, "topic": "a"}.items(),
        ("attributes", b'{"opcua.source":"a","opcua.stream":"00ff","opcua.seq":"1"}'),
        ("payload", b'{"x":1}'),
        ("checksum", 2688180023),
    ]
    assert cursor == {
        "source": "a",
        "state": b'{"stream":"00ff","seq":1,"dropped":0,"gap_from_us":null,"gap_to_us":null,"stale":false,'
        b'"last_id":1,"since_us":100,"marks":{"offer":1}}',
        "checksum": 350689315,
    }
    assert Cursor(**json.loads(cursor["state"])).seq == 1
    assert (tmp_path / "outbox.witness").read_bytes() == b"00000000000000000001stopped\n"


async def test_the_format_of_a_session(make_box, config):
    box = make_box()
    box.outbox.cursor("a").stream = "00ff"
    saved = await remember_a_session(box, config)
    assert box.outbox.cursor("a").marks == {"items_settled": "0011/00ff"}
    assert json.loads(session_path(box.folder, "a").read_bytes()) == {
        "format": 1,
        "peer": "de18e89b67cfe48a40236b4c35c67e016a0c4182ff8be65828fb1d80d9c3355e",
        "ticket": ["746f6b656e", "6e6f6e6365", ["anonymous", None], 60.0],
        "server_started": "2026-01-01T00:00:00.000000Z",
        "monitored": {
            "id": "0011",
            "plan": "021270c88663ef7f478b94881003360526803bc7979f391aa155963f4cd2eeb3",
            "subscriptions": [[7, [0.1, 2.0]]],
            "names": ["Counter"],
            "nodes": ["03020007000000436f756e746572"],
            "retired": [],
            "wishes": [[0.0, 1000, [2.0, True]]],
            "items": [[0, 7, 9, 500, 0]],
            "bands": [[0, 4.0]],
            "revised": [],
        },
    }
    loaded = memory_in(box, config)
    loaded.load()
    assert (loaded.ticket, loaded.monitored.items) == (saved.ticket, saved.monitored.items)
    assert "token" not in repr(loaded.ticket)


@pytest.mark.parametrize("event", ["a change was cut short", "power cut", "damaged record"])
async def test_handles_that_may_be_out_of_date_are_not_loaded(make_box, config, monkeypatch, event):
    box = make_box()
    memory = await remember_a_session(box, config)
    if event == "a change was cut short":
        await memory.begin_change()
    box.kill()
    if event == "power cut":
        monkeypatch.setattr(witness, "_boot_id", lambda: b"another boot")
    if event == "damaged record":
        session_path(box.folder, "a").write_text('{"format": 1, "ticket": [1]}')
    box.open()
    loaded = memory_in(box, config)
    loaded.load()
    assert loaded.monitored is None
    assert (loaded.ticket is None) == (event == "damaged record")  # a ticket is still good for closing its session


async def test_a_change_that_a_full_disk_cannot_record_leaves_no_handles_to_load(make_box, config, monkeypatch):
    def refuse(*_):
        raise DiskError("full")

    box = make_box()
    memory = await remember_a_session(box, config)
    with monkeypatch.context() as full_disk:
        full_disk.setattr(Store, "write", refuse)
        await memory.begin_change()
        box.kill()
    box.open()
    loaded = memory_in(box, config)
    loaded.load()
    assert loaded.monitored is None
