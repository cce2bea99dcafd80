"""Tells whether the outbox goes on exactly where the last run ended.

If it does not, messages may have been published that it knows nothing of, and their numbers must not be used again.
A small file holds three things:

- The id of the newest committed message. The database falls short of it if its log was cut, or if it alone is a copy.
- The machine's boot id, or the mark of a clean stop. After a kill the operating system still has every commit, and the
  boot id matches. After a power cut it does not.
- The file's own time of birth, which no copy keeps and no change of owner or mode alters. The file is made anew every
  few seconds, so that old content which is written over it does not match either.

Between renewals it is written in place, which works on a full disk.
"""

import ctypes
import os
import struct
from contextlib import suppress
from pathlib import Path

from opcua2mqtt.model.clock import boot_id

_DIGITS = 20
_STOPPED = "stopped"
_AT_EMPTY_PATH = 0x1000
_STATX_BTIME = 0x800
_STATX = struct.Struct("=I76xqI164x")  # the mask of what was filled in, and the time of birth

_statx = getattr(ctypes.CDLL(None), "statx", None)  # os.stat has no time of birth on Linux


def _identity(file: int) -> str:
    """Where the file system keeps no time of birth, the inode's number is the next best."""
    result = ctypes.create_string_buffer(_STATX.size)
    if _statx and _statx(file, b"", _AT_EMPTY_PATH, _STATX_BTIME, result) == 0:
        mask, seconds, nanoseconds = _STATX.unpack(result.raw)
        if mask & _STATX_BTIME:
            return f"{seconds}.{nanoseconds:09}"
    return str(os.fstat(file).st_ino)


class Witness:
    """The file `outbox.witness`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = -1

    def objection(self, last_id: int) -> str | None:
        """Why an outbox whose newest message has this id may not be the last run's."""
        try:
            with self._path.open("rb") as file:
                text = file.read(200).decode(errors="replace")
                identity = _identity(file.fileno())
        except FileNotFoundError:
            return "the state_dir is incomplete" if last_id else None
        number = text[:_DIGITS]
        state, *noted_identity = text[_DIGITS:].split() or [""]
        if noted_identity not in ([identity], []):  # format 1 noted none
            return "the state_dir is a copy"
        if state not in (_STOPPED, boot_id()):
            return "the machine stopped without warning"
        if not number.isdecimal() or int(number) > last_id:
            return "the outbox lacks its newest messages"
        return None

    def start(self, last_id: int) -> None:
        self._file = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
        self._rewrite(last_id, boot_id() or "running")
        self._sync()

    def note(self, last_id: int) -> None:
        try:
            os.pwrite(self._file, b"%0*d" % (_DIGITS, last_id), 0)
        except OSError:
            return  # the disk's trouble shows when the database is synced

    def renew(self, last_id: int) -> None:
        with suppress(OSError):
            self._rewrite(last_id, boot_id() or "running")

    def stop(self, last_id: int, *, clean: bool) -> None:
        if self._file < 0:  # never started, so any objection still stands
            return
        if clean:
            with suppress(OSError):  # the next start then takes it for a kill, or after a reboot for a power cut
                self._rewrite(last_id, _STOPPED)
                self._sync()
        os.close(self._file)

    def _rewrite(self, last_id: int, state: str) -> None:
        """As a new file, or in place where the disk has no room for one."""
        draft = self._path.with_name(f"{self._path.name}.new")
        file = -1
        try:
            draft.unlink(missing_ok=True)
            file = os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600)
            _write(file, last_id, state)
            draft.replace(self._path)
        except OSError:
            _write(self._file, last_id, state)
        else:
            os.dup2(file, self._file, inheritable=False)
        finally:
            if file >= 0:
                os.close(file)

    def _sync(self) -> None:
        os.fsync(self._file)
        folder = os.open(self._path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _write(file: int, last_id: int, state: str) -> None:
    text = f"{last_id:0{_DIGITS}}{state}\n{_identity(file)}\n"
    os.ftruncate(file, os.pwrite(file, text.encode(), 0))
