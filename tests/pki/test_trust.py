import os
import re
import shlex
from contextlib import suppress

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from structlog.testing import capture_logs

from opcua2mqtt.errors import AuthFailed, Refused
from opcua2mqtt.pki import PkiError, first_certificate, judge_server
from opcua2mqtt.pki.extensions import is_authority
from opcua2mqtt.pki.store import MAX_REJECTED, TrustStore
from tests.pki.factory import CLIENT, URI, authority, certificate, rsa_key, write


def judge(config, *chain, host="127.0.0.1", uri=URI, policy="basic256sha256"):
    return judge_server(config, b"".join(each.der for each in chain), host=host, application_uri=uri, policy=policy)


def refusal(config, *chain, **where):
    with pytest.raises(AuthFailed) as caught:
        judge(config, *chain, **where)
    return str(caught.value)


@pytest.fixture
def pinned(pki, cert_config):
    def pin(server, **more):
        write(pki / "plc.der", server.der)
        return cert_config(trust_server_certs=["plc.der"], **more)

    return pin


def test_an_unknown_server_is_saved_and_the_message_ends_with_the_command_that_trusts_it(pki, cert_config):
    server = certificate()
    message = refusal(cert_config(), server)
    command = shlex.split(message[message.index("opcua2mqtt cert trust") :])
    assert command == ["opcua2mqtt", "cert", "trust", server.fingerprint, "--pki-dir", str(pki)]
    assert [path.read_bytes() for path in (pki / "rejected").iterdir()] == [server.der]


def test_moving_the_file_to_trusted_trusts_it_under_any_name(pki, cert_config):
    server, config = certificate(), cert_config()
    refusal(config, server)
    refusal(config, server)
    (saved,) = (pki / "rejected").iterdir()
    saved.rename(pki / "trusted" / "press")
    write(pki / "trusted" / "README.txt", b"no certificate")
    assert judge(config, server) == server.certificate


def test_a_pin_is_copied_to_trusted_and_leaves_rejected(pki, pinned):
    server = certificate()
    write(pki / "rejected" / "by another name.pem", server.pem)
    config = pinned(server)
    assert judge(config, server) == judge(config, server) == server.certificate
    assert [path.read_bytes() for path in (pki / "trusted").iterdir()] == [server.der]
    assert not list((pki / "rejected").iterdir())


def test_a_lookalike_of_the_pin_is_refused(pinned):
    assert "impostor" in refusal(pinned(certificate()), certificate())


def test_only_the_first_of_a_chain_is_the_server(pinned):
    server, other = certificate(), certificate("other")
    assert judge(pinned(server), server, other) == first_certificate(server.der + other.der) == server.certificate
    assert other.fingerprint in refusal(pinned(server), other, server)


def test_a_pinned_certificate_with_the_ca_flag_vouches_for_nothing_else(pinned):
    server = certificate(ca=True, key=rsa_key("root"))
    assert judge(pinned(server), server) == server.certificate
    assert "only an authority in cert.trust_ca_certs" in refusal(pinned(server), certificate(issuer=server), server)


def test_a_read_only_folder_works_with_pins(pki, pinned, monkeypatch):
    server = certificate()
    config = pinned(server)

    def read_only(*_, **__):
        raise OSError(30, "Read-only file system")

    # Permissions would not stop root.
    monkeypatch.setattr(os, "mkdir", read_only)
    monkeypatch.setattr(os, "open", read_only)
    assert judge(config, server) == server.certificate
    message = refusal(config, certificate("other"))
    assert "Read-only file system" in message
    assert "cert.trust_server_certs" in message
    assert "cert trust" not in message
    assert os.listdir(pki) == ["plc.der"]  # noqa: PTH208


def test_a_pin_that_has_vanished_is_our_fault_and_no_verdict(pki, pinned):
    server = certificate()
    config = pinned(server)
    (pki / "plc.der").unlink()
    with pytest.raises(PkiError, match=r"plc\.der"):
        judge(config, server)


def test_accepting_unknown_servers_warns_and_stores_nothing(pki, cert_config):
    server = certificate()
    with capture_logs() as logs:
        assert judge(cert_config(accept_unknown_server_cert=True), server) == server.certificate
    assert [(line["log_level"], line["fingerprint"]) for line in logs] == [("warning", server.fingerprint)]
    assert not list(pki.iterdir())
    assert "not trusted" in refusal(cert_config(), server)


