"""Whether an authority vouches for a certificate, and whether one has withdrawn its word."""

from collections.abc import Sequence
from datetime import datetime

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.x509.oid import ExtendedKeyUsageOID, ExtensionOID
from cryptography.x509.verification import Criticality, ExtensionPolicy, PolicyBuilder, Store, VerificationError

from opcua2mqtt.pki import lax
from opcua2mqtt.pki.certificates import PARSE_ERRORS, printable, subject, validity_problem
from opcua2mqtt.pki.extensions import authority_key_id


def lineage(certificate: x509.Certificate, known: Sequence[x509.Certificate]) -> list[x509.Certificate]:
    """The certificate, then each known one whose signature leads to it. This alone is no ground for trust."""
    found = [certificate]
    for child in found:
        found.extend(each for each in known if each not in found and _signed(each, child))
    return found


def _signed(issuer: x509.Certificate, child: x509.Certificate) -> bool:
    try:
        child.verify_directly_issued_by(lax.strict(issuer))
    except (InvalidSignature, *PARSE_ERRORS):
        return False
    return True


def _may_sign(_policy: object, _certificate: x509.Certificate, usage: x509.KeyUsage | None) -> None:
    if usage is not None and not usage.key_cert_sign:
        raise ValueError("an authority's key usage does not allow it to sign certificates")


def _may_serve(_policy: object, _certificate: x509.Certificate, purposes: x509.ExtendedKeyUsage | None) -> None:
    if purposes and not {ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE} & set(purposes):
        raise ValueError("it was not issued for a server: its extended key usage lacks serverAuth")


# The library's default profile is the web's, which the certificates of plants rarely meet. It still checks
# signatures and their strength, dates, CA flags, path lengths, name constraints and unknown critical extensions.
_AUTHORITY = (
    ExtensionPolicy.permit_all()
    .require_present(x509.BasicConstraints, Criticality.AGNOSTIC, None)
    .may_be_present(x509.KeyUsage, Criticality.AGNOSTIC, _may_sign)
)
_SERVER = ExtensionPolicy.permit_all().may_be_present(x509.ExtendedKeyUsage, Criticality.AGNOSTIC, _may_serve)


def chain_problem(
    chain: Sequence[x509.Certificate], authorities: Sequence[x509.Certificate], now: datetime
) -> str | None:
    """Why none of the authorities vouches for the chain's first certificate. None if one does."""
    certificate, *sent = chain
    # The certificate's own dates are reported apart, and should not also make it look like a stranger's.
    moment = min(max(now, certificate.not_valid_before_utc), certificate.not_valid_after_utc)
    builder = PolicyBuilder().store(Store(list(map(lax.strict, authorities)))).time(moment)
    try:
        # The "client" verifier is the one that leaves host names to us.
        verifier = builder.extension_policies(ca_policy=_AUTHORITY, ee_policy=_SERVER).build_client_verifier()
        verifier.verify(lax.strict(certificate), list(map(lax.strict, sent)))
    except (VerificationError, *PARSE_ERRORS) as error:
        ancestors = lineage(certificate, [*authorities, *sent])
        for ancestor in ancestors[1:]:
            if problem := validity_problem(ancestor, now):
                return f"its authority {subject(ancestor)} {problem}"
        if not any(each in authorities for each in ancestors):
            top = ancestors[-1]
            if top is certificate and top.issuer == top.subject:
                return "it is self-signed"
            return f"no certificate there has signed it as {printable(top.issuer.rfc4514_string())}"
        # The verifier has seen a mended copy of such a one, which its signature does not fit.
        if unverifiable := [each for each in ancestors if lax.is_lax(each) and each not in authorities]:
            return f"{subject(unverifiable[0])} is not in strict DER, so the server's certificate must be pinned"
        return printable(str(error).partition(" (encountered processing")[0])
    return None


def vouches_at_some_time(chain: Sequence[x509.Certificate], authorities: Sequence[x509.Certificate]) -> bool:
    """Whether nothing but the dates of authorities can stand against the chain."""
    # If all of a chain is ever valid at once, it is so at the moment when the last of them starts.
    starts = {each.not_valid_before_utc for each in lineage(chain[0], [*authorities, *chain[1:]])}
    return any(chain_problem(chain, authorities, start) is None for start in starts)


def revokes(revocations: x509.CertificateRevocationList, certificate: x509.Certificate) -> bool:
    """A list is taken at its word, even when out of date: the user put it there, and it can only take trust away."""
    if revocations.issuer != certificate.issuer:
        return False
    # An authority that was set up anew keeps its name, and may use the same serial numbers again.
    keys = [
        each.value.key_identifier
        for each in revocations.extensions
        if each.oid == ExtensionOID.AUTHORITY_KEY_IDENTIFIER
    ]
    if len({key for key in (*keys, authority_key_id(certificate)) if key}) > 1:
        return False
    return any(entry.serial_number == certificate.serial_number for entry in revocations)
