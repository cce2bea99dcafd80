"""The keys of mode: trigger."""

import pytest

from opcua2mqtt.model import BrowsePath, NodeId
from tests.config.helpers import PLAIN, document, load, problem

TRIGGERED = f"{PLAIN}, mode: trigger, trigger: {{node_id: i=7}}"


def test_the_server_monitors_the_trigger_alone(tmp_path):
    (group,) = load(tmp_path, document(TRIGGERED, nodes=["i=1", "i=2"])).sources[0].groups
    assert (group.trigger.when, len(group.nodes)) == ("rising", 2)
    assert [node.target for node in group.subscribed.nodes] == [NodeId(0, 7)]
    assert group.subscribed.subscribe.sampling_interval == 0.1


def test_the_environment_sets_its_keys(tmp_path):
    prefix = "OPCUA2MQTT_DEFAULTS__CONFIG__TRIGGER__"
    environ = {f"{prefix}PATH": "/Objects/Done", f"{prefix}WHEN": "Change"}
    (group,) = load(tmp_path, document(f"{PLAIN}, mode: trigger"), environ).sources[0].groups
    assert (group.trigger.node.target, group.trigger.when) == (BrowsePath(("Objects", "Done")), "change")


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ("mode: trigger", "trigger: is required with mode: trigger"),
        ("trigger: {node_id: i=7}", "trigger: is only used with mode: trigger"),
        ("mode: trigger, trigger: {when: change}", "trigger.path: is required unless node_id is given"),
        ("mode: trigger, trigger: {node_id: i=7, path: /A}", "trigger.path: cannot be used with node_id"),
        ("mode: trigger, trigger: {node_id: Done}", "trigger.node_id: is not a valid node id"),
        ("mode: trigger, trigger: {node_id: i=7, when: high}", "trigger.when: "),
        ("mode: trigger, trigger: {node_id: i=7}, interval: 1s", "interval: is only used with mode: poll"),
        ("mode: trigger, trigger: {node_id: i=7}, subscribe: {}", "subscribe: is not used with mode: trigger"),
    ],
)
def test_refusals(tmp_path, keys, text):
    assert text in problem(tmp_path, document(f"{PLAIN}, {keys}"))


def test_a_records_node_takes_no_deadband(tmp_path):
    text = document(TRIGGERED, nodes=["{node_id: i=1, deadband: 1}"])
    assert "deadband: is not used with mode: trigger" in problem(tmp_path, text)
