import orjson
import pytest

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.formats import FORMATS, tag
from opcua2mqtt.formats.attributes import embed
from opcua2mqtt.model import TagInfo
from tests.formats.batches import RECEIVED_US, make_batch, make_source, make_table, stream_of, ticks

TEMP = TagInfo(11, -1, "Double", "°C", "°C", (0.0, 200.0), "Of the die")
STATE = TagInfo(6, -1, "MachineState", texts={0: "Stopped", 1: "Running"})


def encoded(batch, table=None, **publish):
    source = make_source(format="tag", **publish)
    if table is None:
        table = make_table(source)
        table.describe({0: TEMP, 1: STATE})
    return tag.encode(stream_of(source), batch, table, {})


def payloads(batch, table=None, **publish):
    return [orjson.loads(message.payload) for message in encoded(batch, table, **publish)]


def test_each_change_is_a_message_without_the_keys_that_its_tag_lacks():
    batch = make_batch(("a", 71.5, 5000), ("a", [1, 2], 6000), ("b", 1, 7000), ("b", 9, 8000), ("c", "x,y", 9000))
    assert [message.topic[-8:] for message in encoded(batch)] == [f"/press/{name}" for name in "aabbc"]
    assert payloads(batch) == [
        {"value": 71.5, "timestamp_ms": 5, "quality": "Good", "unit": "°C"},
        {"value": [1, 2], "timestamp_ms": 6, "quality": "Good", "unit": "°C"},
        {"value": 1, "timestamp_ms": 7, "quality": "Good", "text": "Running"},
        {"value": 9, "timestamp_ms": 8, "quality": "Good"},
        {"value": "x,y", "timestamp_ms": 9, "quality": "Good"},
    ]


def test_fields_choose_the_keys():
    batch = make_batch(("a", 1.5, 5000))
    assert payloads(batch, fields=["value", "timestamp_ms"]) == [{"value": 1.5, "timestamp_ms": 5}]
    assert payloads(batch, fields=["name", "node_id", "type", "range", "description"]) == [
        {
            "name": "a",
            "node_id": "ns=2;i=0",
            "type": "Double",
            "range": {"low": 0, "high": 200},
            "description": "Of the die",
        }
    ]


@pytest.mark.parametrize(
    ("status", "fields", "expected"),
    [
        ("BadSensorFailure", ["value", "quality", "text"], {"value": None, "quality": "BadSensorFailure"}),
        ("Uncertain", ["value", "quality", "text"], {"value": 1, "quality": "Uncertain", "text": "Running"}),
        ("Uncertain", ["value", "text"], {"value": None}),
        ("GoodLocalOverride", ["value"], {"value": 1}),
    ],
)
def test_a_value_that_is_not_good_never_passes_for_good(status, fields, expected):
    batch = make_batch(("b", 1, 5000), statuses={0: getattr(StatusCodes, status)})
    assert payloads(batch, fields=fields) == [expected]


def test_the_timestamp_is_the_values_own_also_in_a_keyframe():
    batch = make_batch(("a", 1, 5000), ("b", 1, 0), ("c", 1, 0), subscription_id=None)
    batch.source_ticks[1:] = [0, 0]
    batch.server_ticks[:2] = [ticks(6000), ticks(7000)]
    table = make_table(make_source())
    table.remember(batch)
    for each in (batch, table.keyframe([0, 1, 2])):
        assert [payload["timestamp_ms"] for payload in payloads(each, table)] == [5, 7, RECEIVED_US // 1000]


def test_what_was_encoded_once_follows_the_table():
    table = make_table(make_source())
    batch = make_batch(("a", 1, 5000))
    assert "unit" not in payloads(batch, table)[0]
    table.describe({0: TEMP})
    assert payloads(batch, table)[0]["unit"] == "°C"


@pytest.mark.parametrize("format", ["tag", "state"])
def test_the_server_is_asked_only_for_fields_that_come_from_it(format):
    needs_infos = FORMATS[format].needs_infos
    assert needs_infos(stream_of(make_source(format=format)))
    assert not needs_infos(stream_of(make_source(format=format, fields=["value", "quality", "name", "node_id"])))


def test_attributes_go_even_into_a_payload_without_keys():
    (message,) = encoded(make_batch(("c", 1, 0)), fields=["unit"])
    assert orjson.loads(embed(message.payload, {"a": "b"})) == {"_attributes": {"a": "b"}}
