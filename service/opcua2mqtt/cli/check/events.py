"""The check of an events group: its notifier, types and fields, its monitored item, and whether alarms are repeated."""

from opcua2mqtt.cli.check.findings import Finding, passed
from opcua2mqtt.codes import is_bad, status_name
from opcua2mqtt.config import EventsConfig
from opcua2mqtt.opcua.events import calls
from opcua2mqtt.opcua.events.types import EventTypes
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.subscription.calls import create_subscription, delete_subscriptions
from opcua2mqtt.opcua.subscription.monitored import SelectedField

_FIXES = {
    "notifier": "`opcua2mqtt browse CONFIG` marks the objects that give events. On the PLC, let this user read them",
    "types": "Correct the name, or give the type's node id. The other types are still read",
    "fields": "Correct the browse path, which begins at the event's type. It is published as null",
}


async def check_events(session: Session, group_id: str, config: EventsConfig, resume_window: float) -> list[Finding]:
    survey = await calls.survey(EventTypes(session), config)
    findings = await _try_item(session, config, survey.fields, resume_window)
    findings = [finding._replace(name=group_id) for finding in findings]
    for name, lack in survey.lacks.items():
        findings.append(_refused(name.partition("/")[0], lack)._replace(name=f"{group_id}/{name}"))
    return findings


async def _try_item(
    session: Session, config: EventsConfig, fields: tuple[SelectedField, ...], resume_window: float
) -> list[Finding]:
    notifier = await calls.find_notifier(session, config)
    if isinstance(notifier, calls.Lack):
        return [_refused("notifier", notifier)]
    assert notifier.node_id is not None
    number, subscription = await create_subscription(session, calls.SUBSCRIPTION, resume_window)
    created = await calls.create_item(session, number, notifier.node_id, fields, config.queue_size)
    if isinstance(created, calls.Lack):
        findings = [_refused("notifier", created)]
    else:
        findings = [passed("events", f"from {notifier.address}, with a queue of {created.terms.queue_size:,}")]
        if sentences := calls.shortfalls([subscription], [created.terms], config, resume_window):
            fix = "A burst or an outage may have a gap. Change the limit on the PLC, or ask for what it grants"
            findings = [Finding("events", "warning", "; ".join(sentences), fix)]
        findings.append(_judge_refresh(await calls.condition_refresh(session, number)))
    await delete_subscriptions(session, [number])
    return findings


def _judge_refresh(status: int) -> Finding:
    if not is_bad(status):
        return passed("alarms", "the server repeats them on request")
    fix = "On the PLC, let this user call ConditionRefresh. If the server has no alarms, publish only format: event"
    return Finding("alarms", "warning", calls.cannot_refresh(status), fix)


def _refused(key: str, lack: calls.Lack) -> Finding:
    status = status_name(lack.status)
    return Finding("events", "failed", f"{lack.reason} ({status})", _FIXES[key], facts={"status": status})
