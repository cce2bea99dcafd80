"""The base of the configuration's models, and the types of their fields with each one's JSON Schema."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    SecretStr,
    ValidationInfo,
    model_validator,
)
from pydantic_core import CoreSchema, core_schema

from opcua2mqtt.config import values


class Context(NamedTuple):
    """What validators need to know beyond the data."""

    folder: Path = Path()
    need_files: bool = False
    brokers: tuple[str, ...] = ()  # the names under `brokers`
    has_edge_node: bool = False  # whether there is a top-level `sparkplug`
    vars: tuple[str, ...] = ()  # the names under the source's `vars`


class NotUsed(ValueError):
    """Refuses a key that another key has made pointless. A source that only inherits it goes without it instead."""


class Block(BaseModel):
    """One mapping of the file.

    Rules across keys are validators of the later key, not of the model, so that they run even if another key
    is wrong. An earlier key that was refused is missing from `info.data`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}


def block_of(annotation: object) -> type[Block] | None:
    """The model in a field's type, also inside an optional, a list or a mapping."""
    if isinstance(annotation, type) and issubclass(annotation, Block):
        return annotation
    return next(filter(None, map(block_of, get_args(annotation))), None)


class Parsed:
    """Marks a field whose value one function checks and converts."""

    def __init__(self, parse: Callable[[Any], Any], schema: dict[str, Any]) -> None:
        self._parse = parse
        self._schema = schema

    def __get_pydantic_core_schema__(self, source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self._parse)

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return dict(self._schema)


# An editor's YAML parser makes numbers and booleans of some text, and any value may be a reference.
TEXT_SCHEMA = {"type": ["string", "number", "boolean"]}
_REFERENCE = r"\$\{(env|file):"


def text_like(pattern: str, *others: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [*others, {"type": "string", "pattern": f"^({pattern})$|{_REFERENCE}"}]}


def any_case(*words: str) -> str:
    """JSON Schema's patterns have no flag for it."""
    special = {"_": "_?", ".": r"\."}
    return "|".join(
        "".join(f"[{char}{char.upper()}]" if char.isalpha() else special.get(char, char) for char in word)
        for word in words
    )


def choice_schema(*choices: str) -> dict[str, Any]:
    return text_like(any_case(*choices), {"enum": [int(each) if each.isdigit() else each for each in choices]})


def whole_schema(lowest: int, highest: int = values.MAX_UINT32, words: str = "") -> dict[str, Any]:
    return text_like("[0-9]+" + (words and f"|{words}"), {"type": "integer", "minimum": lowest, "maximum": highest})


def one_of(literal: object) -> Parsed:
    choices = get_args(literal)
    return Parsed(partial(values.parse_choice, choices=choices), choice_schema(*choices))


def whole(lowest: int, highest: int = values.MAX_UINT32) -> Parsed:
    return Parsed(partial(values.parse_whole, lowest=lowest, highest=highest), whole_schema(lowest, highest))


def checked_text(check: Callable[[str], object]) -> Parsed:
    """Text that is kept as typed, less the space around it, if the check raises nothing."""

    def parse(value: object) -> str:
        text = values.parse_text(value).strip()
        check(text)
        return text

    return Parsed(parse, TEXT_SCHEMA)


def checked_name(check: Callable[[str], object]) -> Parsed:
    """A key that the user chooses. It is not trimmed, which could make two keys one."""

    def parse(name: str) -> str:
        if name != name.strip():
            raise ValueError("may not begin or end with a space")
        check(name)
        return name

    return Parsed(parse, {"type": "string"})


def resolve_path(path: Path, base: Path) -> Path:
    """Links stay as they are, so that the next read follows one that was swapped."""
    return (base / os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path's own raises on an unknown user)


def locate_file(path: Path, base: Path | None, info: ValidationInfo) -> Path:
    """A certificate or key file, relative to a folder that is None if it was itself refused."""
    if base is None:
        return path
    path = resolve_path(path, base)
    if context_of(info).need_files and not os.path.isfile(path):  # noqa: PTH113 (Path's own can raise)
        raise ValueError(f"there is no file {path}")
    return path


def context_of(info: ValidationInfo) -> Context:
    return info.context or Context()


def parse_file_name(value: object) -> Path:
    text = str(value) if isinstance(value, Path) else values.parse_text(value)
    if "-----BEGIN" in text or "\n" in text:
        raise ValueError("must be the path of a file, not its content")
    if not text.strip() or "\0" in text or len(text) > 1024:
        raise ValueError("must be a path of 1 to 1024 characters")
    return Path(text)


def _parse_texts(value: object) -> tuple[str, ...]:
    return tuple(map(values.parse_text, value if isinstance(value, list | tuple) else [value]))


def _parse_secret(value: object) -> SecretStr:
    secret = value if isinstance(value, SecretStr) else SecretStr(values.parse_text(value))
    if len(secret.get_secret_value().encode()) > 0xFFFF:
        raise ValueError("is longer than 65535 bytes")
    return secret


DURATION_PATTERN = rf"[0-9]+|([0-9]*\.?[0-9]+ ?({any_case('ms', 's', 'm', 'h', 'd')}) ?)+"
DURATION_SCHEMA = text_like(DURATION_PATTERN, {"type": "integer", "minimum": 0})

Text = Annotated[str, Parsed(values.parse_text, TEXT_SCHEMA)]
Texts = Annotated[
    tuple[str, ...], Parsed(_parse_texts, {"anyOf": [TEXT_SCHEMA, {"type": "array", "items": TEXT_SCHEMA}]})
]
Secret = Annotated[SecretStr, Parsed(_parse_secret, TEXT_SCHEMA)]
Flag = Annotated[
    bool, Parsed(values.parse_flag, text_like(any_case("true", "false", "yes", "no", "on", "off"), {"type": "boolean"}))
]
Duration = Annotated[float, Parsed(values.parse_duration, DURATION_SCHEMA)]
PositiveDuration = Annotated[float, Parsed(values.parse_positive_duration, DURATION_SCHEMA)]
FileName = Annotated[Path, Parsed(parse_file_name, {"type": "string"})]
FileNames = Annotated[tuple[FileName, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
