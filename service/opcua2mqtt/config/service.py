"""The models of the configuration's top level."""

import hashlib
import os
import re
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, SecretStr, SkipValidation, ValidationInfo, field_validator

from opcua2mqtt.config import values
from opcua2mqtt.config.addresses import parse_listen
from opcua2mqtt.config.broker import MqttConfig
from opcua2mqtt.config.fields import (
    Block,
    Duration,
    FileName,
    Parsed,
    Secret,
    any_case,
    checked_name,
    checked_text,
    context_of,
    one_of,
    resolve_path,
    text_like,
    whole,
    whole_schema,
)
from opcua2mqtt.config.groups import Source
from opcua2mqtt.config.names import check_topic_level
from opcua2mqtt.config.publish import DEFAULT_BROKER, SPARKPLUG
from opcua2mqtt.config.sparkplug import EdgeNode, SparkplugConfig

OnFull = Literal["drop_newest", "drop_oldest"]
LogLevel = Literal["debug", "info", "warning", "error"]
LogFormat = Literal["auto", "json", "console"]

_MAX_BROKERS = 16
_MAX_SHARDS = 4096
_MAX_INT64 = 2**63 - 1


def _parse_shard_index(value: object) -> int:
    pod = re.fullmatch(r"[a-z0-9][a-z0-9.-]*-([0-9]+)", value) if isinstance(value, str) else None
    try:
        return values.parse_whole(pod[1] if pod else value, 0, _MAX_SHARDS - 1)
    except ValueError as error:
        raise ValueError(f"{error}, or a pod name that ends in one, such as opcua2mqtt-2") from None


def _check_broker_name(name: str) -> None:
    check_topic_level(name)
    if name.lower() == DEFAULT_BROKER:
        raise ValueError("is the name of the broker under the top-level key mqtt; move it there, or rename it")
    if name.lower() == SPARKPLUG:
        raise ValueError("is the name under which the Sparkplug edge node is shown; rename it")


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

    def client_id(self, base: str, index: int) -> str:
        return f"{base}-{index}" if self.count > 1 else base

    def owner_of(self, source_id: str) -> int:
        """Rendezvous hashing: a new source moves no other, and a new shard takes only its own share."""
        return max(range(self.count), key=lambda index: hashlib.sha256(f"{index}/{source_id}".encode()).digest())


class Settings(Block):
    """The keys of the top level that are not about sources."""

    mqtt: MqttConfig = Field(default_factory=MqttConfig, description="The broker.")
    brokers: dict[Annotated[str, checked_name(_check_broker_name)], MqttConfig] = Field(
        {}, max_length=_MAX_BROKERS, description="Further brokers by name, each with the keys of mqtt."
    )
    sparkplug: SparkplugConfig | None = Field(None, description="The Sparkplug B edge node.")
    state_dir: FileName = Field(
        default_factory=lambda: Path("opcua2mqtt.state"),
        description="Holds the outbox and the sessions. By default <file's stem>.state beside the file.",
    )
    buffer: BufferConfig = Field(default_factory=BufferConfig, description="The outbox.")
    shutdown_grace: Duration = Field(5.0, description="Time to drain the outbox on the way out.")
    http: HttpConfig = Field(default_factory=HttpConfig, description="Probes, metrics and the status page.")
    log: LogConfig = Field(default_factory=LogConfig, description="The log.")
    shard: ShardConfig = Field(default_factory=ShardConfig, description="This process's share of the sources.")

    @field_validator("state_dir")
    @classmethod
    def _resolve(cls, path: Path, info: ValidationInfo) -> Path:
        path = resolve_path(path, context_of(info).folder)
        if os.path.isfile(path):  # noqa: PTH113 (Path's own can raise)
            raise ValueError(f"{path} is a file; name a folder")
        return path


class Config(Settings):
    """The settings and the sources, with what was learnt in reading them."""

    sources: list[SkipValidation[Source]]
    files: list[Path] = Field(default_factory=list)  # all that were read, for a reload to watch
    warnings: list[str] = Field(default_factory=list)

    @property
    def used_brokers(self) -> set[str]:
        used = {stream.broker for source in self.sources for group in source.groups for stream in group.streams}
        return used | {self.sparkplug.broker} if self.sparkplug else used

    @property
    def all_brokers(self) -> dict[str, MqttConfig]:
        """By name, with `mqtt` first. That one is left out if it is neither given nor used, as it is only a default."""
        if "mqtt" in self.model_fields_set or DEFAULT_BROKER in self.used_brokers:
            return {DEFAULT_BROKER: self.mqtt} | self.brokers
        return dict(self.brokers)

    def broker_behind(self, name: str) -> str:
        """The key of `all_brokers` for a stream's `broker`."""
        return self.sparkplug.broker if self.sparkplug and name == SPARKPLUG else name

    def edge_node(self, source_id: str | None = None) -> EdgeNode:
        """That of this process, or that of the shard which reads this source. Only with `sparkplug`."""
        assert self.sparkplug is not None
        index = self.shard.index if source_id is None else self.shard.owner_of(source_id)
        return self.sparkplug.edge_node(index if self.shard.count > 1 else None)

    def own_sources(self) -> list[Source]:
        return [source for source in self.sources if self.shard.owner_of(source.id) == self.shard.index]
