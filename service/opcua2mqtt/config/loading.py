"""From a file and the environment to a Config, or to a list of all that is wrong."""

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from opcua2mqtt.config.environment import CONFIG, IN_CONTAINER, PREFIX, apply_environment, overlay
from opcua2mqtt.config.fields import Context
from opcua2mqtt.config.files import read_text
from opcua2mqtt.config.keys import explain
from opcua2mqtt.config.nodes import read_nodes
from opcua2mqtt.config.problems import MAX_LISTED, Finding, KeyPath, Report, TooManyProblems, format_finding, printable
from opcua2mqtt.config.references import Expander
from opcua2mqtt.config.service import Config, Settings
from opcua2mqtt.config.source import DEFAULT_TOPICS, SourceConfig
from opcua2mqtt.config.values import format_duration, parse_flag
from opcua2mqtt.config.yaml_reader import find_lines, read_yaml
from opcua2mqtt.errors import ConfigError

_CONTAINER_DEFAULTS = {"state_dir": "/var/lib/opcua2mqtt", "http": {"listen": "0.0.0.0:9484"}}
_NO_SOURCES = (
    f"no configuration: name a YAML file, or set {CONFIG}, or set {PREFIX}SOURCE__ENDPOINT, "
    f"{PREFIX}SOURCE__SECURITY_POLICY, {PREFIX}SOURCE__SECURITY_MODE and {PREFIX}SOURCE__NODES"
)


def load_config(
    path: Path | None,
    environ: Mapping[str, str] = os.environ,
    *,
    name_missing_files: bool = False,
    without_nodes: bool = False,
) -> Config:
    """Raises ConfigError with every problem.

    Certificates and keys are for pki.check_files, which needs a Config. When there is none to give it,
    `name_missing_files` adds those that do not exist to the problems, so that the user learns all at once.
    `without_nodes` leaves each source's `nodes` unread and empty, for `browse`, whose job is to find them.
    """
    if path is None and environ.get(CONFIG):
        path = Path(environ[CONFIG])
    folder = path.absolute().parent if path else Path.cwd()
    return _Loader(path, environ, folder, name_missing_files, without_nodes).load(None)


def config_from_data(data: dict[str, Any], folder: Path, environ: Mapping[str, str]) -> Config:
    """The same for a configuration that was built in memory, with paths that start at `folder`."""
    return _Loader(None, environ, folder.absolute(), name_missing_files=False).load(data)


