"""From an address to a session: the trust decision, the channel, and the session services.

- With a secured policy, no password or signature is sent until the server's certificate is trusted and the server has
  proved that it holds the key.
- A session that is created and then fails is closed, since a PLC has only a few.
- Refused means that the server does not accept us, and LinkError anything that a new connection may mend.
"""

import os
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from asyncua import ua
from asyncua.crypto.security_policies import SecurityPolicyNone
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.serialization import Encoding

from opcua2mqtt import pki
from opcua2mqtt.codes import status_name
from opcua2mqtt.config import CertConfig, SourceConfig
from opcua2mqtt.errors import LinkError, PasswordRefused, Refused, ServiceError
from opcua2mqtt.model import MAX_RESPONSE_BYTES
from opcua2mqtt.opcua.session.endpoints import (
    MODES,
    POLICIES,
    choose_endpoint,
    describe_security,
    find_endpoint,
    open_discovery,
    session_url,
    verify_discovery,
)
from opcua2mqtt.opcua.session.identity import TokenPolicy, choose_token_policy, present_identity
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import decoding
from opcua2mqtt.opcua.wire.channel import NO_SESSION, Channel, open_channel
from opcua2mqtt.opcua.wire.replies import parse

__all__ = ["MODES", "POLICIES", "Link", "Ticket", "choose_endpoint", "connect", "describe_security"]

# Only these say that the server does not accept us. Any other status may come from one that is busy.
_IDENTITY_REFUSED = ("BadUserAccessDenied", "BadIdentityToken", "BadUserSignatureInvalid")
_CERTIFICATE_REFUSED = ("BadSecurityChecksFailed", "BadCertificate", "BadApplicationSignatureInvalid")

_CLOSE_TIMEOUT = 2.0
_NONCE_BYTES = 32  # the least that Part 4, 5.6.2.2 allows either side


@dataclass(slots=True)
class Ticket:
    """What it takes to activate a session, now or on a later channel. A secret."""

    token: bytes
    nonce: bytes
    policy: TokenPolicy
    timeout: float

    def __repr__(self) -> str:
        return "Ticket(...)"


@dataclass(slots=True)
class Link:
    """An open channel to a server that has passed the trust decision."""

    config: SourceConfig
    channel: Channel
    endpoint: Any  # the server's EndpointDescription
    client: pki.KeyPair | None
    user: pki.KeyPair | None
    server: x509.Certificate | None  # with policy none it is not judged, and serves only to encrypt a password
    discovered: Sequence[Any] = ()  # all the EndpointDescriptions from discovery, for a secured session to verify

    async def create_session(self, timeout: float) -> Ticket:
        """A session that is not activated yet. On a secured channel, the server has proved who it is."""
        nonce = os.urandom(_NONCE_BYTES)
        client = self.client
        description = ua.ApplicationDescription(
            ApplicationUri=(client and client.application_uri) or "urn:opcua2mqtt",
            ProductUri="urn:opcua2mqtt",
            ApplicationName=ua.LocalizedText("opcua2mqtt"),
        )
        description.ApplicationType = ua.ApplicationType.Client
        parameters = ua.CreateSessionParameters(
            ClientDescription=description,
            EndpointUrl=session_url(self.config, self.endpoint),
            SessionName=f"opcua2mqtt-{os.urandom(4).hex()}",
            ClientNonce=nonce,
            ClientCertificate=client and client.der,
            RequestedSessionTimeout=timeout * 1000,
            MaxResponseMessageSize=MAX_RESPONSE_BYTES,
        )
        self.channel.token = NO_SESSION
        with _certificate_refusals(self.config, client):
            reader = await self.channel.call(encode.from_asyncua("CreateSession", parameters))
        start = reader.pos
        with decoding():
            reader.node_id()
            self.channel.token = encode.node_id(reader.node_id())
        reader.pos = start
        async with self._closed_on_failure():
            result = parse(reader, ua.CreateSessionResult)
            self._verify(result, nonce)
            # This list came over the secured channel, and the one from discovery did not.
            endpoint = find_endpoint(self.config, result.ServerEndpoints or []) or self.endpoint
            policy = choose_token_policy(self.config, endpoint.UserIdentityTokens or [], self.channel.policy.URI)
        granted = result.RevisedSessionTimeout / 1000
        return Ticket(self.channel.token, result.ServerNonce or b"", policy, granted if granted >= 0.1 else timeout)

    def _verify(self, result: Any, nonce: bytes) -> None:
        if self.client is None:
            self.server = self.server or _unjudged(result.ServerCertificate)
            return
        if _unjudged(result.ServerCertificate) != self.server:
            raise LinkError("the server's certificate changed during the handshake")
        try:
            signature = result.ServerSignature.Signature or b""
            self.channel.policy.asymmetric_cryptography.verify(self.client.der + nonce, signature)
        except InvalidSignature:
            raise LinkError("the server did not prove that it holds its certificate's key") from None
        self._check_nonce(result.ServerNonce, "CreateSession")
        verify_discovery(self.discovered, result.ServerEndpoints or [], self.endpoint.Server.ApplicationUri)

    def _check_nonce(self, nonce: bytes | None, service: str) -> None:
        """Our next signature and password are tied to it, and with a short one they could be replayed."""
        if self.client is not None and len(nonce or b"") < _NONCE_BYTES:
            raise LinkError(
                f"the server's nonce in {service} has {len(nonce or b'')} bytes, "
                f"where a secured session needs at least {_NONCE_BYTES}"
            )

    async def activate(self, ticket: Ticket) -> None:
        """Also moves an older session to this channel."""
        policy = self.channel.policy
        challenge = (self.server.public_bytes(Encoding.DER) if self.server else b"") + ticket.nonce
        parameters = ua.ActivateSessionParameters()
        if self.client is not None:
            signature = policy.asymmetric_cryptography.signature(challenge)
            parameters.ClientSignature = ua.SignatureData(policy.AsymmetricSignatureURI, signature)
        present_identity(parameters, self.config, ticket.policy, self.user, self.server, challenge, ticket.nonce)
        self.channel.token = ticket.token
        reader = await self.channel.call(encode.from_asyncua("ActivateSession", parameters))
        with decoding():
            nonce = reader.byte_string() or b""
        self._check_nonce(nonce, "ActivateSession")
        ticket.nonce = nonce

    async def open_session(self, timeout: float) -> Ticket:
        """A new session, activated. Raises Refused if the server does not accept us."""
        ticket = await self.create_session(timeout)
        async with self._closed_on_failure():
            with _certificate_refusals(self.config, self.client), self.identity_refusals():
                await self.activate(ticket)
        return ticket

    async def close_session(self) -> bool:
        """With its subscriptions. Returns whether the server confirmed it."""
        try:
            await self.channel.call(encode.Request("CloseSession", b"\1"), min(self.channel.timeout, _CLOSE_TIMEOUT))
        except LinkError:
            return False
        finally:
            self.channel.token = NO_SESSION
        return True

    @asynccontextmanager
    async def _closed_on_failure(self) -> AsyncIterator[None]:
        try:
            yield
        except BaseException:
            await self.close_session()
            raise

    @contextmanager
    def identity_refusals(self) -> Iterator[None]:
        """Turns a status with which the server rejects our user into Refused, or PasswordRefused."""
        auth = self.config.auth
        try:
            yield
        except ServiceError as error:
            name = status_name(error.status)
            if not name.startswith(_IDENTITY_REFUSED + (_CERTIFICATE_REFUSED if self.user else ())):
                raise
            advice = {
                "anonymous": "the anonymous login. Set auth to a user that the PLC knows",
                "username": f"user {auth.username!r}. Check auth.username and auth.password, and the user's rights",
                "certificate": f"the user certificate. Install {auth.cert} on the PLC as a trusted user certificate",
            }[auth.kind]
            refusal = PasswordRefused if auth.kind == "username" else Refused
            raise refusal(f"{name}: the server rejected {advice}") from None


