"""The outbox's contents, and their survival of a damaged file, a failing disk and a power cut.

- A commit's messages and records take effect together, or not at all.
- A message that has left counts as gone at once, but is deleted from the file only with a later commit. If the process
  is killed before that, it is merely sent again.
- A row from which messages have left is held in memory until the file agrees with it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import structlog

from opcua2mqtt.model import Gap, Stored
from opcua2mqtt.outbox.queue import OpenRow, Queue
from opcua2mqtt.outbox.rows import Entry, Row, as_stored, overhead_of, pack, repack, runs, sizes_of, unpack
from opcua2mqtt.outbox.schema import Corrupt, DiskError
from opcua2mqtt.outbox.store import Store, set_aside
from opcua2mqtt.outbox.witness import Witness
from opcua2mqtt.status import OutboxStatus

log = structlog.get_logger()

T = TypeVar("T")

CORRUPT = "the outbox was corrupt"


class Loss(NamedTuple):
    """Stored messages that will never be delivered."""

    queue: int | None  # None for all
    messages: int
    values: int
    gap: Gap | None  # None where the message that goes out names what it lacks
    message: Stored | None = None  # that message
    names: Sequence[str] = ()  # the tags that it lacks, if known


def _opened(row: Row, queue: Queue, remaining: dict[int, Stored]) -> OpenRow:
    first_id = next(iter(remaining))
    return OpenRow(row.id, first_id, queue, row.since_us, row.size, remaining, follows=first_id - 1)


class Ledger:
    """Keeps the count of each queue in step with the file, and is the only writer of that file."""

    def __init__(self, folder: Path, max_size: int, status: OutboxStatus) -> None:
        self.queues: dict[int, Queue] = {}
        self.records: dict[str, bytes] = {}
        self.messages = 0
        self.last_id = 0
        self.refusing = False  # whether the disk has refused a write, and nothing has changed since
        self.disk_refuses_messages = False  # from a commit that it refused until one that it takes
        self._lost_up_to: int | None = None  # the newest id when the file was last replaced
        self.on_loss: Callable[[Loss], None] = lambda _loss: None
        self._path = folder / "outbox.db"
        self._max_size = max_size
        self._status = status
        self._witness = Witness(folder / "outbox.witness")
        self._unsaved: set[str] = set()  # keys of records that go with the next commit
        self._changed: dict[int, OpenRow] = {}  # by id: rows from which messages have left
        self._changed_bytes = 0
        self.lent: dict[int, OpenRow] = {}  # by the id of each message that is on its way to a broker
        self._lent_rows: dict[int, tuple[OpenRow, int]] = {}  # by id, with the number of such messages
        self._disk_errors: dict[str, str] = {}  # by what failed: "write" or "sync"
        self._open()
        objection = self._witness.objection(self.last_id)
        self.interruption = objection if self._lost_up_to is None else CORRUPT

    def _open(self) -> None:
        opened = None
        try:
            opened = Store(self._path, self._max_size)
            self.store = opened
            opened.start()
            records, last_id = opened.records()
            totals = opened.totals()
        except Corrupt as error:
            self._replace(opened, error)
            return
        self.records = records
        self.last_id = last_id
        for number, broker, messages, size in totals:
            self.queues[number] = Queue(number, broker, newest_id=last_id)
            self._count(self.queues[number], messages, size)

    def begin(self) -> None:
        """Once the records answer for any interruption. They must be safe on disk before the witness forgets it."""
        if self.interruption:
            self.store.write([], [], self.records, self.last_id)
            self.store.sync()
        self._witness.start(self.last_id)

    def _replace(self, damaged: Store | None, error: Corrupt) -> None:
        aside = set_aside(self._path)
        if damaged is not None:
            damaged.close()
        log.error("outbox.corrupt", reason=str(error), kept_as=str(aside), effect="its messages are declared as a gap")
        self._status.last_error = f"the outbox was corrupt ({error}) and was set aside as {aside.name}"
        self._lost_up_to = self.last_id
        for queue in self.queues.values():
            self._count(queue, -queue.messages, -queue.size)
            queue.last_read = None
        self._changed.clear()
        self._changed_bytes = 0
        self.lent.clear()
        self._lent_rows.clear()
        self.store = Store(self._path, self._max_size)
        self.store.start()
        # Nobody knows how far back its messages went.
        self.on_loss(Loss(None, 0, 0, Gap.of_unknown_start(CORRUPT, stale=True)))
        self.store.write([], [], self.records, self.last_id)

    def using(self, work: Callable[[Store], T], otherwise: T) -> T:
        """A damaged file is replaced and a failing disk is reported. In both cases the result is `otherwise`."""
        try:
            return work(self.store)
        except Corrupt as error:
            self._replace(self.store, error)
        except DiskError as error:
            self.refusing = True
            self.note_disk("write", str(error))
        return otherwise

    def note_disk(self, action: str, error: str | None) -> None:
        if error is None:
            self._disk_errors.pop(action, None)
        else:
            if action not in self._disk_errors:
                effect = "the outbox counts as full" if action == "write" else "a power cut would cost the backlog"
                log.error("outbox.disk_error", reason=error, effect=effect)
            self._disk_errors[action] = error
            self._status.last_error = error
        self._status.disk_error = next(iter(self._disk_errors.values()), None)

    def _count(self, queue: Queue, messages: int, size: int) -> None:
        queue.add(messages, size)
        self.messages += messages
        self._status.messages = self.messages

    def rows(self, queue: Queue, after: int = 0) -> Iterator[OpenRow]:
        """Oldest first, from the one that may hold the message after this id."""
        while after < queue.newest_id:
            row = queue.last_read
            if row is None or not row.follows <= after < row.id:
                row = self._read(queue, Store.row_after, after)
            if row is None:
                return
            queue.last_read = row
            yield row
            after = row.id

    def rows_from_newest(self, queue: Queue) -> Iterator[OpenRow]:
        before = queue.newest_id + 1
        while row := self._read(queue, Store.row_before, before):
            yield row
            before = row.id

    def _read(self, queue: Queue, find: Callable[[Store, int, int], Row | None], near: int) -> OpenRow | None:
        row = self.using(lambda store: find(store, queue.number, near), None)
        if row is None:
            return None
        if row.id in self._lent_rows:
            return self._lent_rows[row.id][0]
        if row.id in self._changed:
            return self._changed[row.id]
        if queue.last_read and queue.last_read.id == row.id:
            return queue.last_read
        return _opened(row, queue, unpack(row))

    def is_lent(self, stored: Stored) -> bool:
        return stored.id in self.lent

    def lend(self, row: OpenRow, ids: Sequence[int]) -> None:
        """These are on their way to a broker, and are neither read again nor dropped until they are taken back."""
        if self._lost_up_to and row.id <= self._lost_up_to:  # the file was replaced since it was read
            return
        self.lent.update(dict.fromkeys(ids, row))
        _, count = self._lent_rows.get(row.id, (row, 0))
        self._lent_rows[row.id] = row, count + len(ids)

    def take_back(self, row: OpenRow, ids: Sequence[int]) -> None:
        """All of them must be lent."""
        for message_id in ids:
            del self.lent[message_id]
        _, count = self._lent_rows.pop(row.id)
        if count > len(ids):
            self._lent_rows[row.id] = row, count - len(ids)

    def remove(self, row: OpenRow, ids: Sequence[int]) -> int:
        """Returns about how many bytes that frees."""
        removed = list(map(row.remaining.pop, ids))
        size = sum(sizes_of(removed)) + (0 if row.remaining else overhead_of(removed[0]))
        self._count(row.queue, -len(removed), -size)
        if row.id not in self._changed:
            self._changed[row.id] = row
            self._changed_bytes += self._log_bytes(row)
        return size

    def _log_bytes(self, row: OpenRow) -> int:
        """About what deleting or shortening it adds to the log."""
        return min(row.size, self.store.row_bytes) + self.store.page // 4

    def flush_if_due(self) -> None:
        """Keeps the deletions of one transaction within their step of the log."""
        if self._changed_bytes >= self.store.step // 2:
            self.flush()

    def stage(self, key: str, value: bytes) -> None:
        """The record goes with the next commit."""
        self.records[key] = value
        self._unsaved.add(key)

    def flush(self) -> bool:
        """Brings the file up to date. Returns whether the disk took it."""
        return self._write([], {}, list(self._changed.values()), self.last_id)

    def has_space_to_free(self) -> bool:
        return bool(self._changed)

    def commit(self, entries: Sequence[Entry], records: Mapping[str, bytes]) -> bool:
        """No entry may be empty. Returns whether the disk took it. If not, nothing has changed."""
        rows = []
        last_id = self.last_id
        for entry in entries:
            for run in runs(entry.messages, self.store.row_bytes):
                ids = range(last_id + 1, last_id + 1 + len(run))
                last_id += len(run)
                rows.append(pack(self.queues[entry.queue].broker, entry, run, ids))
        # A row that is partly sent will soon be empty, so it is not written again here.
        emptied = [row for row in self._changed.values() if not row.remaining]
        if not self._write(rows, records, emptied, last_id):
            return False
        if not rows:
            return True
        size = 0
        for index, row in enumerate(rows):
            queue = self.queues[row.queue]
            if len(rows) == len(entries) and (queue.last_read is None or queue.last_read.id == queue.newest_id):
                # Its broker keeps up, and need not read it back from the file.
                queue.last_read = _opened(row, queue, as_stored(entries[index], row.id - row.messages + 1))
                queue.last_read.follows = queue.newest_id  # the ids in between are those of other queues
            self._count(queue, row.messages, row.size)
            queue.newest_id = row.id
            size += row.size
        self.last_id = last_id
        self._witness.note(last_id)
        if size > self.store.step // 2:
            self.using(Store.checkpoint, None)
        return True

    def _write(self, rows: list[Row], records: Mapping[str, bytes], changed: list[OpenRow], last_id: int) -> bool:
        if self._unsaved:
            records = {key: self.records[key] for key in self._unsaved} | dict(records)
        if not (rows or records or changed):
            return True
        deleted = []
        added = []
        for row in changed:
            deleted.append(row.id)
            if row.remaining:
                added.append(repack(row.id, row.queue.broker, row.since_us, list(row.remaining.values())))
        added += rows

        def write(store: Store) -> bool:
            try:
                store.write(added, deleted, records, last_id)
            except DiskError:
                store.measure()
                store.checkpoint()  # the log's space may be all that there is
                store.write(added, deleted, records, last_id)
            return True

        written = self.using(write, False)
        if rows:
            self.disk_refuses_messages = not written and self.refusing
        if not written:
            return False
        if self._disk_errors and not self.disk_refuses_messages:  # a small record may pass where messages do not
            self.note_disk("write", None)
        self.records.update(records)
        self._unsaved.clear()
        for row in changed:
            del self._changed[row.id]
            self._changed_bytes -= self._log_bytes(row)
        return True

    def renew_witness(self) -> None:
        self._witness.renew(self.last_id)

    def close(self) -> None:
        clean = self.flush()
        with suppress(Corrupt, DiskError):
            self.store.checkpoint()
        try:
            self.store.sync()
        except DiskError as error:
            self.note_disk("sync", str(error))
        self.store.close()
        self._witness.stop(self.last_id, clean=clean and "sync" not in self._disk_errors)
