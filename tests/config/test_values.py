from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opcua2mqtt.config.names import check_name, safe_name, unique_name
from opcua2mqtt.config.node_ids import parse_node_id, parse_path
from opcua2mqtt.config.values import format_duration, parse_deadband, parse_duration, parse_size
from opcua2mqtt.model import Deadband, NodeId, format_path

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)
GUID = "09087e75-8e5e-499b-954f-f2a9603db28a"


def test_durations():
    cases = {"30": 30, "0": 0, "500ms": 0.5, "1.5 s": 1.5, "5M": 300, "1h30m": 5400, "2d": 172800, "0.25ms": 0.00025}
    assert {text: parse_duration(text) for text in cases} == cases
    assert all(parse_duration(format_duration(seconds)) == seconds for seconds in cases.values())


@pytest.mark.parametrize("text", ["0.5", "-1s", "1:30", "s", "", "10x", "1s5", "nan", "1e3", "31d", "٣"])
def test_bad_durations(text):
    with pytest.raises(ValueError, match=r"must|may not"):
        parse_duration(text)


def test_sizes():
    assert [*map(parse_size, ["512MiB", "1.5 gib", "2Gi", "70kB", "9B"])] == [2**29, 3 * 2**29, 2**31, 70_000, 9]
    for text in ("512", "512M", "-1MiB"):
        with pytest.raises(ValueError, match="with a unit"):
            parse_size(text)


def test_deadbands():
    assert [*map(parse_deadband, ["0.5", "1e-3", "2 %"])] == [Deadband(0.5), Deadband(0.001), Deadband(2, True)]
    for text in ("-1", "nan", "1e999", "101%"):
        with pytest.raises(ValueError, match=r"must|may not"):
            parse_deadband(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("i=2258", (0, 2258)),
        ("ns=65535;i=4294967295", (65535, 2**32 - 1)),
        ("ns=2;s=0123", (2, "0123")),
        ("ns=2;s=a;b=c", (2, "a;b=c")),
        ('ns=3;s="DB 1"."Motor"[2] ', (3, '"DB 1"."Motor"[2] ')),
        (f"ns=1;g={GUID.upper()}", (1, UUID(GUID))),
        ("ns=1;b=AQI=", (1, b"\1\2")),
        ("nsu=http://a/b%3Bc;s=x", ("http://a/b;c", "x")),
    ],
)
def test_node_ids(text, expected):
    assert parse_node_id(text) == expected


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Temp", "is written as"),
        ("ns=2", "is written as"),
        ("NS=2;S=a", "lower case"),
        ("ns=2; s=a", "no space"),
        ("/Objects/A", "that is a path"),
        ("ns=65536;i=1", "0 to 65535"),
        ("ns=http://a;i=1", "goes after nsu="),
        ("i=4294967296", "0 to 4294967295"),
        ("i=-1", "whole number"),
        ("i=1_0", "whole number"),
        ("ns=2;s=", "empty"),
        ("nsu=;i=1", "empty"),
        (f"g={GUID[:-1]}", "GUID"),
        ("b=AQ!D", "base64"),
        ("b=AQI", "base64"),
        pytest.param("s=" + "x" * 4097, "4096", id="long"),
    ],
)
def test_bad_node_ids(text, reason):
    with pytest.raises(ValueError, match=reason):
        parse_node_id(text)


@quick
@given(
    st.integers(0, 65535) | st.text("urn:/;%=é3B", min_size=1),
    st.integers(0, 2**32 - 1) | st.text('a;=" \né', min_size=1) | st.uuids() | st.binary(min_size=1),
)
def test_a_node_id_reads_back(namespace, identifier):
    node_id = NodeId(namespace, identifier)
    assert parse_node_id(str(node_id)) == node_id


@quick
@given(st.lists(st.text("a/\\ \n", min_size=1), min_size=1, max_size=5))
def test_a_path_reads_back(parts):
    assert parse_path(format_path(parts)) == tuple(parts)


def test_paths():
    assert parse_path(r"/Objects/m\/s/") == ("Objects", "m/s")
    for text, reason in {
        "A/B": "begins with",
        "/A//B": "empty",
        "/": "empty",
        r"/A\B": "backslash",
        "/a" * 65: "64",
    }.items():
        with pytest.raises(ValueError, match=reason):
            parse_path(text)


def test_derived_names():
    assert safe_name("a,b=c\n+#", in_topic=False) == "a_b_c_+#"
    assert safe_name("$a/+#", in_topic=True) == "_a/__"
    assert safe_name("ts_us", in_topic=False) == "ts_us_"
    assert [unique_name(name, {"a", "a_2"}) for name in "ab"] == ["a_3", "b"]


@quick
@given(st.text("a$+#,=/\0\x85\uffff\U0001fffe_"))
def test_a_derived_name_would_pass_as_a_given_one(text):
    name = safe_name(text, in_topic=True)
    assert check_name(name, topic="{name}") == name
