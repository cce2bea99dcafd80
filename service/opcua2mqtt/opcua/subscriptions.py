"""Creating and deleting a subscription."""

import math
from typing import Any, NamedTuple

from asyncua import ua

from opcua2mqtt.config import SourceConfig
from opcua2mqtt.errors import DecodeError, ServiceError
from opcua2mqtt.opcua.monitored import Timing
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.replies import parse

_KEEP_ALIVE = 2.0  # seconds; short enough that silence is noticed within ten
_MIN_LIFETIME = 30.0
_VALUES_PER_RESPONSE = 10_000  # about 10 ms of decoding, so that a busy source does not hold up the others


class Subscription(NamedTuple):
    id: int
    timing: Timing
    revised: list[str]  # sentences on what the server granted in place of our wish


async def create_subscription(session: Session, config: SourceConfig) -> Subscription:
    asked, window = config.subscribe.publishing_interval, config.reconnect.resume_window
    request = encode.from_asyncua("CreateSubscription", _timed(ua.CreateSubscriptionParameters(), asked, window))
    result = parse(await session.channel.call(request), ua.CreateSubscriptionResult)
    subscription_id, interval = int(result.SubscriptionId), result.RevisedPublishingInterval / 1000 or asked
    if not 0 < interval < 1e9:
        raise DecodeError(f"the server granted a publishing interval of {interval}s")
    keep_alive, lifetime, revised = result.RevisedMaxKeepAliveCount, result.RevisedLifetimeCount, []
    if not math.isclose(interval, asked, rel_tol=0.01):
        revised.append(f"publishing_interval is {interval:g}s in place of {asked:g}s")
        # The counts were meant for the interval that we asked for.
        again = _timed(ua.ModifySubscriptionParameters(SubscriptionId=subscription_id), interval, window)
        try:
            reader = await session.channel.call(encode.from_asyncua("ModifySubscription", again))
        except ServiceError as error:
            session.raise_if_fatal(error)
        else:
            modified = parse(reader, ua.ModifySubscriptionResult)
            keep_alive, lifetime = modified.RevisedMaxKeepAliveCount, modified.RevisedLifetimeCount
    if (kept := lifetime * interval) < window - interval:
        revised.append(f"the subscription outlives a lost link by {kept:g}s, less than resume_window")
    return Subscription(subscription_id, Timing(interval, interval * max(keep_alive, 1)), revised)


def _timed(parameters: Any, interval: float, resume_window: float) -> Any:
    keep_alive = max(1, int(_KEEP_ALIVE / interval))
    lifetime = math.ceil((resume_window or _MIN_LIFETIME) / interval)
    parameters.RequestedPublishingInterval = interval * 1000
    parameters.RequestedMaxKeepAliveCount = min(keep_alive, 0xFFFF_FFFF)
    parameters.RequestedLifetimeCount = min(max(lifetime, 3 * keep_alive, 10), 0xFFFF_FFFF)
    parameters.MaxNotificationsPerPublish = _VALUES_PER_RESPONSE
    return parameters


async def delete_subscription(session: Session, subscription_id: int) -> None:
    await session.channel.call(encode.Request("DeleteSubscriptions", encode.uint32_array([subscription_id])))
