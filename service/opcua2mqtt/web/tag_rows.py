"""What the page shows of one tag."""

from collections.abc import Container
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from typing import Any

from opcua2mqtt.codes import status_name
from opcua2mqtt.model import NOT_GOOD, BrowsePath, NodeId, Reading, Tag, format_path, ticks_to_us
from opcua2mqtt.web.shown import age, cut, value_text
from opcua2mqtt.web.tag_slices import TagSlice

SHORT_VALUE = 60  # characters in a closed row
LONG_TEXT = 65_536  # and in an opened one


def tag_row(tags: TagSlice, handle: int, opened: Container[str]) -> dict[str, Any]:
    group = tags.group
    reading = tags.table.reading(handle)
    tag = reading.tag
    refusal = group.refused.get(tag.name) or (status_name(tag.status) if tag.status else None)
    has_value = bool(reading.received_us) and not refusal
    level, quality = ("bad", refusal) if refusal else _quality(reading)
    is_withheld = has_value and reading.value is not None and bool(reading.status & NOT_GOOD)
    # It stays the same through new sessions, as a handle does not, and is short whatever the name.
    key = blake2b(ascii((tags.source.id, group.id, tag.name)).encode(), digest_size=8).hexdigest()
    return {
        "key": key,
        "source": tags.source.id,
        "group": group.id,
        "name": cut(tag.name),
        "address": cut(tag.address),
        "value": value_text(reading.value, SHORT_VALUE) if has_value else None,
        "quality": quality,
        "level": level,
        "reason": cut(group.reasons.get(tag.name, "")) if refusal else "",
        "sent_as_null": is_withheld and any(stream.format == "grouped" for stream in group.streams),
        "age": age(reading.received_us) if has_value else None,
        "stale": has_value and not tags.source.is_streaming(group),
        "details": _details(tags, handle, has_value) if key in opened else None,
    }


def configured_address(tag: Tag) -> str | None:
    """The path or the id with a namespace URI that led to its node id, if any did."""
    target = tag.spec.target
    if tag.node_id is None or target == tag.node_id:
        return None
    if isinstance(target, BrowsePath):
        return format_path(target.parts)
    return str(target) if isinstance(target, NodeId) else None


def _quality(reading: Reading) -> tuple[str, str]:
    """The level, which gives the colour, and the text."""
    if not reading.received_us:
        return "none", "No value yet"
    if reading.status & NOT_GOOD:
        return "bad" if reading.status >> 31 else "uncertain", status_name(reading.status)
    if reading.unsupported:
        return "uncertain", cut(f"Unsupported: {reading.unsupported}")
    return "good", status_name(reading.status)


def _details(tags: TagSlice, handle: int, has_value: bool) -> dict[str, str | None]:
    tag = tags.table.tags[handle]
    details = {
        "name": cut(tag.name, LONG_TEXT),
        "address": cut(tag.address, LONG_TEXT),
        "configured_address": configured_address(tag),
        "unit": tag.spec.unit or tags.table.info(handle).unit or None,
    }
    if has_value:
        last = tags.table.keyframe([handle])
        details["value"] = value_text(last.values[0], LONG_TEXT)
        details["source_time"] = _time_text(ticks_to_us(last.source_ticks[0]))
        details["server_time"] = _time_text(ticks_to_us(last.server_ticks[0]))
        details["received_time"] = _time_text(tags.table.reading(handle).received_us)
    return details


def _time_text(moment_us: int | None) -> str:
    if moment_us is None:
        return "not given"
    moment = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=moment_us)
    return moment.isoformat(" ", "milliseconds").replace("+00:00", " UTC")
