"""Subscriptions to events."""

import json

import pytest

from opcua2mqtt.model import NodeId
from tests.importers.helpers import convert, groups

SEVERITY = {"FilterOperator": "GreaterThan", "FilterOperands": [{"BrowsePath": ["Severity"]}, {"Value": 499}]}


def of_type(text):
    return {"FilterOperator": "OfType", "FilterOperands": [{"Value": text}]}


def joined(operator):
    return {"FilterOperator": operator, "FilterOperands": [{"Index": 1}, {"Index": 2}]}


def from_publisher(folder, event_filter, **keys):
    node = {"Id": "ns=2;s=Press", "EventFilter": event_filter} | keys
    config, result = convert(folder, json.dumps([{"EndpointUrl": "opc.tcp://plc:4840", "OpcNodes": [node]}]))
    [group] = groups(config)
    return group, result


def test_publisher_with_fields_and_conditions(tmp_path):
    paths = (["EventId"], ["http://plant/#Result", "2:Force"])
    event_filter = {"SelectClauses": [{"TypeDefinitionId": "i=2041", "BrowsePath": path} for path in paths]}
    keys = {"QueueSize": 50, "Topic": "t", "DisplayName": "press", "ConditionHandling": {"SnapshotInterval": 10}}
    group, result = from_publisher(tmp_path, event_filter, **keys)
    assert (group.id, *group.events.requested) == ("press", NodeId(2, "Press"), ("Result/Force",), 50)
    assert [(each.format, each.topic) for each in group.streams] == [("event", "t"), ("alarms", "t/active")]
    assert result.not_carried == []


@pytest.mark.parametrize(
    ("elements", "types", "min_severity"),
    [
        ([joined("Or"), of_type("i=1"), of_type("urn:a#i=2")], (NodeId(0, 1), NodeId("urn:a", 2)), 0),
        ([joined("And"), of_type("i=1"), SEVERITY], (NodeId(0, 1),), 500),
        ([joined("Or"), of_type("i=1"), SEVERITY], (), 0),
        ([joined("Not"), of_type("i=1")], (), 0),
    ],
)
def test_a_where_clause_is_carried_over_whole_or_listed(tmp_path, elements, types, min_severity):
    group, result = from_publisher(tmp_path, {"WhereClause": {"Elements": elements}})
    assert (group.events.types, group.events.min_severity) == (types, min_severity)
    assert ["more events are published" in line for line in result.not_carried] == ([] if types else [True])


def test_telegraf(tmp_path):
    text = """
    [[inputs.opcua_listener]]
      endpoint = "opc.tcp://plc:4840"
      [[inputs.opcua_listener.events]]
        namespace = "2"
        identifier_type = "s"
        fields = ["Severity", "PartId"]
        source_names = ["Press"]
        event_type_node = {identifier = "PartType"}
        node_ids = [{identifier = "A"}, {namespace = "0", identifier_type = "i", identifier = "2253"}]
    [[outputs.mqtt]]
      servers = ["broker:1883"]
      topic = "plant/{{ .Name }}"
    """
    config, result = convert(tmp_path, text)
    first, second = groups(config)
    assert (first.events.notifier, second.events.notifier) == (NodeId(2, "A"), NodeId(0, 2253))
    assert (first.events.types, first.events.fields) == ((NodeId(2, "PartType"),), ("PartId",))
    assert [(each.format, each.topic) for each in first.streams] == [("event", "plant/opcua_event")]
    assert ["source_names" in line for line in result.not_carried] == [True]
