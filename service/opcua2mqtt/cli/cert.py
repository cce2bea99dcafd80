"""`cert create`, `cert list` and `cert trust`. They need only a folder, so they work before any configuration does."""

import os
import re
import textwrap
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer
import yaml
from cryptography import x509

from opcua2mqtt.errors import ConfigError
from opcua2mqtt.pki import certificates, extensions, keys
from opcua2mqtt.pki.certificates import PkiError, fingerprint, printable, thumbprint
from opcua2mqtt.pki.checks import expiry_notice
from opcua2mqtt.pki.files import quoted, read_certificates, read_revocation_lists, shown
from opcua2mqtt.pki.store import TrustStore, certificates_in, files_in

# Fewer would let an impostor search for a certificate whose fingerprint starts the same.
MIN_FINGERPRINT_DIGITS = 16

command = typer.Typer(no_args_is_help=True, help="Make the bridge's certificate, and choose which servers to trust.")

PkiDir = Annotated[Path, typer.Option(help="The folder that a source's cert.pki_dir names.")]


@command.command("create")
def create(
    pki_dir: PkiDir = Path("pki"),
    cert: Annotated[Path, typer.Option(help="Starts at --pki-dir. DER, or PEM if *.pem.")] = Path("own/cert.der"),
    key: Annotated[Path, typer.Option(help="Starts at --pki-dir.")] = Path("private/key.pem"),
    name: Annotated[str, typer.Option(help="The common name, which the PLC shows.")] = keys.APPLICATION_NAME,
    uri: Annotated[str | None, typer.Option(help="The application URI.", show_default="urn:HOST:opcua2mqtt")] = None,
    host: Annotated[
        list[str] | None, typer.Option(help="A name or address of the bridge. May repeat.", show_default="this host")
    ] = None,
    days: Annotated[int, typer.Option(min=1, max=36500, help="How long it is valid.")] = keys.DEFAULT_DAYS,
    bits: Annotated[int, typer.Option(min=2048, max=4096, help="The size of the RSA key.")] = 2048,
) -> None:
    """Make a self-signed client certificate and its key. Never overwrites either."""
    for path in (pki_dir / cert, pki_dir / key):
        if os.path.lexists(path):
            raise PkiError(
                f"{shown(path)} already exists, and is never overwritten, since a PLC may trust it. "
                "For a second certificate, choose other names with --cert and --key."
            )
    try:
        pair = keys.make_key_pair(
            name, uri or keys.default_application_uri(), host or [keys.own_host_name()], days=days, bits=bits
        )
    except PkiError as error:
        raise ConfigError(str(error)) from None
    keys.save_key_pair(pair, pki_dir / cert, pki_dir / key)
    TrustStore(pki_dir).make_folders()

    settings = {
        "security_policy": "basic256sha256",
        "security_mode": "sign_and_encrypt",
        "cert": {"pki_dir": str(pki_dir), "cert": str(cert), "key": str(key)},
    }
    _show(pki_dir / cert, pair.certificate)
    print(f"Its key is {shown(pki_dir / key)}. Keep that to yourself.\n")
    print(f"1. Install {shown(pki_dir / cert)} among the PLC's trusted client certificates.")
    print("2. Put this beside the source's `endpoint` (a relative pki_dir starts at the configuration's folder):\n")
    print(textwrap.indent(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True), " " * 6))
    print("3. Run `opcua2mqtt check CONFIG`. It refuses a PLC that it does not know yet, and says how to trust it.")


