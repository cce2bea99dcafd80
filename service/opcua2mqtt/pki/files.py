"""Certificates, keys and revocation lists on disk: PEM or DER, by content. Every error names the file."""

import base64
import os
import re
import shlex
import stat
from functools import lru_cache
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

from opcua2mqtt.pki.certificates import PARSE_ERRORS, PkiError, printable, split_der

MAX_FILE_BYTES = 16 * 1024 * 1024
_PEM = b"-----BEGIN "
# These also match a block that is cut short, which must fail to parse and not be passed over.
_PEM_CERTIFICATE = re.compile(rb"-----BEGIN (?:X509 )?CERTIFICATE-----([^-]*)")
_PEM_LIST = re.compile(rb"-----BEGIN X509 CRL-----[^-]*(?:-----END X509 CRL-----)?")


def shown(path: Path) -> str:
    return printable(str(path))


def quoted(path: Path) -> str:
    """The path as one word of a command for the user to paste."""
    return shlex.quote(str(path.absolute()))


def _read(path: Path) -> bytes:
    try:
        details = path.stat()
        # Opening a pipe would wait for ever.
        if not stat.S_ISREG(details.st_mode):
            raise PkiError(f"{shown(path)} is not a file")
        if details.st_size > MAX_FILE_BYTES:
            raise PkiError(f"{shown(path)} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        data = path.read_bytes()
    except OSError as error:
        raise PkiError(f"cannot read {shown(path)}: {error.strerror}") from None
    if not data:
        raise PkiError(f"{shown(path)} is empty")
    return data


def read_certificates(path: Path) -> list[x509.Certificate]:
    """All the certificates in a file: at least one."""
    data = _read(path)
    try:
        return split_der(b"".join(map(base64.b64decode, _PEM_CERTIFICATE.findall(data))) or data)
    except PARSE_ERRORS:
        if b"PRIVATE KEY-----" in data and b"CERTIFICATE-----" not in data:
            raise PkiError(f"{shown(path)} holds a private key, where a certificate is needed") from None
        raise PkiError(
            f"{shown(path)} is not a certificate in DER or PEM (ASCII) form. Export it as X.509, not PKCS#7 or #12"
        ) from None


def load_certificate(path: Path) -> x509.Certificate:
    """The first certificate in a file."""
    return read_certificates(path)[0]


def read_private_key(path: Path) -> PrivateKeyTypes:
    data = _read(path)
    try:
        return _parse_key(data)
    except TypeError:
        raise PkiError(
            f"{shown(path)} is encrypted with a passphrase, which a service cannot ask for. Write a copy without one: "
            f"openssl pkey -in {quoted(path)} -out {quoted(path.with_name(f'{path.stem}-plain.pem'))}"
        ) from None
    except PARSE_ERRORS:
        # The library's reason is left out, since it can quote the file.
        if b"CERTIFICATE-----" in data and b"PRIVATE KEY-----" not in data:
            raise PkiError(f"{shown(path)} holds a certificate, where a private key is needed") from None
        raise PkiError(f"{shown(path)} is not a private key in PEM (ASCII) or DER form") from None


# Checking an RSA key holds up every source for tens of milliseconds, and each attempt of each source reads its keys.
@lru_cache(maxsize=64)
def _parse_key(data: bytes) -> PrivateKeyTypes:
    load = serialization.load_pem_private_key if _PEM in data else serialization.load_der_private_key
    return load(data, password=None)


def read_revocation_lists(path: Path) -> list[x509.CertificateRevocationList]:
    data = _read(path)
    try:
        lists = [x509.load_pem_x509_crl(block) for block in _PEM_LIST.findall(data)] or [x509.load_der_x509_crl(data)]
        _ = [(each.issuer, each.extensions, each.next_update_utc) for each in lists]
    except PARSE_ERRORS:
        raise PkiError(
            f"{shown(path)} is not a revocation list in DER or PEM (ASCII) form. Replace it or move it away"
        ) from None
    return lists


def write_new(path: Path, data: bytes, *, private: bool = False) -> None:
    """Create a file, with its folder, and never replace one. A private file is ours alone from its first moment."""
    try:
        path.parent.parent.mkdir(parents=True, exist_ok=True)
        path.parent.mkdir(mode=0o700 if private else 0o777, exist_ok=True)
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if private else 0o644)
    except OSError as error:
        raise PkiError(f"cannot create {shown(path)}: {error.strerror}") from None
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
    except OSError as error:
        path.unlink()
        raise PkiError(f"cannot write {shown(path)}: {error.strerror}") from None
