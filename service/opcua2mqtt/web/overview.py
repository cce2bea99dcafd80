"""All that the page shows of `Status`, but for the list of tags."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from opcua2mqtt.status import (
    BrokerStatus,
    GapStatus,
    GroupStatus,
    OutboxStatus,
    PartStatus,
    SourceStatus,
    Status,
    StreamStatus,
)
from opcua2mqtt.web.alarm_rows import alarm_rows
from opcua2mqtt.web.shown import age, cut
from opcua2mqtt.web.tag_slices import tag_slices

EXAMPLES = 20  # a list of nodes can have 200,000 entries
ERROR_SHOWN_FOR = 600.0  # seconds


async def overview(status: Status) -> dict[str, Any]:
    sources = [await _source(source) for source in list(status.sources.values())]
    return {
        "ready": status.ready,
        "problems": status.problems,
        "started_us": status.started_us,
        "uptime": age(status.started_us),
        "config_error": status.config_error,
        "needs_restart": status.needs_restart,
        "sources": sources,
        "alarms": alarm_rows(status),
        "outbox": _outbox(status.outbox),
        "brokers": [_broker(name, broker) for name, broker in status.brokers.items()],
    }


async def _source(source: SourceStatus) -> dict[str, Any]:
    groups = [await _group(source, group) for group in list(source.groups.values())]
    refusals = (line for group in source.groups.values() for line in _refusals(group))
    return {
        "id": source.id,
        "endpoint": source.endpoint,
        "state": source.state,
        "reading": source.reading,
        "state_age": age(source.since_us),
        "reason": source.reason,
        "last_error": _last_error(source),
        "tags": sum(group["tags"] for group in groups),
        "problem_tags": sum(group["problem_tags"] for group in groups),
        "values": source.values,
        "dropped_values": source.dropped_values,
        "gaps": source.gaps,
        "last_gaps": [_gap(gap) for gap in source.last_gaps],
        "reconnects": source.reconnects,
        "groups": groups,
        "refused": _examples(refusals, source.refused_count),
        "appeared": _examples(source.appeared, len(source.appeared)),
        "vanished": _examples(source.missing, len(source.missing)),
        "revised": _examples(source.revised, len(source.revised)),
        **source.redundancy,
    }


async def _group(source: SourceStatus, group: GroupStatus) -> dict[str, Any]:
    tag_count = 0
    problem_tags = 0
    async for tags in tag_slices(source, group):
        tag_count += len(tags.handles)
        problem_tags += len(tags.with_problems().handles)
    return {
        "id": group.id,
        "mode": group.mode,
        "streaming": source.is_streaming(group),
        "reason": group.reason,
        "tags": tag_count,
        "problem_tags": problem_tags,
        "refused_count": len(group.refused),
        "values": group.values,
        "events": group.events,
        "gaps": group.gaps,
        "streams": [_stream(stream) for stream in (*group.streams, *group.history)],
    }


def _gap(gap: GapStatus) -> dict[str, Any]:
    return {
        "group": gap.group,
        "from_us": gap.from_us,
        "to_us": gap.to_us,
        "cause": gap.cause,
        "state": gap.state,
        "unfilled": _examples(gap.unfilled, gap.unfilled_count),
    }


def _refusals(group: GroupStatus) -> Iterable[str]:
    for name, status in group.refused.items():
        reason = group.reasons.get(name)
        yield f"{group.qualified(name)}: {status}" + (f" ({reason})" if reason else "")


def _stream(stream: StreamStatus) -> dict[str, Any]:
    return {
        "broker": stream.broker,
        "format": stream.format,
        "topic": stream.topic,
        "messages": stream.messages,
        "waiting": stream.waiting,
        "dropped_messages": stream.dropped_messages,
        "dropping": stream.dropping,
    }


def _outbox(outbox: OutboxStatus) -> dict[str, Any]:
    return {
        "messages": outbox.messages,
        "bytes": outbox.disk_bytes,
        "max_bytes": outbox.max_bytes,
        "oldest_age": age(outbox.oldest_us),
        "full": outbox.full,
        "disk_error": outbox.disk_error,
        "last_error": _last_error(outbox),
    }


def _broker(name: str, broker: BrokerStatus) -> dict[str, Any]:
    return {
        "name": name,
        "url": broker.url,
        "client_id": broker.client_id,
        "state": broker.state,
        "reason": broker.reason,
        "last_error": _last_error(broker),
        "will": broker.will,
        "will_refusal": broker.will_refusal,
        "denied": _examples((f"{topic}: {reason}" for topic, reason in broker.denied.items()), len(broker.denied)),
        "published": broker.published,
        "reconnects": broker.reconnects,
    }


def _last_error(part: PartStatus) -> dict[str, Any] | None:
    seconds = age(part.last_error_us) or 0
    return {"text": part.last_error, "age": seconds} if part.last_error and seconds < ERROR_SHOWN_FOR else None


def _examples(lines: Iterable[str], count: int) -> dict[str, Any]:
    return {"count": count, "first": [cut(line) for line in islice(lines, EXAMPLES)]}
