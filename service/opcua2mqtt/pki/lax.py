"""Certificates whose `critical` flags are not in strict DER, such as `critical = FALSE` spelt out.

OpenSSL reads them, so devices have them, but cryptography does not. It is given a mended copy to read. Whatever
identifies the certificate (its bytes, fingerprints and equality) still comes from what the device sent.
"""

import ssl
from typing import Any, cast

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.hazmat.primitives.serialization import Encoding

from opcua2mqtt.pki import der

_TRUE = der.encode(der.BOOLEAN, b"\xff")


class LaxCertificate:
    """Stands in for an x509.Certificate, which cannot be subclassed. Its own signature does not fit `mended`."""

    def __init__(self, original: bytes, mended: x509.Certificate) -> None:
        self.original = original
        self.mended = mended

    def __getattr__(self, name: str) -> Any:
        return getattr(self.mended, name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LaxCertificate) and other.original == self.original

    def __hash__(self) -> int:
        return hash(self.original)

    def public_bytes(self, encoding: Encoding) -> bytes:
        return self.original if encoding == Encoding.DER else ssl.DER_cert_to_PEM_cert(self.original).encode()

    def fingerprint(self, algorithm: hashes.HashAlgorithm) -> bytes:
        digest = hashes.Hash(algorithm)
        digest.update(self.original)
        return digest.finalize()

    def verify_directly_issued_by(self, issuer: x509.Certificate) -> None:
        key = issuer.public_key()
        if issuer.subject != self.issuer or not isinstance(key, RSAPublicKey):
            raise ValueError("it has another issuer")
        signed = der.fields(self.original)[0].whole
        key.verify(self.signature, signed, self.signature_algorithm_parameters, self.signature_hash_algorithm)


def load(original: bytes) -> x509.Certificate:
    """One certificate in DER, strict or not. Raises what cryptography does."""
    try:
        return x509.load_der_x509_certificate(original)
    except ValueError:
        mended = x509.load_der_x509_certificate(_mend(original))
    return cast(x509.Certificate, LaxCertificate(original, mended))


def is_lax(certificate: object) -> bool:
    return isinstance(certificate, LaxCertificate)


def strict(certificate: x509.Certificate | LaxCertificate) -> x509.Certificate:
    """For cryptography's own functions, which take no stand-in."""
    return certificate.mended if isinstance(certificate, LaxCertificate) else certificate


def _mend(certificate: bytes) -> bytes:
    signed, *rest = der.fields(certificate)
    fields = [_mend_extensions(each) if each.tag == der.EXTENSIONS else each.whole for each in der.fields(signed.whole)]
    return der.encode(certificate[0], der.encode(signed.tag, *fields), *(each.whole for each in rest))


def _mend_extensions(field: der.Element) -> bytes:
    extensions = [der.encode(each.tag, *map(_mend_flag, der.fields(each.whole))) for each in der.fields(field.content)]
    return der.encode(field.tag, der.encode(der.SEQUENCE, *extensions))


def _mend_flag(field: der.Element) -> bytes:
    """DER leaves FALSE out, since it is the default, and has only one spelling of TRUE."""
    if field.tag != der.BOOLEAN:
        return field.whole
    return _TRUE if any(field.content) else b""
