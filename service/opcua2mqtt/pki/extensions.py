"""The few facts that we need from a certificate's extensions (RFC 5280, 4.2.1).

cryptography gives no extension at all if one of them breaks a rule, as `CA:FALSE, pathlen:0` does. Devices have such
certificates and cannot always be given another, so the wanted ones are picked out here and the rest left unread.
"""

from ipaddress import ip_address

from cryptography import x509

from opcua2mqtt.pki import der

# The object identifiers of extensions, encoded.
_ALTERNATIVE_NAMES = b"\x55\x1d\x11"
_BASIC_CONSTRAINTS = b"\x55\x1d\x13"
_AUTHORITY_KEY = b"\x55\x1d\x23"

# The tags of their fields.
_KEY_ID = 0x80
_DNS_NAME = 0x82
_URI = 0x86
_ADDRESS = 0x87


def _extension(certificate: x509.Certificate, oid: bytes) -> list[der.Element]:
    """Its fields; none if the certificate lacks it."""
    lists = [each.content for each in der.fields(certificate.tbs_certificate_bytes) if each.tag == der.EXTENSIONS]
    entries = [der.fields(entry.whole) for listed in lists for entry in der.fields(listed)]
    found = [entry[-1].content for entry in entries if entry[0].content == oid]
    if len(found) > 1:
        raise ValueError("it has an extension twice")
    return der.fields(found[0]) if found else []


def application_uris(certificate: x509.Certificate) -> list[str]:
    names = _extension(certificate, _ALTERNATIVE_NAMES)
    return [name.content.decode(errors="replace") for name in names if name.tag == _URI]


def alternative_hosts(certificate: x509.Certificate) -> list[str]:
    return [
        str(ip_address(name.content)) if name.tag == _ADDRESS else name.content.decode(errors="replace")
        for name in _extension(certificate, _ALTERNATIVE_NAMES)
        if name.tag == _DNS_NAME or (name.tag == _ADDRESS and len(name.content) in (4, 16))
    ]


def is_authority(certificate: x509.Certificate) -> bool:
    return any(each.tag == der.BOOLEAN and any(each.content) for each in _extension(certificate, _BASIC_CONSTRAINTS))


def authority_key_id(certificate: x509.Certificate) -> bytes | None:
    return next((each.content for each in _extension(certificate, _AUTHORITY_KEY) if each.tag == _KEY_ID), None)
