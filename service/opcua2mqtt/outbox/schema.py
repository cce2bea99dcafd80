"""The outbox file's format: its tables, its checksums, and how a file is made or recognised."""

import sqlite3
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from opcua2mqtt.errors import BridgeError
from opcua2mqtt.outbox.rows import Row

FORMAT = 2  # SQLite's user_version

# `records` holds whatever must change together with the messages, under keys that the outbox does not interpret.
STATEMENTS = (
    "CREATE TABLE rows (id INTEGER PRIMARY KEY, queue INT, broker TEXT, messages INT, size INT,"
    " since_us INT, received_us INT, head BLOB, body BLOB, checksum INT)",
    "CREATE INDEX rows_by_queue ON rows (queue)",
    "CREATE TABLE records (key TEXT PRIMARY KEY, last_id INT, value BLOB, checksum INT) WITHOUT ROWID",
)
INSERT_ROW = "INSERT INTO rows VALUES (?,?,?,?,?,?,?,?,?,?)"
REPLACE_RECORD = "REPLACE INTO records VALUES (?,?,?,?)"

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)


class Corrupt(Exception):
    """The file no longer holds what was written to it."""


class DiskError(BridgeError):
    """The disk is full, or fails."""


class TranslatedErrors:
    """A context that turns whatever SQLite or the operating system raises into Corrupt or DiskError."""

    def __enter__(self) -> None:
        return None

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is None or isinstance(error, sqlite3.ProgrammingError):
            return
        if isinstance(error, UnicodeDecodeError):  # SQLite's complaint quotes the damaged bytes
            raise Corrupt("its schema is damaged") from None
        # There is no code where Python itself found the fault, such as text that is not UTF-8.
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if isinstance(error, sqlite3.DatabaseError) and code in _DAMAGE:
            raise Corrupt(str(error)[:100]) from None
        if isinstance(error, sqlite3.DatabaseError | OSError):
            raise DiskError(f"the outbox cannot be written: {error}") from None


def transaction(db: sqlite3.Connection) -> sqlite3.Connection:
    """Begins one. As a context the connection then commits it, or rolls it back if anything fails."""
    db.execute("BEGIN")
    return db


def row_checksum(row: Row) -> int:
    """SQLite notices damage to its own structure, but not to a value."""
    columns = "%d %d %s %d %d %d %d" % row[:-2]  # noqa: UP031 (it is the quickest)
    return zlib.crc32(row.body, zlib.crc32(row.head, zlib.crc32(columns.encode())))


def record_checksum(key: str, last_id: int, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(f"{key} {last_id}".encode()))


def verify(stored: int, checksum: Callable[..., int], *fields: Any) -> None:
    with suppress(TypeError, ValueError, OverflowError):  # damage can change a field's type
        if checksum(*fields) == stored:
            return
    raise Corrupt("a record fails its checksum")


def log_path(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def create(path: Path, max_size: int) -> None:
    """Under another name first, so that a file without our format can only be a damaged one."""
    draft = path.with_name(f"{path.name}.new")
    for leftover in (draft, log_path(path)):
        leftover.unlink(missing_ok=True)
    draft.touch(0o600)
    db = sqlite3.connect(draft, isolation_level=None)
    try:
        db.executescript(
            f"PRAGMA page_size = {4096 if max_size >= 1 << 20 else 1024}; PRAGMA auto_vacuum = INCREMENTAL;"
            f"PRAGMA journal_mode = OFF; BEGIN; {'; '.join(STATEMENTS)}; PRAGMA user_version = {FORMAT}; COMMIT;"
        )
    finally:
        db.close()
    draft.replace(path)


def check_format(path: Path) -> None:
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


def check_tables(db: sqlite3.Connection) -> None:
    if {sql for (sql,) in db.execute("SELECT sql FROM sqlite_master")} != set(STATEMENTS):
        raise Corrupt("its tables are not an outbox's")
