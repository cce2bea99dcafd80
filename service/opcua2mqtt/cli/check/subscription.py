"""The check of a subscribed group: what the server grants it, and whether its messages can be decoded."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from opcua2mqtt.cli.check.findings import Finding, passed
from opcua2mqtt.cli.progress import Progress
from opcua2mqtt.codes import is_bad
from opcua2mqtt.config import Group, Source
from opcua2mqtt.config.values import format_duration
from opcua2mqtt.model import Tag
from opcua2mqtt.opcua.inspect.trial import Trial, try_subscription
from opcua2mqtt.opcua.nodes.deadband import find_bands
from opcua2mqtt.opcua.nodes.survey import survey
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.subscription import revised
from opcua2mqtt.opcua.subscription.item_calls import Grant
from opcua2mqtt.opcua.subscription.items import granted_terms
from opcua2mqtt.opcua.subscription.monitored import ItemRequest
from opcua2mqtt.opcua.subscription.sizing import QueueBudget, holds_a_cycle, item_request


class Subscribed(NamedTuple):
    """The outcome for a group, and by name for its tags."""

    finding: Finding
    grants: dict[str, Grant]
    without_range: set[str]


async def check_subscription(session: Session, source: Source, group: Group, tags: Sequence[Tag]) -> Subscribed:
    """For tags that have a node and can be read."""
    reconnect = source.config.reconnect
    nodes = [tag.node_id for tag in tags if tag.node_id]
    requests = [
        item_request(tag.spec, group.subscribe, reconnect, fixed=bulk.fixed)
        for tag, bulk in zip(tags, await survey(session, nodes), strict=True)
    ]
    budget = QueueBudget(lambda: None)
    budget.claim(group.id, Counter(requests))
    requests = list(map(budget.cut, requests))
    interval = group.subscribe.publishing_interval
    with Progress(f"{source.id}: nodes subscribed", len(nodes)) as progress:
        asked = list(zip(nodes, requests, strict=True))
        trial = await try_subscription(session, interval, reconnect.resume_window, asked, progress)
    banded = [tag for tag in tags if tag.spec.deadband]
    bands = await find_bands(session, banded)
    return Subscribed(
        _judge(trial, requests, interval, reconnect.resume_window)._replace(name=group.id or None),
        {tag.name: grant for tag, grant in zip(tags, trial.grants, strict=True)},
        {tag.name for tag, found in zip(banded, bands, strict=True) if found.lacks_range},
    )


def _judge(trial: Trial, requests: list[ItemRequest], interval: float, resume_window: float) -> Finding:
    if trial.trouble:
        fix = "`run` would lose values too. Use mode: poll, and report this server to us"
        return Finding("subscription", "failed", f"no values could be had: {trial.trouble}", fix)
    granted_interval = trial.subscription.publishing_interval
    short: Counter[str] = Counter()
    for request, grant in zip(requests, trial.grants, strict=True):
        if not is_bad(grant.status):
            terms = granted_terms(request, grant)
            short.update(revised.of_item(terms))
            if not holds_a_cycle(terms, granted_interval):
                short["the queue cannot hold a cycle, so `run` will publish faster or sample more slowly"] += 1
    sentences = list(revised.of_subscription(trial.subscription, interval, resume_window))
    sentences += [f"{text} for {count:,} of the nodes" for text, count in short.most_common(5)]
    if sentences:
        fix = "Faster changes may be missed. Change the limit on the PLC, or ask for what it grants"
        return Finding("subscription", "warning", "; ".join(sentences), fix)
    if trial.values == 0:
        fix = "A server sends each node's value at once. Look at the PLC's diagnostics, or use mode: poll"
        return Finding("subscription", "warning", "it has sent no first values", fix)
    return passed("subscription", f"published every {format_duration(granted_interval)}")