class _Loader:
    def __init__(
        self,
        path: Path | None,
        environ: Mapping[str, str],
        folder: Path,
        name_missing_files: bool,
        without_nodes: bool = False,
    ) -> None:
        self._path = path
        self._environ = environ
        self._folder = folder
        self._name_missing_files = name_missing_files
        self._without_nodes = without_nodes
        self._report = Report()
        self._text = ""
        self._origins: dict[KeyPath, str] = {}

    def load(self, data: Any) -> Config:
        try:
            return self._load(data)
        except ConfigError as error:
            # With the files, so that a reload can wait for the user to mend one that only this edit names.
            raise ConfigError(error.problems, files=list(dict.fromkeys(self._report.files))) from None

    def _load(self, data: Any) -> Config:
        report = self._report
        try:
            settings = self._settings(self._read(self._path) if self._path else data)
        except TooManyProblems:
            raise ConfigError([*self._lines(report.problems), f"stopped after {MAX_LISTED} problems"]) from None
        if settings is None or report.problems:
            raise ConfigError(self._lines(report.problems))
        for index, source in enumerate(settings.sources):
            _warn_of_short_queues(source.config, ("sources", index, "config"), report)
        files = list(dict.fromkeys(report.files))
        return Config.model_construct(**dict(settings), files=files, warnings=self._lines(report.warnings))

    def _read(self, path: Path) -> dict[str, Any]:
        self._report.files.append(path.absolute())
        try:
            file = read_text(path)
        except ValueError as error:
            raise ConfigError(printable(f"{path}: {error}")) from None
        if file.code_page:
            self._report.warn((), file.doubt, str(path))
        self._text = file.text
        data = read_yaml(file.text, str(path), self._report)
        if not isinstance(data, dict | None):
            raise ConfigError(printable(f"{path}:1: must be a YAML mapping, with keys such as mqtt and sources"))
        return data or {}

    def _settings(self, given: dict[str, Any] | None) -> Settings | None:
        report = self._report
        data, self._origins = apply_environment(overlay(self._defaults(), given), self._environ, report)
        if given is None and "sources" not in data:
            report.refuse((), _NO_SOURCES)
            return None
        early = len(report.problems)
        data = Expander(self._environ, self._folder, report).expand(data)
        # A value that could not be had is not also called wrong or missing.
        settled = {problem.path for problem in report.problems[early:]}
        settled |= {problem.path for problem in report.problems if (problem.place or "").startswith(PREFIX)}
        early = len(report.problems)

        if isinstance(data.get("sources"), list):
            _refuse_duplicate_ids(data["sources"], report)
            data["sources"] = [self._with_nodes(source, index) for index, source in enumerate(data["sources"])]
        settings, findings = _validate(data, Context(self._folder))
        if self._name_missing_files and (findings or report.problems):
            findings += _validate(data, Context(self._folder, need_files=True))[1]
        for finding in dict.fromkeys(findings):
            report.refuse(*finding)
        report.problems[early:] = [problem for problem in report.problems[early:] if problem.path not in settled]
        return settings

    def _defaults(self) -> dict[str, Any]:
        try:
            if parse_flag(self._environ.get(IN_CONTAINER) or "0"):
                return _CONTAINER_DEFAULTS
        except ValueError as error:
            self._report.refuse((), str(error), IN_CONTAINER)
        return {"state_dir": self._folder / f"{self._path.stem}.state"} if self._path else {}

    def _with_nodes(self, source: Any, index: int) -> Any:
        config = source.get("config") if isinstance(source, dict) else None
        if isinstance(config, dict) and self._without_nodes:
            return source | {"config": config | {"nodes": ()}}
        if not isinstance(config, dict) or config.get("nodes") is None:
            return source
        publish = source["publish"] if isinstance(source.get("publish"), dict) else {}
        nodes = read_nodes(
            config["nodes"],
            ("sources", index, "config", "nodes"),
            self._report,
            folder=self._folder,
            polled=_choice(config, "mode") == "poll",
            topic=str(publish.get("topic") or DEFAULT_TOPICS.get(_choice(publish, "format"), "")).strip(),
        )
        return source | {"config": config | {"nodes": nodes}}

    def _lines(self, findings: list[Finding]) -> list[str]:
        unplaced = [each.path for each in findings if not each.place and not self._variable(each.path)]
        lines: dict[KeyPath, int] = {}
        if self._path and unplaced:
            with suppress(TooManyProblems):
                lines = find_lines(self._text, unplaced)

        def place(finding: Finding) -> str | None:
            in_file = f"{self._path}:{lines[finding.path]}" if finding.path in lines else None
            return finding.place or self._variable(finding.path) or in_file or self._variable_to_set(finding.path)

        def line(finding: Finding) -> int:
            file, _, number = (place(finding) or "").rpartition(":")
            return int(number) if file == str(self._path) and number.isdigit() else 0

        ordered = sorted(findings, key=line)
        return list(dict.fromkeys(format_finding(finding, place(finding)) for finding in ordered))

    def _variable(self, path: KeyPath) -> str | None:
        return next(filter(None, (self._origins.get(path[:length]) for length in range(len(path), 0, -1))), None)

    def _variable_to_set(self, path: KeyPath) -> str | None:
        """With no file, a missing key is best named by its variable."""
        if self._path or not self._origins or not path:
            return None
        name = PREFIX + "__".join(step.upper() for step in path if isinstance(step, str))
        return name.replace("SOURCES__CONFIG", "SOURCE").replace("SOURCES__PUBLISH", "PUBLISH")


def _validate(data: dict[str, Any], context: Context) -> tuple[Settings | None, list[Finding]]:
    try:
        return Settings.model_validate(data, context=context), []
    except ValidationError as error:
        return None, list(islice(explain(error, data), MAX_LISTED + 1))


def _choice(block: dict[str, Any], key: str) -> str:
    return str(block.get(key)).strip().lower()


def _refuse_duplicate_ids(sources: list[Any], report: Report) -> None:
    first: dict[str, int] = {}
    for index, source in enumerate(sources):
        source_id = source.get("id") if isinstance(source, dict) else None
        if isinstance(source_id, str) and (other := first.setdefault(source_id.strip(), index)) != index:
            report.refuse(("sources", index, "id"), f"duplicate id: sources[{other}] has it too; rename one of them")


def _warn_of_short_queues(config: SourceConfig, path: KeyPath, report: Report) -> None:
    if config.mode == "poll":
        return
    block = config.subscribe
    pairs = dict.fromkeys((node.sampling_interval, node.queue_size) for node in config.nodes)
    for own_interval, own_size in pairs:
        interval = block.sampling_interval if own_interval is None else own_interval
        size = own_size or block.queue_size
        needed = math.ceil(round(block.publishing_interval / interval, 6)) if interval else 1
        if size < needed:
            report.warn(
                (*path, "subscribe", "queue_size") if own_interval is own_size is None else (*path, "nodes"),
                f"a queue_size of {size} loses changes when a node is sampled every {format_duration(interval)} and "
                f"published every {format_duration(block.publishing_interval)}; raise it to {needed} to keep them all",
            )
