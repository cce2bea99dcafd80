"""The OPCUA2MQTT_* variables, which beat the file."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, get_origin

from pydantic import Field
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from opcua2mqtt.config.document import ConfigEntry, Document, GroupEntry
from opcua2mqtt.config.fields import Block, block_of
from opcua2mqtt.config.layers import list_at, overlay, value_at
from opcua2mqtt.config.problems import KeyPath, Report, nearest
from opcua2mqtt.config.publish import Publish
from opcua2mqtt.model import MAX_DEPTH

PREFIX = "OPCUA2MQTT_"
CONFIG = f"{PREFIX}CONFIG"
IN_CONTAINER = f"{PREFIX}IN_CONTAINER"

# Kubernetes sets these for every Service in the namespace whose name begins like ours.
_SERVICE_LINK = re.compile(rf"{PREFIX}(.*[A-Z0-9]_)?(PORT(_.*)?|SERVICE_.*)")
# The first step of a variable that sets a key of the only source, and that key.
_ONLY_SOURCE = {"source": "config", "publish": "publish", "groups": "groups", "vars": "vars"}
# The step of a variable that the user chooses: the name of a broker or of a var.
_ANY_NAME = "<NAME>"
_CHOSEN_NAME = re.compile(rf"({PREFIX}(?:BROKERS|VARS|DEFAULTS__VARS)__)(.+?)(?=__|$)")
_LIST_EXAMPLES = {"NODES": '["ns=2;s=Temp"]', "GROUPS": '[{"id": "fast", "nodes": ["ns=2;s=Temp"]}]'}

_Shape = tuple[type, ...]  # what a variable holds: text, or JSON of these types


class _Variables(BaseSettings, Document):
    """The shape of the environment: the file's keys, and those that stand for the only source."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_nested_delimiter="__", defer_build=True)

    source: ConfigEntry | None = Field(None)
    publish: Publish = Field(())
    groups: tuple[GroupEntry, ...] = Field(())
    vars: dict[str, str] = Field({})


class _VariableSource(EnvSettingsSource):
    """Nests values that are parsed already. The library's own guess would take a password such as [1] for JSON."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        super().__init__(_Variables, case_sensitive=True)
        self.env_vars = values

    def decode_complex_value(self, field_name: str, field: FieldInfo, value: Any) -> Any:
        return value


def apply_environment(data: Any, environ: Mapping[str, str], report: Report) -> tuple[Any, dict[KeyPath, str]]:
    """The file's data with the variables laid over it, and the name of the variable behind each key path."""
    origins: dict[KeyPath, str] = {}
    for name in sorted(environ, key=_order):
        shape = _known_variables().get(_CHOSEN_NAME.sub(rf"\1{_ANY_NAME}", name.upper()))
        if shape is None and _is_meant_for_us(name):
            report.refuse((), f"unknown variable; {_advice(name)}", name)
        if shape is None or not environ[name]:
            continue
        steps = _steps(name, data)
        path = _key_path(steps)
        try:
            value = environ[name] if _is_text(environ[name], shape) else _parse_block(name, environ[name], shape)
        except ValueError as error:
            # With the key's path, so that the loader does not also call the key missing.
            report.refuse(path, str(error), name)
            continue
        if obstacle := _obstacle(path, data):
            report.refuse((), obstacle, name)
            continue
        data = _lay_over(data, _VariableSource({PREFIX + "__".join(steps): value})())
        origins[path] = name
        if path[0] == "brokers" and len(path) > 2 and value_at(data, (*path[:2], "url")) is None:
            origins.setdefault((*path[:2], "url"), name)  # most likely it has misspelt the broker's name
    return data, origins


def variable_for(path: KeyPath) -> str:
    """The variable that sets this key."""
    name = PREFIX + "__".join(step.upper() for step in path if isinstance(step, str))
    for step, key in _ONLY_SOURCE.items():
        name = name.replace(f"SOURCES__{key.upper()}", step.upper())
    return name


def _order(name: str) -> tuple[bool, str]:
    """A block comes before its keys, and `sources` and `defaults` before the keys of the only source."""
    return name[len(PREFIX) :].lower().split("__")[0] in _ONLY_SOURCE, name.upper()


