"""The state folder: private, locked, and the home of the client id and of the sessions to resume."""

import fcntl
import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from opcua2mqtt.config import DEFAULT_BROKER, Config, MqttConfig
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


def _kept_client_id(config: Config) -> str | None:
    with suppress(OSError, ValueError):
        kept = (config.state_dir / "client_id").read_text(encoding="ascii").strip()
        return kept if kept.replace("-", "").isalnum() else None
    return None


def _new_client_id() -> str:
    return f"opcua2mqtt-{os.urandom(6).hex()}"  # 23 characters, which every broker must take


def service_client_id(config: Config, name: str) -> str:
    """For the broker of this name. Makes and keeps an id if none is configured."""
    base = config.all_brokers[name].client_id or _kept_client_id(config)
    if base is None:
        base = _new_client_id()
        write_private(config.state_dir / "client_id", f"{base}\n".encode())
    return full_client_id(config, name, base)


def full_client_id(config: Config, name: str, base: str) -> str:
    """The kept id gets a further broker's name added, since two entries may well lead to the same broker."""
    if name != DEFAULT_BROKER and config.all_brokers[name].client_id is None:
        base = f"{base}-{name}"
    return f"{base}-{config.shard.index}" if config.shard.count > 1 else base


def client_id_for(config: Config, broker: MqttConfig, command: str) -> str:
    """For a one-off command, which must not take the running bridge's place at the broker."""
    base = broker.client_id or _kept_client_id(config) or "opcua2mqtt"
    return f"{base}-{command}-{os.urandom(3).hex()}"
