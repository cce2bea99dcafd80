"""The settings around the nodes of `--format yaml`: the user's own as typed, less the secrets."""

import re
from pathlib import Path
from typing import Any

from opcua2mqtt.cli.browse.target import Target
from opcua2mqtt.config.defaults import MergedSource
from opcua2mqtt.config.fields import Context, resolve_path
from opcua2mqtt.config.files import read_text
from opcua2mqtt.config.layers import list_at, mapping_at, value_at, without_anchor_keys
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
    folder = target.file.absolute().parent
    typed = without_anchor_keys(read_yaml(read_text(target.file).text, str(target.file), Report()) or {})
    own = value_at(typed, ("sources", target.place)) or {}
    brokers = tuple(mapping_at(typed, ("brokers",)))
    context = Context(folder, brokers=brokers, has_edge_node=any(group.keeps_types for group in source.groups))
    entry = MergedSource(own, mapping_at(typed, ("defaults",)), context).data
    settings = {key: value for key, value in typed.items() if key not in ("shard", "defaults", "sources")}
    # The nodes take the place of those of the first group that reads values, whose mode and publish then still fit.
    groups = list_at(entry, ("groups",))
    named = [group for group in source.groups if group.id]
    of_values = [keys for keys, group in zip(groups, named, strict=False) if not group.events]
    in_named_group = bool(of_values and source.groups[0].id)
    entry = entry | {
        "config": mapping_at(entry, ("config",)) | {"nodes": None},
        "groups": [of_values[0] | {"nodes": None}] if in_named_group else None,
    }
    copier = _Copier(folder)
    entry = {"id": source.id} | copier.copy(entry, ())
    (entry["groups"][0] if in_named_group else entry["config"])["nodes"] = nodes
    if len(source.groups) > 1 or source.groups[0].events:
        copier.notes.append("All nodes are in one group, the first that reads values. The other groups are left out.")
    return copier.copy(settings, ()) | {"sources": [entry]}, copier.notes


class _Copier:
    """Copies settings with references in place of their secrets, and notes each that it has replaced."""

    def __init__(self, folder: Path) -> None:
        self.notes: list[str] = []
        self._folder = folder

    def copy(self, value: Any, path: tuple[str, ...]) -> Any:
        if isinstance(value, dict):
            return {name: self.copy(item, (*path, name)) for name, item in value.items()}
        if isinstance(value, list):
            return [self.copy(item, path) for item in value]
        if not value or not isinstance(value, str):
            return value
        # A further broker has the keys of `mqtt`, and variables of its own.
        broker = path[1] if path[0] == "brokers" else None
        key = ".".join(path if broker is None else ("mqtt", *path[2:]))
        # A websocket URL may carry a token in its query.
        variable = "BROKER_URL" if key == "mqtt.url" and "?" in value else _SECRETS.get(key)
        if variable and not _REFERENCE.fullmatch(value):
            if broker is not None:
                variable += "_" + re.sub("[^A-Z0-9]", "_", broker.upper())
            shown = ".".join(path).removeprefix("config.")
            self.notes.append(f"{shown} is not printed. Set {variable} to it before you run this.")
            return Expanding(f"${{env:{variable}}}")
        if key in _PATHS and not value.startswith("$"):
            value = self._absolute(value)
        if re.fullmatch("0|[1-9][0-9]{0,8}", value):
            return int(value)  # only to spare it the quotes
        return Expanding(_FILE_REFERENCE.sub(lambda match: f"${{file:{self._absolute(match[1])}}}", value))

    def _absolute(self, name: str) -> str:
        return str(resolve_path(Path(name.strip()), self._folder))
