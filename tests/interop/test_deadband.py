"""A deadband gives the same values whether the server applies its filter, refuses it or ignores it."""

import pytest

from tests.support.checks import listed
from tests.support.quirks import QUIRKS, Plant

SERVERS = ("apply", "refuse", "ignore")
STEPS = [1, 2, 6, 7, 3, 12, 50]
BANDS = {"absolute": 5, "percent": "2.5%", "no_range": "50%", "text": 5, "status": 5}


@pytest.fixture(scope="module")
def plant(module_rig):
    plant = Plant(module_rig, plc := module_rig.node_server(modules=[QUIRKS]))
    plc.ask("addAnalog", path="percent", low=-100, high=100)
    plc.ask("addVariable", path="text", type="String", value="a")
    for path in ("absolute", "no_range", "status", "kept"):
        plc.ask("addVariable", path=path)
    for id in SERVERS:
        plant.add(
            id, [{"node_id": f"ns=2;s={name}", "deadband": band} for name, band in BANDS.items()], {"filters": id}
        )
    kept = [{"node_id": "ns=2;s=kept", "deadband": 5}]
    plant.add("keyframes", kept, {"filters": "ignore"}, subscribe={"keyframe_interval": "200ms"})
    plant.start()
    for id in SERVERS:
        plant.wait_for_values(id, len(BANDS))
    return plant


def published(plant, name, values):
    """What each source gives for these values, the last of which has to pass."""
    for value in values:
        plant.plc.ask("write", path=name, value=value)
    for id in SERVERS:
        plant.wait_for_value(id, name, values[-1])
    return [plant.values(id, name) for id in SERVERS]


@pytest.mark.parametrize("name", ["absolute", "percent"])
def test_small_changes_are_held_back(plant, name):
    assert published(plant, name, STEPS) == [[0, 6, 12, 50]] * 3


def test_a_percentage_without_a_range_warns_and_does_not_filter(plant):
    assert published(plant, "no_range", STEPS) == [[0, *STEPS]] * 3
    assert [log["name"] for log in plant.bridge.events("node.no_range", source="apply")] == ["no_range"]


def test_text_still_reports(plant):
    assert published(plant, "text", ["b", "c"]) == [["a", "b", "c"]] * 3


def test_the_server_is_asked_to_filter_numbers_and_not_asked_again_if_it_refuses(plant):
    def creations(id):
        return [call[1:] for call in plant.plc.ask("calls", name=id) if call[0] == "CreateMonitoredItems"]

    assert (creations("apply"), creations("refuse")) == ([[5, 3]], [[5, 3], [3, 0]])


def test_a_change_of_status_always_passes(plant):
    plant.plc.ask("write", path="status", value=1, status="UncertainSensorNotAccurate")
    assert published(plant, "status", [2]) == [[0, None, 2]] * 3
    message = plant.wait_for_value("ignore", "status", None)
    assert listed(message, "opcua.bad_status") == {"status": "UncertainSensorNotAccurate"}


def test_a_keyframe_repeats_the_last_value_that_passed(plant):
    plant.wait_for_value("keyframes", "kept", 0)
    for value in (10, 11):
        plant.plc.ask("write", path="kept", value=value)
    repeats = plant.messages("keyframes", 4, lambda message: message.payload["kept"] >= 10)
    assert [message.payload["kept"] for message in repeats[:4]] == [10] * 4
    assert [message.properties.get("opcua.keyframe") for message in repeats[:4]] == [None, "true", "true", "true"]
