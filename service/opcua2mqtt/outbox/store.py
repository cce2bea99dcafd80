"""The SQLite file: its format, its transactions and its size on disk."""

import math
import os
import shutil
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from opcua2mqtt.errors import BridgeError
from opcua2mqtt.model import Stored

FORMAT = 1  # SQLite's user_version

_SCHEMA = """
CREATE TABLE messages (
    id INTEGER PRIMARY KEY, source TEXT, qos INT, retain INT, embed INT, droppable INT, value_count INT,
    since_us INT, received_us INT, record_name TEXT, topic TEXT, attributes BLOB, payload BLOB, checksum INT
);
CREATE TABLE cursors (source TEXT PRIMARY KEY, state BLOB, checksum INT) WITHOUT ROWID;
"""
_TERMS = "%d %s %d %d %d %d %d %d %d %s %s"  # a message's fields before its attributes and payload
_MAX_LOG_RESERVE = 16 * 1024 * 1024
_MIN_SIZE = 64 * 1024
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)


class Corrupt(Exception):
    """The file no longer holds what was written to it."""


class DiskError(BridgeError):
    """The disk is full, or fails."""


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except sqlite3.ProgrammingError:
        raise
    except sqlite3.DatabaseError as error:
        # There is no code where Python itself found the fault, such as text that is not UTF-8.
        if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE:
            raise Corrupt(str(error)[:100]) from None
        raise DiskError(f"the outbox cannot be written: {error}") from None
    except UnicodeDecodeError:  # SQLite's complaint quotes the damaged bytes
        raise Corrupt("its schema is damaged") from None
    except OSError as error:
        raise DiskError(f"the outbox cannot be written: {error}") from None


def _message_checksum(message: Stored) -> int:
    """SQLite notices damage to its own structure, but not to a value."""
    terms = _TERMS % message[:-2]
    return zlib.crc32(message.payload, zlib.crc32(message.attributes, zlib.crc32(terms.encode())))


def _cursor_checksum(source: str, state: bytes) -> int:
    return zlib.crc32(state, zlib.crc32(str.encode(source)))


def _verify(stored: int, checksum: Callable[..., int], *fields: Any) -> None:
    with suppress(TypeError, ValueError, OverflowError):  # damage can change a field's type
        if checksum(*fields) == stored:
            return
    raise Corrupt("a record fails its checksum")


