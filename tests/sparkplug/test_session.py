"""From batches to a host, with the broker's answers in the test's hand."""

import itertools
import math
import struct
import time

import pytest

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.model import ARRAY, Gap, TagInfo
from opcua2mqtt.sparkplug import feed, session
from opcua2mqtt.sparkplug.decode import decode
from tests.sparkplug.bench import DOUBLE, INT32, STRUCTURE, TEXT, Bench

OWN = {"Bridge/Gap", "Bridge/Dropped"}


@pytest.fixture
def make(tmp_path, tahu, monkeypatch):
    monkeypatch.setattr(session, "REVIEW_EVERY", 0)
    monkeypatch.setattr(feed, "PATIENCE", 0)
    made = []

    def make(**options):
        made.append(Bench(tmp_path, tahu, **options))
        return made[-1]

    yield make
    for bench in made:
        bench.box.outbox.close()
        assert bench.host.breaches == []


@pytest.fixture(params=[False, True], ids=["names", "aliases"])
def bench(make, request):
    return make(aliases=request.param)


async def born(bench, **values):
    """With Int32 tags."""
    bench.tags(**dict.fromkeys(values, INT32))
    await bench.change(*((name, INT32, value) for name, value in values.items()))
    bench.connect()
    bench.settle()


async def test_data_leaves_the_outbox_only_with_an_answer_and_comes_again_as_history(bench):
    await born(bench, x=0)
    await bench.change(("x", INT32, 1), ("x", INT32, 2))
    bench.send()
    assert len(bench.backlog) == 1
    bench.connect()
    bench.settle()
    assert bench.birth["x"].value == 2
    assert bench.data("x") == [(0, True), (1, False), (2, False), (1, True), (2, True)]
    assert (len(bench.backlog), bench.host.bd_seqs) == (0, [0, 1])


async def test_an_answer_after_the_session_was_closed_counts_for_nothing(bench):
    await born(bench, x=0)
    await bench.change(("x", INT32, 1))
    bench.send()
    bench.session.close()
    bench.answer()
    assert len(bench.backlog) == 1


async def test_live_values_overtake_a_long_backlog_and_seq_wraps(bench):
    bench.tags(x=TEXT)
    old = [f"{number:04}" * 250 for number in range(300)]
    for text in old:
        await bench.change(("x", TEXT, text))
    bench.connect()
    bench.send()
    bench.answer()
    bench.send()
    ahead = len(bench.data("x"))
    await bench.change(("x", TEXT, "live"))
    bench.settle()
    assert 0 < ahead < 150
    assert bench.data("x") == [
        *((text, True) for text in old[:ahead]),
        ("live", False),
        *((t, True) for t in old[ahead:]),
    ]
    assert bench.host.count("DBIRTH", "a") == 1


async def test_live_data_that_lags_for_long_is_left_behind(make, monkeypatch):
    monkeypatch.setattr(session, "MAX_LAG", 0)
    bench = make()
    await born(bench, x=0)
    for value in range(1, 6):
        await bench.change(("x", INT32, value))
    bench.session.fill(1)
    bench.settle()
    assert bench.birth["x"].value == 5
    assert bench.data("x")[1:] == [(1, False), (2, True), (3, True), (4, True), (5, True)]


async def test_what_was_encoded_before_a_birth_but_stored_after_it_is_not_current(make):
    bench = make()
    await born(bench, x=0)
    stream = bench.writer.streams[0]
    waiting = stream.encode([bench.batch(("x", INT32, 1))], bench.table, {"opcua.source": "a"})
    await bench.change(("x", INT32, 2))
    bench.connect()
    bench.settle()
    stream.encode = lambda *_: waiting
    await bench.change(("x", INT32, 1))
    bench.settle()
    assert bench.data("x")[1:] == [(2, True), (1, True)]


async def test_a_backlog_from_before_a_restart_keeps_its_tags_and_types(bench):
    bench.tags(gone=INT32, retyped=INT32, kept=TEXT)
    for number in range(200):
        await bench.change(("gone", INT32, number), ("retyped", INT32, -number), ("kept", TEXT, "k" * 1000))
    bench.restart()
    bench.tags(retyped=DOUBLE, kept=TEXT, new=INT32)
    await bench.change(("retyped", DOUBLE, 0.5), ("kept", TEXT, "first"), ("new", INT32, 7))
    bench.connect()
    bench.send()
    bench.answer()
    bench.send()
    assert (bench.birth["retyped"].value, bench.birth["retyped"].quality) == (None, 500)
    await bench.change(("retyped", DOUBLE, 1.5), ("kept", TEXT, "live"))
    bench.send()
    assert bench.data("kept")[-1] == ("live", False)
    bench.settle()
    assert bench.data("gone") == [(number, True) for number in range(200)]
    retyped = [(each.datatype, each.value) for each in bench.host.of("retyped") if each.kind == "DDATA"]
    assert retyped == [*((3, -number) for number in range(200)), (10, 0.5), (10, 1.5)]
    assert {name: each.value for name, each in bench.birth.items() if name not in OWN} == {
        "retyped": 1.5,
        "kept": "live",
        "new": 7,
    }
    assert len(bench.backlog) == 0
    assert bench.host.count("DBIRTH", "a") <= 4


