"""Data as it was typed, before any validation. Nothing is changed in place, since YAML aliases share their values."""

from typing import Any

from opcua2mqtt.config.problems import KeyPath


def overlay(lower: Any, upper: Any) -> Any:
    """Mappings merge key by key, and any other value replaces the one below it."""
    if not isinstance(lower, dict) or not isinstance(upper, dict):
        return lower if upper is None else upper
    return lower | {key: overlay(lower.get(key), value) for key, value in upper.items()}


def value_at(data: Any, path: KeyPath) -> Any:
    """None if the path leads nowhere."""
    for step in path:
        if isinstance(data, dict):
            data = data.get(step)
        elif isinstance(data, list) and isinstance(step, int) and step < len(data):
            data = data[step]
        else:
            return None
    return data


def mapping_at(data: Any, path: KeyPath) -> dict[str, Any]:
    """Empty if anything else is there, which validation reports."""
    value = value_at(data, path)
    return value if isinstance(value, dict) else {}


def list_at(data: Any, path: KeyPath) -> list[Any]:
    """Empty if anything else is there, which validation reports."""
    value = value_at(data, path)
    return value if isinstance(value, list) else []


def without(data: Any, path: KeyPath) -> Any:
    """A copy that lacks the key at the end of this path."""
    copy = data.copy()
    if len(path) == 1:
        del copy[path[0]]
    else:
        copy[path[0]] = without(data[path[0]], path[1:])
    return copy


def without_anchor_keys(document: dict[str, Any]) -> dict[str, Any]:
    """Top-level keys that begin with x- only hold YAML anchors."""
    return {key: value for key, value in document.items() if not key.startswith("x-")}
