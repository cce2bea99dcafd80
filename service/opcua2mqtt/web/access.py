"""Who may see process values."""

import base64
import binascii
import hashlib
import hmac
from ipaddress import ip_address
from urllib.parse import urlsplit

from opcua2mqtt.web.server import Request, Response

_NEEDS_TOKEN = Response(
    401,
    b"The status page needs the value of http.token.\n"
    b"In a browser, give it as the password, with any user name. Elsewhere send 'Authorization: Bearer TOKEN'.\n",
    headers=(("WWW-Authenticate", 'Basic realm="opcua2mqtt", charset="UTF-8"'),),
)
# A browser answers a Basic challenge with its dialogue, and the page's request would only time out behind that.
_PAGE_NEEDS_TOKEN = _NEEDS_TOKEN._replace(headers=(("WWW-Authenticate", 'Bearer realm="opcua2mqtt"'),))
_LOOPBACK_ONLY = Response(
    403,
    b"The status page shows process values. With no token it answers only where http.listen is a loopback address\n"
    b"and the page is opened as localhost, 127.0.0.1 or [::1].\n"
    b"To open it from elsewhere, or in a container, set http.token (OPCUA2MQTT_HTTP__TOKEN) and restart.\n"
    b"/healthz, /readyz and /metrics need no token.\n",
)


def refusal(request: Request, token: str | None) -> Response | None:
    """The answer for a request that may not see values, or None for one that may."""
    if token:
        # Digests have one length, so the time taken does not tell the token's.
        offered = hashlib.sha256(_offered_token(request.headers.get(b"authorization", b""))).digest()
        wanted = hashlib.sha256(token.encode(errors="surrogateescape")).digest()
        if hmac.compare_digest(offered, wanted):
            return None
        return _PAGE_NEEDS_TOKEN if b"x-requested-with" in request.headers else _NEEDS_TOKEN
    # Without the check on Host, any web site could point its own name at 127.0.0.1 and read the page.
    return None if request.loopback_listener and _is_loopback(request.headers.get(b"host", b"")) else _LOOPBACK_ONLY


def _offered_token(authorization: bytes) -> bytes:
    scheme, _, credentials = authorization.partition(b" ")
    if scheme.lower() == b"bearer":
        return credentials.strip()
    if scheme.lower() == b"basic":
        try:
            return base64.b64decode(credentials).partition(b":")[2]
        except binascii.Error:
            return b""
    return b""


def _is_loopback(host_header: bytes) -> bool:
    try:
        host = urlsplit("//" + host_header.decode("ascii")).hostname or ""
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
