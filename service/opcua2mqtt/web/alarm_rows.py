"""The alarms that the page lists."""

from typing import Any

import orjson

from opcua2mqtt.status import GroupStatus, SourceStatus, Status
from opcua2mqtt.web.shown import age, cut

MAX_ROWS = 100


def alarm_rows(status: Status) -> dict[str, Any] | None:
    """The most urgent of all groups. None if no group reads events."""
    count = 0
    rows = []
    in_doubt = []
    has_events = False
    for source in status.sources.values():
        for group in source.groups.values():
            if (alarms := group.alarms) is not None:
                has_events = True
                count += len(alarms)
                current = alarms.complete and source.is_streaming(group)
                rows += [_row(source, group, json, current=current) for json in alarms.listing(MAX_ROWS).alarms]
                if not current:
                    in_doubt.append(f"{source.id}/{group.id}")
    rows.sort(key=lambda row: (row["active"] is True, row["severity"] or 0), reverse=True)
    return {"count": count, "first": rows[:MAX_ROWS], "in_doubt": in_doubt[:MAX_ROWS]} if has_events else None


def _row(source: SourceStatus, group: GroupStatus, json: bytes, *, current: bool) -> dict[str, Any]:
    event = orjson.loads(json)
    condition = event["condition"]
    return {
        "origin": f"{source.id}/{group.id}",
        "name": cut(" ".join(filter(None, (event["source_name"], condition["name"]))) or condition["id"] or ""),
        "message": cut(event["message"] or ""),
        "severity": event["severity"],
        "age": age(event["ts_us"]),
        "active": condition["active"],
        "acked": condition["acked"],
        "limit": condition["limit"] and cut(condition["limit"]),
        "is_branch": condition["branch_id"] is not None,
        "current": current,
    }
