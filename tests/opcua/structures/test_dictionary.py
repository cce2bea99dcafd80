"""Servers of version 1.03, which describe their structures in XML."""

import pytest

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.opcua.structures import dictionary_lookup
from tests.support import wire
from tests.support.fake_space import VALUE
from tests.support.wire import NULL, array, pack, text


def field(name, type_name="opc:Byte", **more):
    attributes = "".join(f' {key}="{value}"' for key, value in more.items())
    return f'<opc:Field Name="{name}" TypeName="{type_name}"{attributes}/>'


def structure(name, *fields, base="ua:ExtensionObject"):
    return f'<opc:StructuredType Name="{name}" BaseType="{base}">{"".join(fields)}</opc:StructuredType>'


def serve(plc, *types):
    plc.space.dictionary("Dictionary", wire.dictionary("".join(types)), ["T"])


async def test_nested_types_arrays_and_enumerations(plc):
    quoted = "&quot;DB:1&quot;.&quot;Motor&quot;"
    serve(
        plc,
        structure(
            "T",
            field("Motors_Size", "opc:Int32"),
            field("Motors", f"tns:{quoted}", LengthField="Motors_Size"),
            field("NoOfWords", "opc:Int32"),
            field("Words", "opc:CharArray", LengthField="NoOfWords"),
            field("Fixed", "opc:Int16", Length=2),
            field("Limits", "ua:Range"),
            field("Label", "ua:LocalizedText"),
            field("Any", "ua:Variant"),
        ),
        structure(quoted, field("Speed", "opc:Float"), field("Mode", "tns:Mode"), field("Flags", "tns:Flags")),
        '<opc:EnumeratedType Name="Mode" LengthInBits="32"><opc:EnumeratedValue Name="None" Value="0"/>'
        '</opc:EnumeratedType><opc:EnumeratedType Name="Flags" LengthInBits="16" IsOptionSet="true"/>',
    )
    body = array([pack("fiH", 69.8, -3, 0xFFFF)]) + NULL + pack("hhdd", 1, 2, 0, 5) + b"\2" + text("x") + wire.int32(9)
    assert await plc.decode("T", body) == {
        "Motors": [{"Speed": 69.8, "Mode": -3, "Flags": 0xFFFF}],
        "Words": None,
        "Fixed": [1, 2],
        "Limits": {"Low": 0.0, "High": 5.0},
        "Label": "x",
        "Any": 9,
    }


async def test_optional_fields_and_bits(plc):
    bits = field("HasA", "opc:Bit"), field("HasB", "opc:Bit"), field("Ready", "opc:Bit")
    more_bits = field("Step", "opc:Bit", Length=9), field("Reserved1", "opc:Bit", Length=20)
    optional = field("A", SwitchField="HasA"), field("NoOfB", "opc:Int32", SwitchField="HasB")
    serve(plc, structure("T", *bits, *more_bits, *optional, field("B", LengthField="NoOfB", SwitchField="HasB")))
    assert await plc.decode("T", pack("IB", 300 << 3 | 0b101, 7)) == {"Ready": True, "Step": 300, "A": 7}
    assert await plc.decode("T", pack("IiB", 0b010, 1, 8)) == {"Ready": False, "Step": 0, "B": [8]}


async def test_unions(plc):
    members = [field(name, SwitchField="Switch", SwitchValue=i) for i, name in enumerate("AB", start=1)]
    serve(plc, structure("T", field("Switch", "opc:UInt32"), *members, base="ua:Union"))
    assert await plc.decode("T", pack("IB", 2, 5)) == {"B": 5}
    assert await plc.decode("T", pack("I", 0)) is None
    assert not plc.batch.unsupported


async def test_switch_operands(plc):
    serve(plc, structure("T", field("V"), field("A", SwitchField="V", SwitchValue=2, SwitchOperand="GreaterThan")))
    assert await plc.decode("T", b"\3\1") == {"A": 1}
    assert await plc.decode("T", b"\2") == {}


@pytest.mark.parametrize("listed", [True, False])
async def test_inherited_fields(plc, listed):
    serve(plc, structure("Base", field("A")), structure("T", field("A") * listed, field("B"), base="tns:Base"))
    assert await plc.decode("T", b"\1\2") == {"A": 1, "B": 2}


async def test_inherited_fields_listed_after_the_subtype_s_bits(plc):
    bits = field("HasB", "opc:Bit"), field("Reserved1", "opc:Bit", Length=31)
    derived = structure("T", *bits, field("A"), field("B", SwitchField="HasB"), base="tns:Base")
    serve(plc, structure("Base", field("A")), derived)
    assert await plc.decode("T", pack("IBB", 1, 1, 2)) == {"A": 1, "B": 2}


