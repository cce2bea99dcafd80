"""Discovery: what a server offers, which of it fits the configuration, and at which address.

- The host and port are always the configured ones. A server often advertises a name that only it can resolve.
- Anyone on the network can alter the list from discovery. It never chooses the policy or mode, and a secured session
  compares it with the list that the server signs.
"""

import re
from collections.abc import AsyncIterator, Hashable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, NamedTuple

from asyncua import ua
from asyncua.crypto import security_policies as policies

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.config import SourceConfig
from opcua2mqtt.errors import LinkError, ServiceError
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import decoding
from opcua2mqtt.opcua.wire.channel import Channel, open_channel
from opcua2mqtt.opcua.wire.replies import parse
from opcua2mqtt.opcua.wire.transport import HungUpOnOpen
from opcua2mqtt.pki import printable

# Both go from weak to strong.
POLICIES: dict[str, Any] = {
    "none": policies.SecurityPolicyNone,
    "basic256": policies.SecurityPolicyBasic256,
    "basic256sha256": policies.SecurityPolicyBasic256Sha256,
    "aes128_sha256_rsaoaep": policies.SecurityPolicyAes128Sha256RsaOaep,
    "aes256_sha256_rsapss": policies.SecurityPolicyAes256Sha256RsaPss,
}
MODES = {
    "none": ua.MessageSecurityMode.None_,
    "sign": ua.MessageSecurityMode.Sign,
    "sign_and_encrypt": ua.MessageSecurityMode.SignAndEncrypt,
}

_DISCOVERY_PATH = "/discovery"
# How a server says that an address is not one for discovery without security.
_NO_DISCOVERY_HERE = {
    StatusCodes.BadTcpEndpointUrlInvalid,
    StatusCodes.BadSecurityChecksFailed,
    StatusCodes.BadSecurityPolicyRejected,
    StatusCodes.BadSecurityModeRejected,
    StatusCodes.BadSecurityModeInsufficient,
    StatusCodes.BadServiceUnsupported,
}
_TCP_URL = re.compile(r"(?P<origin>opc\.tcp://[^/]*)(?P<path>.*)", re.IGNORECASE | re.DOTALL)
_MAX_URL_BYTES = 4096  # in a Hello (Part 6, 7.1.2.3)


class Discovery(NamedTuple):
    """A server's answer to GetEndpoints, with the unsecured channel that it came over."""

    endpoints: list[Any]  # EndpointDescriptions
    url: str
    channel: Channel


@asynccontextmanager
async def open_discovery(config: SourceConfig) -> AsyncIterator[Discovery]:
    """Asks at the configured address, and if that is refused at `<path>/discovery`, where Eclipse Milo answers."""
    async with AsyncExitStack() as stack:
        discovery = None
        try:
            discovery = await stack.enter_async_context(_discovery_at(config, config.endpoint))
        except LinkError as refusal:
            if _refuses_the_address(refusal) and not _is_for_discovery(config.endpoint):
                url = config.endpoint.rstrip("/") + _DISCOVERY_PATH
                with suppress(LinkError):  # the user is better served by the refusal of their own address
                    discovery = await stack.enter_async_context(_discovery_at(config, url))
            if discovery is None:
                raise
        yield discovery


@asynccontextmanager
async def _discovery_at(config: SourceConfig, url: str) -> AsyncIterator[Discovery]:
    async with open_channel(config, policies.SecurityPolicyNone(), url) as channel:
        reader = await channel.call(encode.from_asyncua("GetEndpoints", ua.GetEndpointsParameters(EndpointUrl=url)))
        with decoding():
            endpoints = [parse(reader, ua.EndpointDescription) for _ in range(reader.count())]
        yield Discovery(_for_sessions(endpoints), url, channel)


def _refuses_the_address(error: LinkError) -> bool:
    """Milo 0.6 gives no status. It hangs up on a channel for which the address has no endpoint."""
    return isinstance(error, HungUpOnOpen) or (isinstance(error, ServiceError) and error.status in _NO_DISCOVERY_HERE)


def _is_for_discovery(url: str | None) -> bool:
    return _path(url).rstrip("/").endswith(_DISCOVERY_PATH)


