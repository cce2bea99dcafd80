"""Reads a message of the bridge back, in any JSON format and wherever its attributes are."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple, get_args

import orjson

from opcua2mqtt.cli.watch import event_text
from opcua2mqtt.codes import status_name
from opcua2mqtt.config.publish import TagField
from opcua2mqtt.model import MAX_NODES

_NUMBER = "[0-9]{1,20}"
_TAG_FIELDS = frozenset(get_args(TagField))


class Reading(NamedTuple):
    """One tag's value in a message."""

    name: str  # until `Labels` has seen it, a record has its node id here, and a tag may have nothing
    value: Any
    fault: str  # a bad status, or why the value is null; empty if all is well
    unit: str = ""


class Delivery(NamedTuple):
    """One message of the bridge, as a subscriber gets it."""

    source: str
    stream: str
    format: str
    seq: int | None  # None in a snapshot
    part: int
    parts: int
    readings: list[Reading]
    attributes: dict[str, str]
    remark: str = ""  # in Sparkplug: DBIRTH or historical
    news: tuple[str, str] | None = None  # in place of readings: what an event or a list is about, and what it says

    @property
    def group(self) -> str:
        return self.attributes.get("opcua.group", "")

    @property
    def dropped(self) -> int:
        return int(self.attributes.get("opcua.dropped", 0))


def parse_delivery(payload: bytes, properties: Iterable[tuple[str, str]]) -> Delivery | None:
    """None for a message that is not ours. Anyone may publish on our topics."""
    try:
        body = orjson.loads(payload)
    except orjson.JSONDecodeError:
        return None
    if not isinstance(body, dict) or not isinstance(inline := body.pop("_attributes", {}), dict):
        return None
    attributes: dict[str, str] = {}
    for name, value in (*properties, *inline.items()):
        attributes[name] = f"{attributes[name]},{value}" if name in attributes else str(value)
    source = attributes.get("opcua.source", "")
    stream = attributes.get("opcua.stream", "")
    seq = attributes.get("opcua.seq", "")
    if source and not seq and isinstance(tags := body.get("tags"), dict):
        members = [_of_tag(name, tag) for name, tag in tags.items() if isinstance(tag, dict)]
        return Delivery(source, "", "state", None, 1, 1, members, attributes)
    if source and not seq and event_text.is_list(body):
        return Delivery(source, "", "alarms", None, 1, 1, [], attributes, news=event_text.list_text(body))
    split = re.fullmatch(f"({_NUMBER})/({_NUMBER})", attributes.get("opcua.part", "1/1"))
    numbers = (seq, attributes.get("opcua.dropped", "0"))
    if not (source and stream and split and all(re.fullmatch(_NUMBER, number) for number in numbers)):
        return None
    part, parts = map(int, split.groups())
    if event_text.is_event(body):
        return Delivery(source, stream, "event", int(seq), 1, 1, [], attributes, news=event_text.event_text(body))
    readings = _readings(body, attributes)
    if readings is None or not 1 <= part <= parts <= MAX_NODES:
        return None
    format_name = "grouped" if "ts_us" in body else "record" if "status_code" in body else "tag"
    return Delivery(source, stream, format_name, int(seq), part, parts, readings, attributes)


def _readings(body: dict[str, Any], attributes: dict[str, str]) -> list[Reading] | None:
    unsupported = {name: f"unsupported {kind}" for name, kind in _pairs(attributes.get("opcua.unsupported", ""))}
    match body:
        case {"ts_us": _}:
            faults = unsupported | dict(_pairs(attributes.get("opcua.bad_status", "")))
            return [Reading(name, value, faults.get(name, "")) for name, value in body.items() if name != "ts_us"]
        case {"node_id": node_id, "value": value, "status_good": good, "status_code": int(code)}:
            fault = next(iter(unsupported.values()), "") if good else status_name(code)
            return [Reading(str(node_id or ""), value, fault)]
    if body and body.keys() <= _TAG_FIELDS:
        reading = _of_tag(str(body.get("name") or body.get("node_id") or ""), body)
        # Where `quality` is not among the fields, only the attributes say why a value is null.
        faults = unsupported | dict(_pairs(attributes.get("opcua.bad_status", "")))
        return [reading._replace(fault=reading.fault or next(iter(faults.values()), ""))]
    return None


def _of_tag(name: str, tag: dict[str, Any]) -> Reading:
    quality = str(tag.get("quality", "Good"))
    return Reading(name, tag.get("value"), "" if quality.startswith("Good") else quality, str(tag.get("unit", "")))


def _pairs(text: str) -> list[tuple[str, str]]:
    return [(name, value) for name, _, value in (item.partition("=") for item in text.split(",") if item)]