DEFECTS = {
    "expired on": lambda: {"days": (-9, -1)},
    "not yet valid": lambda: {"days": (1, 9)},
    "it names plc.example, 192.0.2.10, and not 127.0.0.1": lambda: {"hosts": ["plc.example", "192.0.2.10"]},
    "application URI is urn:other, but the server's is urn:test:plc": lambda: {"uri": "urn:other"},
    "weak key of 1024 bits": lambda: {"key": rsa_key("weak", 1024)},
    "no RSA key": lambda: {"key": ec.generate_private_key(ec.SECP256R1())},
}


@pytest.mark.parametrize("words", DEFECTS)
@pytest.mark.parametrize("trust", ["pin", "authority", "accept_unknown"])
def test_no_kind_of_trust_excuses_a_defect(pki, cert_config, pinned, trust, words):
    root = authority()
    server = certificate(issuer=root, **DEFECTS[words]())
    write(pki / "root.der", root.der)
    config = {
        "pin": lambda: pinned(server),
        "authority": lambda: cert_config(trust_ca_certs=["root.der"]),
        "accept_unknown": lambda: cert_config(accept_unknown_server_cert=True),
    }[trust]()
    assert words in refusal(config, server)


def test_every_reason_comes_at_once_as_numbered_steps(cert_config):
    message = refusal(cert_config(), certificate(days=(-9, -1), hosts=["plc.example"]))
    assert re.search(r"for 3 reasons.* 1\. It expired.* 2\. .*cert.server_name.* 3\. .*cert trust", message)


@pytest.mark.parametrize(
    ("server", "root", "error"),
    [
        ({"days": (-9, -1)}, {}, Refused),
        ({"days": (1, 9)}, {}, Refused),
        ({"days": (-20, 9)}, {"days": (-30, -10)}, Refused),
        ({}, {"days": (5, 30)}, Refused),
        ({"days": (-9, -1), "hosts": ["other"]}, {}, AuthFailed),
        ({"days": (-9, -1), "issuer": None}, {}, AuthFailed),
        ({"days": (-20, 9), "purposes": [CLIENT]}, {"days": (-30, -10)}, AuthFailed),
    ],
)
def test_only_a_refusal_over_dates_alone_may_pass(pki, cert_config, server, root, error):
    root = authority(**root)
    write(pki / "root.der", root.der)
    with pytest.raises(AuthFailed) as caught:
        judge(cert_config(trust_ca_certs=["root.der"]), certificate(**{"issuer": root} | server))
    assert caught.type is error


@pytest.mark.parametrize("trust", [{}, {"trust_ca_certs": ["root.der"]}, {"accept_unknown_server_cert": True}])
def test_without_an_application_uri_only_a_pin_will_do_and_the_message_leads_to_it(pki, cert_config, trust):
    root = authority()
    write(pki / "root.der", root.der)
    server = certificate(issuer=root, uri=None)
    config = cert_config(**trust)
    assert re.search("refused: .*application URI is missing.*cert trust", refusal(config, server))
    (saved,) = (pki / "rejected").iterdir()
    saved.rename(pki / "trusted" / saved.name)
    assert judge(config, server) == server.certificate


def test_a_pin_without_an_application_uri_must_still_have_the_right_host_and_dates(pinned):
    server = certificate(uri=None, days=(-9, -1), hosts=["other"])
    assert re.search("2 reasons.*expired.*another host", refusal(pinned(server), server))


@pytest.mark.parametrize("policy", ["basic256sha256", "aes256_sha256_rsapss"])
def test_a_weak_key_counts_only_with_basic256(pinned, policy):
    server = certificate(key=rsa_key("weak", 1024))
    assert judge(pinned(server), server, policy="basic256") == server.certificate
    assert "weak key of 1024 bits" in refusal(pinned(server), server, policy=policy)


def test_a_server_that_gives_no_application_uri_is_refused(pinned):
    server = certificate()
    assert "the server's is missing" in refusal(pinned(server), server, uri=None)


def test_an_escaped_space_in_the_uri_is_a_space(pinned):
    server = certificate(uri="urn:Line%204")
    assert judge(pinned(server), server, uri="urn:Line 4") == server.certificate


@pytest.mark.parametrize(
    ("names", "host"),
    [
        (["PLC.Example"], "plc.example."),
        (["2001:db8::1"], "2001:0DB8:0:0:0:0:0:1"),
        ([x509.DNSName("192.0.2.10")], "192.0.2.10"),
        ([], "plc"),
    ],
)
def test_spellings_of_one_host(pinned, names, host):
    server = certificate("plc", hosts=names)
    assert judge(pinned(server), server, host=host) == server.certificate


