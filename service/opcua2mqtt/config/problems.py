"""What is found while a configuration is read, and how it is worded."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

KeyPath = tuple[str | int, ...]

MAX_LISTED = 200


class Finding(NamedTuple):
    """A problem or a warning, and the key that it is about."""

    path: KeyPath
    text: str
    place: str | None = None  # file and line, where they do not follow from the path


class Unused(Finding):
    """The problem of a key that another key has made pointless."""


class TooManyProblems(Exception):
    """Reading on would only make the list longer."""


@dataclass
class Report:
    """The problems and warnings so far, each once, and the files that were read."""

    problems: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)

    def refuse(self, path: KeyPath, text: str, place: str | None = None) -> None:
        finding = Finding(path, text, place)
        if finding in self.problems:
            return
        if len(self.problems) >= MAX_LISTED:
            raise TooManyProblems
        self.problems.append(finding)

    def warn(self, path: KeyPath, text: str, place: str | None = None) -> None:
        finding = Finding(path, text, place)
        if len(self.warnings) < MAX_LISTED and finding not in self.warnings:
            self.warnings.append(finding)


def format_finding(finding: Finding, place: str | None) -> str:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in finding.path).lstrip(".")
    return printable(": ".join(part for part in (place, path, finding.text) if part))


def printable(text: str) -> str:
    """The text on one line, with nothing that a terminal would act on."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def excerpt(text: str) -> str:
    """A node id or a name for a message. Other values are never shown, as any of them may be a misplaced secret."""
    return f"'{text}'" if len(text) <= 80 else f"'{text[:77]}...'"


def nearest(word: str, known: Iterable[str]) -> str | None:
    by_lower = {each.lower(): each for each in known}
    matches = get_close_matches(word[:200].lower(), by_lower, n=1)
    return by_lower[matches[0]] if matches else None