async def test_a_type_that_changes_within_a_batch(bench):
    await born(bench, x=0)
    await bench.change(("x", INT32, 1), ("x", TEXT, "two"), ("x", INT32, 3), ("x", DOUBLE, 4.5))
    bench.settle()
    assert [value for value, _ in bench.data("x")] == [0, 1, "two", 3, 4.5]
    assert bench.birth["x"].value == 4.5


@pytest.mark.parametrize(
    ("name", "odd", "as_json"),
    [
        ("x", (TEXT, "t"), '"t"'),
        ("x", (STRUCTURE, {"f": (INT32, 1)}), '{"f":1}'),
        ("x/f", (TEXT, "t"), '"t"'),
    ],
)
async def test_what_keeps_changing_its_type_becomes_json_and_causes_no_more_births(make, name, odd, as_json):
    bench = make()
    await born(bench, x=0, y=0)

    async def alternate():
        for native in 5 * [odd, (INT32, 7)]:
            value = (STRUCTURE, {"f": native, "steady": (INT32, 1)}) if name == "x/f" else native
            await bench.change(("x", *value), ("y", INT32, 1))
            bench.settle()

    await alternate()
    births = bench.host.count("DBIRTH", "a")
    await alternate()
    assert bench.host.count("DBIRTH", "a") == births
    assert bench.data(name)[-10:] == 5 * [(as_json, False), ("7", False)]
    assert bench.data("y")[-10:] == 10 * [(1, False)]
    assert name == "x" or bench.birth["x/steady"].datatype == 3


async def test_refused_data_ends_its_device_and_follows_the_next_birth(make, monkeypatch):
    now = time.monotonic()
    monkeypatch.setattr(session.time, "monotonic", lambda: now)
    bench = make()
    await born(bench, x=0)
    await bench.change(("x", INT32, 1))
    bench.send()
    bench.answer(refusal=0x87)
    await bench.change(("x", INT32, 2))
    bench.settle()
    assert (bench.host.events[-1], len(bench.backlog)) == (("DDEATH", "a"), 2)
    now += session.RETRY_BIRTH
    bench.settle()
    assert (bench.data("x")[-2:], len(bench.backlog)) == ([(1, True), (2, True)], 0)


async def test_nothing_follows_a_refused_node_birth_but_another(make, monkeypatch):
    now = time.monotonic()
    monkeypatch.setattr(session.time, "monotonic", lambda: now)
    bench = make()
    bench.tags(x=INT32)
    bench.connect()
    bench.send()
    bench.answer(refusal=0x87)
    bench.host.events.clear()
    await bench.change(("x", INT32, 1))
    bench.settle()
    assert bench.host.events == []
    now += session.RETRY_BIRTH
    bench.settle()
    assert [kind for kind, _ in bench.host.events] == ["NBIRTH", "DBIRTH", "DDATA"]


async def test_a_device_that_was_removed_is_born_for_its_backlog_and_dies(bench):
    bench.tags(x=INT32)
    await bench.change(("x", INT32, 1))
    bench.devices.clear()
    bench.connect()
    bench.settle()
    assert [kind for kind, _ in bench.host.events] == ["NBIRTH", "DBIRTH", "DDATA", "DDEATH"]
    assert (bench.birth["x"].value, bench.data("x")) == (None, [(1, True)])


async def test_a_device_that_is_away_has_only_stale_values(bench):
    """operational-behavior-device-ddeath"""
    await born(bench, x=0)
    await bench.change(("x", INT32, 1))
    bench.writer.presence.stop()
    bench.connect()
    bench.settle()
    assert (bench.birth["x"].value, bench.birth["x"].quality) == (1, 500)
    assert bench.host.events[-1] == ("DDEATH", "a")
    assert len(bench.backlog) == 0


async def test_the_last_values_before_a_stop_are_still_live(make):
    bench = make()
    await born(bench, x=0)
    await bench.change(("x", INT32, 1))
    bench.writer.presence.stop()
    bench.settle()
    assert (bench.data("x")[-1], bench.host.count("DBIRTH", "a")) == ((1, False), 1)
    assert bench.host.events[-1] == ("DDEATH", "a")


