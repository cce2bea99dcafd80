import json
import time

import pytest

from opcua2mqtt.model import Stored
from opcua2mqtt.mqtt.packets import Terms
from opcua2mqtt.mqtt.size_limit import SizeLimit


def message(values):
    return Stored(1, "a", 1, False, False, True, 1, 0, 0, None, "a", b"{}", json.dumps(values | {"ts_us": 1}).encode())


@pytest.fixture
def advance(monkeypatch):
    return lambda seconds, now=time.monotonic: monkeypatch.setattr(time, "monotonic", lambda: now() + seconds)


def test_a_value_is_left_out_only_after_it_was_refused_alone_and_not_for_ever(advance):
    limit, large = SizeLimit(), message({"large": "x" * 5000})
    for _ in range(2):
        (packet,), left_out = limit.packets(large, Terms())
        assert left_out == []
        assert limit.refused(packet.size, for_its_size=True)
    assert limit.packets(large, Terms())[1] == ["large"]
    advance(601)
    assert limit.packets(large, Terms())[1] == []


@pytest.mark.parametrize("for_its_size", [True, False])
def test_what_hang_ups_taught_is_forgotten(advance, for_its_size):
    limit, many = SizeLimit(), message(dict.fromkeys(map(str, range(500)), 0))
    limit.refused(5000, for_its_size=for_its_size)
    assert len(limit.packets(many, Terms())[0]) > 1
    advance(3601)
    assert (len(limit.packets(many, Terms())[0]) > 1) == for_its_size
