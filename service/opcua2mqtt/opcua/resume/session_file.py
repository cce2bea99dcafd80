"""A source's session file as JSON. A change here is a change of the state_dir's format. No I/O."""

import math
from typing import Any, NamedTuple

import orjson

from opcua2mqtt.config import Group
from opcua2mqtt.model import Band, BrowsePath, NodeSpec, Tag
from opcua2mqtt.opcua.nodes.survey import Bulk
from opcua2mqtt.opcua.resume.digests import digest, plan_digest
from opcua2mqtt.opcua.session.connect import Ticket
from opcua2mqtt.opcua.session.identity import TokenPolicy
from opcua2mqtt.opcua.subscription.monitored import (
    Item,
    ItemRequest,
    Monitored,
    SelectedField,
    Selection,
    Subscription,
    SubscriptionRequest,
    Terms,
)
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import Reader

_FORMAT = 2


class StoredSession(NamedTuple):
    """What the file says about the session itself."""

    peer: str
    ticket: Ticket
    server_started: str | None
    abandoned: list[int]  # its subscriptions that belong to no group, or to one whose items were being changed


def dump(session: StoredSession, groups: dict[str, bytes]) -> bytes:
    """`groups` holds what `dump_group` gave, which can be large and seldom changes."""
    ticket = session.ticket
    stored = {
        "format": _FORMAT,
        "peer": session.peer,
        "ticket": [ticket.token.hex(), ticket.nonce.hex(), list(ticket.policy), ticket.timeout],
        "server_started": session.server_started,
        "abandoned": session.abandoned,
        "groups": {group_id: orjson.Fragment(dumped) for group_id, dumped in groups.items()},
    }
    return orjson.dumps(stored, default=list)


def dump_group(monitored: Monitored) -> bytes:
    """It may run in a thread, while arriving values add to `bulks`."""
    table = monitored.tags
    terms = {each: number for number, each in enumerate(sorted(monitored.terms, key=repr))}
    stored = {
        "id": monitored.id,
        "plan": monitored.plan,
        "subscriptions": list(monitored.subscriptions.items()),
        "names": table.names,
        "nodes": [tag.node_id and encode.node_id(tag.node_id).hex() for tag in table.tags],
        "retired": list(table.retired),
        "terms": list(terms),
        "items": [
            (handle, item.subscription_id, item.id, terms[item.terms]) for handle, item in monitored.items.items()
        ],
        "bands": list(table.bands.items()),
        "sizes": [(handle, bulk.size) for handle, bulk in monitored.bulks.copy().items() if bulk.size],
        "response_bytes": monitored.response_bytes,
        "selection": monitored.selection,
    }
    return orjson.dumps(stored, default=list)


def load(content: bytes, unnamed: Group | None, resume_window: float) -> tuple[StoredSession, dict[str, Monitored]]:
    """Raises ValueError, LookupError, TypeError or struct.error if it is damaged."""
    stored = orjson.loads(content)
    if stored["format"] == 1:
        stored = _from_format_1(stored, unnamed, resume_window)
    elif stored["format"] != _FORMAT:
        raise ValueError("it is of a later format")
    token, nonce, policy, timeout = stored["ticket"]
    ticket = Ticket(bytes.fromhex(token), bytes.fromhex(nonce), TokenPolicy(*policy), timeout)
    session = StoredSession(stored["peer"], ticket, stored["server_started"], list(map(int, stored["abandoned"])))
    return session, {group_id: _load_group(each) for group_id, each in stored["groups"].items()}


def _load_group(stored: dict[str, Any]) -> Monitored:
    monitored = Monitored(stored["plan"], stored["id"], response_bytes=stored["response_bytes"])
    for number, (interval, keep_alive, lifetime, requested) in stored["subscriptions"]:
        request = SubscriptionRequest(*requested)
        monitored.subscriptions[number] = Subscription(interval, keep_alive, lifetime or math.inf, request)
    table = monitored.tags
    unknown = NodeSpec("", BrowsePath(()))  # until the nodes have been resolved again
    for name, node in zip(stored["names"], stored["nodes"], strict=True):
        table.add(Tag(name, node and Reader(bytes.fromhex(node)).node_id(), unknown))
    table.retired = set(stored["retired"])
    table.bands = {handle: Band(*band) for handle, band in stored["bands"]}
    terms = [_load_terms(*each) for each in stored["terms"]]
    monitored.terms = set(terms)
    monitored.items = {
        handle: Item(number, item_id, terms[index]) for handle, number, item_id, index in stored["items"]
    }
    monitored.bulks = {handle: Bulk.of_size(size) for handle, size in stored["sizes"]}
    if stored.get("selection"):
        monitored.selection = _load_selection(*stored["selection"])
    return monitored


def _load_selection(fields: list[Any], condition_id: bool) -> Selection:
    loaded = (SelectedField(name, tuple(map(tuple, path)), is_status) for name, path, is_status in fields)
    return Selection(tuple(loaded), condition_id)


def _load_terms(request: list[Any], *granted: Any) -> Terms:
    sampling_interval, queue_size, auto, band = request
    return Terms(ItemRequest(sampling_interval, queue_size, auto, band and Band(*band)), *granted)


def _from_format_1(stored: dict[str, Any], unnamed: Group | None, resume_window: float) -> dict[str, Any]:
    """It had one group. What it did not note is asked for again, in place, once the subscription is resumed."""
    old = stored["monitored"]
    if not (old and unnamed and old["plan"] == _plan_in_format_1(unnamed, resume_window)):
        return stored | {"abandoned": [], "groups": {}}
    bands = {handle: [amount, True] for handle, amount in old["bands"]}
    terms: dict[tuple[Any, ...], int] = {}
    items = []
    for handle, subscription_id, item_id, queue_size, wish in old["items"]:
        sampling, asked_size, _ = old["wishes"][wish]
        band = tuple(bands[handle]) if handle in bands else None
        key = (sampling, asked_size, False, band), queue_size, sampling
        items.append((handle, subscription_id, item_id, terms.setdefault(key, len(terms))))
    group = old | {
        "plan": plan_digest(unnamed, resume_window),
        "subscriptions": [(number, (*periods, None, (*periods, 0))) for number, periods in old["subscriptions"]],
        "terms": list(terms),
        "items": items,
        "bands": bands.items(),
        "sizes": [],
        "response_bytes": 0,
    }
    return stored | {"abandoned": [], "groups": {"": group}}


class _AsWritten(str):
    """Text that `ascii` leaves without quotes."""

    def __repr__(self) -> str:
        return str(self)


def _plan_in_format_1(group: Group, resume_window: float) -> str:
    """It hashed how Python writes these values. Its default size for a queue was 10."""
    block = group.subscribe
    timing = block.publishing_interval, block.sampling_interval, block.queue_size or 10
    keys = ("name", "target", "sampling_interval", "queue_size", "deadband")
    nodes = (", ".join(f"{key}={getattr(spec, key)!r}" for key in keys) for spec in group.nodes)
    return digest(group.mode, timing, resume_window, tuple(_AsWritten(f"NodeSpec({fields})") for fields in nodes))
