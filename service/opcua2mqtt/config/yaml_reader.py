"""YAML as plain dicts, lists and text.

Built from the C parser's events, because PyYAML's own loaders guess types (0123, on, 1:30), let a duplicate key
win, keep a node object for every value and have no limits.
"""

import re
import sys
from collections.abc import Collection, Container
from typing import Any, cast

import yaml

from opcua2mqtt.config.files import MAX_BYTES
from opcua2mqtt.config.problems import KeyPath, Report, printable
from opcua2mqtt.errors import ConfigError
from opcua2mqtt.model import MAX_DEPTH

_NULLS = frozenset({"null", "Null", "NULL", "~"})
# Under these keys even `null` is text.
_LITERAL_KEYS = frozenset({"id", "name", "identifier", "password"})
_PLAIN_TAGS = frozenset(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "map", "seq"))
_QUOTE_IT = "if this is text, put it in single quotes"
_TOO_DEEP = f"is nested deeper than the limit of {MAX_DEPTH} levels"
_CUT_BY_COMMENT = re.compile(r" #\w")


def read_yaml(text: str, name: str, report: Report, literal_keys: Container[object] = _LITERAL_KEYS) -> Any:
    """The document. Raises ConfigError if there is no telling what it holds."""
    return _Reader(text, name, report, literal_keys, wanted=()).document()


def find_lines(text: str, paths: Collection[KeyPath]) -> dict[KeyPath, int]:
    """The line of each path, or of its nearest parent. A second reading spares a good file the memory for lines."""
    parents = {path[:length] for path in paths for length in range(len(path))}
    reader = _Reader(text, "", Report(), _LITERAL_KEYS, wanted=parents)
    document = reader.document()
    return {path: _line_of(path, document) for path in paths}


class _NumberedMapping(dict[str, Any]):
    """A mapping that knows the line of each key, also where an alias has brought it elsewhere."""

    lines: dict[str, int]


class _NumberedList(list[Any]):
    """A list that knows the line of each entry."""

    lines: list[int]


def _line_of(path: KeyPath, value: Any) -> int:
    line = 1
    for step in path:
        if not isinstance(value, _NumberedMapping | _NumberedList):
            break
        try:
            line = value.lines[step]  # type: ignore[index]
        except (LookupError, TypeError):
            break
        value = value[step]  # type: ignore[index]
    return line


