"""The state folder: private, locked, and written to whole or not at all."""

import fcntl
import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from opcua2mqtt.errors import BridgeError


@contextmanager
def locked_state(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A mounted volume may belong to another user, and a folder like /tmp to all. Our files are private anyway.
        with suppress(PermissionError):
            if not folder.stat().st_mode & stat.S_ISVTX:
                folder.chmod(0o700)
        lock = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        advice = f"Make it writable for user {os.getuid()}, or set state_dir"
        raise BridgeError(f"cannot use state_dir {folder}: {error.strerror}. {advice}") from None
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BridgeError(f"another opcua2mqtt is using {folder}. Stop it, or set another state_dir") from None
        yield
    finally:
        os.close(lock)


def write_private(path: Path, content: bytes) -> None:
    """Whole or not at all, also through a power cut."""
    draft = path.with_name(f"{path.name}.new")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def session_path(folder: Path, source_id: str) -> Path:
    return folder / f"session-{hashlib.sha256(source_id.encode()).hexdigest()[:16]}.json"
