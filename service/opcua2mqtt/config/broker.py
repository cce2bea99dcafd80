"""The models of a broker."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, SecretStr, ValidationInfo, field_validator

from opcua2mqtt.config import values
from opcua2mqtt.config.addresses import parse_broker_url
from opcua2mqtt.config.fields import (
    TEXT_SCHEMA,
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
    text_like,
)
from opcua2mqtt.config.names import check_mqtt_text, check_topic, check_topic_level

Protocol = Literal["5", "3.1.1"]

_CLIENT_ID = "{client_id}"
_DECIMAL = r"[0-9]*\.?[0-9]+"
_LOWEST_RATE = 0.1
_HIGHEST_RATE = 1_000_000
_SMALLEST_PACKET = 512  # less leaves no room for a value beside its topic and attributes
_LARGEST_PACKET = 256 * 1024 * 1024  # MQTT's own limit


def _parse_status_prefix(value: object) -> str | None:
    if value is None or values.is_off(value):
        return None
    prefix = values.parse_text(value).strip()
    if prefix.lower() in ("on", "true"):
        raise ValueError(f"must be the beginning of a topic, such as plant/{_CLIENT_ID}, or be off")
    if re.search("[{}]", prefix.replace(_CLIENT_ID, "")):
        raise ValueError(f"may hold no placeholder or brace other than {_CLIENT_ID}")
    if prefix.endswith("/"):
        raise ValueError("may not end with '/', which is added")
    if prefix.count(_CLIENT_ID) > 1:
        raise ValueError(f"may hold {_CLIENT_ID} only once")
    check_topic(prefix.replace(_CLIENT_ID, "id"))
    return prefix


def _parse_rate(value: object) -> float:
    text = str(value) if isinstance(value, int | float) else values.parse_text(value).strip()
    if not re.fullmatch(_DECIMAL, text) or not _LOWEST_RATE <= float(text) <= _HIGHEST_RATE:
        raise ValueError(f"must be a number of messages a second from {_LOWEST_RATE} to {_HIGHEST_RATE}")
    return float(text)


def _parse_packet_size(value: object) -> int | None:
    if value is None:
        return None
    # Brokers state this limit in bytes, so it needs no unit.
    in_bytes = isinstance(value, str) and re.fullmatch("[0-9]{1,20}", value.strip())
    size = int(in_bytes[0]) if in_bytes else values.parse_size(value)
    if not _SMALLEST_PACKET <= size <= _LARGEST_PACKET:
        raise ValueError("must be from 512B to 256MiB")
    return size


def _check_alpn(name: str) -> None:
    if not re.fullmatch("[!-~]{1,255}", name) or "," in name:
        raise ValueError("must be one protocol name of 1 to 255 ASCII characters, such as mqtt or x-amzn-mqtt-ca")


_RATE_SCHEMA = text_like(
    f"{_DECIMAL}|{any_case('unlimited')}", {"type": "number", "minimum": _LOWEST_RATE, "maximum": _HIGHEST_RATE}
)
_PACKET_SIZE_SCHEMA = text_like(
    f"[0-9]+|{_DECIMAL} ?([bB]|[kKmMgG]([bB]|[iI][bB]?))",
    {"type": "integer", "minimum": _SMALLEST_PACKET, "maximum": _LARGEST_PACKET},
)


class TlsConfig(Block):
    """Settings for mqtts:// and wss://."""

    ca: FileName | None = Field(None, description="The authorities to trust in place of the system's, as PEM.")
    cert: FileName | None = Field(None, description="Our certificate, if the broker asks for one.")
    key: FileName | None = Field(None, description="Its PEM key.")
    alpn: Annotated[str, checked_text(_check_alpn)] | None = Field(
        None, description="One protocol name to offer, such as x-amzn-mqtt-ca for AWS IoT on port 443."
    )

    @field_validator("ca", "cert", "key")
    @classmethod
    def _resolve(cls, path: Path | None, info: ValidationInfo) -> Path | None:
        if info.field_name == "key" and "cert" in info.data and bool(path) != bool(info.data["cert"]):
            raise ValueError("needs cert beside it" if path else "is required with cert, and may name the same file")
        return path and locate_file(path, context_of(info).folder, info)


class MqttConfig(Block):
    """A broker."""

    url: Annotated[str, checked_text(parse_broker_url)] = Field(
        "mqtt://localhost:1883", description="mqtt://, mqtts://, ws:// or wss://. TLS always verifies the broker."
    )
    username: Annotated[str, checked_text(check_mqtt_text)] | None = Field(None, description="The login's name.")
    password: Secret | None = Field(None, description="Best given as ${env:NAME} or ${file:PATH}.")
    tls: TlsConfig = Field(default_factory=TlsConfig, description="Settings for mqtts:// and wss://.")
    client_id: Annotated[str, checked_text(check_topic_level)] | None = Field(
        None, description="By default made once and kept in state_dir."
    )
    protocol: Annotated[Protocol, one_of(Protocol)] = Field("5", description="3.1.1 puts attributes in the payload.")
    keepalive: Duration = Field(15.0, description="MQTT's keep-alive, in whole seconds.")
    status_prefix: Annotated[str | None, Parsed(_parse_status_prefix, TEXT_SCHEMA)] = Field(
        f"opcua2mqtt/{_CLIENT_ID}", description="Where the status topics are. off: none, and no will."
    )
    max_rate: Annotated[float | None, Parsed(values.unless("unlimited", _parse_rate), _RATE_SCHEMA)] = Field(
        None, description="Messages a second, the backlog and the status topics included. By default unlimited."
    )
    max_packet_size: Annotated[int | None, Parsed(_parse_packet_size, _PACKET_SIZE_SCHEMA)] = Field(
        None, description="The largest packet, such as 128KiB, for a broker that does not announce its limit."
    )

    def status_prefix_for(self, client_id: str) -> str | None:
        return self.status_prefix and self.status_prefix.replace(_CLIENT_ID, client_id)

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
            raise ValueError("needs username beside it")
        return password

    @field_validator("tls")
    @classmethod
    def _needs_secure_url(cls, tls: TlsConfig, info: ValidationInfo) -> TlsConfig:
        url = info.data.get("url")
        if (tls.ca or tls.cert or tls.alpn) and url and parse_broker_url(url).scheme in ("mqtt", "ws"):
            raise ValueError("is not used with a plain URL; begin url with mqtts:// or wss://, or remove it")
        return tls

    @field_validator("keepalive")
    @classmethod
    def _fits_the_protocol(cls, seconds: float) -> float:
        if not (1 <= seconds <= 0xFFFF and seconds.is_integer()):
            raise ValueError("must be whole seconds from 1 to 65535")
        return seconds
