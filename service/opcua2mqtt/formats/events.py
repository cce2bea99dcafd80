"""`format: event`, one message for each event, and `format: alarms`, the list of those that the server retains."""

from collections.abc import Callable
from typing import Any

import orjson

from opcua2mqtt.codes import status_name
from opcua2mqtt.config import Stream
from opcua2mqtt.formats.attributes import BAD_STATUS, UNSUPPORTED
from opcua2mqtt.formats.split import Piece
from opcua2mqtt.formats.topics import fill_topic
from opcua2mqtt.model import TOO_LARGE, AlarmList, Event, EventBatch, Message, now_us

EVENT = "=event"  # as a message's `tag_name`, which no tag can have
LIST_START = b'{"alarms":['


def encode(stream: Stream, batch: EventBatch, attributes: dict[str, str]) -> list[Message]:
    topic = fill_topic(stream, batch.subscription_id)
    attributes = attributes | {"opcua.subscription_id": str(batch.subscription_id)}
    return [Message(topic, orjson.dumps(each.as_json()), attributes, _flags(each), 1, EVENT) for each in batch.events]


def _flags(event: Event) -> dict[str, str]:
    flags = {}
    if event.repeated:
        flags["opcua.keyframe"] = "true"
    if event.bad_fields:
        flags[BAD_STATUS] = ",".join(f"{name}={status_name(code)}" for name, code in event.bad_fields.items())
    if event.unsupported_fields:
        flags[UNSUPPORTED] = ",".join(f"{name}={kind}" for name, kind in event.unsupported_fields.items())
    return flags


def encode_list(alarms: AlarmList, *, current: bool) -> bytes:
    listed, omitted = alarms.listing()
    body = {"alarms": list(map(orjson.Fragment, listed)), "current": current, "ts_us": now_us()}
    return orjson.dumps(body | {"omitted": omitted} if omitted else body)


def shorten_list(payload: bytes, fits: Callable[[bytes], bool]) -> bytes:
    """For a broker that does not take all of it. The least urgent are left out."""
    body = orjson.loads(payload)
    while body["alarms"] and not fits(payload):
        kept = len(body["alarms"]) * 3 // 4
        body["omitted"] = body.get("omitted", 0) + len(body["alarms"]) - kept
        del body["alarms"][kept:]
        payload = orjson.dumps(body)
    return payload


def shorten_event(piece: Piece, fits: Callable[[Piece], bool]) -> tuple[Piece, list[str]]:
    """An event cannot be divided. Its largest fields and texts become null until it fits, and are named."""
    body = orjson.loads(piece.payload)
    places: list[tuple[dict[str, Any], str]] = [(body, "message")]
    places += [(body["fields"], name) for name in body.get("fields", ())]
    if "condition" in body:
        places.append((body["condition"], "comment"))
    left_out = []
    for owner, name in sorted(places, key=lambda place: len(orjson.dumps(place[0][place[1]])), reverse=True):
        if owner[name] is not None and not fits(piece):
            owner[name] = None
            left_out.append(name)
            entries = filter(None, (piece.attributes.get(UNSUPPORTED), f"{name}={TOO_LARGE}"))
            piece = Piece(orjson.dumps(body), piece.attributes | {UNSUPPORTED: ",".join(entries)})
    return piece, left_out
