import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opcua2mqtt.config.sheets import write_sheet
from opcua2mqtt.model import Deadband, NodeId, NodeSpec
from tests.config.helpers import document, load, nodes_of, problem, problems

TAGS = (
    NodeSpec("Öl °C", NodeId(2, "Press/Öl"), 0.5, None, Deadband(0.5)),
    NodeSpec("motor", NodeId(3, '"DB 1"."Motor"[2]')),
)
COMMAS = """\
node_id,name,sampling_interval,deadband
ns=2;s=Press/Öl,Öl °C,500ms,0.5
"ns=3;s=""DB 1"".""Motor""[2]",motor,,
"""
SEMICOLONS = """\
Node ID;Name;Sampling interval;Deadband
"ns=2;s=Press/Öl";Öl °C;0,5s;0,5
"ns=3;s=""DB 1"".""Motor""[2]";motor;;
"""
BY_HAND = 'NodeId; Name; Sampling (ms); Deadband\nns=2;s=Press/Öl; Öl °C; 500; ,5\nns=3;s="DB 1"."Motor"[2] ;motor'
REPORT = """\
Tags of line 4, press,,,,,
Name,Line 4,,,,
,,,,,
#,Deadband,Comment,ID,TAG NAME,OPC UA Node-ID,sampling_interval_ms
1,"0,5","two
lines",17,Öl °C,ns=2;s=Press/Öl,"500,00"

# the drive
2,,,18,\u00a0motor ,"ns=3;s=""DB 1"".""Motor""[2]",,,
"""
SHEETS = {
    "commas": COMMAS.encode(),
    "byte-order mark": COMMAS.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac line ends": COMMAS.replace("\n", "\r").encode(),
    "tabs in UTF-16": COMMAS.replace(",", "\t").encode("utf-16"),
    "semicolons in a code page": SEMICOLONS.encode("cp1252"),
    "sep line": f"sep=;\n{SEMICOLONS};;;\n;;;\n".encode(),
    "by hand": BY_HAND.encode(),
    "report": REPORT.encode(),
    "another title for the ids": SEMICOLONS.replace("Node ID", "Adresse").encode(),
    "repeated header and a sum": f"{COMMAS}{COMMAS.splitlines()[0]}\nTotal,,,0.5\n".encode(),
    "footer": f"{COMMAS}\nExported on Monday\n".encode(),
}


def sheet(folder, content, options=""):
    (folder / "tags.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder, document(nodes=[f"{{file: tags.csv, {options}}}"])


@pytest.mark.parametrize("content", SHEETS.values(), ids=SHEETS)
def test_the_same_tags_however_they_are_saved(tmp_path, content):
    assert nodes_of(load(*sheet(tmp_path, content))) == TAGS


@pytest.mark.parametrize(
    ("content", "identifiers"),
    [
        ("Node ID\nns=2;s=DB1,REAL4\nns=2;s=a;b=c\n", ["DB1,REAL4", "a;b=c"]),
        ('NodeId\n"ns=2;s=""A"".""B"""\n\nns=2;s="A"."C"\n', ['"A"."B"', '"A"."C"']),
        ('ns=2;s=A\n"ns=2;s=B,C"\ni=3', ["A", "B,C", 3]),
        ("Knoten\nns=2;s=A\n", ["A"]),
    ],
)
def test_a_single_column(tmp_path, content, identifiers):
    assert [node.target.identifier for node in nodes_of(load(*sheet(tmp_path, content)))] == identifiers


@pytest.mark.parametrize("name", ["Kühler", "Temp °C", "µm", "år", "Ä", "ÄÖÜ", "m³/h", "Vazão", "Preço €", "Débit"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_a_few_western_letters(tmp_path, name, encoding):
    config = load(*sheet(tmp_path, f"Node ID,Name\ni=1,{name}".encode(encoding)))
    assert nodes_of(config)[0].name == name
    assert ["was read as cp1252" in warning for warning in config.warnings] == [True] * (encoding == "cp1252")


@pytest.mark.parametrize(("name", "encoding"), [("Давление", "Windows-1251"), ("Prędkość", "cp1250"), ("温度", "gbk")])
def test_another_code_page_is_named(tmp_path, name, encoding):
    for saved_as in (encoding, "utf-8"):
        config = load(*sheet(tmp_path, f"Node ID,Name\ni=1,{name}".encode(saved_as), f"encoding: {encoding}"))
        assert (nodes_of(config)[0].name, config.warnings) == (name, [])


@pytest.mark.parametrize("encoding", ["klingon", "base64"])
def test_an_unknown_code_page(tmp_path, encoding):
    assert "name of a code page" in problem(*sheet(tmp_path, COMMAS, f"encoding: {encoding}"))


@pytest.mark.parametrize(
    ("separator", "queue_size", "deadband", "expected"),
    [
        (",", '"2,000"', '"1,250.75"', (2000, Deadband(1250.75))),
        (";", "2.000", "1.250,75", (2000, Deadband(1250.75))),
        (";", "2\u00a0000", "1,250", (2000, Deadband(1.25))),
        (",", "10.0", "1.250", (10, Deadband(1.25))),
        (";", "1,00E+01", "2,5 %", (10, Deadband(2.5, percent=True))),
    ],
)
def test_numbers(tmp_path, separator, queue_size, deadband, expected):
    rows = [("Node ID", "Queue size", "Deadband"), ("i=1", queue_size, deadband)]
    (node,) = nodes_of(load(*sheet(tmp_path, "\n".join(map(separator.join, rows)))))
    assert (node.queue_size, node.deadband) == expected


def test_errors_give_the_row(tmp_path):
    content = 'Title\n\nNode ID,Name,Deadband\ni=1,a,\ni=x,b,\n\ni=2,a,\n,c,\ni=3,d,0,5\ni=4,e,"1,250"\n#N/A,f,\nTemp,,'
    expected = [
        "row 5: node_id: 'i=x' is not a valid node id",
        "row 7: name: duplicate name 'a'",
        "row 8: has no node id",
        "row 9: has more cells than the header",
        "row 10: deadband: 1,250 can be read in two ways; write 1250 or 1.2500",
        "row 11: node_id: is not a valid node id",
        "row 12: node_id: is not a valid node id",
    ]
    for found, start in zip(problems(*sheet(tmp_path, content)), expected, strict=True):
        assert found.startswith(f"tags.csv: {start}")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "holds no node"),
        ("Node ID,Name\n", "holds no node"),
        ("ns=2;s=A,a\n", "needs a header"),
        ("ns=2;s=A;a\n", "needs a header"),
        ("Name,Address\na,%DB1.DBX0\n", "no column titled 'Node ID'"),
        ("Node ID,Name,name\ni=1,a,b\n", "two columns for name"),
        ('Node ID,Comment\nns=2;s=A,"open\nns=2;s=B,x\n', "row 2: has a quote that is not closed"),
        ('Node ID,Comment\ni=1,"open\ni=2,x\n', "row 2: has a quote that is not closed"),
        pytest.param('Node ID,Comment\ni=1,"' + "x" * 200_000, "row 2 that is too long", id="endless cell"),
        (b"PK\3\4\x14\0\6\0", "save it as UTF-8 (a spreadsheet as CSV UTF-8)"),
    ],
)
def test_a_sheet_that_cannot_be_read_with_certainty(tmp_path, content, expected):
    assert expected in problem(*sheet(tmp_path, content))


