"""Turns pydantic's errors and unknown keys into our own findings, which show no value."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from opcua2mqtt.config.fields import Block, block_of
from opcua2mqtt.config.problems import Finding, KeyPath, nearest
from opcua2mqtt.config.service import Settings

_SECRET_KEYS = ("password", "token")


def explain(error: ValidationError, data: Any) -> Iterator[Finding]:
    for detail in error.errors(include_url=False, include_input=False):
        path = detail["loc"]
        if detail["type"] == "extra_forbidden":
            mapping = data
            for step in path[:-1]:
                mapping = mapping[step]
            key = str(path[-1])
            yield unknown_key(path[:-1], key, mapping, _model_at(path[:-1]).model_fields, _home_of(key, path[:-1]))
        elif detail["type"] != "default_factory_not_called":
            yield Finding(path, _wording(detail))


def unknown_key(
    path: KeyPath, key: str, mapping: Mapping[str, Any], known: Collection[str], home: str | None = None
) -> Finding:
    """Names the key only if it cannot be a piece of a secret, as in {password:abc} or {password: a,b}."""
    close = nearest(key, known)
    word = re.match(r"[\w-]*", key)[0]  # type: ignore[index]
    if word != key and word in known:
        return Finding((*path, word), "needs a colon and a space before its value")
    if re.match(r"(nsu?|[isgb])=", key):
        return Finding(path, "YAML splits a node id at ': '; put the whole id in single quotes")
    bare = mapping[key] is None and not close and not home
    comma = "if a value holds a comma, put it in single quotes"
    if (bare and any(secret in mapping for secret in _SECRET_KEYS)) or not re.fullmatch(r"[\w .-]{1,60}", key):
        return Finding(path, f"has an unknown key; the keys here are {', '.join(known)}; {comma}")
    if bare:
        return Finding((*path, key), f"unknown key, with no value; {comma}")
    if home:
        return Finding((*path, key), f"unknown key here; it belongs at {home}")
    advice = f"did you mean {close}?" if close else f"the keys here are {', '.join(known)}"
    return Finding((*path, key), f"unknown key; {advice}")


def _wording(detail: ErrorDetails) -> str:
    path = detail["loc"]
    match detail["type"]:
        case "value_error":
            return str(detail["ctx"]["error"])
        case "missing":
            return f"is required ({_describe(path)})"
        case "model_type":
            return f"must be a mapping, with keys out of {', '.join(_model_at(path).model_fields)}"
        case "list_type" | "tuple_type":
            return "must be a list; begin each entry with '- '"
        case "too_short":
            return "is empty, and needs at least one entry"
    return detail["msg"]


def _describe(path: KeyPath) -> str:
    field = _model_at(path[:-1]).model_fields[str(path[-1])]
    text = (field.description or "").rstrip(".")
    return text[:1].lower() + text[1:]


def _model_at(path: KeyPath) -> type[Block]:
    model: type[Block] = Settings
    for step in path:
        if isinstance(step, str):
            model = block_of(model.model_fields[step].annotation) or model
    return model


def _home_of(key: str, path: KeyPath) -> str | None:
    """Where a key that is valid elsewhere belongs. The place nearest to where it stands wins."""
    here = tuple(step for step in path if isinstance(step, str))
    homes = [home for home in _all_keys(Settings, ()) if home[-1] == key]
    if not homes:
        return None
    best = min(homes, key=lambda home: len(set(home[:-1]) ^ set(here)))
    return ".".join(best).replace("sources.", "sources[].") if len(best) > 1 else "the top level"


def _all_keys(model: type[Block], path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for key, field in model.model_fields.items():
        yield *path, key
        if block := block_of(field.annotation):
            yield from _all_keys(block, (*path, key))
