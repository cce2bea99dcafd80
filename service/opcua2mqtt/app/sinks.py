"""Where a source's batches go: into the outbox, or to stdout."""

import asyncio
import sys
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
import structlog

from opcua2mqtt.app.state import write_private
from opcua2mqtt.config import Source
from opcua2mqtt.formats.formats import to_messages
from opcua2mqtt.model import NOT_GOOD, Batch, Kind, Message
from opcua2mqtt.outbox import Cursor, Offer, Outbox
from opcua2mqtt.status import SourceStatus
from opcua2mqtt.tags import TagTable

log = structlog.get_logger()

_LOG_GAP_AGAIN = 60.0


class SourceSink(ABC):
    """An opcua.sink.Sink."""

    durable = False

    def __init__(self, source: Source, status: SourceStatus) -> None:
        self.source = source  # a reload may replace it
        self._status = status
        self._gap_reason, self._gap_logged_at = "", 0.0

    @abstractmethod
    def _cursor(self, *, edit: bool = False) -> Cursor: ...

    @abstractmethod
    async def put(
        self, messages: list[Message], kind: Kind, since_us: int, received_us: int, marks: dict[str, Any]
    ) -> None: ...

    @property
    def marks(self) -> dict[str, Any]:
        return self._cursor().marks

    @property
    def stream(self) -> str:
        return self._cursor().stream

    @property
    def wants_keyframe(self) -> bool:
        return self._cursor().stale

    def messages(self, batch: Batch, tags: TagTable) -> list[Message]:
        if not batch.keyframe:
            tags.remember(batch)
            self._status.values += len(batch)
            self._status.bad_values += sum(1 for status in batch.statuses.values() if status & NOT_GOOD)
        return to_messages(self.source, batch, tags)

    def mark(self, marks: dict[str, Any]) -> bool:
        self._cursor(edit=True).marks.update(marks)
        return True

    def gap(self, from_us: int, reason: str, *, stale: bool = False) -> None:
        cursor = self._cursor(edit=True)
        if cursor.gap_from_us is None:
            self._status.gaps += 1
            # A cause that lasts declares a gap with every message.
            if reason != self._gap_reason or time.monotonic() - self._gap_logged_at >= _LOG_GAP_AGAIN:
                self._gap_reason, self._gap_logged_at = reason, time.monotonic()
                log.warning("source.gap", source=self.source.id, from_us=from_us, reason=reason)
        cursor.declare(from_us, stale=stale)

    def load_session(self) -> bytes | None:
        return None

    async def save_session(self, record: bytes | None) -> None:
        return None


class OutboxSink(SourceSink):
    durable = True

    def __init__(self, source: Source, status: SourceStatus, outbox: Outbox, session_path: Path) -> None:
        super().__init__(source, status)
        self._outbox, self._session_path = outbox, session_path
        self._saving: asyncio.Future[None] | None = None

    def _cursor(self, *, edit: bool = False) -> Cursor:
        return (self._outbox.edit_cursor if edit else self._outbox.cursor)(self.source.id)

    @property
    def wants_keyframe(self) -> bool:
        return super().wants_keyframe and self._outbox.takes_keyframe(self.source.id)

    async def put(
        self, messages: list[Message], kind: Kind, since_us: int, received_us: int, marks: dict[str, Any]
    ) -> None:
        publish = self.source.publish
        terms = publish.qos, publish.retain, publish.attributes == "payload"
        await self._outbox.offer(messages, Offer(self.source.id, kind, *terms, since_us, received_us, marks))

    def mark(self, marks: dict[str, Any]) -> bool:
        super().mark(marks)
        return self._outbox.commit()

    def load_session(self) -> bytes | None:
        with suppress(OSError):
            return self._session_path.read_bytes()
        return None

    async def save_session(self, record: bytes | None) -> None:
        # A write goes on when its caller is cancelled, and must not land after a newer one.
        if self._saving is not None:
            await asyncio.shield(self._saving)
        self._saving = asyncio.get_running_loop().run_in_executor(None, self._write_session, record)
        await asyncio.shield(self._saving)

    def _write_session(self, record: bytes | None) -> None:
        try:
            if record is not None:
                return write_private(self._session_path, record)
        except OSError as error:
            log.warning("session.not_saved", source=self.source.id, reason=error.strerror, effect="a restart has a gap")
        with suppress(OSError):
            self._session_path.unlink()
        return None


class PrintSink(SourceSink):
    def __init__(self, source: Source, status: SourceStatus) -> None:
        super().__init__(source, status)
        self._own_cursor = Cursor()

    def _cursor(self, *, edit: bool = False) -> Cursor:
        return self._own_cursor

    async def put(
        self, messages: list[Message], kind: Kind, since_us: int, received_us: int, marks: dict[str, Any]
    ) -> None:
        cursor = self._own_cursor
        for message in messages:
            attributes = message.attributes | cursor.next_attributes(received_us)
            line = {"topic": message.topic, "payload": orjson.Fragment(message.payload), "attributes": attributes}
            sys.stdout.buffer.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))
        sys.stdout.buffer.flush()
        cursor.marks.update(marks)
        cursor.stale &= kind == "changes"
        self._status.messages += len(messages)
