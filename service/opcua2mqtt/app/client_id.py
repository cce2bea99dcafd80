"""The client ids at a broker: the bridge's, which is kept in the state folder, and those of one-off commands."""

import os
from contextlib import suppress

from opcua2mqtt.app.state import write_private
from opcua2mqtt.config import DEFAULT_BROKER, Config, MqttConfig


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
    return config.shard.client_id(base, config.shard.index)


def client_id_for(config: Config, broker: MqttConfig, command: str) -> str:
    """For a one-off command, which must not take the running bridge's place at the broker."""
    base = broker.client_id or _kept_client_id(config) or "opcua2mqtt"
    return f"{base}-{command}-{os.urandom(3).hex()}"
