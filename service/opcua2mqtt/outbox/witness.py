"""Tells whether commits were lost since the last run, as by a power cut or a damaged log.

While we run, a small file holds the machine's boot id and the id of the newest committed message. A clean stop removes
it. After a kill the operating system still has every commit, and both match. Anything else may have cost messages that
were already published, whose numbers must then not be used again.
"""

import os
from contextlib import suppress
from pathlib import Path

_DIGITS = 20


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
        return text[_DIGITS:] != _boot_id() or not text[:_DIGITS].isdigit() or int(text[:_DIGITS]) > last_id

    def start(self, last_id: int) -> None:
        self._file = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
        os.ftruncate(self._file, os.write(self._file, b"%0*d%b" % (_DIGITS, last_id, _boot_id())))
        os.fsync(self._file)
        folder = os.open(self._path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def note(self, last_id: int) -> None:
        with suppress(OSError):
            os.pwrite(self._file, b"%0*d" % (_DIGITS, last_id), 0)

    def stop(self, *, clean: bool) -> None:
        os.close(self._file)
        if clean:
            self._path.unlink(missing_ok=True)
