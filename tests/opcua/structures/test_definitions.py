"""What each kind of DataTypeDefinition makes of a value."""

import math

import pytest
from asyncua import ua
from asyncua.ua.ua_binary import variant_to_binary

from opcua2mqtt.model import NodeId
from opcua2mqtt.opcua.structures import standard
from opcua2mqtt.opcua.structures.definitions import (
    UNION,
    UNION_WITH_SUBTYPES,
    WITH_OPTIONAL,
    WITH_SUBTYPES,
    Definitions,
)
from opcua2mqtt.opcua.structures.layouts import Layouts
from opcua2mqtt.opcua.wire.builtin import Reader
from tests.support import wire
from tests.support.fake_space import DEFINITION, HAS_SUBTYPE
from tests.support.wire import BOOLEAN, BYTE, DOUBLE, FLOAT, INT16, INT32, NULL, STRING, UINT16, array, pack, text


async def test_nested_structures_and_arrays_in_and_of_them(plc):
    plc.space.define("Point", ("X", FLOAT), ("Y", DOUBLE))
    plc.space.define("Path", ("Start", "Point"), ("Stops", "Point", 1), ("Tags", STRING, 1), ("Codes", INT16, 1))
    point = pack("fd", 69.8, 2)
    full = point + array([point, point]) + array([text("a")]) + pack("i2h", 2, -1, 5)
    bare = point + array([]) + NULL + NULL
    (paths,) = await plc.read(b"\x96" + array(wire.extension("Path.bin", body) for body in (full, bare)))
    at = {"X": 69.8, "Y": 2.0}
    assert paths == [
        {"Start": at, "Stops": [at, at], "Tags": ["a"], "Codes": [-1, 5]},
        {"Start": at, "Stops": [], "Tags": None, "Codes": None},
    ]
    assert not plc.batch.unsupported


async def test_field_names_stay_as_the_server_has_them(plc):
    names = ["class", "2nd value", '"DB".x[1]', "Größe", "None", "Encoding", "a-b", "a_b", "ts_us"]
    plc.space.define("T", *[(name, BYTE) for name in names])
    assert list((await plc.decode("T", bytes(range(9)))).items()) == list(zip(names, range(9), strict=True))


async def test_a_field_that_json_cannot_hold_is_null_alone(plc):
    plc.space.define("T", ("A", DOUBLE), ("B", FLOAT), ("Name", 20), ("C", BOOLEAN))
    value = await plc.decode("T", pack("dfH", math.nan, 0.1, 0) + text("q") + b"\1")
    assert value == {"A": None, "B": 0.1, "Name": None, "C": True}
    assert 0 in plc.batch.unsupported


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (pack("3i6h", 2, 2, 3, *range(6)), [[0, 1, 2], [3, 4, 5]]),
        (pack("4i2h", 3, 2, 1, 1, 8, 9), [[[8]], [[9]]]),
        (pack("3i", 2, 0, 3), []),
        (NULL, None),
    ],
)
async def test_matrix_fields(plc, body, expected):
    plc.space.define("T", ("M", INT16, 2), ("After", BYTE))
    assert await plc.decode("T", body + b"\5") == {"M": expected, "After": 5}


async def test_optional_fields_that_are_absent_are_left_out(plc):
    members = ("A", BYTE, -1, True), ("B", BYTE), ("C", STRING, -1, True), ("D", BYTE, 1, True)
    plc.space.define("T", *members, kind=WITH_OPTIONAL)
    assert await plc.decode("T", pack("IB", 0, 2)) == {"B": 2}
    assert await plc.decode("T", pack("IBBiB", 0b101, 1, 2, 1, 4)) == {"A": 1, "B": 2, "D": [4]}
    assert await plc.decode("T", pack("IB", 0b010, 2) + NULL) == {"B": 2, "C": None}


async def test_a_union_is_its_one_member(plc):
    plc.space.define("U", ("Count", INT32), ("Words", STRING, 1), kind=UNION, parent=12756)
    assert await plc.decode("U", pack("Ii", 1, -4)) == {"Count": -4}
    assert await plc.decode("U", pack("I", 2) + array([text("x")])) == {"Words": ["x"]}
    assert await plc.decode("U", pack("I", 0)) is None
    assert not plc.batch.unsupported
    assert "selects a member that it does not have" in await plc.refusal("U", pack("I", 3))


async def test_enumerations_option_sets_and_simple_types(plc):
    plc.space.subtype("Mode", 29, wire.enum_definition("None", "Auto"))
    plc.space.subtype("OldMode", 29)  # with EnumStrings alone
    plc.space.set("Orphan", wire.enum_definition("A"), DEFINITION)
    plc.space.subtype("Flags", UINT16, wire.enum_definition("Low", "High"))
    plc.space.subtype("Wide", 12755, wire.enum_definition("Low"))
    plc.space.subtype("WORD", UINT16)
    plc.space.subtype("DATE", "WORD")
    plc.space.subtype("Delay", 290)
    types = ["Mode", "OldMode", "Orphan", "Flags", "Wide", "DATE", "Delay", 294, 852, 15031]
    plc.space.define("T", *[(str(each), each) for each in types])
    body = pack("iiiH", 0, 99, -1, 0x8001) + text(b"\1") + text(b"\3") + pack("HdqiB", 7, 1.5, 0, 4, 3)
    assert await plc.decode("T", body) == {
        "Mode": 0,
        "OldMode": 99,
        "Orphan": -1,
        "Flags": 0x8001,
        "Wide": {"Value": "AQ==", "ValidBits": "Aw=="},
        "DATE": 7,
        "Delay": 1.5,
        "294": "1601-01-01T00:00:00.000000Z",  # UtcTime
        "852": 4,  # ServerState
        "15031": 3,  # AccessLevelType, which is one byte
    }


