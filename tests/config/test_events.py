"""The keys of mode: events."""

import json

import pytest

from opcua2mqtt.model import BrowsePath, NodeId
from tests.config.helpers import PLAIN, document, load, problem


def with_group(keys):
    return document(publish="format: record", top=f"    groups: [{{id: g, {keys}}}]")


def events_group(folder, keys="", environ=None):
    return load(folder, with_group(f"mode: events, {keys}"), environ).sources[0].groups[1]


def test_by_default_it_has_both_formats_and_not_the_publish_of_its_source(tmp_path):
    group = events_group(tmp_path)
    assert [(each.format, each.topic, each.retain) for each in group.streams] == [
        ("event", "opcua/plc/a/g", False),
        ("alarms", "opcua/plc/a/g/active", True),
    ]
    assert (group.events.notifier, group.events.queue_size, group.nodes) == (NodeId(0, 2253), None, ())


@pytest.mark.parametrize(("written", "size"), [("auto", None), ("200", 200)])
def test_queue_size(tmp_path, written, size):
    assert events_group(tmp_path, f"events: {{queue_size: {written}}}").events.queue_size == size


def test_an_entry_without_a_format_is_of_events(tmp_path):
    assert [each.format for each in events_group(tmp_path, "publish: {topic: t}").streams] == ["event"]


def test_the_environment_gives_its_keys(tmp_path):
    keys = {"notifier": "/Objects/Press", "types": ["A", "ns=2;i=5"], "fields": "Result/Force", "min_severity": 500}
    environ = {"OPCUA2MQTT_GROUPS": json.dumps([{"id": "g", "mode": "Events", "events": keys}])}
    events = events_group(tmp_path, environ=environ).events
    assert events.notifier == BrowsePath(("Objects", "Press"))
    assert (events.types, events.fields, events.min_severity) == (("A", NodeId(2, 5)), ("Result/Force",), 500)


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ("mode: events, nodes: [i=1]", "nodes: is not used with mode: events"),
        ("nodes: [i=1], events: {}", "events: is only used with mode: events"),
        ("mode: events, subscribe: {}", "subscribe: is not used with mode: events"),
        ("mode: events, events: {notifier: Press}", "notifier: is neither a path"),
        ("mode: events, events: {min_severity: 1001}", "min_severity: "),
        ("mode: events, events: {queue_size: 0}", "queue_size: "),
        ("mode: events, events: {types: ['ns=x;i=1']}", "is neither a type's name nor a valid node id"),
        ("mode: events, events: {fields: [/PartId]}", "is not a browse path"),
        ("mode: events, events: {fields: [[a]]}", "fields: "),
        ("mode: events, events: {field: [a]}", "did you mean"),
        ("mode: events, publish: {format: grouped}", "format: must be event or alarms"),
        ("mode: events, publish: {coalesce: true}", "coalesce: is not used with mode: events"),
        ("mode: events, publish: {format: event, topic: 'a/{name}'}", "events have no names"),
        ("mode: events, publish: {format: alarms, topic: 'a/{subscription}'}", "an old list of alarms"),
        ("mode: events, publish: {format: alarms, retain: false}", "retain: cannot be false with format: alarms"),
        ("nodes: [i=1], publish: {format: alarms}", "format: alarms is only for"),
    ],
)
def test_refusals(tmp_path, keys, text):
    assert text in problem(tmp_path, with_group(keys))


def test_events_need_a_named_group(tmp_path):
    assert "give the source a group" in problem(tmp_path, document(f"{PLAIN}, mode: events"))