def test_likely_slips_get_a_warning(tmp_path):
    column, seconds = load(*sheet(tmp_path, "Node ID,Deadbnd,Sampling interval\ni=1,1,500\ni=2,1,500")).warnings
    assert "'Deadbnd' is ignored; to have it read, give it the title 'Deadband'" in column
    assert "row 2: sampling_interval: 500 means seconds" in seconds


@pytest.mark.parametrize(
    ("titles", "expected"),
    [
        ("Scan rate (ms)", "'Scan rate (ms)' is ignored; to have it read, give it the title 'Sampling interval (ms)'"),
        ("Scan rates", "give it the title 'Sampling interval'"),
        ("Hysteresis [%]", "give it the title 'Deadband (%)'"),
        ("Sampling interval,Scan rate", "the column 'Scan rate' is ignored; the titles that are read are Node ID, "),
        ("Plant,Comment,Cabinet", "the columns 'Plant', 'Cabinet' are ignored"),
    ],
)
def test_an_ignored_column_is_named(tmp_path, titles, expected):
    (warning,) = load(*sheet(tmp_path, f"Node ID,{titles}\ni=1")).warnings
    assert warning.startswith("tags.csv: ") and expected in warning


@pytest.mark.parametrize(
    "content",
    [write_sheet([("i=1", "a", "Double", 1.5)]), "#,Node ID,Comment,Notes,,\n1,i=1", "Adresse;Name\ni=1;a"],
    ids=["browse", "comments", "another title for the ids"],
)
def test_columns_that_surprise_nobody_get_no_warning(tmp_path, content):
    assert load(*sheet(tmp_path, content)).warnings == []


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text("a =+-@'\",;\t\r\né\u200b", min_size=1), st.text("a +-@'\";é\u200b", min_size=1).filter(str.strip))
def test_a_written_sheet_reads_back_unchanged(tmp_path_factory, identifier, name):
    text = write_sheet([(NodeId(2, identifier), name, "String", identifier)])
    assert nodes_of(load(*sheet(tmp_path_factory.getbasetemp(), text))) == (NodeSpec(name, NodeId(2, identifier)),)


def test_a_written_sheet_holds_no_formula():
    values = ["=1+1", "+a", "-a", "@a", "\t=a", " =a", "a;=b", "\x1b[2J", -1.5, None]
    text = write_sheet([(NodeId(2, "a"), "-name", "=type", value) for value in values])
    header, *rows = csv.reader(io.StringIO(text))
    assert header == ["Node ID", "Name", "Type", "Value"]
    assert rows[0][:3] == ["ns=2;s=a", "'-name'", "'=type'"]
    shown = ["'=1+1'", "'+a'", "'-a'", "'@a'", "\\t=a", "' =a'", "a;'=b", "\\x1b[2J", "-1.5", ""]
    assert [row[3] for row in rows] == shown


def test_a_sheet_in_an_unknown_code_page_is_told_how_to_name_it(tmp_path):
    (tmp_path / "tags.csv").write_bytes("Node ID,Name\nns=2;i=1,センサー\n".encode("cp932"))
    assert "name its code page beside file" in problem(tmp_path, document(nodes=["{file: tags.csv}"]))
