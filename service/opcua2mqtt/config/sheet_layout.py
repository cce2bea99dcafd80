"""Finds a tag sheet's separator, header row and columns.

csv.Sniffer is no use here: it takes the semicolon in every node id for the separator. The header decides instead.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from opcua2mqtt.config.problems import excerpt, nearest

SEARCHED_LINES = 200
NODE_ID_START = re.compile(r"'?(nsu?=[^;]*;)?([isgb]|s%)=", re.IGNORECASE)

_SEPARATORS = ",;\t|"
# Titles in lower case, with letters only. Where a sheet has several of a kind, the earliest here is taken.
_TITLES = {
    "node_id": ("nodeid", "opcuanodeid", "opcnodeid", "uanodeid", "expandednodeid", "nodeids"),
    "name": ("name", "tagname", "nodename", "alias", "displayname", "tag"),
    "sampling_interval": ("samplinginterval", "opcsamplinginterval", "sampling", "samplingrate", "samplerate"),
    "queue_size": ("queuesize", "queue"),
    "deadband": ("deadband",),
    "unit": ("unit", "units", "engineeringunit", "engineeringunits", "engunit", "engunits", "einheit"),
}
_KEY_OF = {title: key for key, titles in _TITLES.items() for title in titles}
# These often title something else, so they mark a header, and the cells below tell where the ids are.
_VAGUE_TITLES = frozenset({"id", "node", "nodes", "address", "item", "identifier", *_TITLES["name"]})
_UNITS = {"ms": "ms", "msec": "ms", "milliseconds": "ms", "s": "s", "sec": "s", "seconds": "s", "percent": "%"}
# Columns that are plainly for people, among them those that `browse` writes. Ignoring them surprises nobody.
_FOR_PEOPLE = re.compile(
    r"|type|datatype|value|no|nr|(comment|note|remark|description)s?|kommentare?|bemerkung(en)?|beschreibung"
)
# The title that we suggest for a key, and words by which other programs' titles mean it.
_SUGGESTIONS = {
    "name": ("Name", re.compile("name|label|symbol|bezeichnung")),
    "sampling_interval": ("Sampling interval", re.compile("scan|sampl|poll|interval|period|cycle|rate|abtast|zyklus")),
    "queue_size": ("Queue size", re.compile("queue|buffer|puffer")),
    "deadband": ("Deadband", re.compile("deadband|deadzone|hysteres|tolerance|threshold|totband")),
    "unit": ("Unit", re.compile("unit|uom|einheit")),
}
_MAX_NAMED = 10


@dataclass
class Layout:
    """Where a sheet has its header, and which column stands for which key of a node."""

    separator: str | None  # None for a single column, in which commas and semicolons belong to the id
    header_line: int = 0  # from 1; 0 if there is none
    titles: Sequence[str] = ()
    columns: dict[str, int] = field(default_factory=lambda: {"node_id": 0})
    units: dict[str, str] = field(default_factory=dict)  # from titles such as "Sampling (ms)"
    warnings: list[str] = field(default_factory=list)


def find_layout(lines: Sequence[str]) -> Layout:
    """From the sheet's first lines. Raises ValueError with words that follow the file's name."""
    headers: list[tuple[int, str, list[str]]] = []
    for number, line in enumerate(lines, 1):
        splits = [(separator, split_line(line, separator)) for separator in _SEPARATORS]
        if any(NODE_ID_START.match(cell) for _, cells in splits for cell in cells):
            break
        separator, cells = max(splits, key=lambda split: (_score(split[1]), len(split[1])))
        if _score(cells):
            headers.append((number, separator, cells))
    if not headers:
        return Layout(None)
    # A title line may hold a word such as "Name" too. The header has more of them, or comes later.
    number, separator, titles = max(headers, key=lambda header: (_score(header[2]), header[0]))
    if len(titles) == 1:
        return Layout(None, number, titles)
    layout = Layout(separator, number, titles, columns={})
    _assign_columns(layout)
    if "node_id" not in layout.columns:
        column = _column_with_ids([split_line(line, separator) for line in lines[number:]], number)
        layout.columns = {key: index for key, index in layout.columns.items() if index != column} | {"node_id": column}
    layout.warnings = list(_ignored_columns(layout))
    return layout


def split_line(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line[:50_000]], delimiter=separator, skipinitialspace=True), [])
    return tidy(cells, separator)


def tidy(cells: list[str], separator: str | None) -> list[str]:
    """Trims the cells, and joins again an id that was typed without quotes and so fell apart at its semicolon."""
    tidied: list[str] = []
    for cell in cells:
        cell = cell.strip().strip("\u200b\ufeff")
        if separator == ";" and cell[1:2] == "=" and tidied and re.fullmatch("nsu?=[^;]*", tidied[-1]):
            tidied[-1] += f";{cell}"
        else:
            tidied.append(cell)
    return tidied


def _meaning(title: str) -> tuple[str | None, str | None]:
    """The key that a title stands for, and the unit that it gives."""
    word = _letters(title)
    if word in _KEY_OF:
        return _KEY_OF[word], None
    for spelling, unit in _UNITS.items():
        key = _KEY_OF.get(word.removesuffix(spelling).removesuffix("in")) if word.endswith(spelling) else None
        if key == ("deadband" if unit == "%" else "sampling_interval"):
            return key, unit
    return None, None


def _letters(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower().replace("%", "percent"))


def _score(titles: list[str]) -> int:
    keys = [_meaning(title)[0] for title in titles]
    vague = sum(_letters(title) in _VAGUE_TITLES for title in titles)
    return 100 + sum(map(bool, keys)) if "node_id" in keys else vague and vague + sum(map(bool, keys))


def _assign_columns(layout: Layout) -> None:
    titles = layout.titles
    ranks = list(_KEY_OF)
    words = [_letters(title) for title in titles]
    for index in sorted(range(len(titles)), key=lambda i: ranks.index(words[i]) if words[i] in ranks else len(ranks)):
        key, unit = _meaning(titles[index])
        if key is None:
            continue
        if key not in layout.columns:
            layout.columns[key] = index
            layout.units[key] = unit or ""
        elif key not in ("name", "node_id", "unit") or words[index] == words[layout.columns[key]]:
            raise ValueError(f"has two columns for {key} in row {layout.header_line}; remove or retitle one")


def _ignored_columns(layout: Layout) -> Iterator[str]:
    used = layout.columns.values()
    missing = [key for key in _SUGGESTIONS if key not in layout.columns]
    others = []
    for index, title in enumerate(layout.titles):
        if index in used or _FOR_PEOPLE.fullmatch(_letters(title)):
            continue
        if suggestion := _suggest(title, missing):
            yield f"the column {excerpt(title)} is ignored; to have it read, give it the title '{suggestion}'"
        else:
            others.append(excerpt(title))
    if others:
        named = ", ".join(others[:_MAX_NAMED]) + (", ..." if len(others) > _MAX_NAMED else "")
        subject = f"the column {named} is" if len(others) == 1 else f"the columns {named} are"
        known = ", ".join(title for title, _ in _SUGGESTIONS.values())
        yield f"{subject} ignored; the titles that are read are Node ID, {known}"


def _suggest(title: str, keys: list[str]) -> str | None:
    """The known title that this one may be meant as, with its unit."""
    word = _letters(title)
    close = nearest(title, keys)
    key = close if close and close[:2] == word[:2] else None
    key = key or next((key for key in keys if _SUGGESTIONS[key][1].search(word)), None)
    if key is None:
        return None
    known = _SUGGESTIONS[key][0]
    # The unit counts only as a word of its own: "Scan rates" does not end in seconds.
    unit = _UNITS.get(["", *re.findall(r"[a-z]+", title.lower().replace("%", " percent"))][-1])
    with_unit = f"{known} ({unit})"
    return with_unit if _meaning(with_unit) == (key, unit) else known


def _column_with_ids(rows: list[list[str]], header_line: int) -> int:
    columns = {index for cells in rows for index, cell in enumerate(cells) if NODE_ID_START.match(cell)}
    if len(columns) != 1:
        raise ValueError(
            f"has no column titled 'Node ID' in row {header_line}; give that title to the one with ids like ns=2;s=Temp"
        )
    return columns.pop()
