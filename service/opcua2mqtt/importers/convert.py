"""Tells which tool a file is from, converts it, and checks the result as `validate` would."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from opcua2mqtt.config import config_from_data
from opcua2mqtt.config.files import read_text
from opcua2mqtt.config.problems import MAX_LISTED, Report, printable
from opcua2mqtt.config.yaml_reader import read_yaml
from opcua2mqtt.config.yaml_writer import dump_config
from opcua2mqtt.errors import ConfigError
from opcua2mqtt.importers.document import to_document
from opcua2mqtt.importers.draft import Draft
from opcua2mqtt.importers.pipeline import read_pipeline
from opcua2mqtt.importers.publisher import read_publisher
from opcua2mqtt.importers.references import REFERENCE
from opcua2mqtt.importers.table import Table
from opcua2mqtt.importers.telegraf import read_telegraf
from opcua2mqtt.model import MAX_DEPTH

_Reader = Callable[[str, str, Draft], list[Table]]

_FORMATS: tuple[tuple[str, _Reader], ...] = (
    (r"""(?m)^[ \t]*\[\[?[ \t]*["']?(inputs|outputs|agent)\b""", read_telegraf),
    (r'(?m)^dag[ \t]*:|"dag"\s*:', read_pipeline),
    (r'(?i)"EndpointUrl"', read_publisher),
)


class Imported(NamedTuple):
    """Our configuration, and the three lists that go with it."""

    yaml: str
    not_carried: list[str]  # each setting of theirs that has no part in ours
    changed: list[str]  # what works differently now
    to_do: list[str]  # what the user must supply


def import_file(path: Path) -> Imported:
    """Raises ConfigError if nothing can be made of the file. Only `yaml` may hold a password."""
    try:
        file = read_text(path)
    except ValueError as error:
        raise ConfigError(printable(f"{path}: {error}")) from None
    if not file.text.strip():
        raise ConfigError(printable(f"{path}: is empty"))
    original = re.sub(r"\r\n?", "\n", file.text)
    read = next((read for pattern, read in _FORMATS if re.search(pattern, original)), None)
    if read is None:
        raise ConfigError(
            printable(
                f"{path}: is none of the formats that can be imported: Telegraf's TOML with [[inputs.opcua]] or "
                "[[inputs.opcua_listener]], OPC Publisher's published nodes, or a pipeline YAML with a dag list"
            )
        )
    draft = Draft()
    if file.code_page:
        draft.changed(f"{path} {file.guess_warning}")
    try:
        tables = read(original, str(path), draft)
    except RecursionError:
        raise ConfigError(printable(f"{path}: is nested deeper than the limit of {MAX_DEPTH} levels")) from None
    left = Counter(line for table in tables for line in table.left_over())
    not_carried = [printable(line if count == 1 else f"{line} ({count} times)") for line, count in left.items()]
    if not draft.groups:
        raise ConfigError([printable(f"{path}: holds no OPC UA server with a node that we can read"), *not_carried])
    text = dump_config(to_document(draft))
    variables = [f"set the environment variable {name}" for name in dict.fromkeys(REFERENCE.findall(text))]
    to_do = [*draft.tasks, *variables, *_problems(text)]
    return Imported(text, not_carried, [*map(printable, draft.changes)], [*map(printable, to_do)])


def _problems(text: str) -> list[str]:
    """What `validate` would refuse, other than the variables, which are named once each."""
    try:
        config_from_data(read_yaml(text, "the result", Report()), Path(), environ={})
    except ConfigError as error:
        return [line for line in error.problems[:MAX_LISTED] if not re.search(r"variable \S+ is not set$", line)]
    return []
