import stat
import textwrap

import pytest
import yaml
from cryptography.hazmat.primitives import hashes
from typer.testing import CliRunner

from opcua2mqtt.cli.cert import command
from opcua2mqtt.errors import BridgeError, ConfigError
from opcua2mqtt.pki import check_files, load_key_pair
from tests.pki.factory import URI, authority, certificate, revocation_list, write


def cert(*arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_create_needs_no_option_and_prints_lines_that_work(tmp_path, monkeypatch, configure):
    monkeypatch.chdir(tmp_path)
    output = cert("create")
    pasted = yaml.safe_load(textwrap.dedent("\n".join(x for x in output.splitlines() if x.startswith(" " * 6))))
    assert pasted["cert"] == {"pki_dir": "pki", "cert": "own/cert.der", "key": "private/key.pem"}
    assert check_files(configure(**pasted["cert"])) == ([], [])
    key = tmp_path / "pki/private/key.pem"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600

    before = key.read_bytes()
    with pytest.raises(BridgeError, match="never overwritten"):
        cert("create")
    assert key.read_bytes() == before


def test_create_with_choices(pki):
    cert("create", "--pki-dir", pki, "--cert", "u.pem", "--key", "u.key", "--name", "reader", "--uri", "urn:a:b")
    assert (pki / "u.pem").read_text().startswith("-----BEGIN CERTIFICATE")
    pair = load_key_pair(pki / "u.pem", pki / "u.key")
    assert (pair.application_uri, pair.certificate.subject.rfc4514_string()) == ("urn:a:b", "CN=reader,O=opcua2mqtt")


@pytest.mark.parametrize("option", [("--uri", "no uri"), ("--host", "süd"), ("--name", "x" * 65), ("--name", "")])
def test_create_refuses_what_no_certificate_can_hold(pki, option):
    with pytest.raises(ConfigError):
        cert("create", "--pki-dir", pki, *option)
    assert not list(pki.iterdir())


def test_list_shows_each_folder(pki):
    ours, good, bad = (
        certificate("us"),
        certificate("good", hosts=["plc.example"]),
        certificate("\x1b[2J", days=(-9, -1)),
    )
    write(pki / "own" / "cert.der", ours.der)
    write(pki / "trusted" / "good.pem", good.pem)
    write(pki / "trusted" / "notes", b"notes")
    write(pki / "rejected" / "bad.der", bad.der)
    write(pki / "crl" / "root.crl", revocation_list(authority(), bad))
    output = cert("list", "--pki-dir", pki)
    expiry = f"{good.certificate.not_valid_after_utc:%Y-%m-%d}"
    rest = output
    for words in ("Own", ours.fingerprint, "Trusted", "CN=good", "plc.example", URI, expiry, good.fingerprint):
        rest = rest[rest.index(words) :]
    for words in ("Ignored", "Rejected", bad.fingerprint, "expired", "Revoked  1", "cert trust"):
        rest = rest[rest.index(words) :]
    assert "\x1b" not in output


@pytest.mark.parametrize(
    "spell",
    [
        lambda made: made.fingerprint,
        lambda made: made.fingerprint[:16],
        lambda made: made.certificate.fingerprint(hashes.SHA1()).hex(":").upper(),
    ],
)
def test_trust_moves_that_one_alone_and_may_be_repeated(pki, spell):
    wanted, other = certificate(), certificate()
    write(pki / "rejected" / "a.der", wanted.der)
    write(pki / "rejected" / "b.der", other.der)
    for _ in range(2):
        assert wanted.fingerprint in cert("trust", spell(wanted), "--pki-dir", pki)
        assert [path.read_bytes() for path in (pki / "trusted").iterdir()] == [wanted.der]
        assert [path.name for path in (pki / "rejected").iterdir()] == ["b.der"]


@pytest.mark.parametrize(("text", "code"), [("", 2), ("abcd", 2), ("../a.der", 2), ("0" * 64, 1)])
def test_trust_takes_no_guess(pki, text, code):
    write(pki / "rejected" / "a.der", certificate().der)
    with pytest.raises(BridgeError, match="cert list") as caught:
        cert("trust", text, "--pki-dir", pki)
    assert caught.value.exit_code == code
    assert not (pki / "trusted").exists()


def test_a_wrong_folder_is_not_an_empty_store(tmp_path):
    with pytest.raises(ConfigError, match="--pki-dir"):
        cert("list", "--pki-dir", tmp_path / "typo")
