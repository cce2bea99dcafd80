"""The outbox's contents, and their survival of a damaged file, a failing disk and a power cut."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import orjson
import structlog

from opcua2mqtt.model import Stored
from opcua2mqtt.outbox.cursor import Cursor
from opcua2mqtt.outbox.store import Corrupt, DiskError, Store, set_aside
from opcua2mqtt.outbox.witness import Witness
from opcua2mqtt.status import OutboxStatus

log = structlog.get_logger()

T = TypeVar("T")


class Ledger:
    def __init__(self, folder: Path, max_size: int, source_ids: Iterable[str], status: OutboxStatus) -> None:
        self._path, self._max_size, self._status = folder / "outbox.db", max_size, status
        self._witness = Witness(folder / "outbox.witness")
        self.cursors = {source: Cursor() for source in source_ids}
        self.unsaved: set[str] = set()  # cursors that go with the next commit
        self.deleted: set[int] = set()  # so do these messages, which already count as gone
        self.lent: set[int] = set()  # messages on their way to the broker
        self.last_id = 0
        self._deleted_bytes = 0
        self.failing = False  # whether the disk has refused us since the last message was stored
        self._open()

    def __len__(self) -> int:
        return self._status.messages

    def cursor(self, source: str) -> Cursor:
        """Each commit replaces it, so it is not to be kept."""
        return self.cursors.get(source) or self.cursors.setdefault(source, Cursor())

    def edit_cursor(self, source: str) -> Cursor:
        """The changes are saved with the next commit."""
        self.unsaved.add(source)
        return self.cursor(source)

    def _open(self) -> None:
        opened = None
        try:
            self.store = opened = Store(self._path, self._max_size)
            opened.start()
            self.cursors |= {source: Cursor(**orjson.loads(state)) for source, state in opened.cursors().items()}
            self._status.messages = opened.count()
        except Corrupt as error:
            self._replace(opened, error)
        self.last_id = max((cursor.last_id for cursor in self.cursors.values()), default=0)
        if self._witness.commits_lost(self.last_id):
            log.warning("outbox.unclean", effect="the last messages may be lost; new streams start with a gap")
            for cursor in self.cursors.values():
                cursor.start_anew()
            # This must be safe on disk before the witness forgets it.
            self.store.write([], [], {source: orjson.dumps(cursor) for source, cursor in self.cursors.items()})
            self.store.sync()
        self._witness.start(self.last_id)

    def _replace(self, damaged: Store | None, error: Corrupt) -> None:
        aside = set_aside(self._path)
        if damaged is not None:
            damaged.close()
        log.error("outbox.corrupt", reason=str(error), kept_as=str(aside), effect="its messages are declared as a gap")
        self._status.last_error = f"the outbox was corrupt ({error}) and was set aside as {aside.name}"
        self._status.messages = self._deleted_bytes = 0
        self.deleted.clear()
        self.lent.clear()
        self.store = Store(self._path, self._max_size)
        self.store.start()
        for cursor in self.cursors.values():
            cursor.declare(0, stale=True)  # nobody knows how far back its messages went
        self.store.write([], [], {source: orjson.dumps(cursor) for source, cursor in self.cursors.items()})

    def using(self, work: Callable[[Store], T], otherwise: T) -> T:
        """A damaged file is replaced and a failing disk is reported. In both cases the result is `otherwise`."""
        try:
            return work(self.store)
        except Corrupt as error:
            self._replace(self.store, error)
        except DiskError as error:
            if not self.failing:
                log.error("outbox.disk_error", reason=str(error), effect="the outbox counts as full")
            self.failing, self._status.last_error = True, str(error)
        return otherwise

    def delete(self, message: Stored) -> None:
        """Waits for the next commit. If the process is killed first, the message is merely sent again."""
        self.deleted.add(message.id)
        self._status.messages -= 1
        self._deleted_bytes += min(len(message.payload) + len(message.attributes), self.store.page)
        if self._deleted_bytes >= self.store.step // 2:
            self.commit()

    def commit(self, messages: Sequence[Stored] = (), advanced: tuple[str, Cursor] | None = None) -> bool:
        """The messages and their source's advanced cursor take effect together, or not at all."""
        cursors = {source: self.cursors[source] for source in self.unsaved} | dict([advanced] if advanced else [])
        if not (cursors or self.deleted):
            return True
        states = {source: orjson.dumps(cursor) for source, cursor in cursors.items()}

        def write(store: Store) -> bool:
            try:
                store.write(messages, self.deleted, states)
            except DiskError:
                store.measure()
                store.checkpoint()  # the log's space may be all that there is
                store.write(messages, self.deleted, states)
            return True

        if not self.using(write, False):
            return False
        self.cursors.update(cursors)
        self.unsaved.clear()
        self.deleted.clear()
        self._deleted_bytes = 0
        if messages:
            self.failing = False
            self._status.messages += len(messages)
            self.last_id = messages[-1].id
            self._witness.note(self.last_id)
        return True

    def close(self) -> None:
        clean = self.commit()
        with suppress(Corrupt, DiskError):
            self.store.checkpoint()
        self.store.sync()
        self.store.close()
        self._witness.stop(self.last_id, clean=clean)
