import codecs
import os
import shlex
import stat

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
    pkcs12,
)

from opcua2mqtt.pki import (
    KeyPair,
    PkiError,
    client_key_pair,
    client_refused_advice,
    load_key_pair,
    make_key_pair,
    save_key_pair,
)
from tests.pki.factory import CLIENT, URI, authority, certificate, in_days, rsa_key, write

PEM_FORMS = {
    "plain": lambda pem: pem,
    "windows": lambda pem: codecs.BOM_UTF8 + pem.replace(b"\n", b"\r\n"),
    "with notes": lambda pem: "Bag Attributes\n  friendlyName: Presse Süd\n".encode("cp1252") + pem + b"\nend\n",
    "no last line end": bytes.rstrip,
}


@pytest.mark.parametrize("form", PEM_FORMS)
def test_pem_is_known_by_content_however_it_was_saved(tmp_path, form):
    made, save = certificate(), PEM_FORMS[form]
    pair = load_key_pair(write(tmp_path / "c.der", save(made.pem)), write(tmp_path / "k.der", save(made.key_pem)))
    assert (pair.der, pair.application_uri, pair.chain) == (made.der, URI, ())


@pytest.mark.parametrize("encoding", [Encoding.DER, Encoding.PEM])
def test_a_chain_and_a_traditional_key(tmp_path, encoding):
    root = authority()
    made = certificate(issuer=root)
    cert = write(tmp_path / "c", b"".join(each.certificate.public_bytes(encoding) for each in (made, root)))
    key = write(tmp_path / "k", made.key.private_bytes(encoding, PrivateFormat.TraditionalOpenSSL, NoEncryption()))
    pair = load_key_pair(cert, key)
    assert (pair.certificate, pair.chain) == (made.certificate, (root.certificate,))


def test_one_file_may_hold_both(tmp_path):
    made = certificate()
    both = write(tmp_path / "both.pem", made.key_pem + made.pem)
    assert load_key_pair(both, both).der == made.der


def encrypted(made, form):
    return made.key.private_bytes(Encoding.PEM, form, BestAvailableEncryption(b"phrase"))


def bundle(made):
    return pkcs12.serialize_key_and_certificates(b"x", made.key, made.certificate, None, NoEncryption())


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("cert", lambda made: b"", "is empty"),
        ("cert", lambda made: made.der[:200], "not a certificate"),
        ("cert", lambda made: made.key_pem, "holds a private key"),
        ("cert", bundle, "PKCS#7 or #12"),
        ("cert", lambda made: certificate(key=rsa_key("weak", 1024)).der, "weak key"),
        ("key", lambda made: made.pem, "holds a certificate"),
        ("key", lambda made: made.key_pem[:900], "not a private key"),
        ("key", lambda made: authority().key_pem, "does not match"),
        ("key", lambda made: encrypted(made, PrivateFormat.PKCS8), "encrypted with a passphrase"),
        ("key", lambda made: encrypted(made, PrivateFormat.TraditionalOpenSSL), "openssl pkey"),
    ],
)
def test_a_bad_file_is_named_and_never_quoted(tmp_path, file, content, words):
    made = certificate()
    paths = dict(zip(("cert", "key"), made.save(tmp_path, "own"), strict=True))
    write(paths[file], content(made))
    with pytest.raises(PkiError, match=words) as caught:
        load_key_pair(**paths)
    assert str(paths[file]) in str(caught.value)
    assert not any(line in str(caught.value) for line in made.key_pem.decode().splitlines())


@pytest.mark.parametrize(
    ("make", "words"), [(str, "No such file"), (os.mkdir, "not a file"), (os.mkfifo, "not a file")]
)
def test_what_is_no_file(tmp_path, make, words):
    make(tmp_path / "cert")
    with pytest.raises(PkiError, match=words):
        load_key_pair(tmp_path / "cert", tmp_path / "key")


def test_a_made_certificate_has_what_the_specification_asks():
    made = make_key_pair("line4", "urn:line4:bridge", ["gateway", "192.0.2.7"], days=10).certificate
    extensions = {type(each.value): each.value for each in made.extensions}
    names = [str(name.value) for name in extensions[x509.SubjectAlternativeName]]
    assert names == ["urn:line4:bridge", "gateway", "192.0.2.7"]
    usage = extensions[x509.KeyUsage]
    assert usage.digital_signature and usage.content_commitment and usage.key_encipherment
    assert usage.data_encipherment and usage.key_cert_sign
    assert list(extensions[x509.ExtendedKeyUsage]) == [CLIENT]
    assert not extensions[x509.BasicConstraints].ca
    assert extensions[x509.AuthorityKeyIdentifier].key_identifier == extensions[x509.SubjectKeyIdentifier].digest
    assert made.not_valid_before_utc < in_days(-1) < in_days(9) < made.not_valid_after_utc < in_days(11)
    made.verify_directly_issued_by(made)


def test_saving_keeps_the_key_private_whatever_the_umask(tmp_path):
    pair, cert, key = KeyPair(*certificate()), tmp_path / "own/cert.der", tmp_path / "private/key.pem"
    before = os.umask(0)
    try:
        save_key_pair(pair, cert, key)
    finally:
        os.umask(before)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (key, key.parent)] == [0o600, 0o700]
    assert load_key_pair(cert, key).der == cert.read_bytes() == pair.der


@pytest.mark.parametrize("taken", ["cert", "key"])
def test_saving_replaces_nothing_and_follows_no_link(tmp_path, taken):
    (tmp_path / taken).symlink_to(tmp_path / "elsewhere")
    with pytest.raises(PkiError, match="never overwritten"):
        save_key_pair(KeyPair(*certificate()), tmp_path / "cert", tmp_path / "key")
    assert [path.name for path in tmp_path.iterdir()] == [taken]


def test_no_key_is_left_behind_without_its_certificate(tmp_path):
    blocked = write(tmp_path / "own", b"a file")
    with pytest.raises(PkiError, match="cannot create"):
        save_key_pair(KeyPair(*certificate()), blocked / "cert.der", tmp_path / "key.pem")
    assert list(tmp_path.iterdir()) == [blocked]


@pytest.fixture
def own(pki, cert_config):
    def install(made):
        cert, key = made.save(pki, "own")
        return cert_config(cert=cert.name, key=key.name)

    return install


def test_a_renewed_certificate_is_taken_at_the_next_attempt(pki, own):
    first, second = certificate(), certificate(key=rsa_key("root"))
    config = own(first)
    assert client_key_pair(config).der == first.der
    second.save(pki, "own")
    assert client_key_pair(config).der == second.der


def test_our_certificate_needs_an_application_uri(own):
    with pytest.raises(PkiError, match="no application URI"):
        client_key_pair(own(certificate(uri=None)))


def test_the_advice_names_the_file_to_install_unless_it_has_expired(pki, own):
    config = own(certificate())
    assert f"Install {pki / 'own.der'}" in client_refused_advice(config, client_key_pair(config))
    config = own(certificate(days=(-9, -1)))
    assert "expired" in client_refused_advice(config, client_key_pair(config))


def test_an_ephemeral_certificate_lasts_for_the_process_and_cannot_be_installed(pki, cert_config):
    config = cert_config(ephemeral=True)
    pair = client_key_pair(config)
    assert client_key_pair(config) is pair
    assert not list(pki.iterdir())
    advice = client_refused_advice(config, pair)
    assert "new at each start" in advice
    assert shlex.split(advice[advice.index("opcua2mqtt cert") :])[2:] == ["create", "--pki-dir", str(pki)]
