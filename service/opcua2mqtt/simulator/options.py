"""How a simulator is set up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cryptography import x509

from opcua2mqtt.pki import KeyPair

SECURE_POLICIES = ("basic256sha256", "aes128_sha256_rsaoaep", "aes256_sha256_rsapss")
APPLICATION_URI = "urn:opcua2mqtt:simulator:server"


@dataclass(frozen=True)
class Security:
    """The policies and logins that a simulator offers, and whom it lets in."""

    policies: Sequence[str] = ("none",)
    modes: Sequence[str] = ("sign", "sign_and_encrypt")  # of each secure policy
    key_pair: KeyPair | None = None  # needed for a secure policy
    anonymous: bool = True
    passwords: Mapping[str, str] = field(default_factory=dict, repr=False)  # by user name
    user_certificates: Sequence[x509.Certificate] = ()
    trusted_clients: Path | None = None  # a folder, read at each login; None lets every client certificate in


@dataclass(frozen=True)
class SimulatorOptions:
    """Where a simulator listens, and how often its values change, in seconds."""

    host: str = "127.0.0.1"
    port: int = 4840  # 0 takes a free one
    line_period: float = 0.5
    counter_period: float = 1.0
    load_tags: int = 0
    load_period: float = 1.0
    service_level: int = 255
    history: float | None = None  # for how long each variable's changes are kept
    security: Security = field(default_factory=Security)
