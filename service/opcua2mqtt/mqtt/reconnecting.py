"""Connecting to a broker again after each failure."""

from collections.abc import Awaitable, Callable

import aiomqtt
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from opcua2mqtt.backoff import Backoff
from opcua2mqtt.mqtt.failures import describe
from opcua2mqtt.pki import PkiError
from opcua2mqtt.status import BrokerStatus


async def keep_connected(
    attempt: Callable[[], Awaitable[None]],
    backoff: Backoff,
    status: BrokerStatus,
    broker_key: str,
    on_failure: Callable[[str], None],
) -> None:
    """Repeats `attempt` until it is cancelled. `on_failure` gets each reason while `status` still has the last one."""

    def report(state: RetryCallState) -> None:
        error = state.outcome.exception() if state.outcome else None
        assert error is not None
        reason = describe(error, broker_key)
        on_failure(reason)
        status.reconnects += 1
        status.state = "connecting"
        status.reason = reason
        status.last_error = reason

    retry = retry_if_exception_type((aiomqtt.MqttError, PkiError))
    try:
        await AsyncRetrying(retry=retry, wait=backoff, before_sleep=report)(attempt)
    finally:
        status.state = "stopped"
