"""The check that a server which several sources share has a session for each."""

from collections.abc import Sequence

from opcua2mqtt.cli.check.findings import Finding, failed, passed
from opcua2mqtt.config import Source
from opcua2mqtt.errors import BridgeError
from opcua2mqtt.opcua.inspect.sessions import open_together

_USE_GROUPS = "Make these sources the groups of one source, which needs one session, or raise the PLC's limit"


async def check_sessions(sources: Sequence[Source]) -> Finding:
    """For sources that can each log in alone."""
    needed = f"{len(sources)} sources share this server"
    try:
        sessions = await open_together([source.config for source in sources])
    except BridgeError as error:
        return failed("sessions", error, _USE_GROUPS)
    if sessions.refusal is None:
        return passed("sessions", f"{needed}, and it has a session for each")
    detail = f"{needed}, and it gave only {sessions.opened} sessions at once: {sessions.refusal}"
    if (sessions.with_other_clients or 0) >= len(sources):
        fix = f"Other clients hold the rest. Unless those are this bridge, that is too few. {_USE_GROUPS}"
        return Finding("sessions", "warning", detail, fix)
    return Finding("sessions", "failed", detail, _USE_GROUPS)
