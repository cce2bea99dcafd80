"""Certificates that spell out `critical = FALSE`."""

import hashlib
import ssl

import pytest
from cryptography import x509

from opcua2mqtt.pki import load_certificate
from opcua2mqtt.pki.certificates import fingerprint, thumbprint, to_der
from tests.pki.factory import authority, certificate, lax, revocation_list, write
from tests.pki.test_trust import judge, refusal
from tests.support.process import run_command


@pytest.mark.parametrize("true", [b"\xff", b"\1"])
@pytest.mark.parametrize("form", ["der", "pem"])
def test_it_is_known_by_the_bytes_that_the_device_sent(pki, form, true):
    server = lax(certificate(), true=true)
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=server.der)  # OpenSSL reads it
    with pytest.raises(ValueError, match="asn1"):
        x509.load_der_x509_certificate(server.der)
    loaded = load_certificate(write(pki / "plc", getattr(server, form)))
    assert to_der(loaded) == server.der
    assert fingerprint(loaded) == server.fingerprint
    assert thumbprint(loaded) == hashlib.sha1(server.der).hexdigest()


def test_first_contact_leads_to_a_pin_for_it_alone(pki, cert_config):
    proper = certificate()
    server = lax(proper)
    assert server.fingerprint in refusal(cert_config(), server)
    assert run_command("cert", "trust", server.fingerprint, "--pki-dir", pki).returncode == 0
    assert to_der(judge(cert_config(), server)) == server.der
    assert "another host" in refusal(cert_config(), server, host="other")
    for lookalike in (proper, lax(proper, true=b"\1")):
        assert "not trusted" in refusal(cert_config(), lookalike)


def test_an_authority_cannot_vouch_for_it_and_the_message_says_what_will_do(pki, cert_config):
    root = authority()
    write(pki / "root.der", root.der)
    message = refusal(cert_config(trust_ca_certs=["root.der"]), lax(certificate(issuer=root), root))
    assert "not in strict DER, so the server's certificate must be pinned" in message


def test_such_an_authority_vouches_for_others(pki, cert_config):
    root = authority()
    write(pki / "root.der", lax(root).der)
    server = certificate(issuer=root)
    assert judge(cert_config(trust_ca_certs=["root.der"]), server) == server.certificate


def test_its_pin_does_not_outrank_the_revocation_of_its_authority(pki, cert_config):
    root = authority()
    issuer = authority("line", issuer=root)
    server = lax(certificate(issuer=issuer), issuer)
    write(pki / "trusted" / "plc.der", server.der)
    write(pki / "crl" / "root.crl", revocation_list(root, issuer))
    assert "authority CN=line is revoked" in refusal(cert_config(), server, issuer)
