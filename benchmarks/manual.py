"""The figures of docs/performance.md."""

import re

from benchmarks.report import LABELS, cell, table
from benchmarks.rows import ROWS
from benchmarks.subjects import ASYNCUA, BRIDGE, NODE

_START = "<!-- make bench writes from here -->"
_END = "<!-- to here -->"
_SUBJECTS = (BRIDGE, NODE, ASYNCUA)
_LINES = (
    ("subscribe", "us_per_value"),
    ("subscribe", "resident_mib"),
    ("sparkplug", "us_per_value"),
    ("milo", "us_per_value"),
    ("saturate", "values_per_s"),
    ("sources", "us_per_value"),
    ("events", "us_per_value"),
    ("record", "us_per_value"),
    ("tag", "us_per_value"),
    ("tag-10k", "resident_mib"),
    ("tag-flood", "values_per_s"),
    ("tag-mosquitto", "values_per_s"),
    ("reload", "longest_wait_ms"),
    ("browse", "longest_wait_ms"),
)


def with_figures(page, results, machine, repeats):
    """The page with this run's table in the place of the last."""
    lines = [
        (ROWS[row].title, LABELS[figure], *(cell(results, row, figure, subject) for subject in _SUBJECTS))
        for row, figure in _LINES
        if row in results.trials
    ]
    versions = ", ".join(f"{name} {machine[name]}" for name in ("Python", "asyncua", "Node.js", NODE, "Mosquitto"))
    note = f"Medians of {repeats} trials (\\* one trial) on {machine['CPU']}, with\n{versions}."
    figures = "\n\n".join([_START, table(("Work", "Measure", *_SUBJECTS), lines), note, _END])
    page, count = re.subn(f"{_START}.*{_END}", lambda _: figures, page, flags=re.DOTALL)
    assert count, f"the page has no {_START}"
    return page
