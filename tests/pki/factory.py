"""Certificates of every sort, made without the code under test and from a few keys, since keys are slow to make."""

import hashlib
import ipaddress
import ssl
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from opcua2mqtt.pki.der import fields

URI = "urn:test:plc"
SERVER, CLIENT = ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH


@cache
def rsa_key(label, bits=2048):
    return rsa.generate_private_key(65537, bits)


class Made(NamedTuple):
    certificate: x509.Certificate
    key: rsa.RSAPrivateKey

    @property
    def der(self):
        return self.certificate.public_bytes(Encoding.DER)

    @property
    def pem(self):
        return self.certificate.public_bytes(Encoding.PEM)

    @property
    def key_pem(self):
        return self.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())

    @property
    def fingerprint(self):
        return self.certificate.fingerprint(hashes.SHA256()).hex()

    def save(self, folder, stem, suffix="der"):
        """Returns the paths of the certificate and the key."""
        key = write(folder / f"{stem}.key.pem", self.key_pem)
        key.chmod(0o600)
        return write(folder / f"{stem}.{suffix}", getattr(self, suffix)), key


class Lax(Made):
    """`certificate` is its bytes, since cryptography cannot read it."""

    @property
    def der(self):
        return self.certificate

    @property
    def pem(self):
        return ssl.DER_cert_to_PEM_cert(self.der).encode()

    @property
    def fingerprint(self):
        return hashlib.sha256(self.der).hexdigest()


def lax(made, issuer=None, true=b"\xff"):
    """The same, signed anew with `critical = FALSE` spelt out, and with this spelling of TRUE."""

    def wrap(tag, content):
        size = len(content)
        length = bytes([size]) if size < 128 else b"\x81" + bytes([size]) if size < 256 else b"\x82" + size.to_bytes(2)
        return bytes([tag]) + length + content

    def spelt_out(entry):
        oid, *critical, value = fields(entry.whole)
        return wrap(0x30, oid.whole + wrap(1, true if critical else b"\0") + value.whole)

    signed, algorithm, _ = fields(made.der)
    *first, extensions = fields(signed.whole)
    listed = wrap(0xA3, wrap(0x30, b"".join(map(spelt_out, fields(extensions.content)))))
    signed = wrap(0x30, b"".join(each.whole for each in first) + listed)
    signature = (issuer or made).key.sign(signed, padding.PKCS1v15(), hashes.SHA256())
    return Lax(wrap(0x30, signed + algorithm.whole + wrap(3, b"\0" + signature)), made.key)


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def in_days(days):
    return datetime.now(UTC) + timedelta(days=days)


def key_usage(*allowed):
    names = "digital_signature content_commitment key_encipherment data_encipherment key_agreement key_cert_sign"
    names += " crl_sign encipher_only decipher_only"
    return x509.KeyUsage(**{name: name in allowed for name in names.split()})


def _host(text):
    try:
        return x509.IPAddress(ipaddress.ip_address(text))
    except ValueError:
        return x509.DNSName(text)


def _sign(name, key, issuer, days, extensions, serial=None):
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    signer = issuer.key if issuer else key
    builder = x509.CertificateBuilder(
        issuer.certificate.subject if issuer else subject,
        subject,
        key.public_key(),
        serial or x509.random_serial_number(),
        *map(in_days, days),
    )
    identifiers = [
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
    ]
    for extension in [*extensions, *identifiers]:
        critical = isinstance(extension, x509.BasicConstraints | x509.KeyUsage | x509.NameConstraints)
        builder = builder.add_extension(extension, critical)
    return Made(builder.sign(signer, hashes.SHA256()), key)


def certificate(
    name="plc",
    *,
    issuer=None,
    hosts=("127.0.0.1",),
    uri=URI,
    days=(-1, 365),
    key=None,
    ca=False,
    signs=False,
    purposes=(SERVER, CLIENT),
    serial=None,
    instead=None,
):
    """An application's certificate. A host is text, or a GeneralName to be taken as it is.

    `instead` is an extension that takes the place of the usual one of its kind.
    """
    names = [_host(host) if isinstance(host, str) else host for host in hosts]
    names = [x509.UniformResourceIdentifier(uri), *names] if uri else names
    usages = ["digital_signature", "content_commitment", "key_encipherment", "data_encipherment"]
    extensions = [
        x509.BasicConstraints(ca, None),
        key_usage(*usages, *["key_cert_sign"] * (ca or signs or issuer is None)),
        x509.ExtendedKeyUsage(purposes),
        *[x509.SubjectAlternativeName(names)] * bool(names),
    ]
    extensions = [instead if instead and instead.oid == each.oid else each for each in extensions]
    return _sign(name, key or rsa_key("leaf"), issuer, days, extensions, serial)


def authority(name="root", *, issuer=None, days=(-30, 3650), key=None, path_length=None, usage=None, more=()):
    extensions = [x509.BasicConstraints(True, path_length), usage or key_usage("key_cert_sign", "crl_sign"), *more]
    return _sign(name, key or rsa_key("intermediate" if issuer else "root"), issuer, days, extensions)


def revocation_list(issuer, *revoked, days=(-1, 30), encoding=Encoding.DER):
    builder = x509.CertificateRevocationListBuilder(issuer.certificate.subject, *map(in_days, days))
    builder = builder.add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer.key.public_key()), False)
    for each in revoked:
        entry = x509.RevokedCertificateBuilder(each.certificate.serial_number, in_days(days[0]))
        builder = builder.add_revoked_certificate(entry.build())
    return builder.sign(issuer.key, hashes.SHA256()).public_bytes(encoding)
