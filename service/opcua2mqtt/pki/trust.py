"""The decision to trust a server, made from its certificate before any secure channel or session exists."""

import ipaddress
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import unquote

import structlog
from cryptography import x509

from opcua2mqtt.config import CertConfig
from opcua2mqtt.errors import AuthFailed, Refused
from opcua2mqtt.pki import certificates, extensions
from opcua2mqtt.pki.authorities import chain_problem, lineage, revokes, vouches_at_some_time
from opcua2mqtt.pki.certificates import PkiError, fingerprint, printable, subject
from opcua2mqtt.pki.files import quoted, read_certificates, shown
from opcua2mqtt.pki.store import TrustStore

log = structlog.get_logger()


class _Flaw(NamedTuple):
    """One reason to refuse a certificate."""

    text: str  # whole sentences: what is wrong, and how to mend it
    is_date: bool = False  # whether a clock that is put right may end it


def judge_server(
    cert: CertConfig, der_chain: bytes, *, host: str, application_uri: str | None, policy: str | None = None
) -> x509.Certificate:
    """Return the server's certificate if it is to be trusted.

    AuthFailed gives every reason against it at once, so that one round of mending is enough.
    It is a Refused if dates are the only reason.
    PkiError means that our own files cannot be read, and so that no decision was made.
    """
    try:
        chain = certificates.server_chain(der_chain)
    except PkiError as error:
        raise AuthFailed(f"{error}. Give the server a new certificate.") from None
    certificate = chain[0]
    now = datetime.now(UTC)
    store = TrustStore(cert.pki_dir)
    pins = _install_pins(cert, store)
    authorities = [each for path in cert.trust_ca_certs for each in read_certificates(path)]
    trusted = [*pins, *store.trusted_certificates()]
    pinned = certificate in trusted

    # A revocation outranks every kind of trust, and comes with no advice on how to get round it.
    if revocation := _revocation(lineage(certificate, [*authorities, *chain[1:]]), store):
        raise _refusal(certificate, [_Flaw(revocation)])

    flaws = list(_defects(certificate, cert.server_name or [host], application_uri, policy, now))
    if not pinned and (distrust := _distrust(chain, cert, authorities, trusted, now)):
        flaws.append(distrust._replace(text=f"{distrust.text} {_offer_pin(certificate, cert, store, trusted)}"))
    if flaws:
        raise _refusal(certificate, flaws)
    if not pinned and cert.accept_unknown_server_cert:
        log.warning(
            "cert.accepted_unknown",
            host=host,
            fingerprint=fingerprint(certificate),
            reason="accept_unknown_server_cert lets anyone pose as this server; use it for development only",
        )
    return certificate


def _refusal(certificate: x509.Certificate, flaws: Sequence[_Flaw]) -> AuthFailed:
    refusal = Refused if all(flaw.is_date for flaw in flaws) else AuthFailed
    start = f"the server's certificate ({subject(certificate)}) is refused"
    if len(flaws) == 1:
        text = flaws[0].text
        return refusal(f"{start}: {text[0].lower()}{text[1:]}")
    steps = " ".join(f"{number}. {flaw.text}" for number, flaw in enumerate(flaws, start=1))
    return refusal(f"{start} for {len(flaws)} reasons, and each must be mended. {steps}")


def _install_pins(cert: CertConfig, store: TrustStore) -> list[x509.Certificate]:
    pins = [each for path in cert.trust_server_certs for each in read_certificates(path)]
    for pin in pins:
        # A pin holds without its copy, so pki_dir may be read-only.
        with suppress(PkiError):
            store.trust(pin)
    return pins


def _revocation(ancestry: Sequence[x509.Certificate], store: TrustStore) -> str | None:
    for path, revocations in store.revocation_lists():
        for each in ancestry:
            if revokes(revocations, each):
                who = "It" if each is ancestry[0] else f"Its authority {subject(each)}"
                return f"{who} is revoked by {shown(path)}. Give the server a new certificate."
    return None


def _defects(
    certificate: x509.Certificate, hosts: Sequence[str], application_uri: str | None, policy: str | None, now: datetime
) -> Iterator[_Flaw]:
    """What rules a certificate out however it is trusted."""
    if problem := certificates.validity_problem(certificate, now):
        yield _Flaw(
            f"It {problem}, and the time here is {certificates.format_time(now)}. "
            "Check the clocks of this machine and of the PLC, then renew the certificate on the PLC if need be.",
            is_date=True,
        )
    if problem := certificates.key_problem(certificate, policy):
        yield _Flaw(f"It {problem}. Give the server a new certificate.")
    names = certificates.host_names(certificate)
    host = " or ".join(hosts)
    if not names:
        yield _Flaw(f"It names no host. Give the server a certificate for {printable(host)}.")
    elif set(map(_canonical, hosts)).isdisjoint(map(_canonical, names)):
        yield _Flaw(
            f"It is for another host: it names {printable(', '.join(names))}, and not {printable(host)}. "
            "If this is the right server, set cert.server_name to one of those names."
        )
    uris = extensions.application_uris(certificate)
    # Servers differ on whether a space in the URI is escaped, even between their own two copies.
    if uris and unquote(application_uri or "") not in map(unquote, uris):
        yield _Flaw(
            f"Its application URI is {printable(', '.join(uris))}, but the server's is "
            f"{printable(application_uri or 'missing')}. Renew the certificate on the PLC, so that the two agree."
        )


def _canonical(host: str) -> str:
    try:
        return str(ipaddress.ip_address(host.partition("%")[0]))
    except ValueError:
        return host.lower().removesuffix(".")


def _distrust(
    chain: Sequence[x509.Certificate],
    cert: CertConfig,
    authorities: Sequence[x509.Certificate],
    trusted: Sequence[x509.Certificate],
    now: datetime,
) -> _Flaw | None:
    """Why a certificate that is not pinned is not trusted in another way either."""
    if not extensions.application_uris(chain[0]):
        return _Flaw("It is not trusted, and its application URI is missing, so only a pin can identify it.")
    if cert.accept_unknown_server_cert:
        return None
    if authorities:
        reason = chain_problem(chain, authorities, now)
        if reason is None:
            return None
        text = f"It is not trusted, and cert.trust_ca_certs does not vouch for it: {reason}."
        return _Flaw(text, is_date=vouches_at_some_time(chain, authorities))
    if len(lineage(chain[0], trusted)) > 1:
        return _Flaw(
            "It is not trusted. Its issuer is pinned, but only an authority in cert.trust_ca_certs vouches for others."
        )
    return _Flaw("It is not trusted.")


def _offer_pin(
    certificate: x509.Certificate, cert: CertConfig, store: TrustStore, trusted: Sequence[x509.Certificate]
) -> str:
    """Save an unknown certificate in rejected/, and say how to trust it. The command comes last, for pasting."""
    sentences = []
    if any(each.subject == certificate.subject for each in trusted):
        sentences.append("Another one with this subject is trusted: either it was replaced, or this is an impostor.")
    sentences.append(
        f"Its SHA-256 fingerprint is {fingerprint(certificate)} "
        f"and its SHA-1 thumbprint is {certificates.thumbprint(certificate)}."
    )
    try:
        store.reject(certificate)
    except PkiError as error:
        sentences.append(
            f"It could not be saved ({error}). Export it from the PLC and list the file in cert.trust_server_certs."
        )
    else:
        sentences.append(
            "If the PLC shows the same, run this and try again: "
            f"opcua2mqtt cert trust {fingerprint(certificate)} --pki-dir {quoted(cert.pki_dir)}"
        )
    return " ".join(sentences)
