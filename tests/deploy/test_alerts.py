import re
from pathlib import Path

import yaml

from opcua2mqtt.status import Status
from opcua2mqtt.web.metrics import make_registry
from tests.web.site import add_source

ROOT = Path(__file__).parents[2]
RULES = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yaml").read_text())["groups"][0]["rules"]


def families():
    status = Status()
    add_source(status, "press", {}).certificate_expiry["client"] = 1
    return list(make_registry(status).collect())


def test_each_metric_and_label_that_a_rule_names_exists():
    samples = [sample for family in families() for sample in family.samples]
    for rule in RULES:
        named = re.findall(r'\b(opcua_\w+)(?:\{(\w+)="(\w+)"\})?', rule["expr"])
        assert named or rule["expr"].startswith("up{")
        in_text = set(re.findall(r"\$labels\.(\w+)", rule["annotations"]["summary"])) - {"instance"}
        for name, label, value in named:
            matching = [s for s in samples if s.name == name and s.labels.get(label, "") == value]
            assert matching, f"{rule['alert']}: no {name}"
            assert in_text <= matching[0].labels.keys(), rule["alert"]


def test_the_manual_lists_every_metric_and_alert():
    manual = (ROOT / "docs/monitoring.md").read_text()
    names = [family.name for family in families() if family.name.startswith("opcua_")]
    assert [name for name in (*names, *(rule["alert"] for rule in RULES)) if f"`{name}" not in manual] == []
