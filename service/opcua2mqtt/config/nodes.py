"""A group's `nodes` list, as NodeSpec tuples with their names settled."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from opcua2mqtt.config import values
from opcua2mqtt.config.fields import parse_file_name, resolve_path
from opcua2mqtt.config.files import parse_code_page
from opcua2mqtt.config.keys import unknown_key
from opcua2mqtt.config.names import check_name, safe_name
from opcua2mqtt.config.node_ids import (
    IDENTIFIER_TYPES,
    parse_identifier,
    parse_namespace_index,
    parse_node_id,
    parse_path,
)
from opcua2mqtt.config.problems import KeyPath, Report, excerpt
from opcua2mqtt.config.reading import AUTO_QUEUE
from opcua2mqtt.config.sheets import read_sheet
from opcua2mqtt.model import MAX_NODES, BrowsePath, NodeId, NodeSpec, Subtree, format_path

T = TypeVar("T")

SETTINGS: dict[str, Callable[[object], Any]] = {
    "sampling_interval": values.parse_duration,
    "queue_size": lambda value: values.parse_queue_size(value) or AUTO_QUEUE,
    "deadband": values.parse_deadband,
}
# The key that marks each form of an entry, and the other keys that it takes beside the settings.
FORMS = {
    "node_id": ("name", "unit"),
    "identifier": ("namespace_index", "identifier_type", "name", "unit"),
    "path": ("name", "unit"),
    "browse": ("include", "exclude"),
    "file": ("encoding",),
}
_MAX_UNIT = 200
_KEYS = tuple(dict.fromkeys([*FORMS, *(key for keys in FORMS.values() for key in keys), *SETTINGS]))
_ALLOWED = {form: frozenset((form, *keys, *SETTINGS)) for form, keys in FORMS.items()}


class _TooManyNodes(Exception):
    """The list has passed the limit, and the rest of it is not read."""


def read_nodes(
    entries: object, path: KeyPath, report: Report, *, folder: Path, mode: str, topic: str
) -> tuple[NodeSpec, ...]:
    """The entries that are right. The report gets what is wrong with the others."""
    if not isinstance(entries, list) or not entries:
        what = "is empty" if entries == [] else "must be a list"
        report.refuse(path, f"{what}; give each node on a line such as '- ns=2;s=Temp'")
        return ()
    reader = _NodeReader(report, folder, mode, topic)
    try:
        for index, entry in enumerate(entries):
            reader.add(entry, (*path, index))
    except _TooManyNodes:
        report.refuse(path, f"has more than the limit of {MAX_NODES:,} nodes; share them among several sources")
        return ()
    return reader.finish()


class _NodeReader:
    """Takes the entries of one list in order, and keeps their names apart."""

    def __init__(self, report: Report, folder: Path, mode: str, topic: str) -> None:
        self._report = report
        self._folder = folder
        self._mode = mode
        self._topic = topic
        self._specs: list[NodeSpec] = []  # the name is empty until finish() derives it
        self._names: set[str] = set()
        self._unnamed: set[NodeSpec] = set()
        self._count = 0
        self._path: KeyPath = ()
        self._row: str | None = None  # file and row, while a sheet is read

    def add(self, entry: object, path: KeyPath) -> None:
        self._path = path
        if isinstance(entry, str):
            self._add_node(self._parse(None, _node_id, entry), {})
        elif not isinstance(entry, dict):
            self._refuse(None, "must be a node id such as ns=2;s=Temp, or a mapping such as {node_id: ..., name: ...}")
        elif (form := self._form(entry)) == "file":
            self._add_sheet(entry)
        elif form:
            self._add_node(self._target(form, entry), entry)

    def finish(self) -> tuple[NodeSpec, ...]:
        """Derives the missing names. Given names go first, then those that need no number, in the list's order."""
        in_topic = "{name}" in self._topic
        clashes: list[tuple[int, str]] = []
        for index, spec in enumerate(self._specs):
            target = spec.target
            if isinstance(target, Subtree):
                name = format_path(target.parts)
            elif spec.name:
                continue
            else:
                text = target.identifier_text if isinstance(target, NodeId) else target.parts[-1]
                name = safe_name(text, in_topic=in_topic)
                if name in self._names:
                    clashes.append((index, name))
                self._names.add(name)
            self._specs[index] = NodeSpec(name, *spec[1:])
        numbers: dict[str, int] = {}  # as unique_name() counts, but without starting at 2 for each of thousands
        for index, name in clashes:
            number = numbers.get(name, 2)
            while f"{name}_{number}" in self._names:
                number += 1
            numbers[name] = number
            self._names.add(f"{name}_{number}")
            self._specs[index] = self._specs[index]._replace(name=f"{name}_{number}")
        if clashes:
            index, name = clashes[0]
            self._report.warn(
                self._path[:-1],
                f"{len(clashes)} of the nodes got a numbered name, such as {excerpt(self._specs[index].name)}, because "
                f"{excerpt(name)} was taken; give them names, as the numbers depend on the order of the list",
            )
        return tuple(self._specs)

    def _form(self, entry: dict[str, Any]) -> str | None:
        forms = [form for form in FORMS if entry.get(form) is not None]
        if len(forms) == 1 and entry.keys() <= _ALLOWED[forms[0]]:
            return forms[0]
        unknown = [key for key in entry if key not in _KEYS]
        for key in unknown:
            self._report.refuse(*unknown_key(self._path, key, entry, _KEYS))
        if len(forms) == 1:
            for key in entry:
                if key in _KEYS and key not in _ALLOWED[forms[0]] and entry[key] is not None:
                    self._refuse(key, f"is not used beside {forms[0]}; remove it")
            return forms[0]
        if forms:
            self._refuse(None, f"has both {forms[0]} and {forms[1]}; make each an entry of its own")
        elif not unknown:
            self._refuse(None, f"needs one of the keys {', '.join(FORMS)}")
        return None

    def _target(self, form: str, entry: dict[str, Any]) -> NodeId | BrowsePath | Subtree | None:
        if form == "node_id":
            return self._parse(form, _node_id, entry[form])
        if form == "identifier":
            return self._structured_id(entry)
        parts = self._parse(form, lambda value: parse_path(values.parse_text(value)), entry[form])
        if form == "path":
            return BrowsePath(parts) if parts else None
        include = self._parse("include", _globs, entry.get("include")) or ()
        exclude = self._parse("exclude", _globs, entry.get("exclude")) or ()
        return Subtree(parts, include, exclude) if parts else None

    def _structured_id(self, entry: dict[str, Any]) -> NodeId | None:
        namespace = self._parse(
            "namespace_index", lambda value: parse_namespace_index(str(value or 0)), entry.get("namespace_index")
        )
        kind = self._parse(
            "identifier_type",
            partial(values.parse_choice, choices=IDENTIFIER_TYPES),
            entry.get("identifier_type") or "",
        )
        if kind is None:
            return None
        identifier = self._parse(
            "identifier",
            lambda value: parse_identifier(IDENTIFIER_TYPES[kind], values.parse_text(value)),
            entry["identifier"],
        )
        return None if namespace is None or identifier is None else NodeId(namespace, identifier)

    def _add_node(self, target: NodeId | BrowsePath | Subtree | None, entry: dict[str, Any]) -> None:
        self._count += 1
        if self._count > MAX_NODES:
            raise _TooManyNodes
        name = self._parse("name", self._claim_name, entry["name"]) if entry.get("name") is not None else None
        settings = self._settings(entry)
        if entry.get("unit") is not None and not isinstance(target, Subtree):
            settings["unit"] = self._parse("unit", _unit, entry["unit"])
        if target is None:
            return
        spec = NodeSpec(name or "", target, **settings)
        if entry.get("name") is None:
            if spec in self._unnamed:
                self._report.warn(self._path, "repeats an earlier node, and is left out", self._row)
                return
            self._unnamed.add(spec)
        self._specs.append(spec)

    def _add_sheet(self, entry: dict[str, Any]) -> None:
        defaults = {key: entry[key] for key, value in self._settings(entry).items() if value is not None}
        name = self._parse("file", parse_file_name, entry["file"])
        code_page = entry.get("encoding") and self._parse("encoding", parse_code_page, entry["encoding"])
        if name is None:
            return
        file = resolve_path(name, self._folder)
        self._report.files.append(file)
        entry_path = self._path
        self._path = ()
        try:
            for place, cells in read_sheet(file, code_page, str(name), self._report):
                self._row = place
                self._add_node(self._parse("node_id", _node_id, cells["node_id"]), defaults | cells)
        except ValueError as error:
            self._report.refuse((*entry_path, "file"), f"{file} {error}")
        finally:
            self._path = entry_path
            self._row = None

    def _settings(self, entry: dict[str, Any]) -> dict[str, Any]:
        given = [key for key in SETTINGS if entry.get(key) is not None]
        if self._mode in ("poll", "trigger"):
            for key in given:
                self._refuse(key, f"is not used with mode: {self._mode}, which reads every node each time; remove it")
            return {}
        return {key: self._parse(key, SETTINGS[key], entry[key]) for key in given}

    def _claim_name(self, value: object) -> str:
        name = check_name(values.parse_text(value), topic=self._topic)
        if name in self._names:
            raise ValueError(f"duplicate name {excerpt(name)}; names are unique in a list of nodes")
        self._names.add(name)
        return name

    def _parse(self, key: str | None, parse: Callable[[Any], T], value: object) -> T | None:
        try:
            return parse(value)
        except ValueError as error:
            self._refuse(key, str(error))
            return None

    def _refuse(self, key: str | None, text: str) -> None:
        self._report.refuse((*self._path, key) if key else self._path, text, self._row)


def _node_id(value: object) -> NodeId:
    text = values.parse_text(value)
    try:
        return parse_node_id(text)
    except ValueError as error:
        # Text that does not even resemble a node id may be anything, so it is not shown.
        shown = f"{excerpt(text)} is" if text.lower().lstrip().startswith(("ns", "i=", "s=", "g=", "b=")) else "is"
        raise ValueError(f"{shown} not a valid node id: {error}") from None


def _unit(value: object) -> str:
    text = values.parse_text(value).strip()
    if not 1 <= len(text) <= _MAX_UNIT or not text.isprintable():
        raise ValueError(f"must be 1 to {_MAX_UNIT} printable characters, such as bar or kWh")
    return text


def _globs(value: object) -> tuple[str, ...]:
    globs: list[Any] = [] if value is None else value if isinstance(value, list) else [value]
    if not all(isinstance(glob, str) and glob for glob in globs):
        raise ValueError("must be a list of patterns, each in quotes, as in ['Temp*', '*/Speed']")
    return tuple(globs)