async def test_a_value_that_is_read_only_after_the_birth_causes_another(make):
    bench = make()
    bench.tags(x=INT32)
    bench.connect()
    bench.settle()
    bench.table.remember(bench.batch(("x", INT32, 7)))
    bench.settle()
    assert [birth["x"].value for birth in bench.host.births["a"]] == [None, 7]


async def test_tags_without_a_good_value_keep_their_types(make):
    bench = make()
    bench.tags(silent=DOUBLE, x=INT32)
    bench.table.describe({1: TagInfo(INT32, -1, unit="kN", range=(0, 2.5), description="Force")})
    await bench.change(("x", 0, None), statuses={0: StatusCodes.BadSensorFailure})
    bench.connect()
    bench.settle()
    silent = bench.birth["silent"]
    assert (silent.datatype, silent.value, silent.quality) == (10, None, 0)
    assert bench.birth["x"].properties == dict(engUnit="kN", engLow=0, engHigh=2.5, Documentation="Force", Quality=0)  # noqa: C408
    statuses = {1: StatusCodes.UncertainLastUsableValue, 2: StatusCodes.BadSensorFailure}
    await bench.change(("x", INT32, 1), ("x", INT32, 2), ("x", TEXT, "junk"), ("x", INT32, 4), statuses=statuses)
    bench.settle()
    assert [(each.value, each.quality) for each in bench.host.of("x")[-4:]] == [
        (1, None),
        (2, 500),
        (None, 0),
        (4, None),
    ]
    assert bench.host.count("DBIRTH", "a") == 1


async def test_a_union_causes_a_birth_only_for_a_new_field(make):
    bench = make()
    bench.tags(u=STRUCTURE)
    bench.connect()
    for fields in ({"a": (INT32, 1)}, {"b": (STRUCTURE, {"c": (TEXT, "t")})}, {"a": (INT32, 2)}, None):
        await bench.change(("u", STRUCTURE, fields))
        bench.settle()
    assert [birth.keys() - OWN for birth in bench.host.births["a"]] == [{"u/a"}, {"u/a", "u/b/c"}]
    assert [value for value, _ in bench.data("u/a")] == [1, None, 2, None]


async def test_a_clock_that_steps_back_keeps_a_tags_order(make):
    bench = make()
    await born(bench, x=0, y=0)
    await bench.change(("x", INT32, 1), ("x", INT32, 2), ("y", INT32, 3), stamps=[50, 10, 20])
    bench.settle()
    assert [(each.value, each.timestamp) for each in bench.host.of("x")[-2:]] == [(1, 50), (2, 10)]


async def test_history_and_what_is_older_than_a_keyframe_never_become_current(make):
    bench = make()
    await born(bench, x=0)
    await bench.change(("x", INT32, 9), stamps=[90], origin="keyframe")
    await bench.change(("x", INT32, 8), stamps=[80])
    await bench.change(("x", DOUBLE, 0.5), stamps=[5], origin="history")
    bench.settle()
    assert bench.data("x")[1:] == [(9, False), (8, True), (0.5, True)]
    assert bench.birth["x"].value == 9


async def test_a_loss_is_told_and_its_span_outlasts_a_restart(make):
    bench = make(capacity=2)
    await born(bench, x=0)
    for value in range(1, 4):
        await bench.change(("x", INT32, value))
    bench.settle()
    assert bench.data("Bridge/Dropped") == [(1, False)]
    await bench.change(("x", INT32, 4))
    bench.settle()
    [(span, historical)] = bench.data("Bridge/Gap")
    bench.restart()
    bench.tags(x=INT32)
    bench.connect()
    bench.settle()
    assert (historical, bench.birth["Bridge/Gap"].value, bench.birth["Bridge/Dropped"].value) == (False, span, 1)
    bench.writer.declare(Gap(1, 2, "an older one"))
    await bench.change(("x", INT32, 5))
    bench.settle()
    assert bench.data("Bridge/Gap")[-1] == ("1-2", True)


async def test_an_overflow_on_the_server_is_a_gap(make):
    bench = make()
    await born(bench, x=0)
    await bench.change(("x", INT32, 5), statuses={0: 0x0480})
    bench.settle()
    assert len(bench.data("Bridge/Gap")) == 1
    assert (bench.host.of("x")[-1].value, bench.host.of("x")[-1].quality) == (5, None)


