"""`Status` as JSON: briefly for /readyz, and in full for the page."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from opcua2mqtt.model import now_us
from opcua2mqtt.status import SourceStatus, Status

EXAMPLES = 20  # a list of nodes can have 200,000 entries
MAX_TEXT = 200


def cut(text: str) -> str:
    return text if len(text) <= MAX_TEXT else text[:MAX_TEXT] + "…"


def readiness(status: Status) -> dict[str, Any]:
    """Anyone may read this, so it holds no values."""
    broker, outbox = status.broker, status.outbox
    return {
        "ready": status.ready,
        "sources": {source.id: {"state": source.state, "reason": source.reason} for source in status.sources.values()},
        "outbox": {"state": "full" if outbox.full else "ok", "messages": outbox.messages},
        "broker": {
            "state": broker.state,
            "reason": broker.reason or next(iter(broker.denied.values()), None),
            "denied_topics": len(broker.denied),
        },
    }


def overview(status: Status) -> dict[str, Any]:
    """Times are ages in seconds, so that the browser's clock does not matter."""
    now, broker, outbox = now_us(), status.broker, status.outbox
    return {
        "ready": status.ready,
        "started_us": status.started_us,
        "uptime": age(status.started_us, now),
        "config_error": status.config_error,
        "needs_restart": status.needs_restart,
        "sources": [_source(source, now) for source in status.sources.values()],
        "outbox": {
            "messages": outbox.messages,
            "bytes": outbox.disk_bytes,
            "max_bytes": outbox.max_bytes,
            "oldest_age": age(outbox.oldest_us, now),
            "full": outbox.full,
            "last_error": outbox.last_error,
        },
        "broker": {
            "url": broker.url,
            "client_id": broker.client_id,
            "state": broker.state,
            "reason": broker.reason,
            "last_error": broker.last_error,
            "denied": _reasons(broker.denied),
            "published": broker.published,
            "reconnects": broker.reconnects,
        },
    }


def age(moment_us: int | None, now: int) -> float | None:
    return round(max(0, now - moment_us) / 1e6, 1) if moment_us else None


def _source(source: SourceStatus, now: int) -> dict[str, Any]:
    return {
        "id": source.id,
        "endpoint": source.endpoint,
        "mode": source.mode,
        "state": source.state,
        "state_age": age(source.since_us, now),
        "reason": source.reason,
        "last_error": source.last_error,
        "tags": len(source.tags),
        "values": source.values,
        "dropped_values": source.dropped_values,
        "gaps": source.gaps,
        "reconnects": source.reconnects,
        "refused": _reasons(source.refused),
        "appeared": _examples(source.appeared, len(source.appeared)),
        "vanished": _examples(source.vanished, len(source.vanished)),
        "revised": _examples(source.revised, len(source.revised)),
    }


def _reasons(reasons: dict[str, str]) -> dict[str, Any]:
    return _examples((f"{name}: {reason}" for name, reason in reasons.items()), len(reasons))


def _examples(lines: Iterable[str], count: int) -> dict[str, Any]:
    return {"count": count, "first": [cut(line) for line in islice(lines, EXAMPLES)]}