class _Reader:
    """One pass over the parser's events. The mappings and lists at the `wanted` paths keep their lines."""

    def __init__(
        self, text: str, name: str, report: Report, literal_keys: Container[object], wanted: Collection[KeyPath]
    ) -> None:
        self._text = text
        self._name = name
        self._report = report
        self._literal_keys = literal_keys
        self._wanted = wanted
        self._next: Any = None
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # value, size, height
        self._open_anchors = 0
        self._size = 0  # with aliases expanded
        self._deepest = 0

    def document(self) -> Any:
        self._next = yaml.CSafeLoader(self._text).get_event
        try:
            found = None
            while not isinstance(event := self._next(), yaml.StreamEndEvent):
                if isinstance(event, yaml.NodeEvent):
                    value = self._value(event, ())
                    if found is not None and value is not None:
                        raise self._error(event, "a second YAML document begins here; remove the --- before it")
                    found = found if value is None else value
            return found
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except yaml.reader.ReaderError as error:
            line = self._text.encode()[: error.position].count(b"\n") + 1
            raise ConfigError(f"{self._name}:{line}: holds a control character; remove it") from None

    def _value(self, event: Any, path: KeyPath) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, path)
        if event.tag and event.tag not in _PLAIN_TAGS:
            raise self._error(event, f"a value that begins with ! is a YAML tag, and we read none; {_QUOTE_IT}")
        if event.anchor is None:
            return self._content(event, path)
        size = self._size
        deepest = self._deepest
        self._deepest = len(path)
        self._open_anchors += 1
        value = self._content(event, path)
        self._open_anchors -= 1
        if value is None:
            raise self._error(event, f"a value that begins with & is a YAML anchor, and this one is empty; {_QUOTE_IT}")
        self._anchors[event.anchor] = value, self._size - size, self._deepest - len(path)
        self._deepest = max(deepest, self._deepest)
        return value

    def _alias(self, event: Any, path: KeyPath) -> Any:
        if event.anchor not in self._anchors:
            raise self._error(event, f"a value that begins with * is a YAML alias, and this has no anchor; {_QUOTE_IT}")
        value, size, height = self._anchors[event.anchor]
        self._size += size
        if self._size > MAX_BYTES:
            raise self._error(event, f"with its aliases expanded, the file passes the limit of {MAX_BYTES >> 20} MiB")
        self._descend(event, len(path) + height)
        return value

    def _content(self, event: Any, path: KeyPath) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            return self._scalar(event, path)
        self._size += 2
        self._descend(event, len(path) + 1)
        return self._mapping(path) if isinstance(event, yaml.MappingStartEvent) else self._sequence(path)

    def _scalar(self, event: Any, path: KeyPath) -> str | None:
        text: str = event.value
        self._size += len(text) + 2
        if event.style or event.tag:
            return text
        if not text or (text in _NULLS and not (path and path[-1] in self._literal_keys)):
            return None
        if ";s=" in text:
            self._check_bare_node_id(event, path)
        return sys.intern(text) if len(text) < 8 else text  # thousands of nodes repeat a few settings

    def _check_bare_node_id(self, event: Any, path: KeyPath) -> None:
        """Two slips that are valid YAML and give a valid id, but not the one that was meant."""
        if event.start_mark.line != event.end_mark.line:
            advice = "the node id runs on into the next line; indent that line like this one, and begin it with '- '"
            self._report.refuse(path, advice, self._place(event))
        elif _CUT_BY_COMMENT.match(self._text, event.end_mark.index):
            advice = "YAML takes ' #' and what follows for a comment; if it is part of the node id, use single quotes"
            self._report.warn(path, advice, self._place(event))

    def _sequence(self, path: KeyPath) -> list[Any]:
        items: list[Any] = []
        lines: list[int] | None = [] if self._keeps_lines(path) else None
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            if lines is not None:
                lines.append(event.start_mark.line + 1)
            items.append(self._value(event, (*path, len(items))))
        if lines is None:
            return items
        numbered = _NumberedList(items)
        numbered.lines = lines
        return numbered

    def _mapping(self, path: KeyPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merged: list[dict[str, Any]] = []
        lines: dict[str, int] | None = {} if self._keeps_lines(path) else None
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self._error(event, f"a key must be a plain word; {_QUOTE_IT}")
            key = sys.intern(event.value)
            self._size += len(key) + 2
            value = self._value(self._next(), (*path, key))
            if key == "<<" and not event.style:
                merged += value if isinstance(value, list) else [value]
                if not all(isinstance(other, dict) for other in merged):
                    raise self._error(event, "<< merges mappings only")
            elif key in mapping:
                shown = (*path, key) if key.isidentifier() else path
                self._report.refuse(shown, "duplicate key; remove one of the two", self._place(event))
            else:
                mapping[key] = value
                if lines is not None:
                    lines[key] = cast(Any, event).start_mark.line + 1
        for other in merged:
            mapping = other | mapping
            if lines is not None and isinstance(other, _NumberedMapping):
                lines = other.lines | lines
        if lines is None:
            return mapping
        numbered = _NumberedMapping(mapping)
        numbered.lines = lines
        return numbered

    def _keeps_lines(self, path: KeyPath) -> bool:
        """An alias or a merge may yet bring a value to a wanted path."""
        return bool(self._wanted) and (path in self._wanted or self._open_anchors > 0 or "<<" in path)

    def _descend(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._error(event, _TOO_DEEP)
        self._deepest = max(self._deepest, depth)

    def _place(self, event: Any) -> str:
        return f"{self._name}:{event.start_mark.line + 1}"

    def _error(self, event: Any, text: str) -> ConfigError:
        return ConfigError(printable(f"{self._place(event)}: {text}"))

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> ConfigError:
        # The C parser's wording is fixed and quotes nothing from the file, which may hold a password on this line.
        # A key or a quotation that never ends is noticed lines later, so the place to mend is where it began.
        unfinished = error.context in ("while scanning a simple key", "while scanning a quoted scalar")
        mark: Any = (unfinished and error.context_mark) or error.problem_mark
        if "nesting depth" in str(error.problem):  # the parser's own limit, which it meets while it looks ahead
            return ConfigError(printable(f"{self._name}:{mark.line + 1}: {_TOO_DEEP}"))
        start = mark.index - mark.column
        line = self._text[max(start, mark.index - 500) : mark.index + 500].partition("\n")[0]
        above = self._text[max(0, start - 1000) : start].rstrip().rpartition("\n")[2]
        text = f"{self._name}:{mark.line + 1}: not valid YAML at column {mark.column + 1}: {error.problem}"
        if "flow" in str(error.context) and error.context_mark and error.context_mark.line < mark.line:
            return ConfigError(printable(f"{text}; is the bracket in line {error.context_mark.line + 1} closed?"))
        return ConfigError(printable(f"{text}; {_advice(line, above)}"))


def _advice(line: str, above: str) -> str:
    if "\u00a0" in line + above:
        return "this line or the one above holds a no-break space, as text copied from a web page does; retype it"
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return "indent with spaces, not tabs"
    if re.search(r"""\bs=[^,}]*(["\[\]\\]|: )""", line) and not re.search(r"""(["'])ns[^"\\]*\1\s*[,}]""", line):
        return """put the whole node id in single quotes, as in 'ns=3;s="DB"."Motor"[2]'"""
    if re.search(r"""(?<!["'])\$\{""", line):
        return 'inside { } or [ ], a reference needs quotes, as in "${env:NAME}"'
    return 'check the indentation, and put text that holds any of : , { } [ ] \\ " @ % in single quotes'
