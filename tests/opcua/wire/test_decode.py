import tracemalloc

import orjson
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from opcua2mqtt.errors import DecodeError
from opcua2mqtt.model import Batch
from opcua2mqtt.opcua.wire.builtin import MAX_ELEMENTS, Reader
from opcua2mqtt.opcua.wire.decode import read_results
from opcua2mqtt.opcua.wire.notifications import message_header, notification
from tests.opcua.generated import data_values, notification_body, number, read_body, sized

seeded = settings(derandomize=True, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck))
INT_42 = b"\1\6" + number(42, 4)


def assert_holds(batch, values):
    # As JSON, so that True differs from 1, and -0.0 from 0.0.
    assert orjson.dumps(batch.values) == orjson.dumps([value.value and value.value.json for value in values])
    assert batch.statuses == {i: value.status for i, value in enumerate(values) if value.status}
    assert list(batch.source_ticks) == [value.source or 0 for value in values]
    assert list(batch.server_ticks) == [value.server or 0 for value in values]
    assert set(batch.unsupported) == {i for i, value in enumerate(values) if value.value and value.value.unsupported}


@seeded
@given(st.lists(data_values, max_size=8))
def test_agrees_with_an_independent_encoding(values):
    wires = [value.wire for value in values]
    batch, damage = read_results(Reader(read_body(wires)))
    assert damage is None
    assert_holds(batch, values)

    message = notification(Reader(notification_body(wires)))
    assert message_header(Reader(notification_body(wires))) == (7, 1234, 1)
    assert (message.damage, message.rest) == (None, None)
    assert list(message.batch.handles) == list(range(100, 100 + len(values)))
    assert_holds(message.batch, values)


@seeded
@given(st.lists(data_values, max_size=4), st.lists(data_values, max_size=4))
def test_a_decoded_batch_joins_one_that_was_filtered(first, second):
    decoded = notification(Reader(notification_body([value.wire for value in first]))).batch
    filtered = notification(Reader(notification_body([value.wire for value in second]))).batch.take(range(len(second)))
    whole = Batch.joined([decoded, filtered, decoded])
    assert list(whole.handles) == [*decoded.handles, *filtered.handles, *decoded.handles]
    assert_holds(whole, first + second + first)
    assert_holds(decoded, first)


@seeded
@given(st.lists(data_values, max_size=4), st.lists(data_values, max_size=4))
def test_the_parts_of_a_read_join(first, second):
    parts = [read_results(Reader(read_body([value.wire for value in part])))[0] for part in (first, second)]
    whole = Batch.joined(parts)
    assert list(whole.handles) == [0] * len(first + second)
    assert_holds(whole, first + second)


def test_a_batch_holds_no_object_for_a_time():
    count = 2000
    stamped = [b"\x0d\1\1" + number(2**56 + i, 8) + number(2**57 + i, 8) for i in range(count)]
    reader = Reader(notification_body(stamped))
    tracemalloc.start()
    try:
        batch = notification(reader).batch
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert batch.values == [True] * count
    assert held < 80 * count  # 64 bytes are needed; two integers with their places in lists would add as many


@seeded
@given(st.lists(data_values, min_size=1, max_size=4), st.data())
def test_truncation_is_reported_and_gives_no_wrong_value(values, data):
    body = read_body([value.wire for value in values])[:-4]
    batch, damage = read_results(Reader(body[: data.draw(st.integers(0, len(body) - 1))]))
    assert damage
    assert len(batch) < len(values)
    assert_holds(batch, values[: len(batch)])


@seeded
@given(st.lists(data_values, min_size=1, max_size=4), st.data())
def test_corruption_gives_json_or_our_own_error(values, data):
    body = bytearray(notification_body([value.wire for value in values]))
    for _ in range(data.draw(st.integers(1, 4))):
        body[data.draw(st.integers(0, len(body) - 1))] = data.draw(
            st.sampled_from([0, 0x7F, 0xFF]) | st.integers(0, 255)
        )
    tracemalloc.start()
    try:
        batch = notification(Reader(bytes(body))).batch
        assert len(orjson.loads(orjson.dumps(batch.values))) == len(batch.handles) == len(batch.source_ticks)
    except DecodeError:
        pass
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 1_000_000


