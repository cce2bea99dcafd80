"""Tells where each finding's value was given: in a line of the file, or in a variable."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from opcua2mqtt.config.environment import variable_for
from opcua2mqtt.config.problems import Finding, KeyPath, TooManyProblems, format_finding
from opcua2mqtt.config.yaml_reader import find_lines


@dataclass
class Places:
    """The file's text, and the name of the variable behind each key path that one has set."""

    file: Path | None
    text: str = ""
    variables: dict[KeyPath, str] = field(default_factory=dict)

    def describe(self, findings: list[Finding]) -> list[str]:
        """One line for each finding, in the order of the file."""
        unplaced = [each.path for each in findings if not each.place and not self._variable(each.path)]
        lines: dict[KeyPath, int] = {}
        if self.file and unplaced:
            with suppress(TooManyProblems):
                lines = find_lines(self.text, unplaced)
        placed = [each._replace(place=self._place(each, lines)) for each in findings]
        placed.sort(key=self._line)
        return list(dict.fromkeys(format_finding(each, each.place) for each in placed))

    def _place(self, finding: Finding, lines: dict[KeyPath, int]) -> str | None:
        if place := finding.place or self._variable(finding.path):
            return place
        if finding.path in lines:
            return f"{self.file}:{lines[finding.path]}"
        # With no file, a missing key is best named by its variable.
        return variable_for(finding.path) if finding.path and self.variables and not self.file else None

    def _line(self, finding: Finding) -> int:
        file, _, number = (finding.place or "").rpartition(":")
        return int(number) if file == str(self.file) and number.isdigit() else 0

    def _variable(self, path: KeyPath) -> str | None:
        parents = (path[:length] for length in range(len(path), 0, -1))
        return next((self.variables[parent] for parent in parents if parent in self.variables), None)
