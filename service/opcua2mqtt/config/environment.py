"""The OPCUA2MQTT_* variables, which beat the file."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, get_origin

from pydantic import Field
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from opcua2mqtt.config.fields import Block, block_of
from opcua2mqtt.config.problems import KeyPath, Report, nearest
from opcua2mqtt.config.service import Settings
from opcua2mqtt.config.source import PublishConfig, SourceConfig
from opcua2mqtt.model import MAX_DEPTH

PREFIX = "OPCUA2MQTT_"
CONFIG = f"{PREFIX}CONFIG"
IN_CONTAINER = f"{PREFIX}IN_CONTAINER"

# Kubernetes sets these for every Service in the namespace whose name begins like ours.
_SERVICE_LINK = re.compile(rf"{PREFIX}(.*[A-Z0-9]_)?(PORT(_.*)?|SERVICE_.*)")
_ONLY_SOURCE: dict[str, KeyPath] = {"source": ("sources", 0, "config"), "publish": ("sources", 0, "publish")}


class _Variables(BaseSettings, Settings):
    """The shape of the environment: the file's keys, and two that stand for the only source."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_nested_delimiter="__", defer_build=True)

    source: SourceConfig | None = Field(None)
    publish: PublishConfig | None = Field(None)


class _VariableSource(EnvSettingsSource):
    def __init__(self, variables: Mapping[str, str]) -> None:
        super().__init__(_Variables)
        self.env_vars = {name.lower(): value for name, value in variables.items()}

    def decode_complex_value(self, field_name: str, field: FieldInfo, value: Any) -> Any:
        return _parse_json(value)


def apply_environment(data: Any, environ: Mapping[str, str], report: Report) -> tuple[Any, dict[KeyPath, str]]:
    """The file's data with the variables laid over it, and the name of the variable behind each key path."""
    known = dict(_known_variables(_Variables, PREFIX))
    usable: dict[str, str] = {}
    for name in sorted(environ):
        if name.upper() in known:
            if environ[name] and _is_usable(name, environ[name], known[name.upper()], report):
                usable[name] = environ[name]
        elif name.startswith(PREFIX) and name not in (CONFIG, IN_CONTAINER) and not _SERVICE_LINK.fullmatch(name):
            report.refuse((), f"unknown variable; {_advice(name, known)}", name)

    layer = _VariableSource(usable)()
    blocks = {path[-1]: layer.pop(key) for key, path in _ONLY_SOURCE.items() if key in layer}
    data = overlay(data, layer)
    origins = {_key_path(name): name for name in usable}
    sources = data.get("sources") or [{"id": "plc"}]
    if blocks and isinstance(sources, list):
        if len(sources) == 1:
            data["sources"] = [overlay(sources[0], blocks)]
        else:
            for path in [path for path in origins if path[:2] == ("sources", 0)]:
                report.refuse((), f"sets a key of the only source, but there are {len(sources)}", origins.pop(path))
    return data, origins


def overlay(lower: Any, upper: Any) -> Any:
    """Mappings merge key by key, and any other value replaces the one below it."""
    if not isinstance(lower, dict) or not isinstance(upper, dict):
        return lower if upper is None else upper
    return lower | {key: overlay(lower.get(key), value) for key, value in upper.items()}


def _known_variables(model: type[Block], prefix: str) -> Iterator[tuple[str, type]]:
    for key, field in model.model_fields.items():
        name = prefix + key.upper()
        if get_origin(field.annotation) in (list, tuple):
            yield name, list
        elif block := block_of(field.annotation):
            yield name, dict
            yield from _known_variables(block, f"{name}__")
        else:
            yield name, str


def _is_usable(name: str, value: str, shape: type, report: Report) -> bool:
    if shape is str:
        return True
    try:
        if isinstance(_parse_json(value), shape):
            return True
        detail = ""
    except json.JSONDecodeError as error:
        detail = f" ({error.msg} at character {error.pos + 1})"
    except ValueError as error:
        detail = f" ({error})"
    except RecursionError:
        detail = f" (it is nested deeper than the limit of {MAX_DEPTH} levels)"
    example = '["ns=2;s=Temp"]' if name.upper().endswith("NODES") else '["a", "b"]'
    wanted = f"list, as in '{example}'" if shape is list else f"object, or be split into {name}__<KEY>"
    # With the key's path, so that the loader does not also call the key missing.
    report.refuse(_key_path(name), f"must be a JSON {wanted}{detail}", name)
    return False


def _parse_json(text: str) -> Any:
    # Numbers stay text, as they do in the file.
    value = json.loads(text, parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=_unique_keys)
    level = [value]
    for _ in range(MAX_DEPTH):
        nested = [each for each in level if isinstance(each, dict | list)]
        level = [item for each in nested for item in (each.values() if isinstance(each, dict) else each)]
    if level:
        raise RecursionError
    return value


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("it has a duplicate key")
    return mapping


def _key_path(name: str) -> KeyPath:
    first, *rest = name[len(PREFIX) :].lower().split("__")
    return *_ONLY_SOURCE.get(first, (first,)), *rest


def _advice(name: str, known: Mapping[str, type]) -> str:
    names = [each.removeprefix(PREFIX) for each in (*known, CONFIG)]
    typed = name.removeprefix(PREFIX)
    close = next((each for each in names if each.endswith(f"__{typed}")), None) or nearest(typed, names)
    return f"did you mean {PREFIX}{close}?" if close else f"a key such as mqtt.url is set by {PREFIX}MQTT__URL"