def _for_sessions(endpoints: Sequence[Any]) -> list[Any]:
    """A server may list its discovery address too, which would pass for an endpoint without security."""
    return [each for each in endpoints if not _is_for_discovery(each.EndpointUrl)] or list(endpoints)


def _path(url: str | None) -> str:
    match = _TCP_URL.fullmatch(url or "")
    return match["path"] if match else ""


def _is_tcp(endpoint: Any) -> bool:
    """A server may list the same for HTTPS as well."""
    return bool(_TCP_URL.fullmatch(endpoint.EndpointUrl or "opc.tcp://"))


def session_url(config: SourceConfig, endpoint: Any) -> str:
    """The configured host and port with the endpoint's path. Where it names none, the configured path stays."""
    configured = _path(config.endpoint)
    advertised = _path(endpoint.EndpointUrl)
    if advertised.rstrip("/") == configured.rstrip("/"):
        return config.endpoint
    if not advertised.rstrip("/") and not _is_for_discovery(config.endpoint):
        return config.endpoint
    url = config.endpoint.removesuffix(configured) + advertised
    return url if len(url.encode()) <= _MAX_URL_BYTES else config.endpoint


def describe_security(endpoint: Any) -> tuple[str, str]:
    """An endpoint's policy and mode, in the configuration's words where it has any."""
    uri = endpoint.SecurityPolicyUri or ""
    policy = next((name for name, known in POLICIES.items() if uri == known.URI), None)
    mode = next((name for name, known in MODES.items() if known == endpoint.SecurityMode), "invalid")
    return policy or f"{printable(uri.rpartition('#')[2][:64])} (not supported)", mode


def find_endpoint(config: SourceConfig, endpoints: Sequence[Any]) -> Any:
    """The one with the configured policy and mode, if there is any. Among several, the configured path wins."""
    wanted = (config.security_policy, config.security_mode)
    fitting = [endpoint for endpoint in endpoints if describe_security(endpoint) == wanted]
    return max(fitting, key=lambda each: (_is_tcp(each), session_url(config, each) == config.endpoint), default=None)


def choose_endpoint(config: SourceConfig, endpoints: Sequence[Any]) -> Any:
    """As `find_endpoint`, but raises with what the server offers in its place."""
    if endpoint := find_endpoint(config, endpoints):
        return endpoint
    raise LinkError(
        f"the server does not offer {config.security_policy} with {config.security_mode}. "
        f"Set security_policy and security_mode to one that it offers: {_listed(endpoints) or 'none at present'}"
    )


def _listed(endpoints: Sequence[Any]) -> str:
    return ", ".join(sorted({"{} with {}".format(*describe_security(endpoint)) for endpoint in endpoints})[:20])


def verify_discovery(discovered: Sequence[Any], signed: Sequence[Any], application_uri: str | None) -> None:
    """Raises if the endpoints from CreateSession are not those from discovery (Part 4, 5.6.2.2).

    A server fits both lists to the address that was asked for, and discovery may add those of its other addresses.
    It may leave out the certificate and the description of the application here, and small servers send no list.
    """
    signed = [each for each in _for_sessions(signed) if _is_tcp(each)]
    addresses = {each.EndpointUrl for each in signed}
    signed_security = {_security(each, application_uri) for each in signed}
    discovered_security = {_security(each, application_uri) for each in discovered if _is_tcp(each)}
    hidden = [each for each in signed if _security(each, application_uri) not in discovered_security]
    made_up = [
        each
        for each in discovered
        if each.EndpointUrl in addresses and _security(each, application_uri) not in signed_security
    ]
    if hidden or made_up:
        raise LinkError(
            "the endpoints from discovery differ from those that the server lists over the secured channel, in "
            f"{_listed(hidden + made_up)}. Unless the server's settings have just changed, something between the two "
            "machines alters the traffic"
        )


def _security(endpoint: Any, application_uri: str | None) -> Hashable:
    """All that a client could choose an endpoint by. The ids of logins are left out, as they vary with the address."""
    policy = endpoint.SecurityPolicyUri
    logins = frozenset((each.TokenType, each.SecurityPolicyUri or policy) for each in endpoint.UserIdentityTokens or ())
    application = endpoint.Server.ApplicationUri or application_uri
    return application, policy, endpoint.SecurityMode, endpoint.SecurityLevel, logins
