"""The checks of one source, in the order in which a connection meets them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from asyncua import ua

from opcua2mqtt.cli.browse.endpoints import UNREACHABLE
from opcua2mqtt.cli.check.events import check_events
from opcua2mqtt.cli.check.findings import Finding, failed, passed
from opcua2mqtt.cli.check.level import check_level
from opcua2mqtt.cli.check.nodes import check_nodes
from opcua2mqtt.config import Source
from opcua2mqtt.config.retained import BrowsedNames
from opcua2mqtt.errors import BridgeError
from opcua2mqtt.model import NodeId
from opcua2mqtt.opcua.inspect.one_off import discover, in_session
from opcua2mqtt.opcua.redundancy.health import read_health
from opcua2mqtt.opcua.resume.resumer import session_timeout
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.session.connect import Link, choose_endpoint
from opcua2mqtt.opcua.session.sizes import CallSizes
from opcua2mqtt.opcua.subscription.revised import of_session
from opcua2mqtt.pki.certificates import subject

# Each stage, with the fix for a failure that brings none of its own.
_STAGES = {
    "reachable": UNREACHABLE,
    "policy": "Set security_policy and security_mode to one that `opcua2mqtt browse ENDPOINT` lists",
    "trust": "Check the files under cert, and that the PLC trusts our certificate",
    "login": "Check auth, and that the PLC is running and has a session free",
    "clock": "Run the check again; if the server is slow, raise request_timeout",
    "limits": "Run the check again; if the server is slow, raise request_timeout",
    "nodes": "Run the check again; if the server is slow, raise request_timeout",
}
_CLOCK_WARNING = 5.0  # seconds
_CLOCK_FAILURE = 300.0
_CALLS = {"Read": "Read", "Browse": "Browse", "MonitoredItems": "CreateMonitoredItems"}
# New in OPC UA 1.05, so older servers lack them.
_ITEM_LIMITS = (
    ua.ObjectIds.Server_ServerCapabilities_MaxMonitoredItems,
    ua.ObjectIds.Server_ServerCapabilities_MaxSubscriptionsPerSession,
    ua.ObjectIds.Server_ServerCapabilities_MaxMonitoredItemsPerSubscription,
)


async def check_source(source: Source, names: BrowsedNames, *, is_redundant: bool = False) -> list[Finding]:
    """On the server at its `endpoint`."""
    checker = _Checker(source, names, is_redundant)
    try:
        await checker.run()
    except BridgeError as error:
        stage, *later = [stage for stage in _STAGES if stage not in checker.done] or ["nodes"]
        skipped = [Finding(each, "skipped", f"needs {stage}") for each in later]
        return [*checker.done.values(), failed(stage, error, _STAGES[stage]), *skipped]
    return [*checker.done.values(), *checker.nodes]


class _Checker:
    """Goes through the stages for one source, and keeps the findings of those that it has passed."""

    def __init__(self, source: Source, names: BrowsedNames, is_redundant: bool) -> None:
        self.done: dict[str, Finding] = {}
        self.nodes: list[Finding] = []
        self._source = source
        self._names = names
        self._config = source.config
        self._is_redundant = is_redundant

    async def run(self) -> None:
        config = self._config
        offered = await discover(config)
        self._note(passed("reachable", f"{config.host} port {config.port} speaks OPC UA"))
        choose_endpoint(config, offered)
        secured = config.security_policy != "none"
        self._note(passed("policy", f"{config.security_policy} with {config.security_mode}" if secured else "none"))
        await in_session(config, self._in_session, self._on_trusted, session_timeout(config.reconnect.resume_window))

    def _note(self, finding: Finding) -> None:
        self.done[finding.check] = finding

    def _on_trusted(self, link: Link) -> None:
        cert = self._config.cert
        if cert is None or link.server is None:
            self._note(Finding("trust", "skipped", "without a security policy, the server proves nothing"))
        elif cert.accept_unknown_server_cert:
            fix = "Remove accept_unknown_server_cert, and trust this server's certificate"
            self._note(Finding("trust", "warning", "any certificate is accepted", fix))
        else:
            self._note(passed("trust", f"{subject(link.server)}, valid until {link.server.not_valid_after_utc:%F}"))

    async def _in_session(self, session: Session) -> None:
        auth = self._config.auth
        self._note(self._judge_login(f"as {auth.username}" if auth.username else auth.kind, session.timeout))
        if self._is_redundant:
            self._note(check_level(await read_health(session)))
        self._note(await check_clock(session))
        limits = (await session.read([NodeId(0, number) for number in _ITEM_LIMITS])).values
        self._note(check_limits(session.sizes, limits, 0))  # in case the link ends before the nodes are counted
        self.nodes = []
        items = 0
        triggers = [group.subscribed for group in self._source.groups if group.trigger]
        for group in (*self._source.groups, *triggers):
            if group.events:
                self.nodes += await check_events(session, group, self._config.reconnect.resume_window)
                items += 1
                continue
            findings = await check_nodes(session, self._source, group, self._names)
            self.nodes += findings
            if group.mode == "subscribe":
                items += sum(each.check == "node" and each.result != "failed" for each in findings)
        self._note(check_limits(session.sizes, limits, items))

    def _judge_login(self, detail: str, timeout: float) -> Finding:
        subscribed = any(group.mode != "poll" for group in self._source.groups)
        if subscribed and (sentences := of_session(timeout, self._config.reconnect.resume_window)):
            fix = "A longer outage has a gap. Raise the session timeout on the PLC, or lower reconnect.resume_window"
            return Finding("login", "warning", f"{detail}; {sentences[0]}", fix)
        return passed("login", detail)


async def check_clock(session: Session) -> Finding:
    asked = datetime.now(UTC)
    text = (await session.read([NodeId(0, ua.ObjectIds.Server_ServerStatus_CurrentTime)])).values[0]
    ours = asked + (datetime.now(UTC) - asked) / 2
    try:
        ahead = (datetime.fromisoformat(text) - ours).total_seconds()
    except (TypeError, ValueError):
        ahead = -session.channel.clock_offset_us / 1e6  # from the response's header
    detail = f"the server is {_span(abs(ahead))} {'ahead of' if ahead > 0 else 'behind'} this machine"
    facts: dict[str, object] = {"ahead_s": round(ahead, 3)}
    if abs(ahead) <= _CLOCK_WARNING:
        return Finding("clock", "passed", f"within {_CLOCK_WARNING:g}s of this machine", facts=facts)
    fix = "Values carry the PLC's time. Set its clock and time zone, best by NTP, and check this machine's"
    return Finding("clock", "failed" if abs(ahead) > _CLOCK_FAILURE else "warning", detail, fix, facts=facts)


def _span(seconds: float) -> str:
    units = (("days", 86400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
    unit, size = next((each for each in units if seconds >= 2 * each[1]), units[-1])
    return f"{seconds / size:,.1f} {unit}"


def check_limits(sizes: CallSizes, item_limits: Sequence[Any], items: int) -> Finding:
    total, subscriptions, each = (limit if isinstance(limit, int) and limit > 0 else 0 for limit in item_limits)
    capacity = min(filter(None, (total, subscriptions * each)), default=None)
    if capacity and items > capacity:
        fix = "Read fewer nodes, raise the limit on the PLC, or use mode: poll"
        return Finding("limits", "failed", f"{items:,} nodes, and the server monitors at most {capacity:,}", fix)
    parts = [
        f"{sizes.size(service):,} nodes a {name}"
        for service, name in _CALLS.items()
        if service in sizes.learned or sizes.advertised.get(service) == sizes.size(service)
    ]
    if capacity:
        parts.append(f"{capacity:,} monitored items")
    return passed("limits", ", ".join(parts) or "none that matter here")
