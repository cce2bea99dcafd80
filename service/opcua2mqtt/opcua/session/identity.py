"""The user's identity token, and the rule that a password never crosses the wire readable unless allowed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from asyncua import ua
from asyncua.crypto import security_policies as policies
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey

from opcua2mqtt.config import SourceConfig
from opcua2mqtt.errors import AuthFailed, LinkError, Refused
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.pki import KeyPair, printable

_NONE = policies.SecurityPolicyNone.URI
_TOKEN_TYPES = {
    "anonymous": ua.UserTokenType.Anonymous,
    "username": ua.UserTokenType.UserName,
    "certificate": ua.UserTokenType.Certificate,
}
# Best first, with the bytes that RSA padding takes from each block. The last two are deprecated for channels, but many
# servers offer nothing else for tokens.
_PADDING = {
    policies.SecurityPolicyAes256Sha256RsaPss.URI: 66,
    policies.SecurityPolicyAes128Sha256RsaOaep.URI: 42,
    policies.SecurityPolicyBasic256Sha256.URI: 42,
    policies.SecurityPolicyBasic256.URI: 42,
    policies.SecurityPolicyBasic128Rsa15.URI: 11,
}
_PREFERENCE = [*_PADDING, _NONE]


class TokenPolicy(NamedTuple):
    """The server's UserTokenPolicy that we log in by: its id, and the security policy that protects the token."""

    id: str | None
    uri: str


def choose_token_policy(config: SourceConfig, offered: Sequence[Any], channel_uri: str) -> TokenPolicy:
    """The safest of the server's UserTokenPolicies for our kind of identity."""
    kind = config.auth.kind
    fitting = [
        TokenPolicy(policy.PolicyId, policy.SecurityPolicyUri or channel_uri)
        for policy in offered
        if policy.TokenType == _TOKEN_TYPES[kind]
    ]
    if kind == "anonymous" and (fitting or not offered):
        return fitting[0] if fitting else TokenPolicy(None, _NONE)
    if not offered:
        raise LinkError("the server lists no way to log in at present")
    usable = [policy for policy in fitting if policy.uri in _PREFERENCE]
    if usable:
        return min(usable, key=lambda policy: _PREFERENCE.index(policy.uri))
    if fitting:
        raise Refused(
            f"the server protects {kind} logins only with {printable(fitting[0].uri)}, which is not supported. "
            "Enable Basic256Sha256 or one of the Aes policies for them on the PLC"
        )
    kinds = [name for name, token_type in _TOKEN_TYPES.items() if any(p.TokenType == token_type for p in offered)]
    raise Refused(
        f"the server takes no {kind} login with this security policy. "
        f"Set auth.kind to one that it takes ({', '.join(kinds) or 'none that is supported'}), or allow it on the PLC"
    )


def present_identity(
    parameters: Any,
    config: SourceConfig,
    policy: TokenPolicy,
    user: KeyPair | None,
    server: x509.Certificate | None,
    challenge: bytes,
    nonce: bytes,
) -> None:
    """Fills in the identity of ActivateSessionParameters."""
    if config.auth.kind == "anonymous":
        parameters.UserIdentityToken = ua.AnonymousIdentityToken(PolicyId=policy.id)
    elif user is not None:
        parameters.UserIdentityToken = ua.X509IdentityToken(PolicyId=policy.id, CertificateData=user.der)
        if policy.uri != _NONE:
            signature, algorithm = policies.sign_asymmetric(user.key, challenge, policy.uri)
            parameters.UserTokenSignature = ua.SignatureData(Algorithm=algorithm, Signature=signature)
    else:
        password, algorithm = _protect_password(config, policy, server, nonce)
        parameters.UserIdentityToken = ua.UserNameIdentityToken(
            PolicyId=policy.id, UserName=config.auth.username, Password=password, EncryptionAlgorithm=algorithm
        )


def _protect_password(
    config: SourceConfig, policy: TokenPolicy, server: x509.Certificate | None, nonce: bytes
) -> tuple[bytes, str | None]:
    auth = config.auth
    password = auth.password.get_secret_value().encode() if auth.password else b""
    if policy.uri == _NONE:
        if password and config.security_mode != "sign_and_encrypt" and not auth.allow_plaintext_password:
            raise AuthFailed(
                "the server wants the password unencrypted, so it was not sent. Use security_mode: sign_and_encrypt, "
                "or set auth.allow_plaintext_password: true if anyone on this network may read it"
            )
        return password, None
    key = server.public_key() if server else None
    if not isinstance(key, RSAPublicKey) or key.key_size < 1024:
        raise LinkError("the server asks for an encrypted password and sends no certificate fit to encrypt it with")
    secret = encode.byte_string(password + nonce)  # Part 4, 7.41.2.2
    step = key.key_size // 8 - _PADDING[policy.uri]
    blocks = [policies.encrypt_asymmetric(key, secret[i : i + step], policy.uri) for i in range(0, len(secret), step)]
    return b"".join(block for block, _ in blocks), blocks[0][1]
