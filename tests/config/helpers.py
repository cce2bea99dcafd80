"""Short ways to write a configuration and to see what is wrong with it."""

import pytest

from opcua2mqtt.config import load_config
from opcua2mqtt.errors import ConfigError

PLAIN = "endpoint: 'opc.tcp://plc:4840', security_policy: none, security_mode: none"
SECURED = "endpoint: 'opc.tcp://plc:4840', security_policy: basic256sha256, security_mode: sign"
EPHEMERAL = f"{SECURED}, cert: {{pki_dir: pki, ephemeral: true}}"


def document(config=PLAIN, *, nodes=("i=1",), publish="", top=""):
    """The first node is on line 6, and `top` follows the last."""
    entries = "".join(f"        - {node}\n" for node in nodes)
    return f"sources:\n  - id: a\n    config:\n      <<: {{{config}}}\n      nodes:\n{entries}" + (
        f"    publish: {{{publish}}}\n{top}\n"
    )


def load(folder, text, environ=None, **options):
    path = folder / "bridge.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(path, environ or {}, **options)


def problems(folder, text, environ=None, **options):
    with pytest.raises(ConfigError) as caught:
        load(folder, text, environ, **options)
    return [problem.replace(f"{folder}/", "") for problem in caught.value.problems]


def problem(folder, text, environ=None):
    (only,) = problems(folder, text, environ)
    return only


def nodes_of(config):
    return config.sources[0].groups[0].nodes
