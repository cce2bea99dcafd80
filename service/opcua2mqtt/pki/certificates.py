"""What a certificate says. Its text may come from a stranger, so it is shown only through `printable`."""

import warnings
from datetime import datetime

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import NameOID

from opcua2mqtt.errors import BridgeError
from opcua2mqtt.pki import der, extensions, lax

MIN_KEY_BITS = 2048
_MIN_KEY_BITS_BY_POLICY = {"basic256": 1024}
MAX_CHAIN_LENGTH = 10
MAX_CHAIN_BYTES = 64 * 1024
MAX_SHOWN_TEXT = 300

# What cryptography raises for bytes that are not the certificate, key or list they should be.
PARSE_ERRORS = (
    ValueError,
    TypeError,
    KeyError,
    UnsupportedAlgorithm,
    x509.InvalidVersion,
    x509.DuplicateExtension,
    x509.UnsupportedGeneralNameType,
)

# Some devices and some public authorities have such serial numbers, and the user can do nothing about it.
warnings.filterwarnings("ignore", message="Parsed a serial number which wasn't positive")
# The same goes for a part of a name with a length that X.509 forbids, such as the empty country that Milo writes.
warnings.filterwarnings("ignore", message="Attribute's length must be")


class PkiError(BridgeError):
    """A certificate, key or revocation list cannot be read, written or used."""


def _parse_whole(certificate: x509.Certificate) -> x509.Certificate:
    """Parse now the parts that cryptography leaves for later, so that no later use can fail."""
    _ = certificate.subject, certificate.issuer, certificate.public_key()
    _ = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    _ = host_names(certificate), extensions.is_authority(certificate), extensions.authority_key_id(certificate)
    return certificate


def split_der(data: bytes) -> list[x509.Certificate]:
    """Certificates laid end to end, as OPC UA sends a chain (Part 6, 6.2.6). Raises one of PARSE_ERRORS."""
    return [_parse_whole(lax.load(element.whole)) for element in der.elements(data)]


def server_chain(der_chain: bytes) -> list[x509.Certificate]:
    """The server's certificate, then any of its authorities that it sent along."""
    if not der_chain:
        raise PkiError("the server sent no certificate")
    if len(der_chain) > MAX_CHAIN_BYTES:
        raise PkiError(f"the server's certificate is larger than the limit of {MAX_CHAIN_BYTES // 1024} KiB")
    try:
        chain = split_der(der_chain)
    except PARSE_ERRORS as error:
        raise PkiError(f"the server's certificate is malformed ({printable(str(error))})") from None
    if len(chain) > MAX_CHAIN_LENGTH:
        raise PkiError(f"the server's certificate chain is longer than the limit of {MAX_CHAIN_LENGTH}")
    return chain


def first_certificate(der_chain: bytes) -> x509.Certificate:
    return server_chain(der_chain)[0]


def to_der(certificate: x509.Certificate) -> bytes:
    return certificate.public_bytes(Encoding.DER)


def fingerprint(certificate: x509.Certificate) -> str:
    return certificate.fingerprint(hashes.SHA256()).hex()


def thumbprint(certificate: x509.Certificate) -> str:
    """The SHA-1 digest, by which OPC UA and the engineering tools of PLCs name a certificate."""
    return certificate.fingerprint(hashes.SHA1()).hex()


def printable(text: str) -> str:
    """Bounded text that cannot move the cursor or forge a line."""
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[:MAX_SHOWN_TEXT])
    return shown + "..." * (len(text) > MAX_SHOWN_TEXT)


def subject(certificate: x509.Certificate) -> str:
    return printable(certificate.subject.rfc4514_string())


def host_names(certificate: x509.Certificate) -> list[str]:
    """Its DNS names and addresses. The common name counts only in a certificate that has neither."""
    hosts = extensions.alternative_hosts(certificate)
    return hosts or [str(name.value) for name in certificate.subject.get_attributes_for_oid(NameOID.COMMON_NAME)]


def format_time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def validity_problem(certificate: x509.Certificate, now: datetime) -> str | None:
    if now > certificate.not_valid_after_utc:
        return f"expired on {format_time(certificate.not_valid_after_utc)}"
    if now < certificate.not_valid_before_utc:
        return f"is not yet valid (it starts on {format_time(certificate.not_valid_before_utc)})"
    return None


def key_problem(certificate: x509.Certificate, policy: str | None = None) -> str | None:
    """`policy` is the security policy that a server's key is to serve. Our own keys are never weak."""
    least = _MIN_KEY_BITS_BY_POLICY.get(policy or "", MIN_KEY_BITS)
    key = certificate.public_key()
    if not isinstance(key, RSAPublicKey):
        return "has no RSA key, which the security policies need"
    if key.key_size < least:
        return f"has a weak key of {key.key_size} bits, where the security policy needs at least {least}"
    return None
