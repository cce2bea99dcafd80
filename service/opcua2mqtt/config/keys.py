"""Turns pydantic's errors and unknown keys into our own findings, which show no value."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from opcua2mqtt.config.document import Document
from opcua2mqtt.config.fields import Block, NotUsed, block_of
from opcua2mqtt.config.layers import value_at
from opcua2mqtt.config.problems import Finding, KeyPath, Unused, nearest

_SECRET_KEYS = ("password", "token")
_SHOWN_AS = {"sources": "sources[]", "groups": "groups[]", "brokers": "brokers.<name>"}


def explain(error: ValidationError, data: Any, base: KeyPath = ()) -> Iterator[Finding]:
    """`data` is what was validated, and `base` its place in the file. The findings' paths start at `data`."""
    for detail in error.errors(include_url=False, include_input=False):
        path = _as_typed(detail["loc"], data)
        if detail["type"] == "extra_forbidden":
            key = str(path[-1])
            parent = (*base, *path[:-1])
            known = _model_at(parent).model_fields
            yield unknown_key(path[:-1], key, value_at(data, path[:-1]), known, _home_of(key, parent))
        elif isinstance(reason := detail.get("ctx", {}).get("error"), NotUsed):
            yield Unused(path, str(reason))
        elif detail["type"] == "model_type" and isinstance(text := value_at(data, path), str) and "\u00a0" in text:
            yield Finding(path, "must be a mapping, but a no-break space makes it text to YAML; retype the spaces")
        elif detail["type"] != "default_factory_not_called":
            yield Finding(path, _wording(detail, (*base, *path)))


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


def _wording(detail: ErrorDetails, path: KeyPath) -> str:
    match detail["type"]:
        case "value_error":
            return str(detail["ctx"]["error"])
        case "missing":
            return f"is required ({_describe(path)})"
        case "model_type":
            return f"must be a mapping, with keys out of {', '.join(_model_at(path).model_fields)}"
        case "dict_type":
            return "must be a mapping; begin each entry with a name and a colon"
        case "too_long":
            return f"has more than the limit of {detail['ctx']['max_length']} entries"
        case "list_type" | "tuple_type":
            return "must be a list; begin each entry with '- '"
        case "too_short":
            return "is empty, and needs at least one entry"
    return detail["msg"]


def _describe(path: KeyPath) -> str:
    field = _model_at(path[:-1]).model_fields[str(path[-1])]
    text = (field.description or "").rstrip(".")
    return text[:1].lower() + text[1:]


def _as_typed(location: KeyPath, data: Any) -> KeyPath:
    """Without pydantic's mark for a mapping's key, and the index of a `publish` that was typed as one mapping."""
    path: KeyPath = ()
    for step in location:
        parent = value_at(data, path)
        is_mark = step == "[key]" and not (isinstance(parent, dict) and step in parent)
        if not is_mark and not (isinstance(step, int) and isinstance(parent, dict)):
            path = (*path, step)
    return path


def _model_at(path: KeyPath) -> type[Block]:
    model: type[Block] = Document
    for key in _model_keys(path):
        model = block_of(model.model_fields[key].annotation) or model
    return model


def _model_keys(path: KeyPath) -> tuple[str, ...]:
    """The path without the steps that the user chooses, which are indexes and the names of brokers."""
    if path[:1] == ("brokers",):
        path = (path[0], *path[2:])
    return tuple(step for step in path if isinstance(step, str))


def _home_of(key: str, path: KeyPath) -> str | None:
    """Where a key that is valid elsewhere belongs. The place nearest to where it stands wins."""
    here = set(_model_keys(path))
    homes = [home for home in _all_keys(Document, ()) if home[-1] == key]
    if "defaults" not in here:
        homes = [home for home in homes if "defaults" not in home[:-1]]
    if not homes:
        return None
    *parents, _ = min(homes, key=lambda home: len(set(home[:-1]) ^ here))
    return ".".join([*(_SHOWN_AS.get(parent, parent) for parent in parents), key]) if parents else "the top level"


def _all_keys(model: type[Block], path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for key, field in model.model_fields.items():
        yield *path, key
        if block := block_of(field.annotation):
            yield from _all_keys(block, (*path, key))
