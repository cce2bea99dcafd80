"""The models of what a session with a server needs: its address, security, login and patience."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, SecretStr, ValidationInfo, field_validator

from opcua2mqtt.config import values
from opcua2mqtt.config.addresses import parse_endpoint
from opcua2mqtt.config.fields import (
    Block,
    Duration,
    FileName,
    FileNames,
    Flag,
    NotUsed,
    PositiveDuration,
    Secret,
    Text,
    Texts,
    checked_text,
    context_of,
    locate_file,
    one_of,
    resolve_path,
    whole,
)

Kind = Literal["opcua"]
SecurityPolicy = Literal["none", "basic256", "basic256sha256", "aes128_sha256_rsaoaep", "aes256_sha256_rsapss"]
SecurityMode = Literal["none", "sign", "sign_and_encrypt"]
AuthKind = Literal["anonymous", "username", "certificate"]
Endpoint = Annotated[str, checked_text(parse_endpoint)]

_MAX_BACKUPS = 7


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
            raise NotUsed(f"is not used with kind: {kind}; set kind: {owner}, or remove it")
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
    server_name: Texts = Field(
        (), description="The name to find in the server's certificate, if not the endpoint's host. Of a list, any one."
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
            raise NotUsed("cannot be used with ephemeral: true; remove one of them")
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
    def _bare_names(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if any(not name.strip() or "/" in name or not name.isprintable() for name in names):
            raise ValueError("must be a host name or an IP address, with no scheme or port")
        return names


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
    """How to get a session with one server."""

    endpoint: Endpoint = Field(description="opc.tcp://host:port")
    backup_endpoints: tuple[Endpoint, ...] = Field((), description="The other servers of a redundant set, in order.")
    security_policy: Annotated[SecurityPolicy, one_of(SecurityPolicy)] = Field(
        description="One of none, basic256sha256, aes128_sha256_rsaoaep, aes256_sha256_rsapss and the old basic256."
    )
    security_mode: Annotated[SecurityMode, one_of(SecurityMode)] = Field(
        description="none with the policy none; otherwise sign or sign_and_encrypt."
    )
    cert: CertConfig | None = Field(None, description="Required with a secured policy, refused without.")
    auth: AuthConfig = Field(default_factory=AuthConfig, description="Who we log in as.")
    request_timeout: PositiveDuration = Field(5.0, description="How long the server may take to answer.")
    reconnect: ReconnectConfig = Field(default_factory=ReconnectConfig, description="After a lost connection.")

    @property
    def host(self) -> str:
        return parse_endpoint(self.endpoint).host

    @property
    def port(self) -> int:
        return parse_endpoint(self.endpoint).port

    @property
    def servers(self) -> tuple["SourceConfig", ...]:
        """These settings for each server of the set by itself, in order."""
        return tuple(
            self.model_copy(update={"endpoint": endpoint, "backup_endpoints": ()})
            for endpoint in (self.endpoint, *self.backup_endpoints)
        )

    @field_validator("backup_endpoints")
    @classmethod
    def _other_servers(cls, backups: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        if len(backups) > _MAX_BACKUPS:
            raise ValueError(f"has {len(backups)} entries, and the limit is {_MAX_BACKUPS}")
        urls = [parse_endpoint(each) for each in (info.data.get("endpoint"), *backups) if each]
        if len({(url.host.lower(), url.port, url.path.rstrip("/")) for url in urls}) < len(urls):
            raise ValueError("names a server twice; list only the others beside endpoint, each once")
        return backups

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
            raise NotUsed("is not used with security_policy: none; choose a policy, or remove it")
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
