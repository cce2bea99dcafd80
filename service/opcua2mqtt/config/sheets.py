"""Tag sheets: CSV as spreadsheets save it, and as we write it for them."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import islice
from pathlib import Path

from opcua2mqtt.config.files import WESTERN, NotText, read_text
from opcua2mqtt.config.problems import Report, printable
from opcua2mqtt.config.sheet_layout import NODE_ID_START, SEARCHED_LINES, Layout, find_layout, tidy

_MAX_ROWS = 2**20  # as in a spreadsheet
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_NUMBER_AND_UNIT = re.compile(r"\+?([0-9][0-9.,' ]{0,40}|[.,][0-9]{1,20})([eE][+-]?[0-9]{1,2})?\s*([A-Za-z%]*)")
_GROUPED = re.compile(r"([1-9][0-9]{0,2}(\D)[0-9]{3}(?:\2[0-9]{3})*)((?!\2)[.,][0-9]+)?")
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]?$)|//")  # but not #N/A or #REF!
_NAME_THE_CODE_PAGE = "or name its code page beside file, as in encoding: cp1250"
_SUM_ROWS = ("total", "sum", "summe", "gesamt")
_FORMULA_START = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def read_sheet(path: Path, code_page: str | None, name: str, report: Report) -> Iterator[tuple[str, dict[str, str]]]:
    """Each node's place and filled cells, by the keys of a `nodes` entry.

    A bad row goes to the report. A bad file raises ValueError with words that follow the file's name.
    """
    if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113 (Path's own can raise)
        raise ValueError("is not a regular file")
    try:
        file = read_text(path, code_page or WESTERN)
    except NotText as error:
        raise ValueError(f"{error}, {_NAME_THE_CODE_PAGE}") from None
    if file.code_page and not code_page:
        report.warn((), f"{file.guess_warning}, {_NAME_THE_CODE_PAGE}", name)
    layout = find_layout(list(islice(_lines(file.text), SEARCHED_LINES)))
    for warning in layout.warnings:
        report.warn((), warning, name)

    reader = _RowReader(layout)
    refused = False
    for number, cells in _rows(file.text, layout):
        place = f"{name}: row {number}"
        try:
            entry = reader.entry(cells)
        except ValueError as error:
            report.refuse((), str(error), place)
            refused = True
            continue
        while reader.warnings:
            report.warn((), reader.warnings.pop(), place)
        if entry:
            yield place, entry
    if not reader.found and not refused:
        raise ValueError("holds no node; it needs a header with 'Node ID', and below it ids such as ns=2;s=Temp")


def write_sheet(rows: Iterable[Sequence[object]], titles: Sequence[str] = ("Node ID", "Name", "Type", "Value")) -> str:
    """CSV, to be written as UTF-8. Each row begins with a node id and a name, which read back unchanged.

    The further cells are for people. No cell can run as a formula.
    """
    out = io.StringIO()
    # All in quotes, or a spreadsheet that expects semicolons would cut each node id in two.
    writer = csv.writer(out, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(titles)
    for node_id, name, *others in rows:
        writer.writerow([_protect(str(node_id)), _protect(str(name)), *map(_display, others)])
    text = out.getvalue()
    return text if text.isascii() else f"\ufeff{text}"  # without the mark, Excel assumes a code page


def _protect(text: str) -> str:
    plain = text == text.strip() and text.isprintable() and not text.startswith(("'", *_FORMULA_START))
    return text if plain else f"'{text}'"


def _display(value: object) -> str:
    text = printable("" if value is None else str(value))[:1000]
    if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?", text):
        return text
    # A spreadsheet that expects semicolons starts a new cell at each.
    return _protect(re.sub(r';(?=[ "]*[-=+@])', ";'", text))


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in _LINE.finditer(text))


def _rows(text: str, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    lines = islice(_lines(text), layout.header_line, None)
    number = layout.header_line
    rows: Iterable[list[str]]
    if layout.separator:
        rows = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
    else:
        rows = (_single_column(line, strict=not layout.header_line) for line in lines)
    try:
        for number, cells in enumerate(rows, layout.header_line + 1):
            if number > _MAX_ROWS:
                raise ValueError(f"has more than the limit of {_MAX_ROWS:,} rows")
            yield number, tidy(cells, layout.separator)
    except csv.Error:
        raise ValueError(f"has a cell in row {number + 1} that is too long; look for an unclosed quote") from None


def _single_column(line: str, *, strict: bool) -> list[str]:
    """The cell, and whatever follows it. Without a header, a comma or a further semicolon may begin a second one."""
    line = line.strip()
    if quoted := re.match(r'"((?:[^"]|"")*+)"', line):
        return [quoted[1].replace('""', '"'), line[quoted.end() :].strip(",; \t")]
    if not line.strip(",;"):
        return []
    start = NODE_ID_START.match(line)
    cut = re.compile("[\t,;]" if strict else "\t").search(line, start.end() if start else 0)
    return [line[: cut.start()], line[cut.start() :].strip(",; \t")] if cut else [line]


class _RowReader:
    """Tells a sheet's nodes from its notes and sums, and reads their cells."""

    def __init__(self, layout: Layout) -> None:
        self.found = False
        self.warnings: list[str] = []
        self._layout = layout
        self._after_gap = not layout.header_line
        self._warned_of_seconds = False

    def entry(self, cells: list[str]) -> dict[str, str] | None:
        """None for a row that is not meant as a node. Raises ValueError for one that cannot be read with certainty."""
        layout = self._layout
        filled = [cell for cell in cells if cell]
        after_gap = self._after_gap
        self._after_gap = not filled
        entry = {key: cells[index] for key, index in layout.columns.items() if index < len(cells) and cells[index]}
        node_id = entry.get("node_id", "")
        if not filled or cells == layout.titles:
            return None
        if any(not cell.isprintable() and _holds_rows(cell) for cell in filled):
            raise ValueError("has a quote that is not closed, and so swallows the rows below it")
        if not NODE_ID_START.match(node_id):
            if node_id in ("", cells[0]) and _COMMENT.match(cells[0]):
                self._after_gap = after_gap
                return None
            is_note = (after_gap and len(filled) == 1 and "=" not in filled[0]) or filled[0].lower() in _SUM_ROWS
            if is_note or not (entry or any(map(NODE_ID_START.match, filled))):
                self.warnings.append("holds no node id, and is taken for a note")
                return None
        if not node_id:
            raise ValueError("has no node id; fill it in, or delete the row")
        if any(cells[len(layout.titles) or 1 :]):
            if not layout.header_line:
                raise ValueError("has several cells, so the sheet needs a header, such as: Node ID,Name")
            raise ValueError("has more cells than the header; put a cell that holds the separator in double quotes")
        self.found = True
        return {key: self._value(key, cell) for key, cell in entry.items()}

    def _value(self, key: str, cell: str) -> str:
        if key in ("node_id", "name", "unit"):
            if len(cell) > 1 and cell[0] == cell[-1] == "'":
                return cell[1:-1]
            if not cell.isprintable() and ("\n" in cell or "\r" in cell):
                raise ValueError(f"{key}: holds a line break; remove it")
            return cell
        match = _NUMBER_AND_UNIT.fullmatch(unicodedata.normalize("NFKC", cell))
        if not match:
            return cell
        number = _plain_number(match[1].strip(), key, self._layout.separator, match[2] or "")
        unit = match[3] or self._layout.units[key]
        if key == "sampling_interval" and not unit and number.isdigit() and int(number) >= 50:
            if not self._warned_of_seconds:
                self.warnings.append(f"sampling_interval: {number} means seconds; for less, write {number}ms")
            self._warned_of_seconds = True
        return number + unit


def _holds_rows(cell: str) -> bool:
    """Whether a further line of the cell has a node id. A cell that we protected is taken at its word."""
    line_break = re.search(r"[\r\n]", cell)
    if not line_break or cell[0] == cell[-1] == "'":
        return False
    return bool(re.search(r'[\r\n,;\t|] ?"?[isgb]=', cell[line_break.start() :]))


def _plain_number(text: str, key: str, separator: str | None, exponent: str) -> str:
    """Without grouping, and with a decimal point. Sheets with semicolons come from where the comma is decimal."""
    grouping = "." if separator == ";" else ","
    if not exponent and (grouped := _GROUPED.fullmatch(text)):
        digits, mark, decimals = grouped.groups()
        if mark not in ".," or decimals or digits.count(mark) > 1 or (mark == grouping and key == "queue_size"):
            text = digits.replace(mark, "") + (decimals or "")
        elif mark == grouping:
            whole, fraction = text.split(mark)
            raise ValueError(f"{key}: {text} can be read in two ways; write {whole}{fraction} or {whole}.{fraction}0")
    text = text.replace(",", ".")
    return f"{Decimal(text + exponent).normalize():f}" if re.fullmatch(r"[0-9]*\.?[0-9]+", text) else text
