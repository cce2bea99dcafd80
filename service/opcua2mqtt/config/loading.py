"""From a file and the environment to a Config, or to a list of all that is wrong."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from opcua2mqtt.config.broker_topics import BrokerTopics
from opcua2mqtt.config.brokers import check_brokers, join_edge_node, require_urls
from opcua2mqtt.config.document import Document
from opcua2mqtt.config.environment import CONFIG, IN_CONTAINER, PREFIX, apply_environment
from opcua2mqtt.config.fields import Context
from opcua2mqtt.config.files import read_text
from opcua2mqtt.config.keys import explain
from opcua2mqtt.config.layers import mapping_at, overlay, without_anchor_keys
from opcua2mqtt.config.places import Places
from opcua2mqtt.config.problems import MAX_LISTED, Report, TooManyProblems, printable
from opcua2mqtt.config.references import Expander
from opcua2mqtt.config.service import Config, Settings
from opcua2mqtt.config.sources import SourcesReader
from opcua2mqtt.config.values import parse_flag
from opcua2mqtt.config.yaml_reader import read_yaml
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
    `without_nodes` leaves each group's `nodes` unread and empty, for `browse`, whose job is to find them.
    """
    if path is None and environ.get(CONFIG):
        path = Path(environ[CONFIG])
    folder = path.absolute().parent if path else Path.cwd()
    return _Loader(path, environ, folder, name_missing_files, without_nodes).load(None)


def config_from_data(data: dict[str, Any], folder: Path, environ: Mapping[str, str]) -> Config:
    """The same for a configuration that was built in memory, with paths that start at `folder`."""
    return _Loader(None, environ, folder.absolute(), name_missing_files=False).load(data)


class _Loader:
    """One reading of a configuration: the file, then the variables over it, then the references, then the rules."""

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
        self._places = Places(path)

    def load(self, data: Any) -> Config:
        try:
            return self._load(data)
        except ConfigError as error:
            # With the files, so that a reload can wait for the user to mend one that only this edit names.
            raise ConfigError(error.problems, files=list(dict.fromkeys(self._report.files))) from None

    def _load(self, data: Any) -> Config:
        report = self._report
        describe = self._places.describe
        try:
            config = self._config(self._read(self._path) if self._path else data)
        except TooManyProblems:
            raise ConfigError([*describe(report.problems), f"stopped after {MAX_LISTED} problems"]) from None
        if config is None or report.problems:
            raise ConfigError(describe(report.problems))
        config.files.extend(dict.fromkeys(report.files))
        config.warnings.extend(describe(report.warnings))
        return config

    def _read(self, path: Path) -> dict[str, Any]:
        self._report.files.append(path.absolute())
        try:
            file = read_text(path)
        except ValueError as error:
            raise ConfigError(printable(f"{path}: {error}")) from None
        if file.code_page:
            self._report.warn((), file.guess_warning, str(path))
        self._places.text = file.text
        data = read_yaml(file.text, str(path), self._report)
        if not isinstance(data, dict | None):
            raise ConfigError(printable(f"{path}:1: must be a YAML mapping, with keys such as mqtt and sources"))
        return data or {}

    def _config(self, given: dict[str, Any] | None) -> Config | None:
        report = self._report
        data = without_anchor_keys(overlay(self._defaults(), given))
        data, self._places.variables = apply_environment(data, self._environ, report)
        if given is None and "sources" not in data:
            report.refuse((), _NO_SOURCES)
            return None
        early = len(report.problems)
        data = Expander(self._environ, self._folder, report).expand(data)
        # A value that could not be had is not also called wrong or missing.
        settled = {problem.path for problem in report.problems[early:]}
        settled |= {problem.path for problem in report.problems if (problem.place or "").startswith(PREFIX)}
        early = len(report.problems)

        brokers = tuple(mapping_at(data, ("brokers",)))
        context = Context(self._folder, brokers=brokers, has_edge_node=data.get("sparkplug") is not None)
        config = self._validate(data, context, without_nodes=self._without_nodes)
        if self._name_missing_files and report.problems:
            self._validate(data, context._replace(need_files=True), without_nodes=True)
        report.problems[early:] = [problem for problem in report.problems[early:] if problem.path not in settled]
        return config

    def _validate(self, data: dict[str, Any], context: Context, *, without_nodes: bool) -> Config | None:
        report = self._report
        document = None
        try:
            document = Document.model_validate(data, context=context)
        except ValidationError as error:
            for finding in explain(error, data):
                report.refuse(*finding)
        require_urls(data, report)
        reader = SourcesReader(data, context, report, without_nodes=without_nodes)
        sources = reader.read()
        if document is None:
            reader.check_retained(BrokerTopics())
            return None
        settings = {key: getattr(document, key) for key in Settings.model_fields}
        config = Config.model_construct(document.model_fields_set - {"defaults"}, **settings, sources=sources)
        reader.check_retained(BrokerTopics(config))
        check_brokers(config, report)
        if config.sparkplug:
            join_edge_node(config, report)
        return config

    def _defaults(self) -> dict[str, Any]:
        try:
            if parse_flag(self._environ.get(IN_CONTAINER) or "0"):
                return _CONTAINER_DEFAULTS
        except ValueError as error:
            self._report.refuse((), str(error), IN_CONTAINER)
        return {"state_dir": self._folder / f"{self._path.stem}.state"} if self._path else {}
