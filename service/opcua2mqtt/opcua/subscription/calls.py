"""The services that create, modify and delete subscriptions."""

import math
from collections.abc import Collection
from typing import Any

from asyncua import ua

from opcua2mqtt.codes import StatusCodes, status_name
from opcua2mqtt.errors import DecodeError, LinkError, ServiceError
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.subscription.monitored import Subscription, SubscriptionRequest
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.replies import parse

_MIN_LIFETIME = 30.0
_MIN_KEEP_ALIVE_COUNT = 2  # with 1, Milo before 1.1.5 sends no keep-alive at all
_MAX_COUNT = 0xFFFF_FFFF
_GONE = {StatusCodes.BadNoSubscription, StatusCodes.BadSubscriptionIdInvalid}


class SubscriptionLost(LinkError):
    """A group has nothing left to resume."""


def raise_if_fatal(session: Session, error: ServiceError) -> None:
    """Returns if the server has refused just that request, and the subscriptions can go on."""
    session.channel.raise_if_failed()
    if error.status in _GONE:
        raise SubscriptionLost(f"the server no longer has the subscription: {status_name(error.status)}")
    if error.status != StatusCodes.BadTimeout:  # some servers hand back a Publish request that has waited long
        session.raise_if_fatal(error)


async def create_subscription(
    session: Session, request: SubscriptionRequest, resume_window: float
) -> tuple[int, Subscription]:
    parameters = _filled(ua.CreateSubscriptionParameters(), request, request.publishing_interval, resume_window)
    reader = await session.channel.call(encode.from_asyncua("CreateSubscription", parameters))
    result = parse(reader, ua.CreateSubscriptionResult)
    return int(result.SubscriptionId), _granted(result, request)


async def modify_subscription(
    session: Session, subscription_id: int, current: Subscription, request: SubscriptionRequest, resume_window: float
) -> Subscription:
    """Asks nothing if there is no need. Where the server refuses, the subscription stays as it is.

    The keep-alive and the lifetime are counted in intervals, so they are asked again for an interval that was revised.
    """
    if request != current.requested:
        current = await _modify(session, subscription_id, current, request, request.publishing_interval, resume_window)
    elif current.keep_alive <= max(request.keep_alive, _MIN_KEEP_ALIVE_COUNT * current.publishing_interval) * 1.01:
        return current
    if math.isclose(current.publishing_interval, request.publishing_interval, rel_tol=0.01):
        return current
    return await _modify(session, subscription_id, current, request, current.publishing_interval, resume_window)


async def _modify(
    session: Session,
    subscription_id: int,
    current: Subscription,
    request: SubscriptionRequest,
    interval: float,
    resume_window: float,
) -> Subscription:
    parameters = _filled(ua.ModifySubscriptionParameters(subscription_id), request, interval, resume_window)
    try:
        reader = await session.channel.call(encode.from_asyncua("ModifySubscription", parameters))
    except ServiceError as error:
        raise_if_fatal(session, error)
        return current._replace(requested=request)
    return _granted(parse(reader, ua.ModifySubscriptionResult), request)


def _filled(parameters: Any, request: SubscriptionRequest, interval: float, resume_window: float) -> Any:
    keep_alive = max(int(request.keep_alive / interval), _MIN_KEEP_ALIVE_COUNT)
    lifetime = max(math.ceil((resume_window or _MIN_LIFETIME) / interval), 3 * keep_alive, 10)
    parameters.RequestedPublishingInterval = interval * 1000
    parameters.RequestedMaxKeepAliveCount = min(keep_alive, _MAX_COUNT)
    parameters.RequestedLifetimeCount = min(lifetime, _MAX_COUNT)
    parameters.MaxNotificationsPerPublish = request.max_values
    return parameters


def _granted(result: Any, request: SubscriptionRequest) -> Subscription:
    interval = result.RevisedPublishingInterval / 1000 or request.publishing_interval
    if not 0 < interval < 1e9:
        raise DecodeError(f"the server granted a publishing interval of {interval}s")
    keep_alive = interval * max(result.RevisedMaxKeepAliveCount, 1)
    return Subscription(interval, keep_alive, interval * result.RevisedLifetimeCount, request)


async def delete_subscriptions(session: Session, subscription_ids: Collection[int]) -> None:
    """One that the server will not delete lapses by itself."""
    try:
        if subscription_ids:
            await session.channel.call(
                encode.Request("DeleteSubscriptions", encode.uint32_array(list(subscription_ids)))
            )
    except ServiceError as error:
        session.raise_if_fatal(error)
