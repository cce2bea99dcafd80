"""What a server's endpoints offer, and the way in where it takes more than an address."""

from typing import Any, NamedTuple

from asyncua import ua

from opcua2mqtt.config import SourceConfig
from opcua2mqtt.config.problems import printable
from opcua2mqtt.config.yaml_writer import Expanding, dump_config
from opcua2mqtt.errors import BridgeError
from opcua2mqtt.opcua.session.connect import MODES, POLICIES, describe_security

UNREACHABLE = (
    "Check the address and the port (often 4840), that the PLC's OPC UA server is switched on, "
    "and that no firewall is in between"
)

_LOGINS = {
    ua.UserTokenType.Anonymous: "anonymous",
    ua.UserTokenType.UserName: "username",
    ua.UserTokenType.Certificate: "certificate",
}
_MAX_ROWS = 50


class _Offer(NamedTuple):
    """A way in that the server offers and that we support."""

    policy: str
    mode: str
    logins: tuple[str, ...]  # those that we support


def _offers(endpoints: list[Any]) -> list[_Offer]:
    """Without the repeats of a server that lists each of its addresses."""
    offers = {}
    for endpoint in endpoints:
        kinds = {policy.TokenType for policy in endpoint.UserIdentityTokens or ()}
        offers[_Offer(*describe_security(endpoint), tuple(n for kind, n in _LOGINS.items() if kind in kinds))] = True
    return list(offers)


def table(endpoints: list[Any]) -> str:
    if not endpoints:
        raise BridgeError("the server lists no endpoints. It may still be starting; try again in a moment")
    server = endpoints[0].Server
    rows = [("security_policy", "security_mode", "auth.kind")]
    rows += [(policy, mode, ", ".join(logins)) for policy, mode, logins in _offers(endpoints)[:_MAX_ROWS]]
    width = max(len(row[0]) for row in rows)
    lines = [f"{server.ApplicationName.Text or 'The server'} ({server.ApplicationUri})"[:200] + " offers:"]
    lines += [f"  {policy:{width}}  {mode:16}  {logins}".rstrip() for policy, mode, logins in rows]
    return "".join(f"{printable(line)}\n" for line in lines)


def open_to_all(endpoints: list[Any]) -> bool:
    """A server that names no kind of login is tried as well."""
    return any(offer.policy == "none" and offer.logins[:1] in ((), ("anonymous",)) for offer in _offers(endpoints))


def first_steps(config: SourceConfig, endpoints: list[Any], reason: str) -> tuple[str, str]:
    """A configuration for the server's strongest endpoint, and what to do with it."""
    offer = _strongest(_offers(endpoints))
    logins = offer.logins or ("anonymous",)
    # Some servers list the anonymous login and then turn it down.
    login = logins[1] if open_to_all(endpoints) and logins[0] == "anonymous" and logins[1:] else logins[0]
    settings: dict[str, Any] = {"endpoint": config.endpoint, "security_policy": offer.policy}
    settings["security_mode"] = offer.mode
    steps = ["Save the configuration above as bridge.yaml (`--format yaml > bridge.yaml` does that)."]
    if offer.policy != "none":
        settings["cert"] = {"pki_dir": "pki", "cert": "own/cert.der", "key": "private/key.pem"}
        steps.append("Beside it, run `opcua2mqtt cert create`, and make the PLC trust pki/own/cert.der.")
    if login == "username":
        settings["auth"] = {"kind": login, "username": Expanding("${env:PLC_USER}")}
        settings["auth"]["password"] = Expanding("${env:PLC_PASSWORD}")
        steps.append("Set the environment variables PLC_USER and PLC_PASSWORD to a login that the PLC knows.")
    elif login == "certificate":
        settings["auth"] = {"kind": login, "cert": "user/cert.der", "key": "user/key.pem"}
        steps.append("Put the certificate and key of a user that the PLC knows in pki/user/cert.der and key.pem.")
    steps.append("Run `opcua2mqtt browse bridge.yaml`.")
    if offer.policy != "none":
        steps[-1] += " The first time, it shows the PLC's fingerprint and the command that trusts it."
    source = {"id": "plc", "config": settings | {"nodes": [{"browse": "/Objects"}]}}
    starter = dump_config({"mqtt": {"url": "mqtt://localhost:1883"}, "sources": [source]})
    title = f"An address alone is not enough: {printable(reason.partition('. ')[0])}."
    return starter, "\n".join([title, *(f"  {number}. {step}" for number, step in enumerate(steps, 1))])


def _strongest(offers: list[_Offer]) -> _Offer:
    usable = [offer for offer in offers if offer.policy in POLICIES and offer.mode in MODES]
    usable = [offer for offer in usable if (offer.policy == "none") == (offer.mode == "none")]
    if not usable:
        raise BridgeError(f"None of these is supported. On the PLC, switch on one of {', '.join(list(POLICIES)[2:])}.")
    if any(offer.logins and offer.policy not in ("none", "basic256") for offer in usable):
        usable = [offer for offer in usable if offer.policy != "basic256"]
    # Both go from weak to strong.
    policies = list(POLICIES)
    modes = list(MODES)
    return max(usable, key=lambda offer: (bool(offer.logins), modes.index(offer.mode), policies.index(offer.policy)))
