import json

import pytest

from opcua2mqtt.model import Stored
from opcua2mqtt.mqtt.packets import Terms
from opcua2mqtt.mqtt.size_limit import SizeLimit


def message(values, topic="a"):
    payload = json.dumps(values | {"ts_us": 1}).encode()
    return Stored(1, 1, 1, False, False, 0, topic, payload, {"opcua.source": "a"}, {}, 1, None)


def test_a_value_is_left_out_only_after_it_was_refused_alone_and_not_for_ever(advance):
    limit = SizeLimit()
    large = message({"large": "x" * 5000})
    for _ in range(2):
        (packet,), left_out = limit.packets(large, Terms())
        assert left_out == []
        assert limit.refused(packet.size)
    assert limit.packets(large, Terms())[1] == ["large"]
    advance(601)
    assert limit.packets(large, Terms())[1] == []


def test_a_large_value_among_many_small_ones_costs_few_hang_ups():
    limit = SizeLimit()
    mixed = message({f"tag{index:03}": 255 for index in range(300)} | {"large": "x" * 5000})
    for _ in range(5):
        packets, left_out = limit.packets(mixed, Terms())
        largest = max(packet.size for packet in packets)
        if largest <= 1000:
            break
        assert limit.hung_up(mixed, largest)
    assert largest <= 1000
    assert left_out == ["large"]


@pytest.mark.parametrize("for_its_size", [True, False])
def test_what_hang_ups_taught_is_forgotten(advance, for_its_size):
    limit = SizeLimit()
    many = message(dict.fromkeys(map(str, range(500)), 0))
    assert limit.refused(5000) if for_its_size else limit.hung_up(many, 5000)
    limit.trial_ended("a", accepted=True)
    assert len(limit.packets(many, Terms())[0]) > 1
    advance(3601)
    assert (len(limit.packets(many, Terms())[0]) > 1) == for_its_size


def test_hang_ups_on_one_topic_cost_another_no_value_until_smaller_packets_have_passed():
    limit = SizeLimit()
    refused = message({"large": "x" * 5000})
    other = message({"large": "x" * 9000}, topic="b")
    for _ in range(2):
        assert limit.hung_up(refused, 5050)
    assert limit.packets(refused, Terms())[1] == ["large"]
    assert limit.packets(other, Terms())[1] == []
    limit.trial_ended("a", accepted=True)
    assert limit.packets(other, Terms())[1] == ["large"]
