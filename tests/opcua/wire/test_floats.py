import random
import struct

import pytest

from opcua2mqtt.opcua.wire.floats import shortest
from tests.opcua.generated import float_of, shortest_by_search


def assert_shortest(patterns):
    assert shortest([float_of(bits) for bits in patterns]) == [shortest_by_search(bits) for bits in patterns]


@pytest.mark.parametrize("typed", [69.8, 0.1, -273.15, 1e-7, 123456.7, 3.4e38, 1e-45, 16777216.0, 0.0])
def test_a_number_comes_back_as_it_was_typed(typed):
    assert shortest(struct.unpack("<f", struct.pack("<f", typed))) == [typed]


def test_around_every_power_of_two():
    assert_shortest([(exponent << 23) + step for exponent in range(1, 256) for step in (-1, 0, 1)])


def test_random_bit_patterns():
    draw = random.Random(1)
    assert_shortest([draw.getrandbits(32) for _ in range(2000)])
    assert_shortest([draw.randrange(100 << 23, 152 << 23) for _ in range(4000)])  # where process values are


def test_nothing():
    assert shortest([]) == []
