"""What node-opcua says about its variables, as it arrives in `format: tag`."""

import pytest

from tests.support.node_server import FOLDER
from tests.support.quirks import MODES, QUIRKS, Plant, call_sizes, ids

FIELDS = ["value", "unit", "text", "type", "range", "description"]
NODES = [{"browse": "/Objects/Meanings"}, {"node_id": "ns=2;s=Types/Enumeration", "name": "State"}]
LEVEL = {"value": 1.5, "unit": "m", "type": "Double", "range": {"low": 0, "high": 4}, "description": "Of the tank"}
LEVEL_ID = "ns=2;s=Meanings/Level"


@pytest.fixture(scope="module")
def plant(module_rig):
    plc = module_rig.node_server(modules=[QUIRKS, FOLDER / "meanings.js"])
    plc.ask("addMany", path="Many", count=120)
    plant = Plant(module_rig, plc)

    def add(id, nodes, quirks=None, fields=FIELDS, **config):
        plant.add(id, nodes, quirks, {"format": "tag", "topic": "plant/{source}/{name}", "fields": fields}, **config)

    for mode in MODES:
        add(mode, NODES, mode=mode)
        add(f"late-{mode}", [{"node_id": f"ns=2;s=Late/{mode}", "name": "Late"}], mode=mode)
    add("own", [{"node_id": LEVEL_ID, "name": "Level", "unit": "ft"}])
    add("unasked", [{"node_id": LEVEL_ID, "name": "Level"}], fields=["value"])
    add("closed", [{"node_id": LEVEL_ID, "name": "Level"}], {"refuse": {"Browse": "BadServiceUnsupported"}})
    add("small", ids("Many", 120), {"mostItems": 50, "then": "BadTooManyOperations"})
    return plant.start()


def first(plant, topic):
    return plant.messages(topic)[0].payload


@pytest.mark.parametrize("mode", MODES)
def test_the_first_message_has_all_that_the_server_says(plant, mode):
    assert first(plant, f"{mode}/Level") == LEVEL
    assert first(plant, f"{mode}/State") == {"value": 1, "text": "Running", "type": "MachineState"}
    texts = {name: first(plant, f"{mode}/{name}")["text"] for name in ("Valve", "Speed", "Fault")}
    assert texts == {"Valve": "Open", "Speed": "Fast", "Fault": "Jam"}


def test_a_configured_unit_takes_the_place_of_the_servers(plant):
    assert first(plant, "own/Level") == LEVEL | {"unit": "ft"}


def test_nothing_is_asked_that_no_field_needs(plant):
    assert first(plant, "unasked/Level") == {"value": 1.5}
    assert call_sizes(plant.plc, "unasked", "Browse") == []


def test_a_server_that_refuses_still_streams(plant):
    assert first(plant, "closed/Level") == {"value": 1.5, "type": "Double", "description": "Of the tank"}


def test_it_takes_few_calls_within_the_servers_limits(plant):
    assert {message.payload["type"] for message in plant.messages("small/+", 120)} == {"Int32"}
    assert [size for size in call_sizes(plant.plc, "small", "Browse") if size <= 50] == [30] * 4


@pytest.mark.parametrize("mode", MODES)
def test_a_node_that_appears_later_is_described_then(plant, mode):
    assert first(plant, f"late-{mode}/Late") == {"value": None}
    plant.plc.ask("addAnalog", path=f"Late/{mode}", low=1, high=2)
    found = plant.messages(f"late-{mode}/Late", where=lambda message: message.payload["value"] == 0)[0]
    assert found.payload["range"] == {"low": 1, "high": 2}


def test_a_change_of_meaning_is_followed(plant):
    plant.messages("subscribe/Level")
    plant.plc.ask("setUnit", unit="centimetre")
    plant.plc.ask("write", path="Meanings/Level", value=150)
    changed = plant.messages("subscribe/Level", where=lambda message: message.payload["value"] == 150)[0]
    assert changed.payload["unit"] == "cm"
