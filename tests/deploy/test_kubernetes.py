import os
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from opcua2mqtt.pki import make_key_pair, save_key_pair

FOLDER = Path(__file__).parents[2] / "deploy/kubernetes"
FILES = yaml.safe_load((FOLDER / "kustomization.yaml").read_text())["resources"]
MANIFESTS = {manifest["kind"]: manifest for manifest in (yaml.safe_load((FOLDER / f).read_text()) for f in FILES)}
POD = MANIFESTS["StatefulSet"]["spec"]["template"]["spec"]
CONTAINER = POD["containers"][0]
SETTINGS = {entry["name"]: entry["value"] for entry in CONTAINER["env"] if "value" in entry}


def test_kustomize_takes_every_manifest():
    assert {*FILES, "kustomization.yaml"} == {path.name for path in FOLDER.iterdir()}


@pytest.mark.parametrize("kind", MANIFESTS)
def test_the_manifest_fits_the_schema(kind):
    assert kubernetes_validate.validate(MANIFESTS[kind], "1.33", strict=True) == "1.33"


def test_every_shard_has_a_pod():
    assert int(SETTINGS["OPCUA2MQTT_SHARD__COUNT"]) == MANIFESTS["StatefulSet"]["spec"]["replicas"]


def test_a_plc_that_is_down_neither_stalls_a_rollout_nor_hides_the_metrics():
    assert {CONTAINER[f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "liveness", "readiness")} == {
        "/healthz"
    }
    assert MANIFESTS["Service"]["spec"]["publishNotReadyAddresses"]


def test_the_configuration_is_valid_as_the_pod_sees_it(tmp_path):
    mounts = {mount["name"]: mount["mountPath"] for mount in CONTAINER["volumeMounts"]}

    def moved(text):
        for name, path in mounts.items():
            text = text.replace(path, str(tmp_path / name))
        return text

    for volume, files in (("config", MANIFESTS["ConfigMap"]["data"]), ("passwords", MANIFESTS["Secret"]["stringData"])):
        (tmp_path / volume).mkdir()
        for name, text in files.items():
            (tmp_path / volume / name).write_text(moved(text))
    pki = tmp_path / "pki"
    save_key_pair(make_key_pair("bridge", "urn:test:bridge", ["bridge"]), pki / "cert.der", pki / "key.pem")
    (pki / "press.der").write_bytes(make_key_pair("press", "urn:test:press", ["192.0.2.10"], server=True).der)

    environment = {name: moved(value) for name, value in SETTINGS.items()}
    environment |= {"OPCUA2MQTT_IN_CONTAINER": "1", "OPCUA2MQTT_SHARD__INDEX": "opcua2mqtt-0"}
    command = [sys.executable, "-m", "opcua2mqtt", "validate"]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
