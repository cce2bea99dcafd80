"""Asks a server what it would grant, with as little load on it as can be."""

from collections.abc import Callable, Sequence

from opcua2mqtt.codes import is_bad
from opcua2mqtt.config import SourceConfig
from opcua2mqtt.model import NodeId
from opcua2mqtt.opcua.item_calls import NO_ROOM, Grant, create_items, delete_items
from opcua2mqtt.opcua.monitored import Wish
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.subscriptions import Subscription, create_subscription, delete_subscription
from opcua2mqtt.opcua.wire import encode

_AT_A_TIME = 100  # a running bridge may have most of the server's items


async def try_subscription(
    session: Session, config: SourceConfig, asked: Sequence[tuple[NodeId, Wish]], progress: Callable[[int], None]
) -> tuple[Subscription, list[Grant]]:
    """Each item is deleted as soon as it is granted."""
    subscription = await create_subscription(session, config)
    grants: list[Grant] = []
    while part := asked[len(grants) : len(grants) + _AT_A_TIME]:
        items = [
            encode.item_to_create(node, encode.monitoring_parameters(i, wish.sampling_interval, wish.queue_size, None))
            for i, (node, wish) in enumerate(part)
        ]
        answers = await create_items(session, subscription.id, items)
        await delete_items(session, subscription.id, [grant.id for grant in answers if not is_bad(grant.status)])
        # Those from the first that found no room get another turn, unless there was no room at all.
        fitted = next((i for i, grant in enumerate(answers) if grant.status == NO_ROOM), None)
        grants += answers[: fitted or None]
        progress(len(grants))
    await delete_subscription(session, subscription.id)
    return subscription, grants
