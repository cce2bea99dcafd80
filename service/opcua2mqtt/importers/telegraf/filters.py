"""The filters by which an output of Telegraf chooses its metrics."""

from fnmatch import fnmatchcase

from opcua2mqtt.config.yaml_writer import Expanding
from opcua2mqtt.importers.draft import Draft
from opcua2mqtt.importers.table import Table, as_texts
from opcua2mqtt.importers.telegraf.metrics import Metric


class Filter:
    """An output's namepass, namedrop, tagpass and tagdrop. A metric must get through each that is given."""

    def __init__(self, output: Table, draft: Draft) -> None:
        self._draft = draft
        self._name_pass = output.take("namepass", as_texts) or []
        self._name_drop = output.take("namedrop", as_texts) or []
        self._tag_pass = _patterns_by_tag(output.table("tagpass"))
        self._tag_drop = _patterns_by_tag(output.table("tagdrop"))

    def passes(self, metric: Metric) -> bool:
        if self._name_pass and not self._matches(metric.name, self._name_pass):
            return False
        if self._name_drop and self._matches(metric.name, self._name_drop):
            return False
        if self._tag_pass and not self._has_tag(metric, self._tag_pass):
            return False
        return not self._has_tag(metric, self._tag_drop)

    def _has_tag(self, metric: Metric, patterns_by_tag: dict[str, list[str]]) -> bool:
        return any(self._matches(metric.tag(key), patterns) for key, patterns in patterns_by_tag.items())

    def _matches(self, text: str | None, patterns: list[str]) -> bool:
        if text is None:
            return False
        if any(isinstance(each, Expanding) for each in (text, *patterns)):
            self._draft.to_do("an output's filter depends on a variable; check which nodes go to which broker")
        return any(fnmatchcase(text, pattern) for pattern in patterns)


def _patterns_by_tag(table: Table) -> dict[str, list[str]]:
    return {key: table.take(key, as_texts) or [] for key in table.given_keys()}
