"""Taking up an edited configuration while running."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import structlog

from opcua2mqtt.app.sources import Sources
from opcua2mqtt.config import Config, load_config
from opcua2mqtt.errors import ConfigError
from opcua2mqtt.logs import configure_logs
from opcua2mqtt.pki import check_files
from opcua2mqtt.status import Status

log = structlog.get_logger()

_LOOK_EVERY = 1.0
_SETTLE = 0.3  # an editor or a spreadsheet may save in several steps
_NEEDS_RESTART = ("mqtt", "state_dir", "buffer", "shutdown_grace", "http", "shard")


def load_checked(path: Path | None) -> Config:
    """The configuration, once its certificates and keys have passed too."""
    config = load_config(path, name_missing_files=True)
    errors, warnings = check_files(config)
    if errors:
        raise ConfigError(errors, config.files)
    configure_logs(config.log.level, config.log.format)
    for warning in (*config.warnings, *warnings):
        log.warning("config.warning", message=warning)
    return config


def _stamps(files: Iterable[Path]) -> list[tuple[int, ...]]:
    """Through symbolic links, so that a ConfigMap's swapped link counts. Unlike inotify, it works on every mount."""
    stamps: list[tuple[int, ...]] = []
    for file in files:
        try:
            found = file.stat()
            stamps.append((found.st_ino, found.st_size, found.st_mtime_ns))
        except OSError:
            stamps.append(())
    return stamps


class Reloader:
    def __init__(self, path: Path | None, config: Config, status: Status) -> None:
        self._path, self._started_with, self._status = path, config, status
        self._files = list(config.files)
        self._seen = _stamps(self._files)
        self._asked = asyncio.Event()

    def ask(self) -> None:
        self._asked.set()

    async def run(self, sources: Sources) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_EVERY):
                    await self._asked.wait()
            asked, stamps = self._asked.is_set(), _stamps(self._files)
            if not asked:
                if stamps == self._seen:
                    continue
                await asyncio.sleep(_SETTLE)
                if _stamps(self._files) != stamps:
                    continue
            self._asked.clear()
            self._seen = stamps
            await self._reload(sources, asked)

    async def _reload(self, sources: Sources, asked: bool) -> None:
        status, running = self._status, self._started_with
        try:
            config = await asyncio.to_thread(load_checked, self._path)
        except ConfigError as error:
            log.error("config.rejected", problems=error.problems, effect="the running configuration stays")
            status.config_error = str(error)
            self._watch([*self._files, *error.files])
            return
        self._watch(config.files)
        status.config_error = None
        status.needs_restart = [key for key in _NEEDS_RESTART if getattr(config, key) != getattr(running, key)]
        if status.needs_restart:
            log.warning("config.needs_restart", keys=status.needs_restart, effect="their running values stay")
        own = [source for source in config.sources if running.shard.owner_of(source.id) == running.shard.index]
        # An edit elsewhere must not try a refused password again. SIGHUP is someone's wish to.
        await sources.apply(own, retry_failed=asked)
        log.info("config.reloaded", sources=len(own))

    def _watch(self, files: Iterable[Path]) -> None:
        """What was seen before the files were read stays, so that an edit during the reading is not missed."""
        seen = dict(zip(self._files, self._seen, strict=True))
        self._files = list(dict.fromkeys(files))
        self._seen = [seen.get(file, stamp) for file, stamp in zip(self._files, _stamps(self._files), strict=True)]
