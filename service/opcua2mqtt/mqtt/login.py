"""Connecting with the best will that the broker allows.

A broker refuses a will that it does not allow just as it refuses a wrong password. So the will is taken for the cause
only if a login without one passes, and the will is then refused once more.
"""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import aiomqtt

from opcua2mqtt.config import MqttConfig
from opcua2mqtt.mqtt import reasons
from opcua2mqtt.mqtt.connection import Connection
from opcua2mqtt.mqtt.failures import HungUp, describe, refusal_code
from opcua2mqtt.status import WillKind

_REMEMBERED_FOR = 600.0  # seconds in which a reconnection does not ask again for a will that was refused
# paho gives MQTT 3.1.1's return codes as those of MQTT 5.
_MAY_MEAN_THE_WILL = (
    reasons.UNSPECIFIED_ERROR,
    reasons.IMPLEMENTATION_SPECIFIC_ERROR,
    reasons.NOT_AUTHORIZED,
    reasons.TOPIC_NAME_INVALID,
    reasons.QUOTA_EXCEEDED,
    reasons.RETAIN_NOT_SUPPORTED,
)
WILL_EFFECTS: dict[WillKind, str] = {
    "unretained": "the will and the status topics are not retained",
    "none": "there is no will, so no message tells of a crash, and the status topics are not retained",
}


class Login:
    """Opens connections to one broker, each with a retained will, or else an unretained one, or else none."""

    def __init__(self, config: MqttConfig, key: str, client_id: str, will_topic: str | None, payload: bytes) -> None:
        self.will: WillKind = "retained" if will_topic else "none"  # of the last connection
        self.will_refusal: str | None = None  # why it is not a retained one
        self._config = config
        self._key = key
        self._client_id = client_id
        self._topic = will_topic
        self._payload = payload
        self._qos = 1
        self._refused_at = 0.0

    @asynccontextmanager
    async def connect(self, keepalive: int | None = None) -> AsyncIterator[Connection]:
        """Raises MqttError or PkiError."""
        async with AsyncExitStack() as stack:
            yield await self._negotiate(stack, keepalive)

    async def _negotiate(self, stack: AsyncExitStack, keepalive: int | None) -> Connection:
        if self.will_refusal and time.monotonic() - self._refused_at > _REMEMBERED_FOR:
            self.will = "retained"
            self.will_refusal = None
        try:
            return await self._open(stack, self.will, keepalive)
        except aiomqtt.MqttError as error:
            if self.will == "none" or not _may_mean_the_will(error):
                raise
        async with AsyncExitStack() as without_will:
            await self._open(without_will, "none", keepalive)

        refusal = None
        kinds: tuple[WillKind, ...] = ("retained", "unretained", "none")
        for kind in kinds:
            try:
                connection = await self._open(stack, kind, keepalive)
                break
            except aiomqtt.MqttError as error:
                if kind == "none" or not _may_mean_the_will(error):
                    raise
                refusal = "the broker hangs up" if isinstance(error, HungUp) else describe(error, self._key)
        self.will = kind
        self.will_refusal = refusal
        self._refused_at = time.monotonic()
        return connection

    async def _open(self, stack: AsyncExitStack, kind: WillKind, keepalive: int | None) -> Connection:
        will = None
        if self._topic and kind != "none":
            will = aiomqtt.Will(self._topic, self._payload, self._qos, retain=kind == "retained")
        connection = Connection(self._config, self._client_id, will, key=self._key, keepalive=keepalive)
        try:
            async with AsyncExitStack() as attempt:
                await attempt.enter_async_context(connection)
                await connection.ping()  # some brokers accept the CONNECT first and judge it afterwards
                stack.push_async_exit(attempt.pop_all())
        except aiomqtt.MqttError as error:
            if not (will and will.qos and refusal_code(error) == reasons.QOS_NOT_SUPPORTED):
                raise
            self._qos = 0
            return await self._open(stack, kind, keepalive)
        return connection


def _may_mean_the_will(error: aiomqtt.MqttError) -> bool:
    return isinstance(error, HungUp) or refusal_code(error) in _MAY_MEAN_THE_WILL
