import pytest
import yaml

from opcua2mqtt.config import load_config


@pytest.fixture
def pki(tmp_path):
    """Its name would break any command that quotes it badly."""
    folder = tmp_path / "the plant's $(pki)"
    folder.mkdir()
    return folder


@pytest.fixture
def configure(tmp_path, pki):
    """Loads a configuration whose secured sources have these `cert` keys, and are ephemeral unless told otherwise."""

    def load(*, auth=None, mqtt=None, copies=1, **cert):
        config = {
            "endpoint": "opc.tcp://192.0.2.10:4840",
            "security_policy": "basic256sha256",
            "security_mode": "sign_and_encrypt",
            "auth": auth or {"kind": "anonymous"},
            "cert": {"pki_dir": str(pki), **({} if "cert" in cert else {"ephemeral": True}), **cert},
            "nodes": ["i=2258"],
        }
        sources = [{"id": f"plc{number}", "config": config} for number in range(copies)]
        path = tmp_path / "bridge.yaml"
        path.write_text(yaml.safe_dump({"sources": sources, **({"mqtt": mqtt} if mqtt else {})}))
        return load_config(path, {})

    return load


@pytest.fixture
def cert_config(configure):
    return lambda **cert: configure(**cert).sources[0].config.cert
