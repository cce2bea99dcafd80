"""Events and lists of alarms in words. Anyone may publish on our topics, so no key is trusted to have its type."""

from typing import Any

import orjson

_EVENT_KEYS = frozenset({"event_id", "event_type", "source_node", "source_name", "severity", "message", "ts_us"})
_ALARMS_NAMED = 5


def is_event(body: dict[str, Any]) -> bool:
    return body.keys() >= _EVENT_KEYS


def is_list(body: dict[str, Any]) -> bool:
    return isinstance(body.get("alarms"), list) and "current" in body


def event_text(event: dict[str, Any]) -> tuple[str, str]:
    """What it is about, and what it says."""
    facts = [*_states(event), f"severity {event.get('severity')}"]
    words = [str(event.get("message") or event.get("event_type")), f"({', '.join(facts)})"]
    words += [f"{name}={json_text(value)}" for name, value in _mapping(event, "fields").items()]
    return _subject(event), " ".join(words)


def list_text(body: dict[str, Any]) -> tuple[str, str]:
    alarms = [each for each in body["alarms"] if isinstance(each, dict)]
    omitted = body.get("omitted")
    total = len(alarms) + (omitted if isinstance(omitted, int) else 0)
    named = [f"{_subject(each)} ({', '.join(_states(each))})" for each in alarms[:_ALARMS_NAMED]]
    if total > len(named):
        named.append(f"{total - len(named):,} more")
    return "alarms", (", ".join(named) or "none") + ("" if body["current"] else "; NOT CURRENT")


def _subject(event: dict[str, Any]) -> str:
    parts = (event.get("source_name") or event.get("source_node"), _mapping(event, "condition").get("name"))
    return " ".join(str(part) for part in parts if part) or "the server"


def _states(event: dict[str, Any]) -> list[str]:
    condition = _mapping(event, "condition")
    states = {
        "disabled": condition.get("enabled") is False,
        str(condition.get("limit") or "active"): condition.get("active") is True,
        "back to normal": condition.get("active") is False,
        "not acknowledged": condition.get("acked") is False,
        "suppressed": condition.get("suppressed") is True,
        "an earlier occurrence": bool(condition.get("branch_id")),
    }
    return [state for state, holds in states.items() if holds]


def _mapping(event: dict[str, Any], key: str) -> dict[str, Any]:
    value = event.get(key)
    return value if isinstance(value, dict) else {}


def json_text(value: Any) -> str:
    try:
        return orjson.dumps(value).decode()
    except orjson.JSONEncodeError:
        return "(nested too deeply to show)"
