"""Units and descriptions in `browse`, and its width."""

import csv
import io

import pytest
from rich.cells import cell_len

from opcua2mqtt.cli.browse.columns import Row, fitted
from tests.support.process import run_command


def test_the_tree_has_units_and_descriptions_within_100_columns(simulator):
    lines = run_command("browse", simulator.endpoint).stdout.splitlines()
    assert max(map(cell_len, lines)) <= 100
    force = next(line for line in lines if "Press/Force" in line)
    assert force.split()[4] == "kN"
    assert any(line.endswith("# Peak force of the last stroke") for line in lines)


def test_a_sheet_has_units_and_descriptions(simulator):
    sheet = run_command("browse", simulator.endpoint, "--path", "/Objects/Press", "--format", "csv").stdout
    rows = {row["Name"]: row for row in csv.DictReader(io.StringIO(sheet.removeprefix("\ufeff")))}
    assert (rows["Temp"]["Unit"], rows["Temp"]["Description"]) == ("°C", "Temperature of the die")
    assert (rows["Cycles"]["Unit"], rows["Cycles"]["Description"]) == ("", "")


@pytest.mark.parametrize("length", [5, 30, 60, 90])
def test_long_cells_go_on_in_further_lines_and_ids_stay_whole(length):
    row = Row("  " + "n" * length, "s=" + "i" * length, "Double", "1" * 100, "°C", "温度" * length)
    lines = list(fitted([Row("/Objects/"), row], 100))
    assert max(map(cell_len, lines)) <= 100
    assert {row.label.strip(), row.node_id, "Double", "°C"} <= set(" ".join(lines).split())
