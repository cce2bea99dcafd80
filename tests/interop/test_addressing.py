"""Nodes that come late, go, come back and move, and those with odd names and values."""

import time

import pytest

from tests.support.checks import assert_recent, listed
from tests.support.node_server import FOLDER
from tests.support.quirks import MODES, QUIRKS, Plant

URI = "urn:opcua2mqtt:simulator"
LITERAL = ['"DB 1"."Motor"[2]', "a;b=c", " spaced ", "ns=3;s=x"]
TIMES = {"first": -11_644_473_600_000, "last": 253_402_300_799_999}
FORMS = {
    "id": lambda folder: {"node_id": f"ns=2;s={folder}/Temp", "name": "Temp"},
    "nsu": lambda folder: {"node_id": f"nsu={URI};s={folder}/Temp", "name": "Temp"},
    "path": lambda folder: {"path": f"/Objects/{folder}/Temp"},
    "browse": lambda folder: {"browse": f"/Objects/{folder}"},
}
CASES = [f"{form}-{mode}" for form in FORMS for mode in MODES]


def add_cases(plant, prefix, folder):
    for case in CASES:
        form, mode = case.split("-")
        plant.add(f"{prefix}-{case}", [FORMS[form](folder)], mode=mode)


class TestLiveSession:
    @pytest.fixture(scope="class")
    @classmethod
    def plant(cls, class_rig):
        plant = Plant(class_rig, plc := class_rig.node_server(modules=[QUIRKS]))
        for path in ("Remade/Temp", "Remade/Other", "Busy/A/x", "Busy/B/y", "Denied/Temp"):
            plc.ask("addVariable", path=path, value=1)
        add_cases(plant, "late", "Late")
        add_cases(plant, "remade", "Remade")
        plant.add("busy", [{"browse": "/Objects/Busy"}], {"failBrowse": {"Busy/B": "BadResourceUnavailable"}})
        no_browse = {"refuse": {"Browse": "BadServiceUnsupported"}}
        plant.add("no-browse", [FORMS["path"]("Press"), "ns=2;s=Counter"], no_browse)
        plc.ask("write", path="Denied/Temp", value=0, status="BadNodeIdUnknown")
        plant.add("denied", [FORMS["id"]("Denied")])
        for number, identifier in enumerate(LITERAL):
            plc.ask("addNamed", parent="Odd", name=str(number), identifier=identifier, value=number)
        plant.add("literal", [{"node_id": f"ns=2;s={text}", "name": f"n{i}"} for i, text in enumerate(LITERAL)])
        plc.ask("addNamed", parent="Wild", name="A+B #1", identifier="wild", value=4)
        plant.add("wild", [{"browse": "/Objects/Wild"}], publish={"format": "record", "topic": "plant/wild/{name}"})
        for name, ms in TIMES.items():
            plc.ask("addTime", path=f"Times/{name}", ms=ms)
            for mode in MODES:
                plant.add(f"{name}-{mode}", [{"path": f"/Objects/Times/{name}"}], mode=mode)
        return plant.start()

    def test_variables_that_come_late_are_picked_up(self, plant):
        for case in CASES:
            plant.status(f"late-{case}", lambda status: status["refused"])
        plant.plc.ask("addVariable", path="Late/Temp", value=21)
        for id in (f"late-{case}" for case in CASES):
            plant.wait_for_value(id, "Temp", 21)
            assert plant.status(id, lambda status: status["appeared"] == ["Temp"])["refused"] == {}
            assert plant.bridge.wait_for_event("nodes.appeared", source=id)["names"] == ["Temp"]
            assert len(plant.bridge.events("node.refused", source=id)) == 1
            if id.endswith("subscribe"):
                plant.bridge.wait_for_event("source.gap", source=id)
            assert not plant.bridge.events("source.disconnected", source=id)
        assert listed(plant.messages("late-path-poll")[0], "opcua.bad_status") == {"Temp": "BadNoMatch"}

    def test_a_branch_that_cannot_be_browsed_for_now_is_reported_and_tried_again(self, plant):
        assert plant.status("busy")["refused"] == {"/Objects/Busy": "BadResourceUnavailable"}
        assert plant.bridge.wait_for_event("node.refused", source="busy")["reason"].startswith("B could not be browsed")
        assert plant.wait_for_values("busy", 1) == {"A/x": 1}
        plant.plc.ask("quirks", name="busy")
        assert plant.wait_for_values("busy", 2) == {"A/x": 1, "B/y": 1}

    def test_a_branch_that_fails_just_after_a_resumption_is_a_gap_until_it_is_back(self, plant, rig):
        own = Plant(rig, plant.plc)
        own.add("resumed", [{"browse": "/Objects/Busy"}, "ns=2;s=Counter"])
        own.start().wait_for_value("resumed", "B/y", 1)
        own.bridge.stop()
        stopped_us = time.time() * 1e6
        plant.plc.ask("quirks", name="resumed", failBrowse={"Busy/B": "BadResourceUnavailable"})
        own.bridge.start().wait_for_event("source.resumed")
        own.messages("resumed", where=lambda message: "opcua.gap" in message.properties)

        mended_us = time.time() * 1e6
        plant.plc.ask("quirks", name="resumed")

        def spans_the_failure(message):
            start, end = map(int, message.properties.get("opcua.gap", "0-0").split("-"))
            return start < stopped_us and mended_us < end

        own.messages("resumed", where=spans_the_failure)
        own.messages("resumed", 2, where=lambda message: "B/y" in message.payload)

    def test_an_item_that_is_granted_and_then_reported_unknown_is_refused_once(self, plant):
        plant.status("denied", lambda status: status["refused"] == {"Temp": "BadNodeIdUnknown"})
        plant.bridge.wait_for(lambda: ["DeleteMonitoredItems", 1, 0] in plant.plc.ask("calls", name="denied"), "retry")
        plant.plc.ask("write", path="Denied/Temp", value=3)
        plant.wait_for_value("denied", "Temp", 3)
        assert len(plant.bridge.events("node.refused", source="denied")) == 1

    def test_a_variable_that_is_deleted_and_made_again(self, plant):
        sources = [f"remade-{case}" for case in CASES]
        for id in sources:
            plant.wait_for_value(id, "Temp", 1)
        plant.plc.ask("removeVariable", path="Remade/Temp")
        for id in sources:
            plant.status(id, lambda status: status["vanished"] == ["Temp"])
            assert plant.bridge.wait_for_event("nodes.vanished", source=id)["names"] == ["Temp"]
        plant.plc.ask("addVariable", path="Remade/Temp", value=2)
        for id in sources:
            plant.wait_for_value(id, "Temp", 2)
            plant.status(id, lambda status: status["appeared"] == ["Temp"] and not status["refused"])
            assert not plant.bridge.events("source.disconnected", source=id)

    def test_a_server_without_browse_still_gives_its_plain_ids(self, plant):
        plant.messages("no-browse", 3)
        assert plant.status("no-browse")["refused"] == {"Temp": "BadServiceUnsupported"}

    def test_ids_are_taken_literally(self, plant):
        assert plant.wait_for_values("literal", 4) == {f"n{number}": number for number in range(4)}

    def test_a_browsed_name_is_made_safe_for_its_topic(self, plant):
        assert plant.messages("wild/A_B _1")[0].payload["value"] == 4

    @pytest.mark.parametrize("mode", MODES)
    @pytest.mark.parametrize(("name", "year"), [("first", "1601"), ("last", "9999")])
    def test_a_time_at_an_end_of_the_range_is_a_value_but_no_timestamp(self, plant, name, year, mode):
        payload = plant.messages(f"{name}-{mode}")[0].payload
        assert payload[name].startswith(year)
        assert_recent(payload["ts_us"] / 1e6)


