"""Definitions and values that are refused. Each refusal names its limit and leaves the neighbours alone."""

import orjson
import pytest

from opcua2mqtt.opcua.structures import catalog, definitions
from opcua2mqtt.opcua.structures.definitions import WITH_OPTIONAL
from opcua2mqtt.opcua.wire.builtin import MAX_ELEMENTS, Reader
from tests.support import wire
from tests.support.fake_space import DEFINITION
from tests.support.wire import BYTE, array, pack


@pytest.mark.parametrize(
    ("members", "kind", "body", "reason"),
    [
        ([("Self", "T")], 0, b"", "limit of 64 levels"),
        ([("More", "T", 1)], 0, pack("i", 1) * 70 + pack("i", 0), "limit of 64 levels"),
        ([("M", BYTE, 2)], 0, pack("i", 1000) + pack("i", 1) * 1000 + b"\0", "limit of 64 levels"),
        ([("M", "Empty", 2)], 0, pack("3i", 2, 2**31 - 1, 2**31 - 1), "limit of 32 elements for each of its bytes"),
        ([("Many", "Empty", 1)], 0, pack("i", MAX_ELEMENTS - 10), "limit of 32 elements for each of its bytes"),
        ([("Many", BYTE, 1)], 0, pack("i", 2**31 - 1), "sends fewer"),
        ([(f"f{i}", BYTE) for i in range(10_001)], 0, b"", "limit of 10000 fields"),
        ([(f"f{i}", f"t{i}") for i in range(2001)], 0, b"", "limit of 2000 types"),
        ([(f"f{i}", BYTE, -1, True) for i in range(33)], WITH_OPTIONAL, b"", "32 optional fields"),
        ([("x" * 513, BYTE)], 0, b"\0", "limit of 512 characters"),
        ([("", BYTE)], 0, b"\0", "has no name"),
        ([("A", BYTE), ("A", BYTE)], 0, b"\0\0", "the same name"),
        ([("A", "Nowhere")], 0, b"\0", "ns=1;s=Nowhere: the server gives no DataTypeDefinition (BadNodeIdUnknown)"),
        ([("A", 0)], 0, b"", "no DataTypeDefinition"),
        ([], 9, b"", "unknown StructureType 9"),
        ([("A", BYTE)], 0, b"\0\0", "does not fit"),
        ([("A", BYTE)], 0, b"", "does not fit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_refusals(plc, members, kind, body, reason):
    plc.space.define("Empty")
    plc.space.define("T", *members, kind=kind)
    assert reason in await plc.refusal("T", body)


async def test_types_that_double_at_each_level_cost_next_to_nothing(plc):
    plc.space.define("T0")
    for level in range(1, 41):
        plc.space.define(f"T{level}", ("Left", f"T{level - 1}"), ("Right", f"T{level - 1}"))
    assert "limit of 32 elements" in await plc.refusal("T40")
    reader = Reader(wire.structure("T40.bin", b""), 0, plc.catalog.layouts)
    assert reader.variant() is None
    assert MAX_ELEMENTS - reader.elements_left <= 512


@pytest.mark.parametrize(
    ("variant", "value"),
    [
        (b"\x83" + array([b"\7"] * 300), [7] * 300),
        (b"\x8c" + array([wire.text("a")] * 150), ["a"] * 150),
        (wire.structure("T.bin", array([wire.text("a")] * 150)), {"Texts": ["a"] * 150}),
    ],
    ids=["numbers", "texts", "structures"],
)
async def test_values_that_only_together_pass_a_response_s_limit_are_read_again(plc, monkeypatch, variant, value):
    monkeypatch.setattr("opcua2mqtt.opcua.wire.builtin.MAX_ELEMENTS", 1000)
    plc.space.define("T", ("Texts", wire.STRING, 1))
    too_large = b"\x83" + array([b"\7"] * 1001)
    assert await plc.read(*[variant] * 7, too_large, variant) == [*[value] * 7, None, value]
    assert (plc.batch.unsupported, plc.batch.statuses, plc.reasons) == ({7: "TooLarge"}, {}, [])


async def test_long_names_count_towards_the_size_of_a_value(plc):
    plc.space.define("Wordy", ("\1" * 512, BYTE))
    plc.space.define("T", ("Many", "Wordy", 1))
    assert "limit of 32 elements" in await plc.refusal("T", array([b"\0"] * 1000))


async def test_a_chain_of_types_is_followed_only_so_far(plc):
    for level in range(200):
        plc.space.define(f"T{level}", ("Next", f"T{level + 1}", 1))
    assert "limit of 64 levels" in await plc.refusal("T0", array([]))
    assert plc.requests < 140


async def test_types_that_are_each_other_s_parent(plc):
    plc.space.define("A", ("X", BYTE), parent="B")
    plc.space.define("B", ("X", BYTE), parent="A")
    assert "limit of 64 ancestors" in await plc.refusal("A", b"\0")


@pytest.mark.parametrize("definition", [wire.int32(5), wire.structure(122, b"\0\0"), b"\x3f", b"\0"])
async def test_a_definition_that_is_something_else(plc, definition):
    plc.space.define("T")
    plc.space.set("T", definition, DEFINITION)
    assert "no DataTypeDefinition" in await plc.refusal("T")


async def test_a_refused_type_costs_nothing_to_one_learned_with_it(plc):
    plc.space.define("Huge", ("Shared", "Inner"), *[(f"f{i}", f"t{i}") for i in range(3000)])
    plc.space.define("Broken", ("Shared", "Inner"), ("Lost", "Nowhere"))
    plc.space.define("Good", ("Shared", "Inner"))
    plc.space.define("Inner", ("Deeper", "Core"))
    plc.space.define("Core", ("X", BYTE))
    values = await plc.read(*(wire.structure(f"{name}.bin", b"\1") for name in ("Huge", "Broken", "Good")))
    assert values == [None, None, {"Shared": {"Deeper": {"X": 1}}}]


async def test_a_refused_type_is_judged_once_however_many_hold_it(plc, monkeypatch):
    judged, shape = [], definitions.Definitions.shape
    monkeypatch.setattr(definitions.Definitions, "shape", lambda self, node: judged.append(node) or shape(self, node))
    plc.space.define("Broken", ("Lost", "Nowhere"))
    for name in "ABC":
        plc.space.define(name, ("Part", "Broken"))
    assert await plc.read(*(wire.structure(f"{name}.bin", b"") for name in "ABC")) == [None] * 3
    assert judged.count(wire.as_node("Broken")) == 1


async def test_a_server_that_invents_encodings_without_end(plc, monkeypatch):
    monkeypatch.setattr(catalog, "MAX_ENCODINGS", 150)
    await plc.read(*(wire.structure(f"a{i}", b"") for i in range(200)))
    before = plc.requests
    assert await plc.read(wire.structure("another", b"")) == [None]
    assert plc.requests == before + 1
    assert sum("limit of 150 structure types" in reason for reason in plc.reasons) == 1
    assert len(plc.reasons) == 101


async def test_a_session_holds_only_so_many_fields(plc, monkeypatch):
    monkeypatch.setattr(catalog, "MAX_FIELDS_IN_ALL", 15)
    for name in "AB":
        plc.space.define(name, *[(f"f{i}", BYTE) for i in range(10)])
    assert await plc.decode("A", bytes(10))
    assert "limit of 15 fields" in await plc.refusal("B", bytes(10))


async def test_a_look_up_holds_only_so_many_bytes(plc, monkeypatch):
    monkeypatch.setattr(definitions, "MAX_DEFINITION_BYTES", 1 << 20)
    plc.space.define("T", ("A", "x" * (1 << 20)))
    assert "limit of 1 MiB" in await plc.refusal("T")


async def test_an_encoding_with_an_overlong_id_is_not_looked_up(plc):
    assert await plc.decode("x" * 5000, b"") is None
    assert plc.requests == 1


def test_matrices_within_matrices_stay_within_what_json_can_nest():
    variant = wire.int32(1)
    for _ in range(20):
        variant = b"\xd8" + array([variant]) + array([pack("i", 1)] * 40)
    reader = Reader(variant)
    assert orjson.dumps(reader.variant()).count(b"[") <= 64
    assert reader.unsupported == "Matrix"
