"""The settings around the nodes of `--format yaml`: the user's own as typed, less the secrets."""

import re
from pathlib import Path
from typing import Any

from opcua2mqtt.cli.browse.target import Target
from opcua2mqtt.config.fields import resolve_path
from opcua2mqtt.config.files import read_text
from opcua2mqtt.config.problems import Report
from opcua2mqtt.config.yaml_reader import read_yaml
from opcua2mqtt.config.yaml_writer import Expanding

_REFERENCE = re.compile(r"\$\{(env|file):[^}]*\}")
_FILE_REFERENCE = re.compile(r"(?<!\$)\$\{file:([^}]*)\}")
_SECRETS = {"mqtt.password": "BROKER_PASSWORD", "http.token": "HTTP_TOKEN", "config.auth.password": "PLC_PASSWORD"}
_PATHS = {"state_dir", "mqtt.tls.ca", "mqtt.tls.cert", "mqtt.tls.key", "config.cert.pki_dir"}


def carry_over(target: Target, nodes: list[dict[str, str]]) -> tuple[dict[str, Any], list[str]]:
    """A configuration with this one source, and notes on it. Paths are absolute, so it may be saved anywhere."""
    source = target.source
    if target.file is None:
        config = {"endpoint": source.config.endpoint, "security_policy": "none", "security_mode": "none"}
        sources = [{"id": source.id, "config": config | {"nodes": nodes}}]
        return {"mqtt": {"url": "mqtt://localhost:1883"}, "sources": sources}, []
    typed = read_yaml(read_text(target.file).text, str(target.file), Report()) or {}
    typed.pop("shard", None)
    listed = typed.pop("sources", None) or [{}]
    entry = listed[target.place]
    entry = entry | {"config": (entry.get("config") or {}) | {"nodes": None}}
    copier = _Copier(target.file.absolute().parent)
    entry = {"id": source.id} | copier.copy(entry, "")
    entry["config"]["nodes"] = nodes
    return copier.copy(typed, "") | {"sources": [entry]}, copier.notes


class _Copier:
    def __init__(self, folder: Path) -> None:
        self.notes: list[str] = []
        self._folder = folder

    def copy(self, value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {name: self.copy(item, f"{key}.{name}".lstrip(".")) for name, item in value.items()}
        if isinstance(value, list):
            return [self.copy(item, key) for item in value]
        if not value or not isinstance(value, str):
            return value
        # A websocket URL may carry a token in its query.
        variable = "BROKER_URL" if key == "mqtt.url" and "?" in value else _SECRETS.get(key)
        if variable and not _REFERENCE.fullmatch(value):
            self.notes.append(
                f"{key.removeprefix('config.')} is not printed. Set {variable} to it before you run this."
            )
            return Expanding(f"${{env:{variable}}}")
        if key in _PATHS and not value.startswith("$"):
            value = self._absolute(value)
        if re.fullmatch("0|[1-9][0-9]{0,8}", value):
            return int(value)  # only to spare it the quotes
        return Expanding(_FILE_REFERENCE.sub(lambda match: f"${{file:{self._absolute(match[1])}}}", value))

    def _absolute(self, name: str) -> str:
        return str(resolve_path(Path(name.strip()), self._folder))
