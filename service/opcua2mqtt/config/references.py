"""${env:NAME} and ${file:PATH} in text values."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from opcua2mqtt.config.fields import parse_file_name, resolve_path
from opcua2mqtt.config.files import MAX_BYTES, read_bytes
from opcua2mqtt.config.problems import KeyPath, Report

_REFERENCE = re.compile(r"\$(?:(\$)(?=\{(?:env|file):)\{|\{(env|file):([^}]*)(\}?))")
_LOOKALIKE = re.compile(r"\$\{(?!env:|file:)[A-Za-z_][\w:./ -]{0,200}\}")
_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_FILE = 1024 * 1024


def escape(text: str) -> str:
    """Text that comes out of expansion as it is now."""
    return re.sub(r"\$(?=\{(?:env|file):)", "$$", text)


class Expander:
    """Replaces the references in a whole document. It reads each file once, and bounds the total size."""

    def __init__(self, environ: Mapping[str, str], folder: Path, report: Report) -> None:
        self._environ = environ
        self._folder = folder
        self._report = report
        self._contents: dict[Path, str] = {}
        self._size = 0

    def expand(self, value: Any, path: KeyPath = ()) -> Any:
        """Changes nothing in place, since aliases share their values, and copies only what differs."""
        if isinstance(value, str):
            return value if value.isascii() and "${" not in value else self._text(value, path)
        if not isinstance(value, dict | list):
            return value
        result: Any = value
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            expanded = self.expand(item, (*path, key))
            if expanded is not item:
                result = value.copy() if result is value else result
                result[key] = expanded
        return result

    def _text(self, text: str, path: KeyPath) -> str:
        if _LOOKALIKE.search(text):
            self._report.warn(
                path, "holds a ${...} that is taken as typed; references are ${env:NAME} and ${file:PATH}"
            )
        try:
            expanded = _REFERENCE.sub(self._replacement, text)
            if _SURROGATE.search(expanded):
                raise ValueError("is not valid UTF-8")
        except ValueError as error:
            self._report.refuse(path, str(error))
            return "?"  # the loader reports nothing more about this key
        return expanded

    def _replacement(self, match: re.Match[str]) -> str:
        escaped, kind, name, closed = match.groups()
        if escaped:
            return "${"
        if not closed or not name.strip():
            raise ValueError("has an unfinished reference; write ${env:NAME} or ${file:PATH}, or $${ for a literal ${")
        text = self._variable(name.strip()) if kind == "env" else self._file(name.strip())
        self._size += len(text)
        if self._size > MAX_BYTES:
            raise ValueError(f"with its references expanded, the file passes the limit of {MAX_BYTES >> 20} MiB")
        return text

    def _variable(self, name: str) -> str:
        if name in self._environ:
            return self._environ[name]
        if not re.fullmatch(r"[\w.-]+", name):  # ${env:NAME:-default}, whose default may be a secret
            raise ValueError("${env:NAME} takes the name of a variable and nothing else")
        raise ValueError(f"the environment variable {name} is not set")

    def _file(self, name: str) -> str:
        path = resolve_path(parse_file_name(name), self._folder)
        if path not in self._contents:
            self._report.files.append(path)
            if not os.path.isfile(path):  # noqa: PTH113 (Path's own can raise)
                raise ValueError(f"there is no file {path}")
            try:
                text = read_bytes(path, _MAX_FILE).decode("utf-8-sig")
            except UnicodeDecodeError:
                raise ValueError(f"{path} is not UTF-8 text") from None
            except ValueError as error:
                raise ValueError(f"{path} {error}") from None
            self._contents[path] = re.sub(r"\r?\n\Z", "", text)
        return self._contents[path]