def test_a_download_that_moves_the_namespace_on_a_plc_whose_clock_is_hours_off(rig):
    plc = rig.node_server(modules=[QUIRKS], start=False)
    plc.env["NODE_OPTIONS"] = f'--require "{FOLDER / "slow_clock.js"}"'
    plant = Plant(rig, plc.start())
    plc.ask("addVariable", path="Line/Temp", value=1)
    plc.ask("addVariable", path="Line/Old")
    for case in CASES:
        form, mode = case.split("-")
        plant.add(case, [FORMS[form]("Line")], mode=mode, endpoint=plc.endpoint)
    plant.start()
    for case in CASES:
        stamp = plant.wait_for_value(case, "Temp", 1).payload["ts_us"] / 1e6
        assert_recent(stamp + 5 * 3600)
    assert not plant.bridge.events("source.disconnected")

    before_us = time.time() * 1e6
    plc.options["namespacesBefore"] = ["urn:library"]
    plc.kill()
    plc.start()
    plc.ask("addVariable", path="Line/Temp", value=2)
    for case in CASES:
        if case.startswith("id"):
            plant.status(case, lambda status: status["refused"] == {"Temp": "BadNodeIdUnknown"})
        else:
            plant.wait_for_value(case, "Temp", 2)
    assert any("Old" in log["names"] for log in plant.bridge.events("nodes.vanished", source="browse-subscribe"))
    gap = plant.messages("nsu-subscribe", where=lambda message: "opcua.gap" in message.properties)[0]
    start, end = map(int, gap.properties["opcua.gap"].split("-"))
    assert before_us - 60e6 < start < end < time.time() * 1e6  # by our clock