@contextmanager
def _certificate_refusals(config: SourceConfig, client: pki.KeyPair | None) -> Iterator[None]:
    try:
        yield
    except ServiceError as error:
        name = status_name(error.status)
        if config.cert is None or client is None or not name.startswith(_CERTIFICATE_REFUSED):
            raise
        advice = pki.client_refused_advice(config.cert, client)
        raise Refused(f"{name}: the server refused our certificate. {advice}") from None


def _unjudged(chain: bytes | None) -> x509.Certificate | None:
    with suppress(pki.PkiError):
        return pki.first_certificate(chain or b"")
    return None


@asynccontextmanager
async def connect(config: SourceConfig) -> AsyncIterator[Link]:
    """Discovery runs every time, because without it a changed certificate looks like a time-out."""
    auth = config.auth
    user = pki.load_key_pair(auth.cert, auth.key) if auth.cert and auth.key else None
    async with open_discovery(config) as discovery:
        endpoint = choose_endpoint(config, discovery.endpoints)
        url = session_url(config, endpoint)
        unjudged = _unjudged(endpoint.ServerCertificate)
        if config.cert is None and url == discovery.url:
            yield Link(config, discovery.channel, endpoint, None, None, unjudged)
            return
    if config.cert is None:
        async with open_channel(config, SecurityPolicyNone(), url) as channel:
            yield Link(config, channel, endpoint, None, None, unjudged)
        return
    server = _judge(config, config.cert, endpoint)
    client = pki.client_key_pair(config.cert)
    async with _secured_channel(config, config.cert, url, server, client) as channel:
        yield Link(config, channel, endpoint, client, user, server, discovery.endpoints)


def _judge(config: SourceConfig, cert: CertConfig, endpoint: Any) -> x509.Certificate:
    if not endpoint.ServerCertificate:
        raise LinkError("the server lists a secured endpoint without a certificate")
    uri = endpoint.Server.ApplicationUri
    return pki.judge_server(
        cert, endpoint.ServerCertificate, host=config.host, application_uri=uri, policy=config.security_policy
    )


@asynccontextmanager
async def _secured_channel(
    config: SourceConfig, cert: CertConfig, url: str, server: x509.Certificate, client: pki.KeyPair
) -> AsyncIterator[Channel]:
    policy = POLICIES[config.security_policy](
        server, client.certificate, client.key, MODES[config.security_mode], host_cert_chain=list(client.chain)
    )
    async with AsyncExitStack() as stack:
        try:
            with _certificate_refusals(config, client):
                channel = await stack.enter_async_context(open_channel(config, policy, url))
        except ServiceError:
            raise
        except LinkError as error:
            # Some servers hang up on a client that they do not trust, which cannot be told from a restart.
            advice = pki.client_refused_advice(cert, client)
            raise LinkError(f"{error}. If this repeats, the server may not accept our certificate. {advice}") from None
        yield channel
