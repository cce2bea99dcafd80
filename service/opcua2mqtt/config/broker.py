"""The models of a broker."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, SecretStr, ValidationInfo, field_validator

from opcua2mqtt.config.addresses import parse_broker_url
from opcua2mqtt.config.fields import (
    Block,
    Duration,
    FileName,
    Secret,
    checked_text,
    context_of,
    locate_file,
    one_of,
)
from opcua2mqtt.config.names import check_mqtt_text, check_topic_level

Protocol = Literal["5", "3.1.1"]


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
