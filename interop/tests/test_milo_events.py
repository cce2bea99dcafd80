"""Events from Milo, which has no alarms, and checks each select clause against the event's type."""

from itertools import count

import pytest

from interop.tests.partners import start_milo
from tests.support.bridge import source
from tests.support.waiting import wait_until

TOPIC = "opcua/127.0.0.1/plc/events"
EVENTS = {"types": ["SystemEventType"], "fields": ["ReceiveTime", "PartId"], "queue_size": 100}


class Site:
    """Milo, a link that can be cut, the bridge and a subscriber."""

    def __init__(self, rig, version):
        self.server = start_milo(rig, version)
        self.relay = rig.relay(self.server)
        broker = rig.broker()
        self.subscriber = rig.subscriber(broker)
        plc = source("plc", self.relay.endpoint) | {"groups": [{"id": "events", "mode": "events", "events": EVENTS}]}
        self.bridge = rig.bridge({"mqtt": {"url": broker.url}, "sources": [plc]})
        self.bridge.wait_for_event("source.streaming")
        self._firsts = count(0, 1000)

    def raise_events(self, how_many):
        first = next(self._firsts)
        self.server.ask("raiseEvents", first=first, count=how_many)
        return list(range(first, first + how_many))

    def arrived(self, numbers):
        """Once the last has: their messages, each once."""

        def messages():
            by_seq = {each.properties["opcua.seq"]: each for each in self.subscriber.on(TOPIC)}
            found = [each for each in by_seq.values() if number_of(each) in numbers]
            return found and number_of(found[-1]) == numbers[-1] and found

        return wait_until(messages, "the last event")


def number_of(message):
    return int(message.payload["message"].split()[1])


@pytest.fixture(scope="module")
def plc(version_rig, version):
    return Site(version_rig, version)


def test_an_event_has_its_fields_and_a_refresh_finds_no_alarms(plc, version):
    [message] = plc.arrived(plc.raise_events(1))
    event = message.payload
    assert (event["event_type"], event["source_node"], event["severity"]) == ("SystemEventType", "ns=2;s=Counter", 300)
    assert "condition" not in event
    assert (event["fields"]["ReceiveTime"][-1], event["fields"]["PartId"]) == ("Z", None)
    listed = plc.subscriber.wait_for(f"{TOPIC}/active")[-1].payload
    assert (listed["alarms"], listed["current"]) == ([], version != "milo-0.6")  # which refuses the call's argument


def test_a_cut_link_and_a_kill_lose_nothing(plc):
    plc.relay.refuse()
    numbers = plc.raise_events(30)
    plc.relay.restore()
    plc.arrived(numbers)
    numbers += plc.raise_events(30)
    plc.bridge.kill()
    numbers += plc.raise_events(30)
    plc.bridge.start()
    messages = plc.arrived(numbers)
    assert list(map(number_of, messages)) == numbers
    assert not any("opcua.gap" in each.properties for each in messages)


def test_a_full_queue_is_a_gap_and_its_overflow_event_is_not_published(plc):
    plc.bridge.kill()
    numbers = plc.raise_events(600)
    plc.bridge.start()
    messages = plc.arrived(numbers)
    received = list(map(number_of, messages))
    assert len(received) < len(numbers)
    after_hole = next(each for each, number in zip(messages, numbers, strict=False) if number_of(each) != number)
    gaps = [
        each.properties["opcua.gap"]
        for each in messages[: messages.index(after_hole) + 1]
        if "opcua.gap" in each.properties
    ]
    assert gaps
    assert {each.payload["event_type"] for each in plc.subscriber.on(TOPIC)} == {"SystemEventType"}
