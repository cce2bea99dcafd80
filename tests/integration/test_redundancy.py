"""One bridge and a pair of simulators, through one change of server after another."""

from types import SimpleNamespace

import pytest

from tests.support.bridge import source
from tests.support.waiting import wait_until

TOPIC = "opcua/127.0.0.1/plc"


@pytest.fixture(scope="module")
def pair(module_rig, broker):
    first = module_rig.simulator_thread(counter_period=0.05, service_level=150)
    second = module_rig.simulator_thread(counter_period=0.05)
    subscriber = module_rig.subscriber(broker)
    plc = source(
        "plc", first.endpoint, backup_endpoints=[second.endpoint], publish={"format": "grouped", "topic": TOPIC}
    )
    bridge = module_rig.bridge({"mqtt": {"url": broker.url, "client_id": "pair"}, "sources": [plc]})
    return SimpleNamespace(first=first, second=second, subscriber=subscriber, bridge=bridge)


def next_from(pair, server, after):
    """The messages from that server, once three have followed the first `after` of the topic."""

    def enough():
        found = [m for m in pair.subscriber.on(TOPIC)[after:] if m.properties["opcua.endpoint"] == server.endpoint]
        return found if len(found) >= 3 else None

    return wait_until(enough, f"values from {server.endpoint}")


def test_a_pair_is_followed(pair):
    next_from(pair, pair.second, 0)
    assert pair.first.session_count == 0
    pair.first.set_service_level(255)
    pair.second.set_service_level(100)
    assert "opcua.gap" in next_from(pair, pair.first, 0)[0].properties
    assert pair.second.session_count == 0
    seen = len(pair.subscriber.on(TOPIC))
    pair.first.stop()
    assert "opcua.gap" in next_from(pair, pair.second, seen)[0].properties