@pytest.mark.parametrize(
    ("variant", "value", "unsupported"),
    [
        (b"\x0c" + sized(b"caf\xe9!"), "caf\ufffd!", None),
        (b"\x0d" + number(-5, 8, signed=True), "1601-01-01T00:00:00.000000Z", None),
        (b"\x0d" + number(2**63 - 1, 8), "9999-12-31T23:59:59.999999Z", None),
        (b"\x13" + number(0x8FFF_0000, 4), "Bad_0x8FFF0000", None),
        (b"\x16\0\0\0", None, None),
        (b"\x16\1\2\7\0\2" + sized(b"<xml/>"), None, "ExtensionObject"),
        (b"\x17" + INT_42, 42, None),
        (b"\xc6" + number(1, 4) + number(5, 4) + sized(None), [5], None),
        (b"\xc6" + number(1, 4) + number(5, 4) + number(2, 4) + number(2, 4) * 2, None, "Matrix"),
        (b"\x8b" + number(2, 4) + bytes.fromhex("ffffffffffffef7f") * 2, [1.7976931348623157e308] * 2, None),
        (b"\x0a" + number(0x7FC0_0000, 4), None, "Float"),
        (b"\x0b" + number(0x7FF << 52, 8), None, "Double"),
    ],
)
def test_an_odd_value_leaves_its_neighbours_alone(variant, value, unsupported):
    batch, damage = read_results(Reader(read_body([INT_42, b"\1" + variant, INT_42])))
    assert (batch.values, batch.unsupported.get(1), damage) == ([42, value, 42], unsupported, None)


@pytest.mark.parametrize(
    ("variant", "cause"),
    [
        (b"\x8b" + number(2**31 - 1, 4), "bytes and sends fewer"),
        (b"\x0c" + number(2**31 - 1, 4), "bytes and sends fewer"),
        (b"\x8c" + number(2**31 - 1, 4), "limit of 4194304 elements"),
        (b"\x80" + number(4_000_000, 4), "elements"),
        (b"\x8d" + number(600_000, 4), "limit of 4194304 elements"),
        ((b"\x98" + number(1, 4)) * 65 + b"\0", "limit of 64 levels"),
        (b"\x19" + b"\x40" * 100, "limit of 64 levels"),
        (b"\x3f", "unknown type 63"),
    ],
)
def test_a_value_past_a_limit_is_refused_by_name(variant, cause):
    message = notification(Reader(notification_body([INT_42, b"\1" + variant])))
    assert message.batch.values == [42]
    assert cause in message.damage


@pytest.mark.parametrize(
    ("element", "type_id", "cost"),
    [
        (bytes(8), 11, 1),
        (number(0x428B_999A, 4), 10, 1),  # 69.8
        (number(0x7FC0_0000, 4), 10, 1),  # NaN
        (number(0x7000_0001, 4), 10, 9),  # its shortest form takes a search
        (sized(b""), 12, 2),
        (bytes(8), 13, 8),
        (b"\x18\x18\0", 24, 25),
        (b"\x40" * 10 + b"\0", 25, 12),
    ],
)
def test_what_is_slow_to_decode_counts_as_several_elements(element, type_id, cost):
    reader = Reader(bytes([0x80 | type_id]) + number(10, 4) + element * 10)
    assert len(reader.variant()) == 10
    assert MAX_ELEMENTS - reader.elements_left == 10 * cost


def test_a_read_pays_little_for_each_value():
    reader = Reader(read_body([INT_42] * 100))
    reader.elements_left = 100
    assert read_results(reader)[0].values == [42] * 100
