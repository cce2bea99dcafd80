"""The few facts that we need from a certificate's extensions (RFC 5280, 4.2.1).

cryptography gives no extension at all if one of them breaks a rule, as `CA:FALSE, pathlen:0` does. Devices have such
certificates and cannot always be given another, so the wanted ones are picked out here and the rest left unread.
"""

from collections.abc import Iterator
from ipaddress import ip_address

from cryptography import x509

_ALTERNATIVE_NAMES, _BASIC_CONSTRAINTS, _AUTHORITY_KEY = b"\x55\x1d\x11", b"\x55\x1d\x13", b"\x55\x1d\x23"
_BOOLEAN, _EXTENSIONS, _KEY_ID, _DNS_NAME, _URI, _ADDRESS = 0x01, 0xA3, 0x80, 0x82, 0x86, 0x87


def der_elements(data: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """The tag, the content and the whole of each element. Raises ValueError where one is cut short."""
    while data:
        start, length = 2, int.from_bytes(data[1:2])
        if length & 0x80:
            start += length & 0x7F
            length = int.from_bytes(data[2:start])
        if (end := start + length) > len(data):
            raise ValueError("it ends in the middle of a field")
        yield data[0], data[start:end], data[:end]
        data = data[end:]


def _fields(sequence: bytes) -> list[tuple[int, bytes]]:
    ((_, content, _),) = der_elements(sequence)
    return [(tag, value) for tag, value, _ in der_elements(content)]


def _extension(certificate: x509.Certificate, oid: bytes) -> list[tuple[int, bytes]]:
    """Its fields; none if the certificate lacks it."""
    listed = dict(_fields(certificate.tbs_certificate_bytes)).get(_EXTENSIONS)
    entries = [[value for _, value, _ in der_elements(entry)] for _, entry in _fields(listed)] if listed else []
    found = [entry[-1] for entry in entries if entry[0] == oid]
    if len(found) > 1:
        raise ValueError("it has an extension twice")
    return _fields(found[0]) if found else []


def application_uris(certificate: x509.Certificate) -> list[str]:
    return [value.decode(errors="replace") for tag, value in _extension(certificate, _ALTERNATIVE_NAMES) if tag == _URI]


def alternative_hosts(certificate: x509.Certificate) -> list[str]:
    return [
        str(ip_address(value)) if tag == _ADDRESS else value.decode(errors="replace")
        for tag, value in _extension(certificate, _ALTERNATIVE_NAMES)
        if tag == _DNS_NAME or (tag == _ADDRESS and len(value) in (4, 16))
    ]


def is_authority(certificate: x509.Certificate) -> bool:
    return any(tag == _BOOLEAN and any(value) for tag, value in _extension(certificate, _BASIC_CONSTRAINTS))


def authority_key_id(certificate: x509.Certificate) -> bytes | None:
    return dict(_extension(certificate, _AUTHORITY_KEY)).get(_KEY_ID)
