import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from opcua2mqtt.status import BrokerStatus, Status
from opcua2mqtt.web.metrics import make_registry
from tests.web.site import add_source

ROOT = Path(__file__).parents[2]
RULES = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yaml").read_text())["groups"][0]["rules"]
CASES = Path(__file__).with_name("alert_cases.yaml")


def families():
    status = Status(brokers={"mqtt": BrokerStatus()})
    add_source(status, "press", {}).certificate_expiry["client"] = 1
    return list(make_registry(status).collect())


def test_each_metric_and_label_that_a_rule_names_exists():
    samples = [sample for family in families() for sample in family.samples]
    for rule in RULES:
        named = re.findall(r'\b(opcua_\w+)(?:\{(\w+)="(\w+)"\})?', rule["expr"])
        assert named
        # A label that may be absent stands in a `with`, and Prometheus adds `instance`.
        in_text = set(re.findall(r"\{\{ \$labels\.(\w+)", rule["annotations"]["summary"])) - {"instance"}
        for name, label, value in named:
            matching = [s for s in samples if s.name == name and s.labels.get(label, "") == value]
            assert matching, f"{rule['alert']}: no {name}"
            assert in_text <= matching[0].labels.keys(), rule["alert"]


def test_the_manual_lists_every_metric_and_alert():
    manual = (ROOT / "docs/monitoring.md").read_text()
    names = [family.name for family in families() if family.name.startswith("opcua_")]
    assert [name for name in (*names, *(rule["alert"] for rule in RULES)) if f"`{name}" not in manual] == []


def test_the_rules_fire_when_they_should_and_only_then():
    if not shutil.which("promtool"):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("promtool is missing; Debian has it in the package prometheus")
    result = subprocess.run(["promtool", "test", "rules", CASES], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr


def test_each_rule_has_a_case_that_fires_and_one_that_does_not():
    checks = [check for case in yaml.safe_load(CASES.read_text())["tests"] for check in case["alert_rule_test"]]
    covered = {(check["alertname"], "exp_alerts" in check) for check in checks}
    assert covered == {(rule["alert"], fires) for rule in RULES for fires in (True, False)}