async def test_a_standard_parent(plc):
    serve(plc, structure("T", field("Step"), base="ua:Range"))
    assert await plc.decode("T", pack("ddB", 1, 2, 3)) == {"Low": 1.0, "High": 2.0, "Step": 3}


async def test_an_imported_type_with_the_name_of_one_at_home(plc):
    types = structure("Part", field("Ours")) + structure("T", field("A", "tns:Part"), field("B", "lib:Part"))
    plc.space.dictionary("Ours", wire.dictionary(types, imports='xmlns:lib="urn:lib"'), ["T"])
    plc.space.dictionary("Library", wire.dictionary(structure("Part", field("Theirs")), "urn:lib") + b"\0")
    assert await plc.decode("T", b"\1\2") == {"A": {"Ours": 1}, "B": {"Theirs": 2}}


async def test_a_dictionary_is_read_once_and_again_when_a_value_stops_fitting(plc, clock):
    plc.space.dictionary("D", wire.dictionary(structure("T", field("A")) + structure("U", field("B"))), ["T", "U"])
    assert (await plc.decode("T", b"\1"), await plc.decode("U", b"\2")) == ({"A": 1}, {"B": 2})
    assert plc.server.asked.count((wire.as_node("D"), VALUE)) == 1
    plc.space.dictionary("D", wire.dictionary(structure("T", field("A"), field("New"))))
    clock.now += 1
    assert await plc.decode("T", b"\1\2") == {"A": 1, "New": 2}


async def test_a_dictionary_too_large_for_one_message_is_read_in_pieces(plc):
    xml = wire.dictionary(" " * 100_000 + structure("T", field("A")))
    plc.space.dictionary("D", xml, ["T"])

    def piece(index_range):
        if index_range is None:
            return StatusCodes.BadEncodingLimitsExceeded
        first, last = map(int, index_range.split(":"))
        return bytes([wire.BYTE_STRING]) + text(xml[first : last + 1])

    plc.space.set("D", piece)
    assert await plc.decode("T", b"\1") == {"A": 1}


async def test_a_type_that_is_not_supported_costs_only_itself(plc):
    xml = wire.dictionary(structure("Odd", field("A", "opc:WideString")) + structure("T", field("A")))
    plc.space.dictionary("D", xml, ["Odd", "T"])
    assert await plc.read(wire.structure("Odd.bin", b"\1"), wire.structure("T.bin", b"\1")) == [None, {"A": 1}]


@pytest.mark.parametrize(
    ("types", "reason"),
    [
        (structure("T", field("A", "tns:Lost")), "no type dictionary defines 'Lost'"),
        (structure("Other"), "lacks 'T'"),
        (structure("T", field("A")) + structure("T", field("B")), "in two ways"),
        (structure("T", field("A", "tns:T")), "limit of 64 levels"),
        (structure("T", base="tns:T"), "limit of 64 ancestors"),
        (structure("T", field("A", "tns:E", Length=2**31)) + structure("E"), "limit of 32 elements"),
        (structure("T", field("A", LengthField="Later"), field("Later")), "not an earlier whole number"),
        (structure("T", field("S", "opc:String"), field("A", SwitchField="S")), "not an earlier whole number"),
        (structure("T", field("A", Length="-1")), "in place of a number"),
        (structure("T", field("A", "opc:Bit", Length=10**9)), "packs bits"),
        (structure("T", field("A", Terminator="00")), "terminator"),
        (structure("T", field("A", "tns:O")) + '<opc:OpaqueType Name="O"/>', "does not say what is in 'O'"),
        ('<opc:StructuredType Name="T" DefaultByteOrder="BigEndian"/>', "big-endian"),
        ("<a>" * 100 + "</a>" * 100, "64 levels"),
        ("<unclosed>", "not well-formed"),
    ],
    ids=lambda value: "" if "<" in value else value,
)
async def test_refusals(plc, types, reason):
    serve(plc, types)
    assert reason in await plc.refusal("T")


@pytest.mark.parametrize(
    ("prologue", "reason"),
    [
        (b'<!DOCTYPE d [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;&a;">]>', "DOCTYPE"),
        (b'<!DOCTYPE d SYSTEM "types.dtd">', "DOCTYPE"),
        (b'<?xml version="1.0" encoding="nonsense"?>', "not well-formed"),
        (b" " * 5000, "larger than the limit"),
    ],
    ids=["entities", "outer DTD", "encoding", "size"],
)
async def test_whole_dictionaries_that_are_refused(open_plc, monkeypatch, prologue, reason):
    monkeypatch.setattr(dictionary_lookup, "MAX_DICTIONARY_BYTES", 4000)
    async with open_plc() as plc:
        plc.space.dictionary("D", prologue + wire.dictionary(structure("T")), ["T"])
        assert reason in await plc.refusal("T")