@pytest.mark.parametrize(
    ("names", "host"),
    [(["other"], "plc"), (["plc.example"], "plc"), (["*.example"], "plc.example"), (["localhost"], "127.0.0.1")],
)
def test_near_misses_are_other_hosts(pinned, names, host):
    server = certificate("plc", hosts=names)
    assert "another host" in refusal(pinned(server), server, host=host)


def test_server_name_takes_the_place_of_the_host(pinned):
    server = certificate(hosts=["plc.example", "127.0.0.1"])
    assert judge(pinned(server, server_name="plc.example"), server, host="192.0.2.10") == server.certificate
    assert "and not press" in refusal(pinned(server, server_name="press"), server)
    assert judge(pinned(server, server_name=["press", "plc.example"]), server) == server.certificate
    assert "and not press or oven" in refusal(pinned(server, server_name=["press", "oven"]), server)


@pytest.mark.filterwarnings("ignore:Parsed a serial number")
def test_a_negative_serial_number_does_no_harm(pki, cert_config):
    der = certificate(serial=0x7ABBCCDD).der.replace(bytes.fromhex("02047abbccdd"), bytes.fromhex("0204fabbccdd"))
    write(pki / "trusted" / "plc.der", der)
    assert judge_server(cert_config(), der, host="127.0.0.1", application_uri=URI).serial_number < 0


@pytest.mark.parametrize(
    ("oid", "value"),
    [("2.5.29.19", "3003020100"), ("2.5.29.19", "3003010100"), ("2.5.29.15", "030200f1")],
    ids=["CA:FALSE with a path length", "CA:FALSE spelt out", "encipherOnly without keyAgreement"],
)
def test_a_flaw_in_an_extension_that_we_do_not_need_does_no_harm(pinned, oid, value):
    server = certificate(instead=x509.UnrecognizedExtension(x509.ObjectIdentifier(oid), bytes.fromhex(value)))
    assert judge(pinned(server), server) == server.certificate
    assert not is_authority(server.certificate)
    assert "another host" in refusal(pinned(server), server, host="other")


def test_a_strangers_text_reaches_no_file_name_and_no_terminal(tmp_path, pki, cert_config):
    server = certificate("../../x\n\x1b[2J\u202e", hosts=["a\x1b[2J"], uri="urn:\r\n")
    assert refusal(cert_config(), server, uri="\x07").isprintable()
    files = {path for path in tmp_path.rglob("*") if path.is_file()}
    assert files == {tmp_path / "bridge.yaml", pki / "rejected" / f"{server.fingerprint}.der"}


def test_rejected_keeps_the_newest_and_never_removes_a_users_file(pki):
    store = TrustStore(pki)
    users = write(store.rejected / "keep.der", certificate().der)
    os.utime(users, (0, 0))
    old = [write(store.rejected / f"{number:064x}.der", b"x") for number in range(MAX_REJECTED + 5)]
    for age, path in enumerate(old):
        os.utime(path, (1000 - age, 1000 - age))
    newest = store.reject(certificate().certificate)
    assert set(store.rejected.iterdir()) == {users, newest, *old[: MAX_REJECTED - 1]}


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda der: b"", "no certificate"),
        (lambda der: der[:-1], "malformed"),
        (lambda der: der + b"\x30", "malformed"),
        (lambda der: der * 11, "limit of 10"),
        (lambda der: der * 100, "limit of 64 KiB"),
    ],
)
def test_bytes_that_are_no_chain(cert_config, damage, words):
    with pytest.raises(AuthFailed, match=words):
        judge_server(cert_config(), damage(certificate().der), host="127.0.0.1", application_uri=URI)


@pytest.mark.filterwarnings("ignore")
def test_any_changed_byte_is_a_refusal_and_never_a_crash(pki, cert_config):
    root = authority()
    write(pki / "root.der", root.der)
    config, der = cert_config(trust_ca_certs=["root.der"]), certificate(issuer=root).der

    @settings(derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
    @given(st.integers(0, len(der) - 1), st.integers(1, 255))
    def check(place, flip):
        damaged = bytearray(der)
        damaged[place] ^= flip
        with pytest.raises(AuthFailed):
            judge_server(config, bytes(damaged), host="127.0.0.1", application_uri=URI)
        with suppress(FileNotFoundError):
            for path in (pki / "rejected").iterdir():
                path.unlink()

    check()
