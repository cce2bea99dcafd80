"""What an events group asks of the server: its notifier, its fields, its monitored item, and a refresh."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

from asyncua import ua

from opcua2mqtt.codes import StatusCodes, is_bad, status_name
from opcua2mqtt.config import EventsConfig
from opcua2mqtt.errors import ServiceError
from opcua2mqtt.model import NodeId, NodeSpec, Tag
from opcua2mqtt.opcua.events.selection import CONDITION_TYPE, event_filter
from opcua2mqtt.opcua.events.types import EventTypes
from opcua2mqtt.opcua.nodes.resolve import Resolver
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.subscription import revised
from opcua2mqtt.opcua.subscription.item_calls import Grant, create_items
from opcua2mqtt.opcua.subscription.monitored import (
    ItemRequest,
    SelectedField,
    Selection,
    Subscription,
    SubscriptionRequest,
    Terms,
)
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import decoding
from opcua2mqtt.opcua.wire.replies import result_count

SERVER = NodeId(0, ua.ObjectIds.Server)
HANDLE = 0  # of a group's one item
# An alarm should not wait, and a short cycle lets a small queue carry a flood. 1,000 events take some 30 ms to decode.
SUBSCRIPTION = SubscriptionRequest(publishing_interval=0.1, keep_alive=1.0, max_values=1000)

# A server queues a refresh, or a flood, faster than any client can fetch it. So `auto` asks for room for all of it at
# once, and the server cuts that to its own limit. A queue that grew only after an overflow would lose the first flood.
_AUTO_QUEUE = 50_000
_MODEST_QUEUE = 1000  # for a server that refuses where it should cut

_EVENT_NOTIFIER = 12  # an attribute's id
_SUBSCRIBE_TO_EVENTS = 1  # a bit of its value
_REPORTING = 2
_CONDITION_REFRESH = NodeId(0, ua.ObjectIds.ConditionType_ConditionRefresh)
_UINT32 = 7  # a built-in type id
_REFRESH_TIMEOUT = 60.0  # seconds; a server may queue all its alarms before it answers


class Lack(NamedTuple):
    """Something that the configuration names, and the server does not give."""

    status: int
    reason: str


class Survey(NamedTuple):
    """What a server has of a group's `types` and `fields`."""

    fields: tuple[SelectedField, ...]
    lacks: dict[str, Lack]  # by key and name, such as "fields/PartId"


class EventItem(NamedTuple):
    """A monitored item for events, as granted."""

    id: int
    terms: Terms
    selection: Selection


async def survey(types: EventTypes, config: EventsConfig) -> Survey:
    if not (config.types or config.fields):
        return Survey((), {})
    await types.load()
    fields, unknown_fields = await types.find_fields(config.fields)
    unknown = {"types": types.unknown(config.types), "fields": unknown_fields}
    lacks = {
        f"{key}/{name}": Lack(StatusCodes.BadNoMatch, reason)
        for key, reasons in unknown.items()
        for name, reason in reasons.items()
    }
    return Survey(fields, lacks)


async def are_notifiers(session: Session, nodes: list[NodeId]) -> list[bool]:
    values = (await session.read(nodes, _EVENT_NOTIFIER)).values
    return [isinstance(value, int) and bool(value & _SUBSCRIBE_TO_EVENTS) for value in values]


async def find_notifier(session: Session, config: EventsConfig) -> Tag | Lack:
    """Some servers take an item for a node that has no events, and then stay silent."""
    spec = NodeSpec("notifier", config.notifier)
    resolver = Resolver(session)
    [tag] = await resolver.resolve([spec], in_topic=False, again=[spec])
    if tag.node_id is None:
        return Lack(tag.status, resolver.reasons[tag.name])
    # Not every Server object that has events says so.
    if tag.node_id == SERVER or await are_notifiers(session, [tag.node_id]) == [True]:
        return tag
    status = (await session.read([tag.node_id], _EVENT_NOTIFIER)).statuses.get(0, 0)
    if status == StatusCodes.BadNodeIdUnknown:
        return Lack(status, f"the server has no node {tag.address}")
    return Lack(status or StatusCodes.BadNotReadable, f"{tag.address} gives no events")


async def create_item(
    session: Session, subscription_id: int, notifier: NodeId, fields: tuple[SelectedField, ...], queue_size: int | None
) -> EventItem | Lack:
    """A server may refuse the whole item over an `auto` queue, or over ConditionId if it has no alarms.

    Its status does not tell which, so it is asked again with less of each.
    """
    sizes = [queue_size] if queue_size else [_AUTO_QUEUE, _MODEST_QUEUE]
    for selection in (Selection(fields, condition_id=True), Selection(fields, condition_id=False)):
        for size in sizes:
            grant = await _ask_for_item(session, subscription_id, notifier, selection, size)
            if not is_bad(grant.status):
                # As `auto`, even a queue of one is judged for overflow: no last event can stand for those before it.
                terms = Terms(ItemRequest(0, size, auto=True), grant.queue_size or size, 0)
                return EventItem(grant.id, terms, selection)
    return Lack(grant.status, f"the server refuses to report the events of {notifier}")


async def _ask_for_item(
    session: Session, subscription_id: int, notifier: NodeId, selection: Selection, queue_size: int
) -> Grant:
    parameters = struct.pack("<Id", HANDLE, 0) + event_filter(selection) + struct.pack("<I?", queue_size, True)
    item = encode.read_value_id(notifier, _EVENT_NOTIFIER) + struct.pack("<I", _REPORTING) + parameters
    [grant] = await create_items(session, subscription_id, [item])
    return grant


async def condition_refresh(session: Session, subscription_id: int) -> int:
    """Returns the status. This is the only method that the bridge calls, and it changes nothing (Part 9, 5.5.7)."""
    argument = struct.pack("<BI", _UINT32, subscription_id)
    method = encode.node_id(CONDITION_TYPE) + encode.node_id(_CONDITION_REFRESH) + encode.array([argument])
    try:
        reader = await session.channel.call(encode.Request("Call", encode.array([method])), _REFRESH_TIMEOUT)
    except ServiceError as error:
        session.raise_if_fatal(error)
        return error.status
    with decoding():
        result_count(reader, 1)
        return reader.uint32()


def shortfalls(
    subscriptions: Iterable[Subscription], terms: Iterable[Terms], config: EventsConfig, resume_window: float
) -> list[str]:
    """Sentences on what the server has granted in place of what was configured. No key sets the interval."""
    sentences = [
        sentence
        for each in subscriptions
        for sentence in revised.of_subscription(each, each.publishing_interval, resume_window)
    ]
    for each in terms:
        if config.queue_size is None and each.queue_size < _MODEST_QUEUE:
            sentences.append(f"the server grants a queue of only {each.queue_size} events")
        elif config.queue_size and each.queue_size < config.queue_size:
            sentences.append(f"queue_size is {each.queue_size} in place of {config.queue_size}")
    return sentences


def refresh_is_cut(granted: int, config: EventsConfig) -> str:
    if granted < (config.queue_size or _AUTO_QUEUE):
        fix = f"raise the server's limit of {granted} queued events, or read each area's notifier in a group of its own"
    else:
        fix = "raise events.queue_size"
    return f"a refresh does not arrive whole, so the list of alarms may be incomplete; {fix}"


def cannot_refresh(status: int) -> str:
    return f"the server does not repeat its alarms ({status_name(status)}), so their list may be incomplete"