@command.command("list")
def list_(pki_dir: PkiDir = Path("pki")) -> None:
    """Show our own certificates, the trusted and the rejected ones, and the revocation lists."""
    store = _existing_store(pki_dir)
    for title, folder in (("Own", pki_dir / "own"), ("Trusted", store.trusted), ("Rejected", store.rejected)):
        paths = files_in(folder)
        print(f"{title}:{'' if paths else ' none'}\n")
        for path in paths:
            try:
                for certificate in read_certificates(path):
                    _show(path, certificate)
            except PkiError as error:
                print(f"Ignored: {error}\n")
    if beside := list(certificates_in(pki_dir)):
        print("Others, which count only where the configuration names them:\n")
        for path, certificate in beside:
            _show(path, certificate)
    if paths := files_in(store.crl):
        print("Revocation lists:\n")
        for path in paths:
            _show_revocations(path)
    if files_in(store.rejected):
        print(f"To trust a rejected one: opcua2mqtt cert trust FINGERPRINT --pki-dir {quoted(pki_dir)}")


@command.command("trust")
def trust(
    wanted: Annotated[
        str,
        typer.Argument(
            metavar="FINGERPRINT",
            help=f"SHA-256 or SHA-1, whole or the first {MIN_FINGERPRINT_DIGITS} digits. Colons and spaces are fine.",
        ),
    ],
    pki_dir: PkiDir = Path("pki"),
) -> None:
    """Move a server's certificate from rejected/ to trusted/. First compare its fingerprint with the PLC's."""
    digits = re.sub(r"[\s:-]", "", wanted).lower()
    if not re.fullmatch(f"[0-9a-f]{{{MIN_FINGERPRINT_DIGITS},64}}", digits):
        raise ConfigError(
            f"{printable(wanted)} is not a fingerprint: give at least {MIN_FINGERPRINT_DIGITS} hexadecimal digits of "
            f"one from `opcua2mqtt cert list --pki-dir {quoted(pki_dir)}`"
        )
    store = _existing_store(pki_dir)
    matches = {
        certificate
        for folder in (store.rejected, store.trusted)
        for _, certificate in certificates_in(folder)
        if fingerprint(certificate).startswith(digits) or thumbprint(certificate).startswith(digits)
    }
    if not matches:
        raise PkiError(
            f"no certificate in {shown(store.rejected)} has the fingerprint {digits}. "
            f"To see what is there, run: opcua2mqtt cert list --pki-dir {quoted(pki_dir)}"
        )
    if len(matches) > 1:
        raise PkiError(f"{len(matches)} fingerprints start with {digits}. Give the whole of one")
    certificate = matches.pop()
    _show(store.trust(certificate), certificate)
    print("It is trusted. If a running bridge has refused it, restart that bridge or send it SIGHUP.")


def _existing_store(pki_dir: Path) -> TrustStore:
    if not os.path.isdir(pki_dir):  # noqa: PTH112 - Path.is_dir raises where it may not look.
        raise ConfigError(
            f"{shown(pki_dir)} is not a folder. Name yours with --pki-dir, or make it: "
            f"opcua2mqtt cert create --pki-dir {quoted(pki_dir)}"
        )
    return TrustStore(pki_dir)


def _show(path: Path, certificate: x509.Certificate) -> None:
    notice = expiry_notice(certificate, datetime.now(UTC))
    issued = certificate.issuer != certificate.subject
    rows = {
        "Subject": certificates.subject(certificate),
        "Issuer": printable(certificate.issuer.rfc4514_string()) if issued else "itself",
        "Names": printable(", ".join(certificates.host_names(certificate))),
        "URI": printable(", ".join(extensions.application_uris(certificate))),
        "Expires": certificates.format_time(certificate.not_valid_after_utc),
        "SHA-256": fingerprint(certificate),
        "SHA-1": thumbprint(certificate),
        "Warning": f"it {notice}" if notice else "",
    }
    print(shown(path), *(f"  {label:8} {text}" for label, text in rows.items() if text), "", sep="\n")


def _show_revocations(path: Path) -> None:
    try:
        for revocations in read_revocation_lists(path):
            issuer = printable(revocations.issuer.rfc4514_string())
            print(f"{shown(path)}\n  Issuer   {issuer}\n  Revoked  {len(revocations)}\n")
    except PkiError as error:
        print(f"No server is accepted while this is so: {error}\n")
