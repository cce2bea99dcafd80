"""`browse` and `check` against a server with odd names and limits."""

import csv
import io
import json

import pytest
import yaml

from opcua2mqtt.config import load_config
from opcua2mqtt.model import NodeId
from tests.support.bridge import source
from tests.support.ports import free_port
from tests.support.process import run_command
from tests.support.quirks import QUIRKS, ids, quirky

URI = "urn:opcua2mqtt:simulator"
# Each is a browse name and an identifier, with the name that it must get.
ODD = {
    "\x1b[2J\x9b31m\nred": "_[2J_31m_red",
    "[bold]x[/bold]": "[bold]x[/bold]",
    '=cmd|"/c calc"!A1': '_cmd|"/c calc"!A1',
    "-5": "-5",
    " padded ": " padded ",
    "${env:HOME}": "${env:HOME}",
    '"DB 1"."Motor"[2]': '"DB 1"."Motor"[2]',
    "a;b=c, d: #e": "a;b_c_ d: #e",
    "Größe 温度": "Größe 温度",
    "null": "null",
    "007": "007",
}


@pytest.fixture(scope="module")
def plc(module_rig):
    plc = module_rig.node_server(modules=[QUIRKS], capabilities={"maxMonitoredItemsPerSubscription": 60})
    for text in ODD:
        plc.ask("addNamed", parent="Odd", name=text, identifier=text, type="String", value=text)
    plc.ask("addMany", path="Many", count=150)
    return plc


def write(path, broker_url, *sources):
    path.write_text(yaml.safe_dump({"mqtt": {"url": broker_url}, "sources": list(sources)}))
    return path


def browse(*arguments, **options):
    result = run_command("browse", *arguments, **options)
    assert result.returncode == 0, result.stderr
    return result


def assert_reads_back(path):
    nodes = load_config(path, {}).sources[0].groups[0].nodes
    assert {node.target: node.name for node in nodes} == {NodeId(URI, text): name for text, name in ODD.items()}


def test_the_tree_shows_endpoints_ids_types_and_values_as_inert_text(plc):
    result = browse(f"127.0.0.1:{plc.port}", "--depth", "2")
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["none", "none", "anonymous"] in rows
    assert ["Float", "ns=2;s=Types/Float", "Float", "69.8"] in rows
    assert ["Matrix", "ns=2;s=Types/Matrix", "Int32[][]", "[[1,2,3],[4,5,6]]"] in rows
    assert ["Bad", "ns=2;s=Status/Bad", "Double", "BadSensorFailure"] in rows
    assert ["[bold]x[/bold]", "ns=2;s=[bold]x[/bold]", "String", '"[bold]x[/bold]"'] in rows
    assert "ServerStatus" not in result.stdout
    assert r"\x1b[2J\x9b31m\nred" in result.stdout
    assert result.stdout.replace("\n", "").isprintable()
    assert plc.ask("sessionCount") == 0


def test_depth_and_filter(plc):
    assert "  Press/ ...\n" in browse(plc.endpoint, "--depth", "1").stdout
    tree = browse(plc.endpoint, "--filter", "press/te").stdout.partition("/Objects/\n")[2]
    assert [line.split()[0] for line in tree.splitlines()] == ["Press/", "Temp"]


def test_yaml_reads_back_unchanged(plc, tmp_path):
    (tmp_path / "b.yaml").write_text(browse(plc.endpoint, "--path", "/Objects/Odd", "--format", "yaml").stdout)
    assert_reads_back(tmp_path / "b.yaml")


def test_csv_fills_the_sheet_that_the_configuration_names_and_holds_no_formula(plc, tmp_path):
    entries = [source("other", plc.endpoint, []), source("plc", plc.endpoint, [{"file": "tags.csv"}])]
    path = write(tmp_path / "b.yaml", "mqtt://192.0.2.10", *entries)
    sheet = browse(path, "--source", "plc", "--path", "/Objects/Odd", "--format", "csv").stdout
    (tmp_path / "tags.csv").write_text(sheet)
    assert_reads_back(write(path, "mqtt://192.0.2.10", entries[1]))
    assert not [cell for row in csv.reader(io.StringIO(sheet)) for cell in row if cell.startswith(tuple("=+-@"))]


