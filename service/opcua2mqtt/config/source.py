"""The models of one entry of `sources`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, SecretStr, ValidationInfo, field_validator

from opcua2mqtt.config import values
from opcua2mqtt.config.addresses import parse_endpoint
from opcua2mqtt.config.fields import (
    DURATION_PATTERN,
    Block,
    Duration,
    FileName,
    FileNames,
    Flag,
    Parsed,
    PositiveDuration,
    Secret,
    Text,
    any_case,
    checked_text,
    context_of,
    locate_file,
    one_of,
    resolve_path,
    text_like,
    whole,
)
from opcua2mqtt.config.names import check_topic, check_topic_level
from opcua2mqtt.model import NodeSpec

Kind = Literal["opcua"]
SecurityPolicy = Literal["none", "basic256", "basic256sha256", "aes128_sha256_rsaoaep", "aes256_sha256_rsapss"]
SecurityMode = Literal["none", "sign", "sign_and_encrypt"]
AuthKind = Literal["anonymous", "username", "certificate"]
Mode = Literal["subscribe", "poll"]
Format = Literal["grouped", "record"]
Attributes = Literal["properties", "payload"]

DEFAULT_TOPICS = {"grouped": "opcua/{host}/{source}", "record": "opcua/{host}/{source}/{name}"}

_DURATION_OR_OFF = Parsed(
    values.unless("off", values.parse_positive_duration),
    text_like(f"{DURATION_PATTERN}|{any_case('off')}", {"type": "integer", "minimum": 1}, {"const": False}),
)


class AuthConfig(Block):
    """Who we log in as."""

    kind: Annotated[AuthKind, one_of(AuthKind)] = Field("anonymous", description="The kind of login.")
    username: Text | None = Field(None, description="Required with kind: username.")
    password: Secret | None = Field(None, description="Best given as ${env:NAME} or ${file:PATH}.")
    allow_plaintext_password: Flag = Field(False, description="Let the password cross the wire readable.")
    cert: FileName | None = Field(None, description="The user's certificate, relative to cert.pki_dir.")
    key: FileName | None = Field(None, description="The user's PEM key, relative to cert.pki_dir.")

    @field_validator("username", "password", "allow_plaintext_password", "cert", "key")
    @classmethod
    def _fits_kind(cls, value: str | SecretStr | bool | Path | None, info: ValidationInfo) -> object:
        kind = info.data.get("kind")
        owner = "certificate" if info.field_name in ("cert", "key") else "username"
        if kind == owner and not value and info.field_name in ("username", "cert", "key"):
            raise ValueError(f"is required with kind: {kind}")
        if kind not in (owner, None) and value not in (None, False):
            raise ValueError(f"is not used with kind: {kind}; set kind: {owner}, or remove it")
        return value


class CertConfig(Block):
    """Our application certificate, and the servers that we trust."""

    pki_dir: FileName = Field(description="Holds trusted/, rejected/ and crl/. The other paths here start at it.")
    ephemeral: Flag = Field(False, description="In place of cert and key: a certificate made at each start.")
    cert: FileName | None = Field(None, description="Our application certificate, DER or PEM.")
    key: FileName | None = Field(None, description="Its PEM key.")
    trust_server_certs: FileNames = Field((), description="Server certificates to pin.")
    trust_ca_certs: FileNames = Field((), description="Authorities whose server certificates are trusted.")
    accept_unknown_server_cert: Flag = Field(False, description="Development only: accept any server certificate.")
    server_name: Text | None = Field(
        None, description="The name to find in the server's certificate, if not the endpoint's host."
    )

    @field_validator("pki_dir")
    @classmethod
    def _resolve_folder(cls, path: Path, info: ValidationInfo) -> Path:
        return resolve_path(path, context_of(info).folder)

    @field_validator("cert", "key")
    @classmethod
    def _unless_ephemeral(cls, path: Path | None, info: ValidationInfo) -> Path | None:
        ephemeral = info.data.get("ephemeral")
        if path and ephemeral:
            raise ValueError("cannot be used with ephemeral: true; remove one of them")
        if not path and ephemeral is False:
            raise ValueError("is required unless ephemeral: true is set; `opcua2mqtt cert create` makes the files")
        return path and locate_file(path, info.data.get("pki_dir"), info)

    @field_validator("trust_server_certs", "trust_ca_certs")
    @classmethod
    def _resolve_files(cls, paths: tuple[Path, ...], info: ValidationInfo) -> tuple[Path, ...]:
        return tuple(locate_file(path, info.data.get("pki_dir"), info) for path in paths)

    @field_validator("accept_unknown_server_cert")
    @classmethod
    def _only_alone(cls, accept: bool, info: ValidationInfo) -> bool:
        for key in ("trust_server_certs", "trust_ca_certs"):
            if accept and info.data.get(key):
                raise ValueError(f"would make {key} pointless by accepting any certificate; remove one of them")
        return accept

    @field_validator("server_name")
    @classmethod
    def _bare_name(cls, name: str | None) -> str | None:
        if name is not None and (not name.strip() or "/" in name or not name.isprintable()):
            raise ValueError("must be a host name or an IP address, with no scheme or port")
        return name


class SubscribeConfig(Block):
    """What the server is asked for with mode: subscribe."""

    publishing_interval: PositiveDuration = Field(1.0, description="How often the server sends the changes.")
    sampling_interval: Duration = Field(0.25, description="How often it samples each node. 0 is its fastest.")
    queue_size: Annotated[int, whole(1)] = Field(10, description="Samples that it keeps for each node.")
    keyframe_interval: Annotated[float | None, _DURATION_OR_OFF] = Field(
        None, description="How often all current values are repeated, or off."
    )


class ReconnectConfig(Block):
    """How a lost connection is regained."""

    min_backoff: PositiveDuration = Field(1.0, description="The first wait.")
    max_backoff: PositiveDuration = Field(30.0, description="The longest wait.")
    max_handshakes_per_minute: Annotated[int, whole(1)] = Field(12, description="The limit on attempts.")
    resume_window: Duration = Field(60.0, description="How long the server keeps our session. 0 turns resuming off.")

    @field_validator("max_backoff")
    @classmethod
    def _not_below_minimum(cls, longest: float, info: ValidationInfo) -> float:
        if longest < info.data.get("min_backoff", 0):
            raise ValueError(f"is {values.format_duration(longest)}, which is less than min_backoff; raise it")
        return longest


class SourceConfig(Block):
    """How to read."""

    endpoint: Annotated[str, checked_text(parse_endpoint)] = Field(description="opc.tcp://host:port")
    security_policy: Annotated[SecurityPolicy, one_of(SecurityPolicy)] = Field(
        description="One of none, basic256sha256, aes128_sha256_rsaoaep, aes256_sha256_rsapss and the old basic256."
    )
    security_mode: Annotated[SecurityMode, one_of(SecurityMode)] = Field(
        description="none with the policy none; otherwise sign or sign_and_encrypt."
    )
    cert: CertConfig | None = Field(None, description="Required with a secured policy, refused without.")
    auth: AuthConfig = Field(default_factory=AuthConfig, description="Who we log in as.")
    mode: Annotated[Mode, one_of(Mode)] = Field("subscribe", description="Subscribe to changes, or poll all nodes.")
    interval: PositiveDuration | None = Field(None, description="The time between polls. Only with mode: poll.")
    subscribe: SubscribeConfig = Field(SubscribeConfig(), validate_default=False, description="Not with mode: poll.")
    request_timeout: PositiveDuration = Field(5.0, description="How long the server may take to answer.")
    reconnect: ReconnectConfig = Field(default_factory=ReconnectConfig, description="After a lost connection.")
    # nodes.py makes these before pydantic sees them: a model for each of 200,000 would be slow and large.
    nodes: Annotated[tuple[NodeSpec, ...], Parsed(tuple, {"type": "array"})] = Field(
        repr=False, description="What to read."
    )

    @property
    def host(self) -> str:
        return parse_endpoint(self.endpoint).host

    @property
    def port(self) -> int:
        return parse_endpoint(self.endpoint).port

    @field_validator("security_mode")
    @classmethod
    def _fits_policy(cls, mode: str, info: ValidationInfo) -> str:
        policy = info.data.get("security_policy")
        if policy == "none" and mode != "none":
            raise ValueError("must be none with security_policy: none; to secure the connection, choose a policy")
        if policy not in ("none", None) and mode == "none":
            raise ValueError(f"must be sign or sign_and_encrypt with security_policy: {policy}")
        return mode

    @field_validator("cert", mode="before")
    @classmethod
    def _only_if_secured(cls, cert: object, info: ValidationInfo) -> object:
        policy = info.data.get("security_policy")
        if policy == "none" and cert is not None:
            raise ValueError("is not used with security_policy: none; choose a policy, or remove it")
        if policy not in ("none", None) and cert is None:
            raise ValueError(
                f"is required with security_policy: {policy}; give pki_dir, and cert and key or ephemeral: true"
            )
        return cert

    @field_validator("auth")
    @classmethod
    def _resolve_user_files(cls, auth: AuthConfig, info: ValidationInfo) -> AuthConfig:
        if not auth.cert or not auth.key:
            return auth
        if info.data.get("security_policy") == "none":
            raise ValueError("kind: certificate needs a security_policy other than none")
        base = cert.pki_dir if (cert := info.data.get("cert")) else None
        return auth.model_copy(
            update={"cert": locate_file(auth.cert, base, info), "key": locate_file(auth.key, base, info)}
        )

    @field_validator("interval")
    @classmethod
    def _only_with_poll(cls, interval: float | None, info: ValidationInfo) -> float | None:
        mode = info.data.get("mode")
        if mode == "poll" and interval is None:
            raise ValueError("is required with mode: poll, as in interval: 1s")
        if mode == "subscribe" and interval is not None:
            raise ValueError("is only used with mode: poll; set that, or use subscribe.publishing_interval")
        return interval

    @field_validator("subscribe", mode="before")
    @classmethod
    def _not_with_poll(cls, subscribe: object, info: ValidationInfo) -> object:
        if info.data.get("mode") == "poll":
            raise ValueError("is not used with mode: poll; remove one of them")
        return subscribe


class PublishConfig(Block):
    """How to publish."""

    format: Annotated[Format, one_of(Format)] = Field(
        "grouped", description="grouped: the nodes that changed, in one message. record: one message for each."
    )
    topic: Annotated[str, checked_text(check_topic)] = Field(
        default_factory=lambda data: DEFAULT_TOPICS[data.get("format", "grouped")],
        description="May hold {host}, {source}, {subscription} and, with format: record, {name}.",
    )
    qos: Annotated[int, whole(0, 2)] = Field(1, description="MQTT's quality of service.")
    retain: Flag = Field(False, description="Have the broker keep each topic's last message.")
    coalesce: Flag = Field(False, description="Keep only each node's last value of a response.")
    attributes: Annotated[Attributes, one_of(Attributes)] = Field(
        "properties", description="Send the attributes as MQTT 5 user properties, or in the payload."
    )

    @field_validator("topic")
    @classmethod
    def _name_needs_record(cls, topic: str, info: ValidationInfo) -> str:
        if "{name}" in topic and info.data.get("format") == "grouped":
            raise ValueError("{name} needs format: record, because a grouped message holds several nodes")
        return topic


class Source(Block):
    """One OPC UA server, and what is read from it."""

    id: Annotated[str, checked_text(check_topic_level)] = Field(description="Names the source in topics and logs.")
    kind: Annotated[Kind, one_of(Kind)] = Field("opcua", description="opcua is the only kind.")
    config: SourceConfig = Field(description="How to read.")
    publish: PublishConfig = Field(default_factory=PublishConfig, description="How to publish.")
