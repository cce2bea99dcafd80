"""The SQLite file: its transactions, and its size on disk."""

import math
import os
import shutil
import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from opcua2mqtt.outbox import format1, schema
from opcua2mqtt.outbox.rows import Row
from opcua2mqtt.outbox.schema import Corrupt, TranslatedErrors, log_path

_MAX_LOG_RESERVE = 16 * 1024 * 1024
_MIN_SIZE = 64 * 1024
_MAX_ROW_BYTES = 64 * 1024


class Totals(NamedTuple):
    """What the file holds for one queue."""

    queue: int
    broker: str
    messages: int
    size: int


def _step(size: int) -> int:
    return min(size // 4, _MAX_LOG_RESERVE) // 4


def _size_of(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0


def set_aside(path: Path) -> Path:
    moment = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    aside = path.with_name(f"{path.name}.corrupt-{moment}-{os.urandom(2).hex()}")
    for old, new in ((path, aside), (log_path(path), log_path(aside))):
        with suppress(FileNotFoundError):
            old.replace(new)
    return aside


class Store:
    """The open file. With its write-ahead log it stays within `max_size`. Methods raise Corrupt or DiskError.

    A quarter of the size, up to 16 MiB, is reserved for the log, in four steps: one for what the log holds before a
    checkpoint, one for a transaction's new rows, one for its deletions and one for SQLite's own pages. A larger
    transaction needs its size free twice over.
    """

    def __init__(self, path: Path, max_size: int) -> None:
        self._path = path
        self._max_size = max_size
        self.size = 0  # max_size, or less on a disk that has less
        self.step = 0
        self.page = 0
        self.largest = (max_size - 3 * _step(max_size)) // 2  # no message that costs more can ever fit
        self.row_bytes = min(_MAX_ROW_BYTES, _step(max_size) // 4)
        self._least_room = 0
        with TranslatedErrors():
            if not path.exists():
                schema.create(path, max_size)
            schema.check_format(path)
            self._db = sqlite3.connect(path, isolation_level=None)

    def start(self) -> None:
        with TranslatedErrors():
            # NORMAL survives a killed process. For a power cut, see `sync` and witness.py.
            self._db.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY;"
            )
            self.page = self._number("PRAGMA page_size")
            if format1.is_unfinished(self._db):
                step = _step(self._max_size)
                self._db.executescript(f"PRAGMA wal_autocheckpoint = {max(step // self.page, 1)}")
                format1.migrate(self._db, step // 2, self.row_bytes)
                self.checkpoint()
            schema.check_tables(self._db)
        self.measure()

    @property
    def usable(self) -> int:
        """The bytes that the file may have, beside the log's reserve."""
        return self.size - 4 * self.step

    def _number(self, query: str) -> int:
        row = self._db.execute(query).fetchone()
        return int(row[0] or 0) if row else 0

    def write(self, rows: Sequence[Row], deleted: Iterable[int], records: Mapping[str, bytes], last_id: int) -> None:
        """One transaction. A row is replaced by deleting and adding it."""
        # Far more than the file can grow by, so that an outbox near its limit is always measured.
        self._least_room -= 16 * self.page
        db = self._db
        with TranslatedErrors(), schema.transaction(db):
            for row_id in deleted:
                db.execute("DELETE FROM rows WHERE id = ?", (row_id,))
            for row in rows:
                self._least_room -= 2 * (len(row.head) + len(row.body)) + self.page
                db.execute(schema.INSERT_ROW, (*row, schema.row_checksum(row)))
            for key, value in records.items():
                self._least_room -= 4 * len(value)
                db.execute(schema.REPLACE_RECORD, (key, last_id, value, schema.record_checksum(key, last_id, value)))
            db.execute("COMMIT")  # the context would compile it anew each time

    def row_after(self, queue: int, message_id: int) -> Row | None:
        """The queue's first row that may hold a later message."""
        return self._row("SELECT * FROM rows WHERE queue = ? AND id > ? ORDER BY id LIMIT 1", queue, message_id)

    def row_before(self, queue: int, row_id: int) -> Row | None:
        return self._row("SELECT * FROM rows WHERE queue = ? AND id < ? ORDER BY id DESC LIMIT 1", queue, row_id)

    def _row(self, query: str, *parameters: int) -> Row | None:
        with TranslatedErrors():
            found = self._db.execute(query, parameters).fetchall()
        if not found:
            return None
        *fields, checksum = found[0]
        row = Row._make(fields)
        schema.verify(checksum, schema.row_checksum, row)
        return row

    def records(self) -> tuple[dict[str, bytes], int]:
        """By key, and the id of the newest message that was ever stored."""
        with TranslatedErrors():
            found = self._db.execute("SELECT * FROM records").fetchall()
        for *fields, checksum in found:
            schema.verify(checksum, schema.record_checksum, *fields)
        return {key: value for key, _, value, _ in found}, max((last_id for _, last_id, _, _ in found), default=0)

    def totals(self) -> list[Totals]:
        """Also makes sure that the index leads to every row, since one that it hid would never be sent."""
        totals: dict[int, Totals] = {}
        id_sums: dict[int, int] = {}
        with TranslatedErrors():
            query = "SELECT id, queue, broker, messages, size FROM rows NOT INDEXED"
            for row_id, queue, broker, messages, size in self._db.execute(query):
                before = totals.get(queue) or Totals(queue, broker, 0, 0)
                if before.broker != broker or not all(type(each) is int for each in (queue, messages, size)):
                    raise Corrupt("a row is damaged")
                totals[queue] = Totals(queue, broker, before.messages + messages, before.size + size)
                id_sums[queue] = id_sums.get(queue, 0) + row_id
            query = "SELECT queue, sum(id) FROM rows INDEXED BY rows_by_queue GROUP BY queue"
            if sorted(id_sums.items()) != self._db.execute(query).fetchall():
                raise Corrupt("its index does not match its rows")
        for queue in totals:
            self.row_after(queue, 0)  # its checksum vouches for the broker's name
        return list(totals.values())

    def oldest_us(self) -> int | None:
        with TranslatedErrors():
            return self._number("SELECT CAST(received_us AS INT) FROM rows ORDER BY id LIMIT 1") or None

    def measure(self) -> int:
        """Returns the bytes on disk, and takes a disk with less than max_size left for a smaller outbox."""
        with TranslatedErrors():
            on_disk = _size_of(self._path) + _size_of(log_path(self._path))
            size = min(self._max_size, max(on_disk + shutil.disk_usage(self._path.parent).free, _MIN_SIZE))
            if size != self.size:
                self.size = size
                self.step = _step(size)
                self._least_room = 0
                self._db.executescript(
                    f"PRAGMA max_page_count = {min(self.usable // self.page, 0xFFFF_FFFE)};"
                    f"PRAGMA wal_autocheckpoint = {max(self.step // self.page, 1)};"
                    f"PRAGMA journal_size_limit = {2 * self.step};"
                )
        return on_disk

    def _file_and_used(self) -> tuple[int, int]:
        with TranslatedErrors():
            pages = self._number("PRAGMA page_count")
            return pages * self.page, (pages - self._number("PRAGMA freelist_count")) * self.page

    def used(self) -> int:
        return self._file_and_used()[1]

    def room(self, enough: float = math.inf) -> int:
        """The bytes of new rows that one transaction may hold, or any lower bound that is `enough`."""
        if self._least_room >= enough:
            return self._least_room
        file, used = self._file_and_used()
        beside_log = self.size - 3 * self.step
        large = min((beside_log - used) // 2, beside_log - file)
        # The slack lets a record grow, and a deletion split a page, in a full file.
        self._least_room = min(self.usable - used - 4 * self.page, max(self.step, large))
        return self._least_room

    def shrink(self, *, eager: bool = False) -> bool:
        """Gives one step of space back, once most of the file is unused. Returns whether it did."""
        file, used = self._file_and_used()
        if file == used or not (eager or file - used > max(used, min(self.step, 1 << 20))):
            return False
        with TranslatedErrors():
            self._db.executescript(f"PRAGMA incremental_vacuum({max(self.step // self.page // 2, 1)})")
        return True

    def checkpoint(self) -> None:
        """Moves the log into the file, and gives the log's space back."""
        with TranslatedErrors():
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def sync(self) -> None:
        """Puts what was committed beyond the reach of a power cut. May run in another thread."""
        with TranslatedErrors(), suppress(FileNotFoundError), log_path(self._path).open("rb") as log:
            os.fsync(log.fileno())

    def close(self) -> None:
        self._db.close()
