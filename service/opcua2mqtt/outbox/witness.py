"""Tells whether commits were lost since the last run, as by a power cut or a damaged log.

A small file holds the id of the newest committed message, and the machine's boot id or the mark of a clean stop. After
a kill the operating system still has every commit, and both match. Anything else may have cost messages that were
already published, whose numbers must then not be used again. The file is written in place, which works on a full disk.
"""

import os
from contextlib import suppress
from pathlib import Path

_DIGITS = 20
_STOPPED = b"stopped\n"


def _boot_id() -> bytes:
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_bytes()
    return os.urandom(16).hex().encode()  # so that every unclean stop counts as a power cut


class Witness:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = -1

    def commits_lost(self, last_id: int) -> bool:
        if not self._path.exists():
            return False
        text = self._path.read_bytes()
        number, state = text[:_DIGITS], text[_DIGITS:]
        return state not in (_STOPPED, _boot_id()) or not number.isdigit() or int(number) > last_id

    def start(self, last_id: int) -> None:
        self._file = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
        self._write(last_id, _boot_id())
        folder = os.open(self._path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def note(self, last_id: int) -> None:
        with suppress(OSError):
            os.pwrite(self._file, b"%0*d" % (_DIGITS, last_id), 0)

    def stop(self, last_id: int, *, clean: bool) -> None:
        if clean:
            with suppress(OSError):
                self._write(last_id, _STOPPED)
        os.close(self._file)

    def _write(self, last_id: int, state: bytes) -> None:
        os.ftruncate(self._file, os.pwrite(self._file, b"%0*d%b" % (_DIGITS, last_id, state), 0))
        os.fsync(self._file)