def _step(size: int) -> int:
    return min(size // 4, _MAX_LOG_RESERVE) // 4


def log_path(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def _size_of(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0


def _create(path: Path, max_size: int) -> None:
    """Under another name first, so that a file without our format can only be a damaged one."""
    draft = path.with_name(f"{path.name}.new")
    for leftover in (draft, log_path(path)):
        leftover.unlink(missing_ok=True)
    draft.touch(0o600)
    db = sqlite3.connect(draft, isolation_level=None)
    try:
        db.executescript(
            f"PRAGMA page_size = {4096 if max_size >= 1 << 20 else 1024}; PRAGMA auto_vacuum = INCREMENTAL;"
            f"PRAGMA journal_mode = OFF; BEGIN; {_SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT;"
        )
    finally:
        db.close()
    draft.replace(path)


def _check_format(path: Path) -> None:
    """From the file's header, because SQLite would write to a file in order to open it."""
    with path.open("rb") as file:
        header = file.read(64)
    version = int.from_bytes(header[60:64])
    if not header.startswith(b"SQLite format 3\0") or version == 0:
        raise Corrupt("it is not an outbox")
    if version > FORMAT:
        raise BridgeError(
            f"{path} has format {version}, and this version of opcua2mqtt knows only up to {FORMAT}. "
            "It was left untouched. Run the newer version, or choose another state_dir"
        )


def set_aside(path: Path) -> Path:
    aside = path.with_name(
        f"{path.name}.corrupt-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.urandom(2).hex()}"
    )
    for old, new in ((path, aside), (log_path(path), log_path(aside))):
        with suppress(FileNotFoundError):
            old.replace(new)
    return aside


class Store:
    """A quarter of the size, up to 16 MiB, is reserved for the write-ahead log.

    Of that reserve, one step is for what the log holds before a checkpoint, one for a transaction's new messages, one
    for its deletions and one for SQLite's own pages. A larger transaction needs its size free twice over.
    """

    def __init__(self, path: Path, max_size: int) -> None:
        self._path, self._max_size = path, max_size
        self.size = self.step = self.page = self._least_room = 0
        self.largest = (max_size - 3 * _step(max_size)) // 2  # no message that costs more can ever fit
        with _translated():
            if not path.exists():
                _create(path, max_size)
            _check_format(path)
            self._db = sqlite3.connect(path, isolation_level=None)

    def start(self) -> None:
        with _translated():
            # NORMAL survives a killed process. For a power cut, see `sync` and witness.py.
            self._db.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY;"
            )
            self.page = self._number("PRAGMA page_size")
            schema = self._db.execute("SELECT group_concat(sql, ';\n') FROM sqlite_master").fetchone()[0]
        if f"\n{schema};\n" != _SCHEMA:
            raise Corrupt("its tables are not an outbox's")
        self.measure()

    def _number(self, query: str) -> int:
        row = self._db.execute(query).fetchone()
        return int(row[0] or 0) if row else 0

    def measure(self) -> int:
        """Returns the bytes on disk, and takes a disk with less than max_size left for a smaller outbox."""
        with _translated():
            on_disk = _size_of(self._path) + _size_of(log_path(self._path))
            size = min(self._max_size, max(on_disk + shutil.disk_usage(self._path.parent).free, _MIN_SIZE))
            if size != self.size:
                self.size, self.step, self._least_room = size, _step(size), 0
                self._db.executescript(
                    f"PRAGMA max_page_count = {min((size - 4 * self.step) // self.page, 0xFFFF_FFFE)};"
                    f"PRAGMA wal_autocheckpoint = {max(self.step // self.page, 1)};"
                    f"PRAGMA journal_size_limit = {2 * self.step};"
                )
        return on_disk

    def _file_and_used(self) -> tuple[int, int]:
        with _translated():
            pages = self._number("PRAGMA page_count")
            return pages * self.page, (pages - self._number("PRAGMA freelist_count")) * self.page

    def free(self) -> int:
        return self.size - 4 * self.step - self._file_and_used()[1]

    def room(self, enough: float = math.inf) -> int:
        """The bytes of new messages that one transaction may hold, or any lower bound that is `enough`."""
        if self._least_room >= enough:
            return self._least_room
        file, used = self._file_and_used()
        beside_log = self.size - 3 * self.step
        large = min((beside_log - used) // 2, beside_log - file)
        # The slack lets a cursor grow, and a deletion split a page, in a full file.
        self._least_room = min(self.size - 4 * self.step - used - 4 * self.page, max(self.step, large))
        return self._least_room

    def cost(self, size: int) -> int:
        """A row may leave up to a page unused."""
        return size + min(size, self.page)

    def write(self, messages: Sequence[Stored], deleted: Iterable[int], cursors: Mapping[str, bytes]) -> None:
        db = self._db
        # Far more than the file can grow by, so that an outbox near its limit is always measured.
        self._least_room -= 4 * sum(map(len, cursors.values())) + 16 * self.page
        self._least_room -= sum(2 * (len(m.payload) + len(m.attributes) + len(m.topic)) + self.page for m in messages)
        with _translated():
            try:
                db.execute("BEGIN")
                db.executemany("DELETE FROM messages WHERE id = ?", [(number,) for number in deleted])
                db.executemany(
                    "INSERT INTO messages VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
                    [(*message, _message_checksum(message)) for message in messages],
                )
                db.executemany(
                    "REPLACE INTO cursors VALUES (?,?,?)",
                    [(source, state, _cursor_checksum(source, state)) for source, state in cursors.items()],
                )
                db.execute("COMMIT")
            finally:
                if db.in_transaction:
                    db.execute("ROLLBACK")

    def _checked(self, query: str, parameters: tuple[int, ...]) -> Iterator[Stored]:
        with _translated():
            for *fields, checksum in self._db.execute(query, parameters):
                message = Stored._make(fields)
                _verify(checksum, _message_checksum, message)
                yield message

    def read(self, after: int, limit: int) -> Iterator[Stored]:
        return self._checked("SELECT * FROM messages WHERE id > ? ORDER BY id LIMIT ?", (after, limit))

    def droppable(self, after: int) -> Iterator[Stored]:
        return self._checked("SELECT * FROM messages WHERE id > ? AND droppable ORDER BY id", (after,))

    def cursors(self) -> dict[str, bytes]:
        with _translated():
            rows = self._db.execute("SELECT * FROM cursors").fetchall()
        for source, state, checksum in rows:
            _verify(checksum, _cursor_checksum, source, state)
        return {source: state for source, state, _ in rows}

    def count(self) -> int:
        with _translated():
            return self._number("SELECT count(*) FROM messages")

    def oldest_us(self) -> int | None:
        with _translated():
            return self._number("SELECT CAST(received_us AS INT) FROM messages ORDER BY id LIMIT 1") or None

    def shrink(self, *, eager: bool = False) -> bool:
        """Gives one step of space back, once most of the file is unused. Returns whether it did."""
        file, used = self._file_and_used()
        if file == used or not (eager or file - used > max(used, min(self.step, 1 << 20))):
            return False
        with _translated():
            self._db.executescript(f"PRAGMA incremental_vacuum({max(self.step // self.page // 2, 1)})")
        return True

    def checkpoint(self) -> None:
        """Moves the log into the file, and gives the log's space back."""
        with _translated():
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def sync(self) -> None:
        """Puts what was committed beyond the reach of a power cut. May run in another thread."""
        with suppress(OSError), log_path(self._path).open("rb") as log:
            os.fsync(log.fileno())

    def close(self) -> None:
        self._db.close()
