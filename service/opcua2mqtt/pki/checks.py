"""The offline check of every certificate and key that a configuration names."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509

from opcua2mqtt.config import CertConfig, Config, MqttConfig
from opcua2mqtt.config.brokers import broker_key
from opcua2mqtt.pki import certificates, extensions
from opcua2mqtt.pki.certificates import PkiError
from opcua2mqtt.pki.files import quoted, read_certificates, read_private_key, read_revocation_lists, shown
from opcua2mqtt.pki.keys import client_key_pair, load_key_pair
from opcua2mqtt.pki.store import TrustStore, files_in
from opcua2mqtt.pki.tls import broker_tls_context

EXPIRY_NOTICE = timedelta(days=30)
BASIC256_WARNING = (
    "basic256 is deprecated: it signs with SHA-1 and allows 1024-bit keys. Use it only if the PLC has no better"
)


def check_files(config: Config) -> tuple[list[str], list[str]]:
    """Errors and warnings. Nothing is written."""
    findings = _Findings()
    for name, broker in config.all_brokers.items():
        _check_broker(broker, f"{broker_key(name)}.tls", findings)
    for index, source in enumerate(config.sources):
        where = f"sources[{index}].config"
        auth = source.config.auth
        if source.config.cert is not None:
            _check_application(source.config.cert, f"{where}.cert", findings)
            _check_trust(source.config.cert, source.config.security_policy, f"{where}.cert", findings)
        if source.config.security_policy == "basic256":
            findings.warn(f"{where}.security_policy", BASIC256_WARNING)
        if auth.cert and auth.key and findings.pair(auth.cert, auth.key, f"{where}.auth"):
            with findings.at(f"{where}.auth"):
                load_key_pair(auth.cert, auth.key)
    return _lines(findings.errors), _lines(findings.warnings)


def expiry_notice(certificate: x509.Certificate, now: datetime) -> str | None:
    problem = certificates.validity_problem(certificate, now)
    if problem is None and certificate.not_valid_after_utc - now < EXPIRY_NOTICE:
        return f"expires soon, on {certificates.format_time(certificate.not_valid_after_utc)}"
    return problem


def _lines(found: dict[str, str]) -> list[str]:
    return [f"{where}: {message}" for message, where in found.items()]


class _Findings:
    """Each message with the first key that led to it, since many sources often share one set of files."""

    def __init__(self) -> None:
        self.errors: dict[str, str] = {}
        self.warnings: dict[str, str] = {}
        self.now = datetime.now(UTC)

    def warn(self, where: str, message: str) -> None:
        self.warnings.setdefault(message, where)

    @contextmanager
    def at(self, where: str, *, fatal: bool = True) -> Iterator[None]:
        try:
            yield
        except PkiError as error:
            (self.errors if fatal else self.warnings).setdefault(str(error), where)

    def certificates(self, path: Path, where: str, *, fatal: bool = True) -> list[x509.Certificate]:
        found = []
        with self.at(where, fatal=fatal):
            found = read_certificates(path)
        for each in found:
            if notice := expiry_notice(each, self.now):
                self.warn(where, f"the certificate {certificates.subject(each)} in {shown(path)} {notice}")
        return found

    def pair(self, cert: Path, key: Path, where: str) -> bool:
        """Whether both files can be read. Each is tried, so that both errors come at once."""
        readable = bool(self.certificates(cert, f"{where}.cert"))
        with self.at(f"{where}.key"):
            read_private_key(key)
            if os.name == "posix" and key.stat().st_mode & 0o004:
                self.warn(f"{where}.key", f"every user may read this private key. Run: chmod o-rwx {quoted(key)}")
            return readable
        return False


def _check_broker(mqtt: MqttConfig, where: str, findings: _Findings) -> None:
    tls = mqtt.tls
    if tls.ca:
        findings.certificates(tls.ca, f"{where}.ca")
    if tls.cert:
        findings.pair(tls.cert, tls.key or tls.cert, where)
    if tls.ca or tls.cert:
        with findings.at(where):
            broker_tls_context(mqtt)


def _check_application(cert: CertConfig, where: str, findings: _Findings) -> None:
    if cert.cert is None or cert.key is None:
        return
    if not os.path.lexists(cert.cert) and not os.path.lexists(cert.key):
        findings.errors.setdefault(
            f"neither {shown(cert.cert)} nor {shown(cert.key)} exists. To make them, run: opcua2mqtt cert create "
            f"--pki-dir {quoted(cert.pki_dir)} --cert {quoted(cert.cert)} --key {quoted(cert.key)}",
            where,
        )
    elif findings.pair(cert.cert, cert.key, where):
        with findings.at(where):
            client_key_pair(cert)


def _check_trust(cert: CertConfig, policy: str, where: str, findings: _Findings) -> None:
    for path in cert.trust_server_certs:
        for pin in findings.certificates(path, f"{where}.trust_server_certs")[:1]:
            if problem := certificates.key_problem(pin, policy):
                findings.warn(f"{where}.trust_server_certs", f"{shown(path)} {problem}, so it will be refused")
    for path in cert.trust_ca_certs:
        found = findings.certificates(path, f"{where}.trust_ca_certs")
        if found and not any(map(extensions.is_authority, found)):
            findings.errors.setdefault(
                f"{shown(path)} is not an authority (it lacks CA:true). A server's own belongs in trust_server_certs",
                f"{where}.trust_ca_certs",
            )
    store = TrustStore(cert.pki_dir)
    where = f"{where}.pki_dir"
    with findings.at(where):
        for path in files_in(store.trusted):
            findings.certificates(path, where, fatal=False)
        for path in files_in(store.crl):
            with findings.at(where):
                due = [each.next_update_utc for each in read_revocation_lists(path)]
                if any(moment and moment < findings.now for moment in due):
                    findings.warn(where, f"the revocation list {shown(path)} is out of date. Fetch its successor")
