"""Telegraf's settings: TOML with variables in any value, secrets and Go's durations."""

import re
from typing import Any

# Not tomllib: Telegraf lets an inline table run over several lines, which only TOML 1.1 allows.
import tomli

from opcua2mqtt.config.problems import printable
from opcua2mqtt.config.values import parse_duration
from opcua2mqtt.config.yaml_writer import Expanding
from opcua2mqtt.errors import ConfigError
from opcua2mqtt.importers.draft import Draft, Seconds
from opcua2mqtt.importers.references import join, reference
from opcua2mqtt.importers.table import Table, as_text, number

# Strings and comments are matched so as to be passed over.
_UNQUOTED_VARIABLE = re.compile(
    r'''"""(?:[^\\"]|\\.|"(?!""))*+"*|"(?:[^\\"\n]|\\.)*+"?'''
    r"""|'''(?:[^']|'(?!''))*+'*|'[^'\n]*+'?|#[^\n]*+"""
    r"|(\$\w++|\$\{[^{}'\n]*+\})",
    re.DOTALL,
)
_VARIABLE = re.compile(
    r"\$\$|\$\{(?P<braced>[A-Za-z_]\w*+)(?P<default>:?[-?](?:[^${}]|\$\{\w*+\}|\$)*+)?\}"
    r"|\$(?P<bare>\{?[A-Za-z_]\w*)|@\{(?P<secret>\w++:\w++)\}",
    re.ASCII,
)


def read_toml(text: str, name: str, draft: Draft) -> Table:
    quoted = _UNQUOTED_VARIABLE.sub(lambda match: f"'{match[1]}'" if match[1] else match[0], text)
    try:
        return _Settings(tomli.loads(quoted), "", draft)
    except tomli.TOMLDecodeError as error:
        # Its own message can quote the file.
        problem = f"{name}:{error.lineno}: not valid TOML at column {error.colno}"
        if "$" in text.split("\n")[error.lineno - 1]:
            problem += "; if a variable there stands for more or less than one value, put its text in its place"
        raise ConfigError(printable(problem)) from None
    except ValueError:
        raise ConfigError(printable(f"{name}: holds a number that is too long")) from None


class _Settings(Table):
    """A table whose values come with references in place of variables. One that cannot be a reference is a task."""

    __slots__ = ("_draft",)

    def __init__(self, values: dict[str, Any], path: str, draft: Draft) -> None:
        super().__init__(values, path)
        self._draft = draft

    def _child(self, values: dict[str, Any], path: str) -> Table:
        return _Settings(values, path, self._draft)

    def _prepare(self, key: str, value: object) -> object:
        if isinstance(value, list):
            return [self._with_references(key, item) if isinstance(item, str) else item for item in value]
        return self._with_references(key, value) if isinstance(value, str) else value

    def _refuse(self, key: str, value: object, reason: str) -> None:
        if isinstance(value, Expanding):
            self._draft.to_do(f"{self._name(key)}: put the variable's value in its place, and import again")
            reason = "is a variable, and the result depends on its value"
        super()._refuse(key, value, reason)

    def _with_references(self, key: str, text: str) -> str:
        parts = []
        end = 0
        for match in _VARIABLE.finditer(text):
            parts += [text[end : match.start()], self._replacement(key, match)]
            end = match.end()
        return join([*parts, text[end:]])

    def _replacement(self, key: str, match: re.Match[str]) -> str:
        draft = self._draft
        if name := match["braced"]:
            if "-" in (match["default"] or "")[:2]:
                draft.changed(f"the variable {name} has no default any more")
            return reference(name)
        if name := match["bare"]:
            # Telegraf replaces it only if it is set, which the file does not show. A part of a password is never
            # taken for a variable, whose name would be printed.
            if name.isidentifier() and name.isupper() and (key != "password" or match[0] == match.string):
                return reference(name)
            draft.to_do(f"{self._name(key)}: a $ with a name is kept as text; if it is a variable, write ${{env:NAME}}")
        elif secret := match["secret"]:
            if key in ("username", "password"):
                name = secret.replace(":", "_").upper()
                draft.changed(f"the secret {secret} is read from the variable {name}, as we have no secret stores")
                return reference(name)
        else:
            draft.changed(f"{self._name(key)}: $$ has become one $, as Telegraf reads it")
            return "$"
        return match[0]


def go_duration(value: object) -> Seconds:
    """Go's form, which also has units below a millisecond, or a number of seconds."""
    if isinstance(value, Expanding):
        return value
    if small := re.fullmatch(r"([0-9.]{1,20})(us|µs|ns)", as_text(value)):
        return number(small[1]) / (1e9 if small[2] == "ns" else 1e6)
    return parse_duration(number(value) if isinstance(value, int | float) else value)


def file_setting(table: Table, key: str, draft: Draft) -> str | None:
    draft.to_do(
        "make Telegraf's certificate and key files readable at the paths in the result; a relative path starts at "
        "pki/ for the PLC, and at the configuration's folder for the broker"
    )
    return table.text(key)
