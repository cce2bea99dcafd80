"""The simulator's sessions. Left alone, asyncua's server takes any password, certificate and policy."""

import secrets
from typing import Any

from asyncua import ua
from asyncua.common.utils import ServiceError
from asyncua.crypto.permission_rules import User
from asyncua.server.internal_server import InternalServer
from asyncua.server.internal_session import InternalSession

from opcua2mqtt.pki import first_certificate
from opcua2mqtt.pki.store import certificates_in
from opcua2mqtt.simulator.options import Security


class GuardedServer(InternalServer):
    """asyncua's server, made to check who logs in, and to count sessions for the tests."""

    def __init__(self, security: Security) -> None:
        super().__init__()
        self.security = security
        self.create_session_calls = 0
        self.activate_session_calls = 0
        self.allow_remote_admin = False
        offered = {
            ua.AnonymousIdentityToken: security.anonymous,
            ua.UserNameIdentityToken: security.passwords,
            ua.X509IdentityToken: security.user_certificates,
        }
        self.supported_tokens = tuple(token for token, wanted in offered.items() if wanted)  # type: ignore[assignment]

    @property
    def session_count(self) -> int:
        return len(self._external_sessions)

    def create_session(self, name: str, user: User | None = None, external: bool = False) -> InternalSession:
        return _Session(self, self.aspace, self.subscription_service, name, user or User(), external)

    def register_external_session(self, session: InternalSession) -> None:
        # asyncua counts tokens up from 1000, so after a restart an old token would open another client's session.
        session.auth_token = ua.NodeId(ua.ByteString(secrets.token_bytes(32)))
        super().register_external_session(session)

    def decrypt_user_token(self, isession: Any, token: ua.UserNameIdentityToken) -> tuple[str, str]:
        username, password = super().decrypt_user_token(isession, token)
        known = self.security.passwords.get(username)
        if known is None or not secrets.compare_digest(known.encode(), (password or "").encode()):
            raise ServiceError(ua.StatusCodes.BadUserAccessDenied)
        return username, password

    def verify_x509_token(self, isession: Any, token: ua.X509IdentityToken, signature: ua.SignatureData) -> bytes:
        der = super().verify_x509_token(isession, token, signature)
        if first_certificate(der) not in self.security.user_certificates:
            raise ServiceError(ua.StatusCodes.BadIdentityTokenRejected)
        return der

    def check_client(self, der_chain: bytes) -> None:
        folder = self.security.trusted_clients
        if folder is not None and first_certificate(der_chain) not in (known for _, known in certificates_in(folder)):
            raise ServiceError(ua.StatusCodes.BadCertificateUntrusted)


class _Session(InternalSession):
    """A session that checks the client's certificate and policy, and reports its sampling truthfully."""

    iserver: GuardedServer

    async def create_session(
        self, params: ua.CreateSessionParameters, sockname: tuple[str, int] | None = None
    ) -> ua.CreateSessionResult:
        self.iserver.create_session_calls += 1
        if params.ClientCertificate:
            self.iserver.check_client(params.ClientCertificate)
        return await super().create_session(params, sockname)

    async def activate_session(
        self, params: ua.ActivateSessionParameters, peer_certificate: bytes | None
    ) -> ua.ActivateSessionResult:
        self.iserver.activate_session_calls += 1
        if peer_certificate:
            self.iserver.check_client(peer_certificate)
        elif "none" not in self.iserver.security.policies:
            # A channel without security always opens, since discovery needs one.
            raise ServiceError(ua.StatusCodes.BadSecurityPolicyRejected)
        return await super().activate_session(params, peer_certificate)

    async def create_monitored_items(
        self, params: ua.CreateMonitoredItemsParameters
    ) -> list[ua.MonitoredItemCreateResult]:
        results = await super().create_monitored_items(params)
        # asyncua reports every change, but claims to sample only once in a publishing interval.
        for item, result in zip(params.ItemsToCreate, results, strict=True):
            if item.RequestedParameters.SamplingInterval >= 0:
                result.RevisedSamplingInterval = item.RequestedParameters.SamplingInterval
        return results
