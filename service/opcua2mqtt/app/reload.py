"""Taking up an edited configuration while running."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import structlog

from opcua2mqtt.app.brokers import Brokers
from opcua2mqtt.app.sources import Sources
from opcua2mqtt.config import Config, load_config
from opcua2mqtt.config.brokers import broker_key
from opcua2mqtt.errors import ConfigError
from opcua2mqtt.logs import configure_logs
from opcua2mqtt.pki import check_files
from opcua2mqtt.status import Status

log = structlog.get_logger()

_LOOK_EVERY = 1.0
_SETTLE = 0.3  # an editor or a spreadsheet may save in several steps
_EMPTIED = "has become empty, as if it were still being written; if that is meant, send SIGHUP"
_NEEDS_RESTART = ("state_dir", "buffer", "shutdown_grace", "http", "shard")


def _load(path: Path | None) -> Config:
    """The configuration, once its certificates and keys have passed too."""
    config = load_config(path, name_missing_files=True)
    errors, warnings = check_files(config)
    if errors:
        raise ConfigError(errors, config.files)
    return config.model_copy(update={"warnings": [*config.warnings, *warnings]})


def _take_up_logging(config: Config) -> None:
    configure_logs(config.log.level, config.log.format)
    for warning in config.warnings:
        log.warning("config.warning", message=warning)


class _Stamp(NamedTuple):
    """What changes when a file does."""

    inode: int
    size: int
    written_ns: int


def _stamp(file: Path) -> _Stamp | None:
    """Through symbolic links, so that a ConfigMap's swapped link counts. Unlike inotify, it works on every mount."""
    try:
        found = file.stat()
    except OSError:
        return None
    return _Stamp(found.st_ino, found.st_size, found.st_mtime_ns)


def _is_empty(file: Path) -> bool:
    return (stamp := _stamp(file)) is not None and not stamp.size


class Reloader:
    """Watches the configuration's files, and applies each edit that has no error."""

    def __init__(self, path: Path | None, status: Status) -> None:
        """Reads the configuration to start with. Raises ConfigError."""
        self._path = path
        self._status = status
        self._seen: dict[Path, _Stamp | None] = {}
        self._asked = asyncio.Event()
        began_ns = time.time_ns()
        self.started_with = _load(path)
        _take_up_logging(self.started_with)
        self._watch(self.started_with.files, began_ns)
        self._filled = [file for file in self._seen if not _is_empty(file)]

    def ask(self) -> None:
        self._asked.set()

    async def run(self, sources: Sources, brokers: Brokers | None = None) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_EVERY):
                    await self._asked.wait()
            asked = self._asked.is_set()
            stamps = self._stamps()
            if not asked:
                if stamps == self._seen:
                    continue
                await asyncio.sleep(_SETTLE)
                if self._stamps() != stamps:
                    continue
            self._asked.clear()
            self._seen = stamps
            await self._reload(sources, brokers, asked)

    async def _reload(self, sources: Sources, brokers: Brokers | None, asked: bool) -> None:
        status = self._status
        running = self.started_with
        began_ns = time.time_ns()
        # `fetch > secret` leaves the file empty for a while, and a login with that would end a working source.
        emptied = [] if asked else [file for file in self._filled if _is_empty(file)]
        try:
            config = await asyncio.to_thread(_load, self._path)
            if problems := [f"{file}: {_EMPTIED}" for file in emptied if file in config.files]:
                raise ConfigError(problems, config.files)
        except ConfigError as error:
            log.error("config.rejected", problems=error.problems, effect="the running configuration stays")
            status.config_error = str(error)
            self._watch([*self._seen, *error.files], began_ns)
            return
        self._watch(config.files, began_ns)
        self._filled = [file for file in self._seen if not _is_empty(file)]
        status.config_error = None
        _take_up_logging(config)
        status.needs_restart = []
        if brokers:
            brokers.add_new(config)
            edited = [name for name, broker in brokers.running.items() if config.all_brokers.get(name) != broker]
            status.needs_restart = list(map(broker_key, edited))
            if config.sparkplug != brokers.sparkplug:
                status.needs_restart.append("sparkplug")
        status.needs_restart += [key for key in _NEEDS_RESTART if getattr(config, key) != getattr(running, key)]
        if status.needs_restart:
            log.warning("config.needs_restart", keys=status.needs_restart, effect="their running values stay")
        own = [source for source in config.sources if running.shard.owner_of(source.id) == running.shard.index]
        sources.broker_topics.add(config)
        # An edit elsewhere must not try a refused password again. SIGHUP asks for just that.
        await sources.apply(own, retry_failed=asked)
        log.info("config.reloaded", sources=len(own))

    def _stamps(self) -> dict[Path, _Stamp | None]:
        return {file: _stamp(file) for file in self._seen}

    def _watch(self, files: Iterable[Path], began_ns: int) -> None:
        """An edit during the reading must not be missed, so what was seen before it stays."""

        def first_seen(file: Path) -> _Stamp | None:
            stamp = _stamp(file)
            return None if stamp and stamp.size and began_ns <= stamp.written_ns <= time.time_ns() else stamp

        self._seen = {file: self._seen[file] if file in self._seen else first_seen(file) for file in files}