def _is_meant_for_us(name: str) -> bool:
    return name.startswith(PREFIX) and name not in (CONFIG, IN_CONTAINER) and not _SERVICE_LINK.fullmatch(name)


@cache
def _known_variables() -> dict[str, _Shape]:
    return dict(_variables_of(_Variables, PREFIX))


def _variables_of(model: type[Block], prefix: str) -> Iterator[tuple[str, _Shape]]:
    for key, field in model.model_fields.items():
        name = prefix + key.upper()
        container = get_origin(field.annotation)
        block = block_of(field.annotation)
        if container is dict:
            yield name, (dict,)
            name += f"__{_ANY_NAME}"
        if key == "server_name":
            yield name, (str, list)
        elif container in (list, tuple) and key != "publish":
            yield name, (list,)
        elif block:
            yield name, (dict, list) if key == "publish" else (dict,)
            yield from _variables_of(block, f"{name}__")
        else:
            yield name, (str,)


def _steps(name: str, data: Any) -> list[str]:
    """The variable's keys. It cannot spell a broker or a var such as Cloud-EU, so CLOUD_EU finds that one."""
    steps = name[len(PREFIX) :].lower().split("__")
    if chosen := _CHOSEN_NAME.match(name.upper()):
        index = chosen[1].count("__")
        step = steps[index]
        present = _with_defaults(data, _key_path(steps[:index]))
        if isinstance(present, dict) and step not in present:
            steps[index] = next((key for key in present if re.sub(r"\W", "_", key).lower() == step), step)
    return steps


def _key_path(steps: list[str]) -> KeyPath:
    first, *rest = steps
    return ("sources", 0, _ONLY_SOURCE[first], *rest) if first in _ONLY_SOURCE else tuple(steps)


def _with_defaults(data: Any, path: KeyPath) -> Any:
    inherited = value_at(data, ("defaults", *path[2:])) if path[:2] == ("sources", 0) else None
    return overlay(inherited, value_at(data, path))


def _obstacle(path: KeyPath, data: Any) -> str | None:
    """Why there is no telling which key the variable is meant for."""
    sources = list_at(data, ("sources",))
    if path[:2] == ("sources", 0) and len(sources) > 1:
        return f"sets a key of the only source, but there are {len(sources)}; {PREFIX}DEFAULTS__... is for all"
    if path[-2:-1] == ("publish",) and isinstance(_with_defaults(data, path[:-1]), list):
        return f"sets a key of the only stream, but publish is a list; give all of it in {variable_for(path[:-1])}"
    return None


def _lay_over(data: Any, layer: dict[str, Any]) -> Any:
    of_source = {key: layer.pop(step) for step, key in _ONLY_SOURCE.items() if step in layer}
    sources = data.get("sources") or [{"id": "plc"}]
    if of_source and isinstance(sources, list):
        layer["sources"] = [overlay(sources[0], of_source)]
    return overlay(data, layer)


def _is_text(value: str, shape: _Shape) -> bool:
    return str in shape and not (list in shape and value.lstrip().startswith("["))


def _parse_block(name: str, text: str, shape: _Shape) -> Any:
    try:
        if isinstance(value := _parse_json(text), shape):
            return value
        detail = ""
    except json.JSONDecodeError as error:
        detail = f" ({error.msg} at character {error.pos + 1})"
    except ValueError as error:
        detail = f" ({error})"
    except RecursionError:
        detail = f" (it is nested deeper than the limit of {MAX_DEPTH} levels)"
    if dict in shape:
        raise ValueError(f"must be a JSON object, or be split into {name}__<KEY>{detail}")
    example = _LIST_EXAMPLES.get(name.upper().rpartition("_")[2], '["a", "b"]')
    raise ValueError(f"must be a JSON list, as in '{example}'{detail}")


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


def _advice(name: str) -> str:
    typed = name.removeprefix(PREFIX)
    chosen = _CHOSEN_NAME.match(name)
    names = [each.removeprefix(PREFIX) for each in (*_known_variables(), CONFIG)]
    names = [each.replace(_ANY_NAME, chosen[2]) if chosen else each for each in names]
    endings = [each for each in names if each.endswith(f"__{typed}")]
    close = min(endings, key=len) if endings else nearest(typed, names)
    return f"did you mean {PREFIX}{close}?" if close else f"a key such as mqtt.url is set by {PREFIX}MQTT__URL"
