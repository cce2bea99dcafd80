"""The check of an events group: its notifier, types and fields, its monitored item, and whether alarms are repeated."""

from opcua2mqtt.cli.check.findings import Finding, passed
from opcua2mqtt.codes import is_bad, status_name
from opcua2mqtt.config import Group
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


async def check_events(session: Session, group: Group, resume_window: float) -> list[Finding]:
    assert group.events is not None
    survey = await calls.survey(EventTypes(session), group.events)
    findings = await _try_item(session, group, survey.fields, resume_window)
    findings = [finding._replace(name=group.id) for finding in findings]
    for name, lack in survey.lacks.items():
        findings.append(_refused(name.partition("/")[0], lack)._replace(name=f"{group.id}/{name}"))
    return findings


async def _try_item(
    session: Session, group: Group, fields: tuple[SelectedField, ...], resume_window: float
) -> list[Finding]:
    config = group.events
    assert config is not None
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
        findings.append(_judge_refresh(group, await calls.condition_refresh(session, number)))
    await delete_subscriptions(session, [number])
    return findings


def _judge_refresh(group: Group, status: int) -> Finding:
    if not is_bad(status):
        return passed("alarms", "the server repeats them on request")
    if not group.publishes_alarm_list:
        return Finding("alarms", "skipped", "the server does not repeat them, and no stream has format: alarms")
    fix = "On the PLC, let this user call ConditionRefresh. If the server has no alarms, publish only format: event"
    return Finding("alarms", "warning", calls.cannot_refresh(status), fix)


def _refused(key: str, lack: calls.Lack) -> Finding:
    status = status_name(lack.status)
    return Finding("events", "failed", f"{lack.reason} ({status})", _FIXES[key], facts={"status": status})
