import pytest

from opcua2mqtt.model import TOO_LARGE
from opcua2mqtt.opcua.wire import notifications
from opcua2mqtt.opcua.wire.builtin import MAX_ELEMENTS, Reader
from opcua2mqtt.opcua.wire.notifications import message_header, notification
from tests.support.wire import BYTE, NULL, array, extension, int32, pack, without_length

TIMED_OUT = 0x800A_0000


def message(*parts):
    return pack("Iq", 9, 0) + array(parts)


def changes(*variants):
    return array(pack("IB", handle, 1) + variant for handle, variant in enumerate(variants)) + NULL


def byte_array(size):
    return pack("Bi", 0x80 | BYTE, size) + bytes(size)


def slices(body):
    found = [notification(Reader(body))]
    while found[-1].rest:
        found.append(notification(Reader(body), found[-1].rest))
    return found


def test_a_message_without_parts_is_a_keep_alive():
    header = message_header(Reader(message()))
    assert (header.sequence, header.keep_alive) == (9, True)


@pytest.mark.parametrize("wrap", [extension, without_length])
def test_each_part_is_read_to_its_own_end(wrap):
    events = array([pack("I", 1) + array([int32(5)])])
    parts = [wrap(811, changes(int32(1), int32(2))), wrap(916, events), wrap(811, changes(int32(3)))]
    (piece,) = slices(message(*parts, wrap(820, pack("IB", TIMED_OUT, 0))))
    assert (piece.batch.values, piece.ended, piece.damage) == ([1, 2, 3], TIMED_OUT, None)


def test_a_part_that_is_longer_than_it_declares_gives_no_value():
    body = changes(int32(1), int32(2))
    (piece,) = slices(message(extension(811, body[:-9]) + body[-9:]))
    assert piece.batch.values == []
    assert "longer than it declares" in piece.damage


def test_a_value_is_never_too_large_because_of_its_neighbours():
    found = slices(
        message(extension(811, changes(*[byte_array(1_500_000)] * 5, byte_array(MAX_ELEMENTS + 1), int32(7))))
    )
    values = [value for piece in found for value in piece.batch.values]
    assert [len(value) for value in values[:5]] == [1_500_000] * 5
    assert values[5:] == [None, 7]
    assert [word for piece in found for word in piece.batch.unsupported.values()] == [TOO_LARGE]
    assert len(found) == 3
    assert found[0].batch.sizes.keys() == {0, 1}


def test_very_many_values_come_in_slices_that_can_each_be_decoded_again(monkeypatch):
    monkeypatch.setattr(notifications, "_VALUES_IN_A_SLICE", 4)
    found = slices(
        message(extension(811, changes(*map(int32, range(6)))), extension(811, changes(*map(int32, range(5)))))
    )
    assert [piece.batch.values for piece in found] == [[0, 1, 2, 3], [4, 5, 0, 1], [2, 3, 4]]
    assert [piece.batch.decode_again().values for piece in found] == [piece.batch.values for piece in found]


def test_elements_that_take_no_bytes_are_bounded_by_the_size_of_the_response():
    nulls = pack("Bi", 0x80, 100_000)
    found = slices(message(extension(811, changes(*[nulls] * 20_000))))
    assert "past the limit" in found[-1].damage
    assert sum(len(piece.batch) for piece in found) < 100
