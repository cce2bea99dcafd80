"""Eclipse Tahu's decoder from npm, and the commands that a host would send."""

import base64
import json
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

FOLDER = Path(__file__).with_name("decoder")


def command(name):
    """A payload with one metric of this name, which is the Boolean true."""
    metric = bytes([0x0A, len(name)]) + name.encode() + b"\x20\x0b\x70\x01"
    return bytes([0x12, len(metric)]) + metric


REBIRTH = command("Node Control/Rebirth")


def _revive(item):
    match item:
        case {"hex": text}:
            return bytes.fromhex(text)
        case {"real": text}:
            return float(text)
        case {"whole": text}:
            return int(text)
        case {"metrics": _} | {"datatype": _}:
            return SimpleNamespace(**item)
    return item


class Tahu:
    """A process that decodes payloads. It is a part for a rig."""

    def start(self):
        if not (shutil.which("node") and (FOLDER / "node_modules" / "sparkplug-payload").is_dir()):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("it needs Node.js and `make setup`")
        self._node = subprocess.Popen(["node", FOLDER / "decode.js"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return self

    def decode(self, payload):
        self._node.stdin.write(base64.b64encode(payload) + b"\n")
        self._node.stdin.flush()
        line = self._node.stdout.readline()
        assert line, f"Tahu cannot decode {payload.hex()}"
        return json.loads(line, object_hook=_revive)

    def close(self):
        if hasattr(self, "_node"):
            self._node.communicate()
