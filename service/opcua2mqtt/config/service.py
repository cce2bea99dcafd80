"""The models of the configuration's top level."""

import hashlib
import os
import re
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, SecretStr, ValidationInfo, field_validator

from opcua2mqtt.config import values
from opcua2mqtt.config.addresses import parse_broker_url, parse_listen
from opcua2mqtt.config.fields import (
    Block,
    Duration,
    FileName,
    Parsed,
    Secret,
    any_case,
    checked_text,
    context_of,
    locate_file,
    one_of,
    resolve_path,
    text_like,
    whole,
    whole_schema,
)
from opcua2mqtt.config.names import check_mqtt_text, check_topic_level
from opcua2mqtt.config.source import Source

Protocol = Literal["5", "3.1.1"]
OnFull = Literal["drop_newest", "drop_oldest"]
LogLevel = Literal["debug", "info", "warning", "error"]
LogFormat = Literal["auto", "json", "console"]

_MAX_SHARDS = 4096
_MAX_INT64 = 2**63 - 1


def _parse_shard_index(value: object) -> int:
    pod = re.fullmatch(r"[a-z0-9][a-z0-9.-]*-([0-9]+)", value) if isinstance(value, str) else None
    try:
        return values.parse_whole(pod[1] if pod else value, 0, _MAX_SHARDS - 1)
    except ValueError as error:
        raise ValueError(f"{error}, or a pod name that ends in one, such as opcua2mqtt-2") from None


class TlsConfig(Block):
    """Files for mqtts:// and wss://."""

    ca: FileName | None = Field(None, description="The authorities to trust in place of the system's, as PEM.")
    cert: FileName | None = Field(None, description="Our certificate, if the broker asks for one.")
    key: FileName | None = Field(None, description="Its PEM key.")

    @field_validator("ca", "cert", "key")
    @classmethod
    def _resolve(cls, path: Path | None, info: ValidationInfo) -> Path | None:
        if info.field_name == "key" and "cert" in info.data and bool(path) != bool(info.data["cert"]):
            raise ValueError("needs cert beside it" if path else "is required with cert, and may name the same file")
        return path and locate_file(path, context_of(info).folder, info)


