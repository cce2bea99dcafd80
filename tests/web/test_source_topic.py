"""What a source's status topic holds. tests/mqtt covers how it gets to a broker."""

import json

import pytest

from opcua2mqtt.mqtt.packets import MAX_PACKET, Terms
from opcua2mqtt.mqtt.status_topics import StatusTopics
from opcua2mqtt.status import BrokerStatus, Status
from tests.web.site import add_group, add_source


class RecordingWindow:
    """Keeps the payloads that a connection would be given."""

    def __init__(self, max_packet=MAX_PACKET):
        self.terms = Terms(version5=False, max_packet=max_packet)
        self.payloads = []

    def add(self, packets, _done):
        self.payloads += [json.loads(packet.tail) for packet in packets]


def watching(source):
    topics = StatusTopics("bridge", BrokerStatus(), {source.id: source}, lambda: None)
    topics.watch(source)
    return topics


def test_a_stream_that_starts_to_drop_is_told():
    source = add_source(Status(), "press")
    group = add_group(source, "fast", {"level": 1})
    group.refused["level"] = "BadNodeIdUnknown"
    topics = watching(source)
    window = RecordingWindow()
    topics.send_changes(window)
    group.streams[0].dropping = "the outbox has no room"
    source.group_changed()
    topics.send_changes(window)

    before, after = window.payloads
    assert before["state"] == "streaming"
    stream = {"broker": "mqtt", "format": "grouped", "topic": "opcua/press/fast", "dropping": "the outbox has no room"}
    assert after == {
        "state": "dropping",
        "reason": "the outbox has no room",
        "since_us": source.since_us,
        "refused": {"fast/level": "BadNodeIdUnknown"},
        "refused_count": 1,
        "appeared": [],
        "vanished": [],
        "revised": [],
        "groups": [{"id": "fast", "mode": "subscribe", "streaming": True, "reason": None, "streams": [stream]}],
        "gaps": [],
        "group_count": 1,
    }


@pytest.mark.parametrize(("max_packet", "listed"), [(10_000, 30), (3000, 10), (300, 0)])
def test_the_groups_are_cut_to_what_the_broker_takes(max_packet, listed):
    source = add_source(Status(), "press")
    for number in range(30):
        add_group(source, f"group{number}", {})
    window = RecordingWindow(max_packet)
    watching(source).send_changes(window)
    assert [(len(report["groups"]), report["group_count"]) for report in window.payloads] == [(listed, 30)]
