"""The two ways to show what arrives: a line for each message, or a table that redraws itself."""

import time
from collections import deque
from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple, Protocol

from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from opcua2mqtt.cli.watch.delivery import Delivery, Reading
from opcua2mqtt.cli.watch.event_text import json_text
from opcua2mqtt.cli.watch.numbering import Finding
from opcua2mqtt.cli.watch.tally import Tally
from opcua2mqtt.config.problems import printable

_COUNTS = ("messages", "values", "bad", "gaps", "dropped", "missing", "repeats")
_MAX_ROWS = 500  # more than a screen holds
_MAX_CELL = 200
_RECENT = 5


class View(Protocol):
    """Shows messages and findings, each under the label of its stream or broker."""

    def show(self, label: str, delivery: Delivery) -> None: ...

    def report(self, label: str, finding: Finding) -> None: ...


def summary(tallies: Mapping[str, Tally]) -> str:
    return "\n".join(
        f"{label}: " + ", ".join(f"{getattr(tally, count)} {count}" for count in _COUNTS)
        for label, tally in tallies.items()
    )


class Lines:
    """Prints a line for each."""

    def show(self, label: str, delivery: Delivery) -> None:
        values = " ".join(
            f"{each.name}={_shown(each)}" + (f" ({each.fault})" if each.fault else "") for each in delivery.readings
        )
        if delivery.news:
            values = ": ".join(delivery.news)
        number = "" if delivery.seq is None else f" #{delivery.seq}"
        keyframe = " keyframe" if "opcua.keyframe" in delivery.attributes else ""
        remark = f" {delivery.remark}" if delivery.remark else ""
        print(_stamped(f"{label}{number}{keyframe}{remark} {values}"), flush=True)

    def report(self, label: str, finding: Finding) -> None:
        print(_finding_line(label, finding), flush=True)


class _Row(NamedTuple):
    """A tag's newest value on the board."""

    value: str
    fault: str
    arrived: float


class Board:
    """A rich renderable. Everything from outside goes in as Text, which is never read as markup."""

    def __init__(self, tallies: Mapping[str, Tally]) -> None:
        self._tallies = tallies
        self._rows: dict[tuple[str, str], _Row] = {}
        self._recent: deque[str] = deque(maxlen=_RECENT)

    def show(self, label: str, delivery: Delivery) -> None:
        if delivery.remark == "historical":
            return
        now = time.monotonic()
        if delivery.news:
            subject, text = delivery.news
            if (key := (label, subject[:_MAX_CELL])) in self._rows or len(self._rows) < _MAX_ROWS:
                self._rows[key] = _Row(text[:_MAX_CELL], "", now)
        for reading in delivery.readings:
            key = (label, reading.name[:_MAX_CELL])
            fault = reading.fault
            # Tags with a fault have room of their own, so that one far down a long list is not missed.
            if key in self._rows or len(self._rows) < (2 * _MAX_ROWS if fault else _MAX_ROWS):
                self._rows[key] = _Row(_shown(reading)[:_MAX_CELL], fault[:_MAX_CELL], now)

    def report(self, label: str, finding: Finding) -> None:
        self._recent.append(_finding_line(label, finding)[:_MAX_CELL])

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        counts = _table("stream", *_COUNTS)
        shown = list(islice(self._tallies.items(), max(console.height // 4, 1)))
        for label, tally in shown:
            counts.add_row(Text(label), *(str(getattr(tally, count)) for count in _COUNTS))
        yield counts
        yield ""
        yield self._values(room=max(console.height - len(shown) - _RECENT - 6, 1))
        yield ""
        for line in self._recent:
            yield Text(line, style="yellow", no_wrap=True, overflow="ellipsis")

    def _values(self, room: int) -> Table:
        table = _table("stream", "tag", "age", "status", "value")
        rows = list(self._rows.items())
        if len(rows) > room:
            rows.sort(key=lambda item: not item[1].fault)
            table.caption = "More tags than fit. Pipe the output to see all."
        for (label, name), (value, fault, arrived) in rows[:room]:
            cells = (label, name, f"{time.monotonic() - arrived:.0f} s", fault or "Good", value)
            table.add_row(*(Text(printable(cell), no_wrap=True) for cell in cells), style="red" if fault else None)
        return table


def _table(*headers: str) -> Table:
    return Table(*headers, box=None, pad_edge=False, caption_justify="left")


def _shown(reading: Reading) -> str:
    text = json_text(reading.value)
    return f"{text} {reading.unit}" if reading.unit and reading.value is not None else text


def _finding_line(label: str, finding: Finding) -> str:
    return _stamped(f"{label} {finding.kind.upper()}: {finding.text}")


def _stamped(text: str) -> str:
    return f"{time.strftime('%H:%M:%S')} {printable(text)}"
