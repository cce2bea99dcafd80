"""The check of each node: that it exists and can be read, its type, and what a subscription is granted for it."""

from functools import partial

from opcua2mqtt.cli.check.findings import Finding, Result
from opcua2mqtt.cli.check.history import check_history
from opcua2mqtt.cli.check.subscription import check_subscription
from opcua2mqtt.cli.progress import Progress
from opcua2mqtt.codes import StatusCodes, is_bad, status_name
from opcua2mqtt.config import Group, Source
from opcua2mqtt.config.retained import BrowsedNames
from opcua2mqtt.model import NOT_GOOD, Tag
from opcua2mqtt.opcua.inspect.describe import Description, describe
from opcua2mqtt.opcua.nodes.refusals import REFUSALS
from opcua2mqtt.opcua.nodes.resolve import Resolver
from opcua2mqtt.opcua.session.browsing import TOO_MANY
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.subscription.item_calls import NO_ROOM, Grant

_LOOK_IT_UP = "Look up its id or path with `opcua2mqtt browse CONFIG --filter NAME`"
_ALLOW = "On the PLC, let this user read it"
_FIXES = {
    StatusCodes.BadNodeIdUnknown: f"{_LOOK_IT_UP}. A download can move a namespace index, which nsu= ids survive",
    StatusCodes.BadNodeIdInvalid: _LOOK_IT_UP,
    StatusCodes.BadNoMatch: _LOOK_IT_UP,
    StatusCodes.BadTooManyMatches: "Give the one that you mean as a node_id",
    StatusCodes.BadAttributeIdInvalid: "It is a folder or an object. Use {browse: PATH} for the variables below it",
    StatusCodes.BadNotReadable: _ALLOW,
    StatusCodes.BadUserAccessDenied: _ALLOW,
    StatusCodes.BadSecurityModeInsufficient: "The PLC gives it only over security_mode: sign_and_encrypt",
    TOO_MANY: "Choose a smaller subtree",
    NO_ROOM: "Read fewer nodes, raise the PLC's limit, or use mode: poll. A running bridge may be holding the items",
}
_OTHER_FIX = "Look for this status in the PLC's diagnostics, and run the check again"


async def check_nodes(session: Session, source: Source, group: Group, names: BrowsedNames) -> list[Finding]:
    resolver = Resolver(session, partial(names.claim, source.id, group))
    tags = await resolver.resolve(group.nodes, in_topic=group.names_in_topic)
    nodes = {tag.name: tag.node_id for tag in tags if tag.node_id}
    with Progress(f"{source.id}: nodes read", len(nodes)) as progress:
        about = dict(zip(nodes, await describe(session, list(nodes.values()), progress), strict=True))
    findings = [Finding("subtree", "warning", f"cannot browse {branch}", _ALLOW) for branch in resolver.closed]
    grants: dict[str, Grant] = {}
    without_range: set[str] = set()
    if group.mode == "subscribe":
        readable = [tag for tag in tags if tag.node_id and about[tag.name].status not in REFUSALS]
        finding, grants, without_range = await check_subscription(session, source, group, readable)
        findings.append(finding)
        if group.streams:  # a trigger's node has none
            findings += await check_history(session, group, readable)
    for tag in tags:
        if tag.node_id is None:
            finding = _refused(tag, tag.status, resolver.reasons[tag.name])
        else:
            finding = _judge(tag, about[tag.name], grants.get(tag.name), tag.name in without_range)
        findings.append(finding._replace(name=f"{group.id}/{tag.name}") if group.id else finding)
    return findings


def _refused(tag: Tag, status: int, reason: str | None = None) -> Finding:
    detail = f"{tag.address}: {status_name(status)}" + (f" ({reason})" if reason else "")
    facts: dict[str, object] = {"node": tag.address, "status": status_name(status)}
    return Finding("node", "failed", detail, _FIXES.get(status, _OTHER_FIX), tag.name, facts)


def _judge(tag: Tag, about: Description, grant: Grant | None, no_range: bool) -> Finding:
    if about.status in REFUSALS:
        return _refused(tag, about.status)
    if grant and is_bad(grant.status):
        return _refused(tag, grant.status, "it can be read, but not subscribed to")
    parts = [f"{about.type} {about.shown}".strip()]
    facts: dict[str, object] = {"node": tag.address, "status": status_name(about.status), "type": about.type}
    fixes = []
    if about.status & NOT_GOOD:
        fixes.append("It is published as null until the PLC has a good value; look at the sensor or the driver")
    elif about.unsupported:
        fixes.append("What JSON cannot hold is published as null; if it is a structure, read its members one by one")
    if grant:
        facts |= {"sampling_interval_ms": grant.sampling_ms, "queue_size": max(grant.queue_size, 1)}
        parts.append(f"sampled every {grant.sampling_ms:g}ms" if grant.sampling_ms else "sampled at each change")
    if no_range:
        parts.append("no EURange, so its deadband does not filter")
        fixes.append("Give the deadband as an amount, such as 0.5")
    result: Result = "warning" if fixes else "passed"
    return Finding("node", result, ", ".join(parts), ". ".join(fixes) or None, tag.name, facts)
