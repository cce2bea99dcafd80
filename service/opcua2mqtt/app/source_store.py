"""Where a source keeps what a later process needs of its connections."""

import asyncio
from contextlib import suppress
from pathlib import Path

import structlog

from opcua2mqtt.app.state import session_path, write_private
from opcua2mqtt.stream import Destination

log = structlog.get_logger()


class SourceFiles:
    """An opcua.sink.SourceStore: attempts go among the outbox's records, and the session, a secret, in its own file."""

    def __init__(self, source_id: str, destination: Destination, state_dir: Path | None) -> None:
        """Without a `state_dir` no session is kept."""
        self.durable = state_dir is not None
        self._source_id = source_id
        self._destination = destination
        self._key = f"source/{source_id}"
        self._path = state_dir and session_path(state_dir, source_id)
        self._saving: asyncio.Future[None] | None = None

    def load_attempts(self) -> bytes | None:
        return self._destination.records.get(self._key)

    def save_attempts(self, record: bytes) -> None:
        self._destination.stage(self._key, record)
        self._destination.commit([], {})

    def load_session(self) -> bytes | None:
        with suppress(OSError):
            return self._path.read_bytes() if self._path else None
        return None

    async def save_session(self, record: bytes | None) -> None:
        """Writes land in the order of the calls, also where a caller is cancelled."""
        if self._path:
            self._saving = asyncio.ensure_future(self._write_after(self._saving, self._path, record))
            await asyncio.shield(self._saving)

    async def _write_after(self, earlier: "asyncio.Future[None] | None", path: Path, record: bytes | None) -> None:
        if earlier is not None:
            await earlier
        await asyncio.to_thread(self._write, path, record)

    def _write(self, path: Path, record: bytes | None) -> None:
        try:
            if record is not None:
                return write_private(path, record)
        except OSError as error:
            log.warning(
                "session.not_saved", source=self._source_id, reason=error.strerror, effect="a restart has a gap"
            )
        with suppress(OSError):
            path.unlink()
        return None
