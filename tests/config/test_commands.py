import json

from opcua2mqtt.config.schema import json_schema
from tests.config.helpers import PLAIN, SECURED, document
from tests.support.process import run_command


def validate(folder, text):
    (folder / "bridge.yaml").write_text(text)
    result = run_command("validate", "bridge.yaml", cwd=folder)
    assert [path.name for path in folder.iterdir()] == ["bridge.yaml"]
    return result


def test_validate_sums_up_and_warns(tmp_path):
    result = validate(tmp_path, document(f"{PLAIN}, subscribe: {{queue_size: 1}}", nodes=["i=1", "i=2", "browse: /A"]))
    assert result.returncode == 0
    assert "source a: 2 nodes and 1 subtree from opc.tcp://plc:4840, subscribed, not secured" in result.stdout
    assert result.stderr.startswith("warning: bridge.yaml:4: sources[0].config.subscribe.queue_size: ")


def test_validate_shows_groups_and_brokers(tmp_path):
    groups = "    groups: [{id: slow, mode: poll, interval: 1m, nodes: [i=1], publish: [{}, {broker: cloud}]}]\n"
    result = validate(tmp_path, document(top=groups + "brokers: {cloud: {url: 'mqtts://cloud.example'}}"))
    assert result.stdout.splitlines()[1:] == [
        "  broker mqtt: localhost port 1883",
        "  broker cloud: cloud.example port 8883 with TLS",
        "  source a: opc.tcp://plc:4840, not secured",
        "    config.nodes: 1 node, subscribed, published to opcua/plc/a on mqtt",
        "    group slow: 1 node, polled every 60s, "
        "published to opcua/plc/a/slow on mqtt and to opcua/plc/a/slow on cloud",
    ]


def test_validate_lists_problems_without_a_traceback(tmp_path):
    result = validate(tmp_path, document(nodes=["i=x"], top="logg: {}"))
    assert (result.returncode, result.stdout) == (2, "")
    assert [line.split(": ")[0] for line in result.stderr.splitlines()] == ["bridge.yaml:6", "bridge.yaml:8"]


def test_validate_checks_certificates(tmp_path):
    result = validate(tmp_path, document(f"{SECURED}, cert: {{pki_dir: pki, cert: c.der, key: k.pem}}"))
    assert result.returncode == 2 and "c.der" in result.stderr


def test_schema():
    assert json.loads(run_command("schema").stdout) == json_schema()