async def test_data_is_split_and_a_value_that_cannot_fit_is_counted(bench):
    bench.tags(x=INT32, long=TEXT)
    await bench.change(("x", INT32, 0), ("long", TEXT, "a" * 600))
    bench.connect(max_packet=512)
    bench.settle()
    await bench.change(*(("x", INT32, value) for value in range(1, 200)))
    bench.settle()
    assert max(bench.sizes) <= 512
    assert [value for value, _ in bench.data("x")] == list(range(200))
    assert [(each.value, each.quality) for each in bench.host.of("long")] == [(None, 0)] * 2
    assert bench.data("Bridge/Dropped") == [(1, False)]


async def test_a_birth_above_the_limit_is_reported_and_its_data_kept(make):
    bench = make()
    names = [f"tag{number}" for number in range(50)]
    bench.tags(**dict.fromkeys(names, INT32))
    await bench.change(*((name, INT32, 1) for name in names))
    bench.connect(max_packet=512)
    bench.settle()
    assert (bench.host.events, len(bench.backlog)) == ([("NBIRTH", "")], 1)
    assert "Raise that limit" in bench.status.denied["spBv1.0/g/DBIRTH/n/a"]
    bench.connect()
    bench.settle()
    assert (bench.status.denied, bench.data("tag7")) == ({}, [(1, True)])


async def test_rebirth_requests_are_answered_together_while_data_flows(bench, monkeypatch):
    """operational-behavior-data-commands-rebirth-action-2 and -3"""
    now = time.monotonic()
    monkeypatch.setattr(session.time, "monotonic", lambda: now)
    await born(bench, x=0)
    for value in range(1, 20):
        bench.session.ask_for_rebirth()
        await bench.change(("x", INT32, value))
        bench.settle()
    assert (bench.host.count("NBIRTH"), bench.data("x")[-1]) == (1, (19, False))
    now += session.REBIRTH_PAUSE
    bench.settle()
    assert bench.host.events[-2:] == [("NBIRTH", ""), ("DBIRTH", "a")]
    assert bench.host.bd_seqs == [0, 0]


async def test_a_device_that_has_just_gone_dies_before_a_rebirth(bench, monkeypatch):
    monkeypatch.setattr(session, "REBIRTH_PAUSE", 0)
    await born(bench, x=0)
    bench.devices.clear()
    bench.session.ask_for_rebirth()
    bench.settle()
    assert bench.host.events[-2:] == [("DDEATH", "a"), ("NBIRTH", "")]


async def test_bd_seq_wraps(make):
    bench = make()
    for _ in range(255):
        bench.connect()
    for _ in range(2):
        bench.connect()
        bench.settle()
    assert bench.host.bd_seqs == [255, 0]


# By kind: the data type, a value, and the bytes of the standard's packing.
ARRAYS = {
    1: (32, [False, False, True, True, False, True, False, False, True], b"\x09\0\0\0\x34\x80"),
    2: (22, [-23, 123], b"\xe9\x7b"),
    3: (26, [23, 250], b"\x17\xfa"),
    4: (23, [-2, 1], b"\xfe\xff\x01\0"),
    5: (27, [65535], b"\xff\xff"),
    6: (24, [-2], b"\xfe\xff\xff\xff"),
    7: (28, [2**32 - 2], b"\xfe\xff\xff\xff"),
    8: (25, [-(2**63)], bytes(7) + b"\x80"),
    9: (29, [2**64 - 1], b"\xff" * 8),
    10: (30, [1.5], b"\0\0\xc0\x3f"),
    11: (31, [-2.0], bytes(7) + b"\xc0"),
    12: (33, ["é", "", "b"], b"\xc3\xa9\0\0b\0"),
    13: (34, ["1969-12-31T23:59:59.999Z"], b"\xff" * 8),
}


async def test_arrays_are_packed_and_read_back(make):
    bench = make()
    changes = [(f"k{kind}", kind | ARRAY, value) for kind, (_, value, _) in ARRAYS.items()]
    changes += [("nul", TEXT | ARRAY, ["a\0b"]), ("nan", DOUBLE | ARRAY, [math.inf])]
    bench.tags(**{name: 0 for name, _, _ in changes})
    await bench.change(*changes)
    [stored] = bench.backlog.take(1)
    read_back = [metric.value for metric in decode(stored.payload).metrics]
    assert read_back == [*(value for _, value, _ in ARRAYS.values()), '["a\\u0000b"]', ["Infinity"]]
    bench.connect()
    bench.settle()
    sent = [(each.datatype, each.value) for each in itertools.islice(bench.birth.values(), len(changes))]
    assert sent[:-2] == [(datatype, packed) for datatype, _, packed in ARRAYS.values()]
    assert sent[-2:] == [(12, '["a\\u0000b"]'), (31, struct.pack("<d", math.inf))]
