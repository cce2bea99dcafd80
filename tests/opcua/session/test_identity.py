from types import SimpleNamespace

import pytest
from asyncua import ua
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding
from pydantic import SecretStr

from opcua2mqtt.errors import AuthFailed, LinkError, Refused
from opcua2mqtt.opcua.session.identity import TokenPolicy, choose_token_policy, present_identity
from tests.pki.factory import certificate

PREFIX = "http://opcfoundation.org/UA/SecurityPolicy#"
NONCE = bytes(range(32))


def config(mode="sign", password="secret", allow=False, kind="username"):
    auth = SimpleNamespace(kind=kind, username="reader", password=SecretStr(password), allow_plaintext_password=allow)
    return SimpleNamespace(security_mode=mode, auth=auth)


def offer(*names, kind=ua.UserTokenType.UserName):
    return [ua.UserTokenPolicy(name, kind, SecurityPolicyUri=name and PREFIX + name) for name in names]


def token(config, policy, server=None):
    parameters = ua.ActivateSessionParameters()
    present_identity(parameters, config, TokenPolicy("id", PREFIX + policy), None, server, b"", NONCE)
    return parameters.UserIdentityToken


@pytest.mark.parametrize(
    ("offered", "channel", "chosen"),
    [
        (["None", "Basic128Rsa15", "Basic256Sha256"], "None", "Basic256Sha256"),
        (["ECC_nistP256", "Basic256"], "None", "Basic256"),
        (["None", None], "Aes256_Sha256_RsaPss", "Aes256_Sha256_RsaPss"),
        ([None], "None", "None"),
    ],
)
def test_the_safest_token_policy_is_chosen(offered, channel, chosen):
    assert choose_token_policy(config(), offer(*offered), PREFIX + channel).uri == PREFIX + chosen


@pytest.mark.parametrize(
    ("offered", "error", "words"),
    [
        (offer("ECC_nistP256"), Refused, "ECC_nistP256, which is not supported"),
        (offer("None", kind=ua.UserTokenType.Anonymous), Refused, r"auth.kind .* \(anonymous\)"),
        ([], LinkError, "at present"),
    ],
)
def test_no_other_kind_of_login_is_tried(offered, error, words):
    with pytest.raises(error, match=words):
        choose_token_policy(config(), offered, PREFIX + "None")


@pytest.mark.parametrize("mode", ["none", "sign"])
def test_a_readable_password_needs_leave(mode):
    with pytest.raises(AuthFailed, match="allow_plaintext_password") as caught:
        token(config(mode), "None")
    assert caught.type is AuthFailed
    assert token(config(mode, allow=True), "None").Password == b"secret"


def test_with_no_certificate_to_encrypt_to_there_is_no_fallback():
    with pytest.raises(LinkError, match="no certificate"):
        token(config("none", allow=True), "Basic256Sha256")


@pytest.mark.parametrize(
    ("policy", "scheme"),
    [
        ("Basic128Rsa15", padding.PKCS1v15()),
        ("Basic256Sha256", padding.OAEP(padding.MGF1(hashes.SHA1()), hashes.SHA1(), None)),
        ("Aes256_Sha256_RsaPss", padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), None)),
    ],
)
def test_a_long_password_is_encrypted_in_blocks_with_the_nonce(policy, scheme):
    server, password = certificate(), "süß" * 100
    sent = token(config("none", password, allow=True), policy, server.certificate).Password
    plain = b"".join(server.key.decrypt(sent[start : start + 256], scheme) for start in range(0, len(sent), 256))
    assert plain == (532).to_bytes(4, "little") + password.encode() + NONCE