def test_a_server_that_drops_the_socket_on_a_large_call(plc):
    endpoint = quirky(plc, "drops", mostItems=100, then="drop")
    assert "150 variables" in browse(endpoint, "--path", "/Objects/Many").stderr
    assert plc.ask("sessionCount") == 0


def test_a_list_with_a_branch_missing_is_a_failure(plc):
    result = run_command("browse", quirky(plc, "busy", failBrowse={"Press": "BadResourceUnavailable"}), "--depth", "2")
    assert result.returncode == 1
    assert "Press could not be browsed: BadResourceUnavailable" in result.stderr


def test_check_finds_each_kind_of_trouble_and_gives_its_fix(plc, tmp_path):
    nodes = [
        {"node_id": "ns=2;s=Types/Float", "name": "good"},
        {"node_id": "ns=2;s=Nothing", "name": "missing"},
        {"path": "/Objects/Press/Tmep", "name": "misspelt"},
        {"path": "/Objects/Press", "name": "folder"},
        {"node_id": "ns=2;s=Status/Bad", "name": "bad"},
        {"node_id": "ns=2;s=Counter", "name": "no_range", "deadband": "2%"},
        {"node_id": "ns=2;s=Press/Temp", "name": "range", "deadband": "2%"},
    ]
    secured = {"security_policy": "basic256sha256", "security_mode": "sign"}
    sources = [
        source("nodes", quirky(plc, "slow", leastSampling=500), nodes, subscribe={"sampling_interval": "100ms"}),
        source("capped", plc.endpoint, ids("Many", 150)),
        source("down", f"opc.tcp://127.0.0.1:{free_port()}"),
        source("policy", plc.endpoint, **secured, cert={"pki_dir": "pki", "ephemeral": True}),
        source("login", plc.endpoint, auth={"kind": "username", "username": "u", "password": "Wrong-93"}),
    ]
    result = run_command("check", write(tmp_path / "b.yaml", f"mqtt://127.0.0.1:{free_port()}", *sources), "--json")
    report = json.loads(result.stdout)
    checks = {(each["source"], each["name"] or each["check"]): each for each in report["checks"]}

    def having(outcome):
        return {key for key, each in checks.items() if each["result"] == outcome}

    assert (result.returncode, report["passed"]) == (1, False)
    assert having("failed") == {
        *(("nodes", name) for name in ("missing", "misspelt", "folder")),
        *[("down", "reachable"), ("policy", "policy"), ("login", "login"), (None, "broker")],
    }
    assert having("warning") == {("nodes", name) for name in ("bad", "no_range", "subscription")}
    assert all(checks[key]["fix"] for key in having("failed") | having("warning"))
    assert {("down", "login"), ("login", "nodes")} <= having("skipped")
    assert (checks["nodes", "good"]["type"], checks["nodes", "good"]["sampling_interval_ms"]) == ("Float", 500)
    assert "did you mean 'Temp'" in checks["nodes", "misspelt"]["detail"]
    assert "Wrong-93" not in result.stdout + result.stderr
    assert (plc.ask("sessionCount"), plc.ask("subscriptionCount")) == (0, 0)


def test_check_fails_more_sources_than_the_server_has_sessions(rig):
    plc = rig.node_server(maxSessions=2)
    path = rig.folder / "three.yaml"
    sources = [source(f"plc{number}", plc.endpoint) for number in range(3)]
    path.write_text(yaml.safe_dump({"mqtt": {"url": rig.broker().url}, "sources": sources}))
    result = run_command("check", path)
    assert result.returncode == 1
    assert "3 sources share this server, and it gave only 2 sessions at once" in result.stdout
    assert plc.ask("sessionCount") == 0
