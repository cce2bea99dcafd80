"""A certificate with its private key: the application's, a user's or the simulator's."""

import ipaddress
import os
import re
import socket
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from opcua2mqtt.config import CertConfig
from opcua2mqtt.pki import certificates, extensions
from opcua2mqtt.pki.certificates import PkiError
from opcua2mqtt.pki.files import quoted, read_certificates, read_private_key, shown, write_new

APPLICATION_NAME = "opcua2mqtt"
DEFAULT_DAYS = 5 * 365
# A new certificate must be valid at once on a PLC whose clock is slow, or runs on local time.
_BACKDATE = timedelta(days=2)


class KeyPair(NamedTuple):
    """A certificate with its private key."""

    certificate: x509.Certificate
    key: rsa.RSAPrivateKey
    chain: tuple[x509.Certificate, ...] = ()  # The authorities that followed the certificate in its file.

    @property
    def der(self) -> bytes:
        return certificates.to_der(self.certificate)

    @property
    def application_uri(self) -> str | None:
        return next(iter(extensions.application_uris(self.certificate)), None)


def load_key_pair(cert: Path, key: Path) -> KeyPair:
    certificate, *chain = read_certificates(cert)
    private_key = read_private_key(key)
    if problem := certificates.key_problem(certificate):
        raise PkiError(f"{shown(cert)} {problem}. `opcua2mqtt cert create` makes one that fits")
    if not isinstance(private_key, rsa.RSAPrivateKey) or private_key.public_key() != certificate.public_key():
        first = ", which is the first in that file" if chain else ""
        raise PkiError(f"the key {shown(key)} does not match the certificate {shown(cert)}{first}")
    return KeyPair(certificate, private_key, tuple(chain))


def make_key_pair(
    name: str,
    application_uri: str,
    hosts: Sequence[str],
    *,
    server: bool = False,
    days: int = DEFAULT_DAYS,
    bits: int = certificates.MIN_KEY_BITS,
) -> KeyPair:
    """A self-signed application instance certificate (OPC UA Part 6, 6.2.2)."""
    if not 0 < len(name.encode(errors="replace")) <= 64 or not name.isprintable():
        raise PkiError("a certificate's name must be printable text of 1 to 64 bytes")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9+.-]*:[!-~]+", application_uri):
        raise PkiError(f"{application_uri!r} is not a URI in ASCII with no spaces, such as urn:line4:opcua2mqtt")
    names = [x509.UniformResourceIdentifier(application_uri), *map(_host_entry, dict.fromkeys(hosts))]
    key = rsa.generate_private_key(public_exponent=65537, key_size=bits)
    subject = x509.Name(
        [x509.NameAttribute(NameOID.ORGANIZATION_NAME, APPLICATION_NAME), x509.NameAttribute(NameOID.COMMON_NAME, name)]
    )
    usage = x509.KeyUsage(
        digital_signature=True,
        content_commitment=True,
        key_encipherment=True,
        data_encipherment=True,
        key_cert_sign=True,  # Required of a self-signed certificate, although it is no authority.
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    purposes = [ExtendedKeyUsageOID.SERVER_AUTH] * server + [ExtendedKeyUsageOID.CLIENT_AUTH]
    now = datetime.now(UTC)
    serial = x509.random_serial_number()
    key_id = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), serial)
        .not_valid_before(now - _BACKDATE)
        .not_valid_after(now + timedelta(days=days))
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
        .add_extension(key_id, critical=False)
        .add_extension(x509.AuthorityKeyIdentifier(key_id.digest, [x509.DirectoryName(subject)], serial), False)
        .sign(key, hashes.SHA256())
    )
    return KeyPair(certificate, key)


def _host_entry(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        if not re.fullmatch(r"[A-Za-z0-9_.-]{1,253}", host):
            raise PkiError(f"{host!r} is neither a host name in ASCII nor an IP address") from None
        return x509.DNSName(host)


def save_key_pair(pair: KeyPair, cert: Path, key: Path) -> None:
    """Write both files or neither, and replace nothing. The certificate is PEM if its name ends in .pem, else DER."""
    for path in (cert, key):
        if os.path.lexists(path):
            raise PkiError(f"{shown(path)} already exists, and is never overwritten")
    encoding = Encoding.PEM if cert.suffix.lower() == ".pem" else Encoding.DER
    write_new(key, pair.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()), private=True)
    try:
        write_new(cert, b"".join(each.public_bytes(encoding) for each in (pair.certificate, *pair.chain)))
    except PkiError:
        key.unlink()
        raise


def own_host_name() -> str:
    """This machine's name, as far as a certificate can hold it."""
    return re.sub(r"[^A-Za-z0-9_.-]", "-", socket.gethostname()) or "localhost"


def default_application_uri() -> str:
    return f"urn:{own_host_name()}:{APPLICATION_NAME}"


@cache
def _ephemeral_pair() -> KeyPair:
    return make_key_pair(f"{APPLICATION_NAME} (ephemeral)", default_application_uri(), [own_host_name()])


def client_key_pair(cert: CertConfig) -> KeyPair:
    """Our application certificate. Files are read at each call, so a renewed one needs no restart."""
    if cert.cert is None or cert.key is None:
        return _ephemeral_pair()
    pair = load_key_pair(cert.cert, cert.key)
    if pair.application_uri is None:
        raise PkiError(
            f"{shown(cert.cert)} has no application URI among its subject alternative names, so it is no OPC UA "
            "application certificate. `opcua2mqtt cert create` makes one"
        )
    return pair


def client_refused_advice(cert: CertConfig, pair: KeyPair) -> str:
    """What to do about a server that does not accept our application certificate."""
    if cert.cert is None:
        # Trusting this one on the PLC would be wasted work: the next start comes with another.
        return (
            "With `ephemeral: true` our certificate is new at each start and is in no file, so only a server that "
            "accepts every client takes it. Put a lasting one in its place, and install that on the PLC: "
            f"opcua2mqtt cert create --pki-dir {quoted(cert.pki_dir)}"
        )
    if problem := certificates.validity_problem(pair.certificate, datetime.now(UTC)):
        return (
            f"Our certificate {shown(cert.cert)} {problem}. Unless this machine's clock is wrong, replace it "
            "(`opcua2mqtt cert create`), install the new one on the PLC and try again."
        )
    issued = pair.certificate.issuer != pair.certificate.subject
    return (
        f"Install {shown(cert.cert)} (SHA-1 thumbprint {certificates.thumbprint(pair.certificate)}) among the PLC's "
        f"trusted client certificates{', with its authorities and their revocation lists' if issued else ''}, "
        "then try again. If it is there already, check the PLC's clock."
    )
