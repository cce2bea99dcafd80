import pytest

from opcua2mqtt.model import Position
from opcua2mqtt.opcua.subscription.sequence import Sequence, distance, following

LAST = 2**32 - 1


def acknowledged(sequence):
    return [number for _, number in sequence.acknowledgements()]


def receive(sequence, number, available):
    sequence.listed(available, number)
    sequence.take(number, number)


def test_numbers_wrap_to_one():
    assert [following(number) for number in (0, 1, LAST - 1, LAST)] == [1, 2, LAST, 1]


@pytest.mark.parametrize(
    ("expected", "got", "missing"), [(5, 5, 0), (5, 8, 3), (5, 4, -1), (LAST, 2, 2), (1, LAST, -1)]
)
def test_distance(expected, got, missing):
    assert distance(expected, got) == missing


@pytest.mark.parametrize("available", [(), (1,)])
def test_a_message_is_acknowledged_once_and_only_when_it_is_stored(available):
    sequence = Sequence(Position(1, 0, 0))
    receive(sequence, 1, available)
    assert acknowledged(sequence) == []
    sequence.stored()
    assert [acknowledged(sequence), acknowledged(sequence)] == [[1], []]


def test_after_a_resumption_only_what_the_server_still_lists_is_acknowledged():
    sequence = Sequence(Position(1, 7, 0))
    assert acknowledged(sequence) == []
    sequence.listed((5, 7, 8), 8)
    assert acknowledged(sequence) == [5, 7]
    sequence.listed((5, 7, 8, 9), 9)  # written before those acknowledgements arrived
    assert acknowledged(sequence) == []


def test_a_message_that_the_server_has_given_up_is_not_acknowledged():
    sequence = Sequence(Position(1, 0, 0))
    for number in (1, 2, 3):
        receive(sequence, number, (number - 1, number))
    sequence.stored()
    assert acknowledged(sequence) == [2, 3]


@pytest.mark.parametrize(
    ("transferred", "retransmits", "next_published", "forgiven"),
    [(True, True, 9, True), (False, True, 9, False), (True, False, 9, False), (True, True, 10, False)],
)
def test_only_the_last_number_before_a_transfer_can_be_its_notice(transferred, retransmits, next_published, forgiven):
    sequence = Sequence(Position(1, 7, 0, retransmits), transferred=transferred)
    assert sequence.is_notice(next_published) == forgiven
    sequence.caught_up()
    assert not sequence.is_notice(next_published)
