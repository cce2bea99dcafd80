import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from opcua2mqtt.pki import PkiError
from tests.pki.factory import CLIENT, authority, certificate, key_usage, revocation_list, rsa_key, write
from tests.pki.test_trust import judge, refusal


@pytest.fixture
def trusting(pki, cert_config):
    def config(*authorities):
        write(pki / "ca.pem", b"".join(each.pem for each in authorities))
        return cert_config(trust_ca_certs=["ca.pem"])

    return config


@pytest.fixture
def family():
    root = authority()
    middle = authority("middle", issuer=root)
    return root, middle, certificate(issuer=middle)


def test_an_authority_vouches_and_nothing_is_stored(pki, trusting):
    root = authority()
    server = certificate(issuer=root)
    assert judge(trusting(root), server) == server.certificate
    assert [path.name for path in pki.iterdir()] == ["ca.pem"]


def test_an_intermediate_comes_from_the_server_or_from_us(trusting, family):
    root, middle, server = family
    assert judge(trusting(root), server, middle, root) == server.certificate
    assert judge(trusting(root, middle), server) == server.certificate
    assert judge(trusting(middle), server) == server.certificate


def test_a_missing_intermediate_is_named(trusting, family):
    root, _, server = family
    assert "CN=middle" in refusal(trusting(root), server)


def test_a_root_that_the_server_brings_along_counts_for_nothing(trusting):
    forged = authority("root", key=rsa_key("intermediate"))
    assert "does not vouch" in refusal(trusting(authority("root")), certificate(issuer=forged), forged)


def test_a_self_signed_stranger_is_saved_for_review(pki, trusting):
    assert "it is self-signed" in refusal(trusting(authority()), certificate())
    assert len(list((pki / "rejected").iterdir())) == 1


def test_one_plc_cannot_issue_a_certificate_for_another(trusting):
    root = authority()
    plc = certificate("other", issuer=root, key=rsa_key("intermediate"), signs=True)
    assert "does not vouch" in refusal(trusting(root), certificate(issuer=plc), plc)


def test_a_clients_certificate_does_not_make_a_server(trusting):
    root = authority()
    assert "serverAuth" in refusal(trusting(root), certificate(issuer=root, purposes=[CLIENT]))


@pytest.mark.parametrize(
    ("of_root", "of_middle", "words"),
    [
        (lambda: {"days": (-9, -2)}, dict, "CN=root expired"),
        (dict, lambda: {"days": (-9, -2)}, "CN=middle expired"),
        (lambda: {"path_length": 0}, dict, "path length"),
        (dict, lambda: {"usage": key_usage("crl_sign")}, "key usage"),
        (dict, lambda: {"key": rsa_key("weak", 1024)}, "weak"),
        (lambda: {"more": [x509.NameConstraints(None, [x509.DNSName("example")])]}, dict, "constraint"),
    ],
)
def test_a_faulty_authority_vouches_for_nothing(trusting, of_root, of_middle, words):
    root = authority(**of_root())
    middle = authority("middle", issuer=root, **of_middle())
    server = certificate(issuer=middle, hosts=["127.0.0.1", "plc.example"])
    assert words in refusal(trusting(root), server, middle)


def test_an_expired_certificate_of_a_good_authority_is_not_called_unknown(trusting):
    root = authority()
    message = refusal(trusting(root), certificate(issuer=root, days=(-9, -1)))
    assert "expired" in message
    assert "not trusted" not in message


@pytest.mark.parametrize("form", [{}, {"encoding": Encoding.PEM}, {"days": (-9, -1)}], ids=["der", "pem", "stale"])
def test_a_revoked_server_is_refused_and_its_sibling_is_not(pki, trusting, form):
    root = authority()
    revoked, sibling = certificate(issuer=root), certificate(issuer=root)
    write(pki / "crl" / "root.crl", revocation_list(root, revoked, **form))
    message = refusal(trusting(root), revoked)
    assert "revoked by" in message
    assert "root.crl" in message
    assert not (pki / "rejected").exists()
    assert judge(trusting(root), sibling) == sibling.certificate


def test_a_revoked_intermediate_takes_its_servers_along(pki, trusting, family):
    root, middle, server = family
    lists = [revocation_list(middle, encoding=Encoding.PEM), revocation_list(root, middle, encoding=Encoding.PEM)]
    write(pki / "crl" / "all.pem", b"".join(lists))
    assert "CN=middle is revoked" in refusal(trusting(root), server, middle)
    assert "CN=middle is revoked" in refusal(trusting(middle), server)


def test_a_revocation_outranks_a_pin(pki, cert_config):
    root = authority()
    server = certificate(issuer=root)
    write(pki / "trusted" / "plc.der", server.der)
    write(pki / "crl" / "root.crl", revocation_list(root, server))
    assert "revoked" in refusal(cert_config(), server)


@pytest.mark.parametrize("name", ["root", "other"])
def test_another_authoritys_list_does_not_apply(pki, trusting, name):
    root = authority()
    server = certificate(issuer=root)
    write(pki / "crl" / "other.crl", revocation_list(authority(name, key=rsa_key("intermediate")), server))
    assert judge(trusting(root), server) == server.certificate


def test_an_unreadable_list_lets_no_server_in(pki, trusting):
    root = authority()
    write(pki / "crl" / ".gitkeep", b"")
    write(pki / "crl" / "root.crl", revocation_list(root)[:-9])
    with pytest.raises(PkiError, match=r"root\.crl is not a revocation list"):
        judge(trusting(root), certificate(issuer=root))


def test_a_bundle_of_lists_that_is_cut_short_lets_no_server_in(pki, trusting, family):
    root, middle, server = family
    lists = [revocation_list(root, encoding=Encoding.PEM), revocation_list(middle, server, encoding=Encoding.PEM)]
    write(pki / "crl" / "all.pem", b"".join(lists)[:-100])
    with pytest.raises(PkiError, match=r"all\.pem is not a revocation list"):
        judge(trusting(root), server, middle)


def test_an_authority_vouches_for_a_server_with_a_needless_path_length(trusting):
    root = authority()
    constraints = x509.UnrecognizedExtension(x509.BasicConstraints.oid, bytes.fromhex("3003020100"))
    server = certificate(issuer=root, instead=constraints)
    assert judge(trusting(root), server) == server.certificate
