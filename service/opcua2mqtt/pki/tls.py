"""TLS towards the broker."""

import ssl
from pathlib import Path

from opcua2mqtt.config import MqttConfig
from opcua2mqtt.pki.certificates import PkiError, to_der
from opcua2mqtt.pki.files import quoted, read_certificates, read_private_key, shown

# OpenSSL's X509_V_ERR_ numbers.
_OUT_OF_DATE = (9, 10)
_WRONG_HOST = (62, 64)


def broker_tls_context(mqtt: MqttConfig) -> ssl.SSLContext:
    """Verifies the broker's chain and name: against `tls.ca` alone if it is given, else the system's authorities."""
    # Not create_default_context, whose rules change with the version of Python.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # `tls.ca` may be an intermediate.
    if mqtt.tls.ca is None:
        context.load_default_certs()
    else:
        try:
            context.load_verify_locations(cadata=b"".join(map(to_der, read_certificates(mqtt.tls.ca))))
        except ssl.SSLError as error:
            raise PkiError(f"TLS cannot use {shown(mqtt.tls.ca)} ({error.reason})") from None
    if mqtt.tls.alpn is not None:
        context.set_alpn_protocols([mqtt.tls.alpn])
    if mqtt.tls.cert is not None:
        _load_client_certificate(context, mqtt.tls.cert, mqtt.tls.key or mqtt.tls.cert)
    return context


def _load_client_certificate(context: ssl.SSLContext, cert: Path, key: Path) -> None:
    # OpenSSL's errors name no file, so ours come first.
    if read_certificates(cert)[0].public_key() != read_private_key(key).public_key():
        raise PkiError(f"the key {shown(key)} does not match the certificate {shown(cert)}")
    try:
        # With no password at all, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(cert, key, password="")
    except OSError as error:
        if reason := getattr(error, "reason", None):
            raise PkiError(f"TLS cannot use {shown(cert)} with {shown(key)} ({reason})") from None
        raise PkiError(
            f"TLS needs both {shown(cert)} and {shown(key)} as plain PEM. This prints a certificate in that form: "
            f"openssl x509 -in {quoted(cert)}"
        ) from None


def describe_tls_failure(error: ssl.SSLError, key: str) -> str:
    """Why the handshake failed, and what to do about it. `key` is the broker's place in the configuration."""
    if "no application protocol" in str(error):
        return f"the broker does not take our ALPN protocol name. Set {key}.tls.alpn to the one that it expects"
    if not isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"TLS with the broker failed ({error.reason or error.strerror}). Check that this port speaks TLS, "
            f"and whether the broker wants a client certificate ({key}.tls.cert and {key}.tls.key)"
        )
    advice = f"Set {key}.tls.ca to the certificate of the authority that issued it"
    if error.verify_code in _WRONG_HOST:
        advice = f"Use a host in {key}.url that the certificate names"
    elif error.verify_code in _OUT_OF_DATE:
        advice = "Check this machine's clock, then have the certificate renewed"
    return f"the broker's certificate is refused ({error.verify_message.rstrip('.')}). {advice}"