class MqttConfig(Block):
    """The broker."""

    url: Annotated[str, checked_text(parse_broker_url)] = Field(
        "mqtt://localhost:1883", description="mqtt://, mqtts://, ws:// or wss://. TLS always verifies the broker."
    )
    username: Annotated[str, checked_text(check_mqtt_text)] | None = Field(None, description="The login's name.")
    password: Secret | None = Field(None, description="Best given as ${env:NAME} or ${file:PATH}.")
    tls: TlsConfig = Field(default_factory=TlsConfig, description="Files for mqtts:// and wss://.")
    client_id: Annotated[str, checked_text(check_topic_level)] | None = Field(
        None, description="By default made once and kept in state_dir."
    )
    protocol: Annotated[Protocol, one_of(Protocol)] = Field("5", description="3.1.1 puts attributes in the payload.")
    keepalive: Duration = Field(15.0, description="MQTT's keep-alive, in whole seconds.")

    @property
    def host(self) -> str:
        return parse_broker_url(self.url).host

    @property
    def port(self) -> int:
        return parse_broker_url(self.url).port

    @property
    def shown_url(self) -> str:
        """Without a websocket's query, which may hold a key."""
        return self.url.partition("?")[0]

    @property
    def secure(self) -> bool:
        return parse_broker_url(self.url).scheme in ("mqtts", "wss")

    @property
    def websocket(self) -> bool:
        return parse_broker_url(self.url).scheme in ("ws", "wss")

    @property
    def path(self) -> str:
        """The websocket's path, with its query."""
        path = parse_broker_url(self.url).path or "/mqtt"
        return path if path.startswith("/") else f"/{path}"

    @field_validator("password")
    @classmethod
    def _needs_username(cls, password: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if password and info.data.get("username", "refused") is None:
            raise ValueError("needs mqtt.username beside it")
        return password

    @field_validator("tls")
    @classmethod
    def _needs_secure_url(cls, tls: TlsConfig, info: ValidationInfo) -> TlsConfig:
        url = info.data.get("url")
        if (tls.ca or tls.cert) and url and parse_broker_url(url).scheme in ("mqtt", "ws"):
            raise ValueError("is not used with a plain URL; begin mqtt.url with mqtts:// or wss://, or remove it")
        return tls

    @field_validator("keepalive")
    @classmethod
    def _fits_the_protocol(cls, seconds: float) -> float:
        if not (1 <= seconds <= 0xFFFF and seconds.is_integer()):
            raise ValueError("must be whole seconds from 1 to 65535")
        return seconds


class BufferConfig(Block):
    """The outbox, which holds messages until the broker has accepted them."""

    max_size: Annotated[int, Parsed(values.parse_size, text_like(r"[0-9.]+ ?[A-Za-z]{1,3}"))] = Field(
        1024**3, description="Its bound in bytes, such as 512MiB."
    )
    capacity: Annotated[
        int | None,
        Parsed(
            values.unless("unlimited", partial(values.parse_whole, lowest=1)),
            whole_schema(1, words=any_case("unlimited")),
        ),
    ] = Field(None, description="Its bound in messages, or unlimited.")
    offer_timeout: Duration = Field(1.0, description="How long a subscription waits for room before a drop.")
    on_full: Annotated[OnFull, one_of(OnFull)] = Field("drop_newest", description="What goes when it is full.")

    @field_validator("max_size")
    @classmethod
    def _usable(cls, size: int) -> int:
        if not 64 * 1024 <= size <= _MAX_INT64:
            raise ValueError("must be at least 64KiB" if size < _MAX_INT64 else "is larger than any disk")
        return size


class HttpConfig(Block):
    """Probes, metrics and the status page."""

    listen: Annotated[str, checked_text(parse_listen)] = Field("127.0.0.1:9484", description="host:port, or off.")
    token: Secret | None = Field(None, description="Opens the status page to those who have it.")

    @property
    def address(self) -> tuple[str, int] | None:
        return parse_listen(self.listen)

    @field_validator("token")
    @classmethod
    def _sendable(cls, token: SecretStr | None) -> SecretStr | None:
        if token is not None and not (token.get_secret_value().strip() and token.get_secret_value().isprintable()):
            raise ValueError("must be one line of text that is not empty")
        return token


class LogConfig(Block):
    """The log, which goes to stderr."""

    level: Annotated[LogLevel, one_of(LogLevel)] = Field("info", description="The least level that is logged.")
    format: Annotated[LogFormat, one_of(LogFormat)] = Field(
        "auto", description="auto is console on a terminal and json elsewhere."
    )


class ShardConfig(Block):
    """Shares the sources among several processes."""

    count: Annotated[int, whole(1, _MAX_SHARDS)] = Field(1, description="The number of processes.")
    index: Annotated[int, Parsed(_parse_shard_index, whole_schema(0, _MAX_SHARDS - 1, ".+-[0-9]+"))] = Field(
        0, description="This one's number from 0, or a StatefulSet's pod name."
    )

    @field_validator("index")
    @classmethod
    def _below_count(cls, index: int, info: ValidationInfo) -> int:
        count = info.data.get("count", _MAX_SHARDS)
        if index >= count:
            raise ValueError(f"is {index}, but must be below shard.count, which is {count}")
        return index

    def owner_of(self, source_id: str) -> int:
        """Rendezvous hashing: a new source moves no other, and a new shard takes only its own share."""
        return max(range(self.count), key=lambda index: hashlib.sha256(f"{index}/{source_id}".encode()).digest())


class Settings(Block):
    """The configuration of opcua2mqtt."""

    mqtt: MqttConfig = Field(default_factory=MqttConfig, description="The broker.")
    state_dir: FileName = Field(
        default_factory=lambda: Path("opcua2mqtt.state"),
        description="Holds the outbox and the sessions. By default <file's stem>.state beside the file.",
    )
    buffer: BufferConfig = Field(default_factory=BufferConfig, description="The outbox.")
    shutdown_grace: Duration = Field(5.0, description="Time to drain the outbox on the way out.")
    http: HttpConfig = Field(default_factory=HttpConfig, description="Probes, metrics and the status page.")
    log: LogConfig = Field(default_factory=LogConfig, description="The log.")
    shard: ShardConfig = Field(default_factory=ShardConfig, description="This process's share of the sources.")
    sources: list[Source] = Field(min_length=1, description="The OPC UA servers to read.")

    @field_validator("state_dir")
    @classmethod
    def _resolve(cls, path: Path, info: ValidationInfo) -> Path:
        path = resolve_path(path, context_of(info).folder)
        if os.path.isfile(path):  # noqa: PTH113 (Path's own can raise)
            raise ValueError(f"{path} is a file; name a folder")
        return path


class Config(Settings):
    """The settings, with what was learnt in reading them."""

    files: list[Path] = Field(default_factory=list)  # all that were read, for a reload to watch
    warnings: list[str] = Field(default_factory=list)

    def own_sources(self) -> list[Source]:
        return [source for source in self.sources if self.shard.owner_of(source.id) == self.shard.index]
