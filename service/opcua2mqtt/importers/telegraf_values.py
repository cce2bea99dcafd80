"""Durations, variables and secrets as Telegraf writes them."""

import re

from opcua2mqtt.config.references import escape
from opcua2mqtt.config.values import parse_duration
from opcua2mqtt.config.yaml_writer import Expanding
from opcua2mqtt.importers.draft import Draft
from opcua2mqtt.importers.table import Table, as_text, number

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(:?[-?][^}]*)?\}|^\$([A-Z_][A-Z0-9_]*)$|@\{(\w+:\w+)\}")


def go_duration(value: object) -> float:
    """Go's form, which also has units below a millisecond, or a number of seconds."""
    if small := re.fullmatch(r"([0-9.]{1,20})(us|µs|ns)", as_text(value)):
        return number(small[1]) / (1e9 if small[2] == "ns" else 1e6)
    return parse_duration(number(value) if isinstance(value, int | float) else value)


def file_setting(table: Table, key: str, draft: Draft) -> str | None:
    draft.to_do(
        "make Telegraf's certificate and key files readable at the paths in the result; a relative path starts at "
        "pki/ for the PLC, and at the configuration's folder for the broker"
    )
    return setting(table, key, draft)


def setting(table: Table, key: str, draft: Draft) -> str | None:
    text = table.text(key)
    return text and with_references(text, draft)


def with_references(text: str, draft: Draft) -> str:
    """Telegraf's ${NAME} and its secret stores' @{store:name} become ${env:NAME}."""

    def reference(match: re.Match[str]) -> str:
        braced, default, bare, secret = match.groups()
        name = braced or bare or secret.replace(":", "_").upper()
        if default:
            draft.changed(f"the variable {name} has no default any more")
        if secret:
            draft.changed(f"the secret {secret} is read from the variable {name}, as we have no secret stores")
        return f"${{env:{name}}}"

    converted, replaced = _VARIABLE.subn(reference, escape(text))
    return Expanding(converted) if replaced else text
