import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opcua2mqtt.formats.topics import fill_topic, topic_filter
from opcua2mqtt.model import MAX_TICKS
from tests.formats.batches import (
    NAMES,
    RECEIVED_US,
    make_batch,
    make_source,
    messages_of,
    payloads_of,
    stream_of,
    ticks,
)

GROUPED = make_source()
RECORD = make_source(format="record")
COALESCED = make_source(coalesce=True)
SENSOR_FAILURE = 0x808C_0000
LAST_USABLE = 0x4090_0000
LOCAL_OVERRIDE = 0x0096_0000
OVERFLOW = 0x480


def test_one_response_is_one_message():
    (message,) = messages_of(make_batch(("a", 71.5, 10), ("b", 2**64 - 1, 30), ("c", "x", 20)), GROUPED)
    assert message.payload == b'{"a":71.5,"b":18446744073709551615,"c":"x","ts_us":30}'
    assert (message.topic, message.values) == ("opcua/plc.example/press", 3)
    assert message.attributes == {
        "opcua.source": "press",
        "opcua.subscription_id": "7",
    }


def test_a_repeated_node_starts_a_new_message_in_time_order():
    batch = make_batch(("a", 1, 10), ("a", 2, 30), ("a", 3, 50), ("b", 7, 20), ("b", 8, 60), ("c", 9, 40))
    assert payloads_of(batch, GROUPED) == [
        {"a": 1, "b": 7, "ts_us": 20},
        {"a": 2, "c": 9, "ts_us": 40},
        {"a": 3, "b": 8, "ts_us": 60},
    ]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(NAMES), st.integers(1, 6)), min_size=1, max_size=30))
def test_no_change_is_lost_or_reordered_whatever_the_clock_does(changes):
    batch = make_batch(*[(name, i, at) for i, (name, at) in enumerate(changes)])
    payloads = payloads_of(batch, GROUPED)
    records = payloads_of(batch, RECORD)
    for handle, name in enumerate(NAMES):
        expected = [i for i, change in enumerate(changes) if change[0] == name]
        assert [payload[name] for payload in payloads if name in payload] == expected
        assert [record["value"] for record in records if record["identifier"] == str(handle)] == expected
    for payload in payloads:
        assert payload.pop("ts_us") == max(changes[i][1] for i in payload.values())


@pytest.mark.parametrize(
    ("source", "server", "expected"),
    [
        ([ticks(5), 0], [ticks(8), ticks(9)], 5),
        ([ticks(5), 2**63 - 1], [0, 0], 5),
        ([0, MAX_TICKS], [ticks(9), ticks(8)], 9),
        ([-1, 0], [0, 2**63 - 1], RECEIVED_US),
    ],
)
def test_timestamp_falls_back_from_source_to_server_to_arrival(source, server, expected):
    batch = make_batch(("a", 1, 0), ("b", 2, 0), source_ticks=source, server_ticks=server)
    assert payloads_of(batch, GROUPED)[0]["ts_us"] == expected


def test_statuses_and_unsupported_values_are_named():
    statuses = {0: SENSOR_FAILURE, 1: LAST_USABLE | OVERFLOW, 2: LOCAL_OVERRIDE}
    batch = make_batch(
        ("a", 1, 1), ("b", 2, 1), ("c", 3, 1), ("d", None, 1), statuses=statuses, unsupported={3: "Float"}
    )
    assert payloads_of(batch, GROUPED) == [{"a": None, "b": None, "c": 3, "d": None, "ts_us": 1}]
    attributes = messages_of(batch, GROUPED)[0].attributes
    assert attributes["opcua.bad_status"] == "a=BadSensorFailure,b=UncertainLastUsableValue"
    assert (attributes["opcua.overflow"], attributes["opcua.unsupported"]) == ("b", "d=Float")


def test_a_status_stays_with_its_own_message():
    batch = make_batch(("a", 1, 1), ("a", 2, 2), ("a", 3, 3), statuses={1: SENSOR_FAILURE})
    assert [payload["a"] for payload in payloads_of(batch, GROUPED)] == [1, None, 3]
    assert ["opcua.bad_status" in message.attributes for message in messages_of(batch, GROUPED)] == [False, True, False]


def test_coalesce_keeps_the_last_value_and_the_word_of_an_overflow():
    batch = make_batch(("a", 1, 1), ("a", 2, 2), ("b", 3, 1), statuses={0: SENSOR_FAILURE | OVERFLOW})
    (message,) = messages_of(batch, COALESCED)
    assert message.payload == b'{"a":2,"b":3,"ts_us":2}'
    assert message.attributes["opcua.overflow"] == "a"
    assert "opcua.bad_status" not in message.attributes


def test_a_record_has_exactly_its_keys_and_passes_a_bad_value_on():
    batch = make_batch(("b", 4.5, 1_500_000), statuses={0: SENSOR_FAILURE}, subscription_id=None)
    assert payloads_of(batch, RECORD) == [
        {
            "node_id": "ns=2;i=1",
            "namespace_index": 2,
            "identifier": "1",
            "value": 4.5,
            "status_code": SENSOR_FAILURE,
            "status_good": False,
            "source_timestamp_ms": 1500,
            "server_timestamp_ms": None,
            "received_at_ms": RECEIVED_US // 1000,
        }
    ]
    (message,) = messages_of(batch, RECORD)
    assert message.topic == "opcua/plc.example/press/b"
    assert message.attributes["opcua.bad_status"] == "b=BadSensorFailure"
    assert "opcua.subscription_id" not in message.attributes


def test_braces_in_a_name_stay_text():
    source = make_source(format="record", topic="x/{name}/{subscription}/{source}")
    assert fill_topic(stream_of(source), None, "{source}") == "x/{source}/poll/press"


@pytest.mark.parametrize(
    ("topic", "expected"),
    [("a/{host}/s{subscription}/{source}", "a/plc.example/+/press"), ("a/tag-{name}/b", "a/#")],
)
def test_the_filter_matches_all_that_a_source_publishes(topic, expected):
    assert topic_filter(stream_of(make_source(format="record", topic=topic))) == expected
