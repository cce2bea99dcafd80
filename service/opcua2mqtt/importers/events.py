"""What the importers share for subscriptions to events."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from opcua2mqtt.importers.draft import Draft, EventsDraft, GroupDraft, StreamDraft
from opcua2mqtt.model import NodeId

_SERVER = NodeId(0, 2253)
_BASE_EVENT_TYPE = NodeId(0, 2041)
# Every message has these, so they need no entry in `fields`.
_ALWAYS_PUBLISHED = {"EventId", "EventType", "SourceNode", "SourceName", "Severity", "Message", "Time"}


def further_fields(paths: Iterable[str]) -> list[str]:
    return [path for path in dict.fromkeys(paths) if path and path not in _ALWAYS_PUBLISHED]


def add_events(
    draft: Draft, source_id: str, connection: dict[str, Any], events: EventsDraft, streams: Iterable[StreamDraft]
) -> GroupDraft:
    """Returns the group, for which a stream without a format is one of events."""
    formats = tuple(replace(stream, format=stream.format or "event") for stream in streams)
    draft.groups.append(GroupDraft("events", source_id, connection, formats, polled=False, interval=0, events=events))
    draft.changed("an event is our JSON: its standard fields, the state of an alarm, and the other fields under fields")
    return draft.groups[-1]


def events_keys(events: EventsDraft) -> dict[str, Any]:
    keys = {
        "notifier": None if events.notifier == _SERVER else events.notifier,
        "min_severity": events.min_severity,
        "types": None if _BASE_EVENT_TYPE in events.types else events.types or None,
        "fields": events.fields or None,
        "queue_size": events.queue_size,
    }
    return {"mode": "events", "events": keys if any(keys.values()) else None}