async def test_abstract_fields_carry_their_own_type(plc):
    plc.space.define("Tool", ("Id", BYTE), abstract=True)
    plc.space.define("Drill", ("Id", BYTE), ("Size", BYTE), parent="Tool")
    plc.space.define("T", ("Any", wire.VARIANT), ("Number", 26), ("Some", wire.STRUCTURE), ("Tools", "Tool", 1))
    drill, stranger = wire.extension("Drill.bin", b"\1\2"), wire.extension("Unknown.bin", b"?")
    value = await plc.decode("T", b"\x16" + drill + wire.int32(3) + b"\0\0\0" + array([stranger, drill]))
    decoded = {"Id": 1, "Size": 2}
    assert value == {"Any": decoded, "Number": 3, "Some": None, "Tools": [None, decoded]}


@pytest.mark.parametrize(("kind", "selector"), [(WITH_SUBTYPES, b""), (UNION_WITH_SUBTYPES, pack("I", 1))])
async def test_fields_that_allow_subtypes(plc, kind, selector):
    plc.space.define("Base", ("A", BYTE))
    plc.space.define("Derived", ("A", BYTE), ("B", BYTE), parent="Base")
    plc.space.define("T", ("Part", "Base", -1, True), kind=kind)
    assert await plc.decode("T", selector + wire.extension("Derived.bin", b"\1\2")) == {"Part": {"A": 1, "B": 2}}


@pytest.mark.parametrize("listed", [True, False])
async def test_inherited_fields_whether_or_not_the_server_lists_them(plc, listed):
    first, second = [("A", BYTE, -1, True)], [("B", BYTE)]
    plc.space.define("Top", *first, kind=WITH_OPTIONAL)
    plc.space.define("Middle", *first * listed, *second, parent="Top", kind=WITH_OPTIONAL * listed)
    plc.space.define("T", *(first + second) * listed, ("C", BYTE, -1, True), parent="Middle", kind=WITH_OPTIONAL)
    assert await plc.decode("T", pack("I3B", 3, 1, 2, 3)) == {"A": 1, "B": 2, "C": 3}
    assert await plc.decode("Middle", pack("IB", 0, 2)) == {"B": 2}


async def test_a_standard_parent_that_only_the_definition_names(plc):
    plc.space.define("T", ("Step", BYTE), parent=884)
    del plc.space.references[wire.as_node("T"), HAS_SUBTYPE, True]
    assert await plc.decode("T", pack("ddB", 1, 2, 3)) == {"Low": 1.0, "High": 2.0, "Step": 3}


async def test_a_type_may_hold_itself_through_an_array_or_an_optional_field(plc):
    plc.space.define("Tree", ("Branches", "Tree", 1), ("Next", "Tree", -1, True), kind=WITH_OPTIONAL)
    leaf = pack("Ii", 0, 0)
    assert await plc.decode("Tree", pack("I", 1) + array([leaf]) + leaf) == {
        "Branches": [{"Branches": []}],
        "Next": {"Branches": []},
    }


async def test_standard_structures_need_nothing_of_the_server(plc):
    unit = ua.EUInformation("urn:units", 4408652, ua.LocalizedText("°C"), ua.LocalizedText("degree Celsius", "en"))
    values = ua.Range(0, 1), unit, ua.ServerStatusDataType(), ua.Argument(Name="x")
    low_high, decoded_unit, status, argument = await plc.read(*(variant_to_binary(ua.Variant(each)) for each in values))
    assert low_high == {"Low": 0.0, "High": 1.0}
    assert decoded_unit == {
        "NamespaceUri": "urn:units",
        "UnitId": 4408652,
        "DisplayName": "°C",
        "Description": "degree Celsius",
    }
    assert (status["State"], argument["Name"]) == (0, "x")
    assert "ProductName" in status["BuildInfo"]
    assert plc.requests == 1


def test_every_standard_structure_reads_what_asyncua_writes():
    """The layouts are made from the text of asyncua's type hints, which a new version may write differently."""
    layouts, checked = Layouts(Definitions().shape), 0
    for encoding, kind in ua.extension_objects_by_typeid.items():
        # Left out: service messages, and a class that asyncua replaces with one of other fields.
        if encoding.NamespaceIndex or kind.__name__.endswith(("Request", "Response", "DataTypeAttributes")):
            continue
        if kind.__name__ != "ServiceFault":
            reader = Reader(ua.ua_binary.struct_to_binary(kind()))
            layouts.layout(standard.by_encoding(NodeId(0, encoding.Identifier))).read(reader)
            assert reader.pos == len(reader.data), kind
            checked += 1
    assert checked > 200


async def test_a_run_of_numbers_is_one_call(plc, monkeypatch):
    plc.space.define("T", *[(f"n{i}", (INT16, FLOAT, BOOLEAN, DOUBLE)[i % 4]) for i in range(40)])
    body = pack("hf?d", 1, 0.1, True, 2) * 10
    await plc.decode("T", body)
    calls, unpack = [], Reader.unpack
    monkeypatch.setattr(Reader, "unpack", lambda reader, layout: calls.append(layout) or unpack(reader, layout))
    value = plc.catalog.layouts[wire.as_node("T.bin")](Reader(body))
    assert list(value.values()) == [1, 0.1, True, 2.0] * 10
    assert len(calls) == 1
