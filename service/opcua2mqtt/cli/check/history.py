"""The check of a subscribed group's history: which tags have one, and whether `backfill` would be of use."""

from collections.abc import Sequence

from opcua2mqtt.cli.check.findings import Finding
from opcua2mqtt.codes import status_name
from opcua2mqtt.config import Group
from opcua2mqtt.errors import LinkError
from opcua2mqtt.model import NodeId, Tag, now_us
from opcua2mqtt.opcua.history.reader import HistoryReader, announced
from opcua2mqtt.opcua.history.slicing import MILLISECOND, Portions, ServerClock, Slice, whole_ms
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.structures import Catalog

_NAMES_SHOWN = 10


async def check_history(session: Session, group: Group, tags: Sequence[Tag]) -> list[Finding]:
    """For tags that have a node and can be read. Without history and without `backfill`, there is nothing to say."""
    nodes = {place: tag.node_id for place, tag in enumerate(tags) if tag.node_id}
    claims = await announced(session, list(nodes.values()))
    claimed = {place: node for (place, node), claim in zip(nodes.items(), claims, strict=True) if claim}
    refused = await _try_to_read(session, claimed)
    having = [tags[place].name for place in claimed if place not in refused]
    finding = _judge(group, having, [tag.name for tag in tags], sorted(set(refused.values())))
    return [finding._replace(name=group.id or None)] if finding else []


async def _try_to_read(session: Session, nodes: dict[int, NodeId]) -> dict[int, str]:
    """One millisecond shows whether this user may. Returns why not, for each node that is refused."""
    now = max(whole_ms(ServerClock(session.channel.clock_offset_us).ticks(now_us())), MILLISECOND)
    reader = HistoryReader(session, Catalog(session))
    try:
        refused = await reader.fill(Slice(now, now + MILLISECOND), nodes, Portions(), insist=False)
    except LinkError as error:
        session.channel.raise_if_failed()
        return dict.fromkeys(nodes, str(error))
    return {place: status_name(status) for place, status in refused.items()}


def _judge(group: Group, having: list[str], names: list[str], refusals: list[str]) -> Finding | None:
    lacking = sorted(set(names) - set(having))
    facts: dict[str, object] = {"with_history": having, "without_history": lacking}
    detail = f"{len(having):,} of {len(names):,} tags have history"
    if having and lacking:
        detail += f": {_listed(having)}; not {_listed(lacking)}"
    if refusals:
        detail += f"; some announce it and are refused ({', '.join(refusals[:3])})"
    if group.subscribe.backfill is None:
        advice = "To fill gaps from it, set subscribe.backfill to the longest time to go back, such as 24h"
        return Finding("history", "passed", f"{detail}. {advice}", facts=facts) if having else None
    if lacking:
        fix = "Their gaps stay unfilled. On the PLC, turn on history for them, and let this user read it"
        return Finding("history", "warning", detail, fix, facts=facts)
    return Finding("history", "passed", detail, facts=facts)


def _listed(names: list[str]) -> str:
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")
