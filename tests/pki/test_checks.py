import ssl

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from opcua2mqtt.pki import broker_tls_context, check_files
from tests.pki.factory import authority, certificate, revocation_list, rsa_key, write

OWN = {"cert": "own.der", "key": "own.key.pem"}


def broker(**tls):
    return {"url": "mqtts://broker.example", "tls": {key: str(path) for key, path in tls.items()}}


def test_good_files_give_no_finding_and_nothing_is_written(tmp_path, pki, configure):
    root = authority()
    certificate().save(pki, "own")
    certificate(uri=None).save(pki, "user")
    write(pki / "plc.der", certificate().der)
    write(pki / "crl" / "root.crl", revocation_list(root))
    cert, key = certificate(issuer=root, key=ec.generate_private_key(ec.SECP256R1())).save(tmp_path, "mqtt", "pem")
    config = configure(
        **OWN,
        trust_server_certs=["plc.der"],
        trust_ca_certs=[write(pki / "root.pem", root.pem).name],
        auth={"kind": "certificate", "cert": "user.der", "key": "user.key.pem"},
        mqtt=broker(ca=write(tmp_path / "ca.der", root.der), cert=cert, key=key),
    )
    before = set(tmp_path.rglob("*"))
    assert check_files(config) == ([], [])
    assert set(tmp_path.rglob("*")) == before


def test_all_errors_come_at_once_and_each_only_once(tmp_path, pki, configure):
    write(pki / "own.der", b"garbage")
    write(pki / "user.der", certificate().der)
    authority().save(pki, "other")
    write(pki / "crl" / "bad.crl", b"garbage")
    config = configure(
        **OWN,
        copies=3,
        trust_server_certs=["absent.der"],
        trust_ca_certs=["user.der"],
        auth={"kind": "certificate", "cert": "user.der", "key": "other.key.pem"},
        mqtt=broker(ca=tmp_path / "absent.pem"),
    )
    errors, _ = check_files(config)
    assert [error.split(": ")[0].removeprefix("sources[0].config.") for error in errors] == [
        "mqtt.tls.ca",
        "cert.cert",
        "cert.key",
        "cert.trust_server_certs",
        "cert.trust_ca_certs",
        "cert.pki_dir",
        "auth",
    ]


def test_with_no_certificate_yet_the_error_gives_the_command(configure):
    (error,), _ = check_files(configure(**OWN))
    assert "opcua2mqtt cert create --pki-dir" in error


@pytest.mark.parametrize(("days", "words"), [((-9, -1), "expired"), ((-9, 29), "expires soon"), ((1, 99), "not yet")])
def test_dates_are_warnings(pki, configure, days, words):
    certificate(days=days).save(pki, "own")
    write(pki / "trusted" / "plc.der", certificate(days=days).der)
    errors, warnings = check_files(configure(**OWN))
    assert not errors
    assert [words in warning for warning in warnings] == [True, True]


def test_other_warnings(pki, configure):
    certificate().save(pki, "own")[1].chmod(0o644)
    write(pki / "weak.der", certificate(key=rsa_key("weak", 1024)).der)
    write(pki / "trusted" / "notes.txt", b"notes")
    write(pki / "crl" / "old.crl", revocation_list(authority(), days=(-9, -1)))
    errors, warnings = check_files(configure(**OWN, trust_server_certs=["weak.der"]))
    assert not errors
    for words, warning in zip(("chmod", "weak key", "notes.txt", "out of date"), warnings, strict=True):
        assert words in warning


def test_the_brokers_client_certificate_must_match_and_be_pem(tmp_path, configure):
    cert, key = certificate().save(tmp_path, "mqtt")
    _, other = authority().save(tmp_path, "other")
    assert "plain PEM" in check_files(configure(mqtt=broker(cert=cert, key=key)))[0][0]
    assert "does not match" in check_files(configure(mqtt=broker(cert=cert, key=other)))[0][0]


def test_a_given_authority_is_the_only_one_for_the_broker(tmp_path, configure):
    root = authority()
    context = broker_tls_context(configure(mqtt=broker(ca=write(tmp_path / "ca.pem", root.pem))).mqtt)
    assert context.get_ca_certs(binary_form=True) == [root.der]
    assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, True)
