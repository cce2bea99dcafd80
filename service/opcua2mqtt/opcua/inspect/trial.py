"""Asks a server what it would grant, and whether what it then sends can be decoded, with little load on it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from opcua2mqtt.codes import is_bad
from opcua2mqtt.errors import ServiceError
from opcua2mqtt.model import NodeId
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.structures import Catalog
from opcua2mqtt.opcua.subscription.calls import create_subscription, delete_subscriptions, modify_subscription
from opcua2mqtt.opcua.subscription.item_calls import NO_MEMORY, NO_ROOM, Grant, create_items, delete_items
from opcua2mqtt.opcua.subscription.monitored import ItemRequest, Subscription, SubscriptionRequest
from opcua2mqtt.opcua.subscription.sizing import MIN_QUEUE, subscription_request
from opcua2mqtt.opcua.subscription.slices import decode_slices
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.channel import NoAnswer
from opcua2mqtt.opcua.wire.notifications import publish_header

_AT_A_TIME = 100  # a running bridge may have most of the server's items
_QUICK = 0.2  # seconds between cycles, while we wait for the first values
_LONGEST_CYCLE = 5.0  # that is worth waiting for
_MAX_RESPONSES = 4


class Trial(NamedTuple):
    """What a subscription was granted, and what came of it."""

    subscription: Subscription
    grants: list[Grant]
    values: int | None  # that were decoded; None if we did not wait for any
    trouble: str | None  # why values could not be had


async def try_subscription(
    session: Session,
    publishing_interval: float,
    resume_window: float,
    asked: Sequence[tuple[NodeId, ItemRequest]],
    progress: Callable[[int], None],
) -> Trial:
    """Each item is deleted as soon as it is granted. Only the first few are first listened to."""
    request = subscription_request(publishing_interval, (), _AT_A_TIME // 10)
    number, subscription = await create_subscription(session, request, resume_window)
    subscription = await modify_subscription(session, number, subscription, request, resume_window)
    quick = SubscriptionRequest(min(publishing_interval, _QUICK), _QUICK, request.max_values)
    cycle = (await modify_subscription(session, number, subscription, quick, resume_window)).publishing_interval
    grants: list[Grant] = []
    values = None
    trouble = None
    while part := asked[len(grants) : len(grants) + _AT_A_TIME]:
        answers = await _create(session, number, part)
        created = [grant.id for grant in answers if not is_bad(grant.status)]
        if created and values is None and cycle <= _LONGEST_CYCLE:
            values, trouble = await _listen(session, max(cycle, min(publishing_interval, _LONGEST_CYCLE)))
        await delete_items(session, number, created)
        # Those from the first that found no room get another turn, unless there was no room at all.
        fitted = next((i for i, grant in enumerate(answers) if grant.status == NO_ROOM), None)
        grants += answers[: fitted or None]
        progress(len(grants))
    await delete_subscriptions(session, [number])
    return Trial(subscription, grants, values, trouble)


async def _create(session: Session, subscription_id: int, asked: Sequence[tuple[NodeId, ItemRequest]]) -> list[Grant]:
    """As in `run`, an `auto` queue for which the server lacks the memory is asked for again at its smallest."""

    def item(index: int, queue_size: int) -> bytes:
        node, request = asked[index]
        parameters = encode.monitoring_parameters(index, request.sampling_interval, queue_size, None)
        return encode.item_to_create(node, parameters)

    grants = await create_items(session, subscription_id, [item(i, each[1].queue_size) for i, each in enumerate(asked)])
    again = [i for i, grant in enumerate(grants) if grant.status in NO_MEMORY and asked[i][1].auto]
    for i, grant in zip(
        again, await create_items(session, subscription_id, [item(i, MIN_QUEUE) for i in again]), strict=True
    ):
        grants[i] = grant
    return grants


async def _listen(session: Session, cycle: float) -> tuple[int, str | None]:
    """The number of values in the first response that has any, or why there is none."""
    channel = session.channel
    catalog = Catalog(session)
    for _ in range(_MAX_RESPONSES):
        try:
            body = await channel.call(encode.publish([]), 3 * cycle + channel.timeout)
        except (NoAnswer, ServiceError) as error:
            channel.raise_if_failed()
            return 0, str(error)
        publish_header(body)
        piece = await anext(decode_slices(catalog, body))
        if piece.batch or piece.damage:
            return len(piece.batch), piece.damage
    return 0, None
