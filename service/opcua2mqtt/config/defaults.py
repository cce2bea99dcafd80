"""Lays one source over `defaults`, and remembers which of the two each value came from.

Mappings merge, and any other value replaces the default. A default that the source has no use for, such as
`subscribe` in one that polls, is left out for that source.
"""

from typing import Any

from pydantic import ValidationError

from opcua2mqtt.config.document import SourceEntry
from opcua2mqtt.config.fields import Context
from opcua2mqtt.config.keys import explain
from opcua2mqtt.config.layers import mapping_at, overlay, value_at, without
from opcua2mqtt.config.problems import Finding, KeyPath, Unused
from opcua2mqtt.config.reading import Reading


class MergedSource:
    """One entry of `sources` with its defaults, validated. All key paths here start at the source."""

    def __init__(self, own: Any, defaults: dict[str, Any], context: Context) -> None:
        self.data: Any = overlay(defaults, own)
        self.entry: SourceEntry | None = None  # None if the model refuses it
        self.findings: list[Finding] = []
        self.left_out: list[Finding] = []  # the defaults that it has no use for, each with the reason
        self._own = own
        self._defaults = defaults
        while unused := self._validate(context):
            self.left_out += unused
            for finding in unused:
                self.data = without(self.data, finding.path)

    def inherits(self, path: KeyPath) -> bool:
        """Whether the value comes from `defaults`, or a missing one belongs in a block that does."""
        own = self._own
        default = self._defaults
        for step in path:
            if not (isinstance(own, dict) and isinstance(default, dict) and step in default):
                return False
            own = own.get(step)
            default = default[step]
            if own is None and step == "config" and isinstance(default, dict):
                own = {}  # what `config` lacks, such as the endpoint, is for each source to give
            if own is None:
                return True
        return False

    def _validate(self, context: Context) -> list[Finding]:
        """Returns the findings that leaving out a default would settle."""
        self.findings = _mode_without_nodes(self.data)
        data = self.data
        for finding in self.findings:  # or the model would go on to ask for that mode's other keys
            data = without(data, finding.path)
        context = context._replace(vars=tuple(mapping_at(data, ("vars",))))
        try:
            self.entry = SourceEntry.model_validate(data, context=context)
        except ValidationError as error:
            self.findings += explain(error, data, ("sources", 0))
        return [each for each in self.findings if isinstance(each, Unused) and self.inherits(each.path)]


def _mode_without_nodes(source: Any) -> list[Finding]:
    if value_at(source, ("config", "nodes")) or not value_at(source, ("groups",)):
        return []
    text = (
        "is only for config.nodes, and there are none; named groups do not inherit it, "
        "so move it into each group that it is meant for, where a YAML anchor can share it"
    )
    paths = [("config", key) for key in Reading.model_fields]
    return [Unused(path, text) for path in paths if value_at(source, path) is not None]
