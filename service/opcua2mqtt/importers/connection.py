"""A source's endpoint, security and login. Nothing here trusts a server or lets a password travel readable."""

import re
from typing import Any, get_args

from opcua2mqtt.config.source import SecurityMode, SecurityPolicy
from opcua2mqtt.config.values import parse_choice
from opcua2mqtt.importers.draft import Draft
from opcua2mqtt.importers.references import like

_STRONG_DEFAULT = {"security_policy": "basic256sha256", "security_mode": "sign_and_encrypt"}


def endpoint(text: str, draft: Draft) -> str:
    """Without a login, and with the standard port if it has none."""
    url = text.strip()
    if "@" in url and "://" in url:
        url = f"{url.partition('://')[0]}://{url.rpartition('@')[2]}"
        draft.to_do("an endpoint's URL held a login, which is left out; give it under auth")
    url = re.sub(r"(?i)^(opc\.tcp://(?:[^/:$\[]+|\[[^\]]+\]))(?=/|$)", r"\1:4840", url)
    return like(text, url)


def host_of(connection: dict[str, Any]) -> str:
    """For naming a source. An endpoint that is not valid, or holds a variable, gives a word too."""
    host = re.sub(r"^\w+\.\w+://|(:[0-9]+)?(/.*)?$", "", connection["endpoint"][:300])
    return host if host and "$" not in host else "plc"


def is_secured(policy: str | None, mode: str | None) -> bool:
    """Each may be missing, or a word such as `auto`. That means secured, unless the other one says none."""
    return set(_choose(policy, mode).values()) - {None} != {"none"}


def security(policy: str | None, mode: str | None, draft: Draft, cert: dict[str, Any] | None = None) -> dict[str, Any]:
    """`cert` holds the files of the client's certificate, where the other tool named them."""
    chosen = _choose(policy, mode)
    if not is_secured(policy, mode):
        return dict.fromkeys(chosen, "none")
    for key, default in _STRONG_DEFAULT.items():
        if chosen[key] in (None, "none"):
            chosen[key] = default
            draft.changed(
                f"{key} is {default} where the file left it open, or chose one that is outdated or does not fit; "
                "`opcua2mqtt browse ENDPOINT` shows what the server offers"
            )
    draft.to_do(
        "trust the server: `opcua2mqtt check CONFIG` saves its certificate in pki/rejected/; compare the fingerprint "
        "with the PLC's, then run `opcua2mqtt cert trust FINGERPRINT`"
    )
    if cert is None:
        draft.changed(
            "our certificate is made anew at each start (ephemeral: true); if the PLC takes only clients that it "
            "knows, run `opcua2mqtt cert create` and set cert and key in its place"
        )
    return chosen | {"cert": {"pki_dir": "pki", **(cert or {"ephemeral": True})}}


def login(username: str | None, password: str | None, secured: dict[str, Any], draft: Draft) -> dict[str, Any]:
    if password and secured["security_mode"] != "sign_and_encrypt":
        draft.changed(
            "a password is only sent if the server has it encrypted; if the login is refused for that reason, use "
            "sign_and_encrypt, or set auth.allow_plaintext_password"
        )
    mind_password(password, draft)
    return {"kind": "username", "username": username, "password": password}


def mind_password(password: str | None, draft: Draft) -> None:
    if type(password) is str:
        draft.changed("the result holds a password; consider ${env:NAME} or ${file:PATH} in its place")


def _choose(policy: str | None, mode: str | None) -> dict[str, str | None]:
    return {
        "security_policy": _choice((policy or "").rpartition("#")[2], SecurityPolicy),
        "security_mode": _choice(mode or "", SecurityMode),
    }


def _choice(text: str, literal: object) -> str | None:
    try:
        return parse_choice(text, get_args(literal))
    except ValueError:
        return None
