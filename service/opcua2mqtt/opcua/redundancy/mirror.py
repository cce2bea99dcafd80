"""Whether a session of one server may be taken along to another.

A token opens a session to whoever has it, so it is shown only to a server that is known to share the issuer's sessions.
A counted token is never shown, since there it may well be another client's. One that cannot be guessed proves, by being
accepted, that the session and its subscriptions are ours.
"""

from collections.abc import Sequence
from typing import NamedTuple

from asyncua import ua

from opcua2mqtt.model import NodeId
from opcua2mqtt.opcua.resume.resumer import is_counter
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.session.connect import Link

_NODES = (
    NodeId(0, ua.ObjectIds.Server_ServerRedundancy_RedundancySupport),
    NodeId(0, ua.ObjectIds.Server_ServerRedundancy_ServerUriArray),
)
_MAX_MIRRORS = 16
_MAX_URI = 4096


class Identity(NamedTuple):
    """Who a server says that it is."""

    uri: str | None = None  # its ApplicationUri
    started: str | None = None
    mirrors: Sequence[str] = ()  # the ApplicationUris of its set, if that mirrors sessions (Part 4, 6.6.2.4.5.5)


async def read_identity(link: Link, session: Session) -> Identity:
    support, uris = (await session.read(_NODES)).values
    mirrored = support == ua.RedundancySupport.HotAndMirrored and isinstance(uris, list)
    mirrors = [uri for uri in uris[:_MAX_MIRRORS] if _is_uri(uri)] if mirrored else []
    uri = link.endpoint.Server.ApplicationUri
    return Identity(uri if _is_uri(uri) else None, session.server_started, mirrors)


def _is_uri(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= _MAX_URI and value.isprintable()


def may_take_along(token: bytes, issuer: Identity, other: Identity) -> bool:
    """To a mirror where each names the other, or to the issuer itself at another of its addresses."""
    if is_counter(token) or issuer.uri is None:
        return False
    is_mirror = other.uri in issuer.mirrors and issuer.uri in other.mirrors
    is_issuer = other.uri == issuer.uri and issuer.started is not None and other.started == issuer.started
    return is_mirror or is_issuer
