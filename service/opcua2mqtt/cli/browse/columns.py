"""Fits the rows of the tree to a width. A name or an id is never cut, since people copy them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

_SHARES = (0.24, 0.36, 0.12)  # of the width, at most. A longer cell pushes its own line out, and not the whole column.
_LEAST_VALUE = 40  # enough for any number, and for the name of a status
_MAX_UNIT = 24
_GAP = "  "


class Row(NamedTuple):
    """A variable, or a folder, which has only a label."""

    label: str  # indented
    node_id: str = ""
    type: str = ""
    value: str = ""
    unit: str = ""
    description: str = ""


def fitted(rows: Sequence[Row], width: int) -> Iterator[str]:
    variables = [row for row in rows if row.node_id]
    columns = [
        min(max((cell_len(row[column]) for row in variables), default=0), int(share * width))
        for column, share in enumerate(_SHARES)
    ]
    for row in rows:
        yield from _lines(row, columns, width) if row.node_id else [row.label]


def _lines(row: Row, columns: Sequence[int], width: int) -> Iterator[str]:
    """What does not fit goes on in a further line."""
    indent = " " * (len(row.label) - len(row.label.lstrip()) + 4)
    unit = f" {_cut(row.unit, _MAX_UNIT)}" if row.unit else ""
    least_value = min(cell_len(row.value), _LEAST_VALUE) + cell_len(unit)
    line = _padded(row.label, columns[0])
    for cell, column in ((row.node_id, columns[1]), (row.type, columns[2])):
        if cell_len(line + cell) > width:
            yield line.rstrip()
            line = indent
        line += _padded(cell, column)
    if cell_len(line) + least_value > width:
        yield line.rstrip()
        line = indent
    line = (line + _cut(row.value, width - cell_len(line + unit)) + unit).rstrip()
    if row.description:
        if cell_len(f"{line}{_GAP}# {row.description}") > width:
            yield line
            line = _cut(f"{indent}# {row.description}", width)
        else:
            line += f"{_GAP}# {row.description}"
    yield line


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text)) + _GAP


def _cut(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, max(width - 3, 0)) + "..."
