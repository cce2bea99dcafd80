"""The one owner of the connection to the broker."""

import asyncio
from contextlib import suppress

import aiomqtt
import structlog
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from opcua2mqtt.backoff import Backoff
from opcua2mqtt.config import MqttConfig
from opcua2mqtt.mqtt.connection import Connection, describe, terms_after_refusal
from opcua2mqtt.mqtt.packets import Terms
from opcua2mqtt.mqtt.sender import Backlog, Sender
from opcua2mqtt.mqtt.status_topics import StatusTopics
from opcua2mqtt.mqtt.window import Window
from opcua2mqtt.pki import PkiError
from opcua2mqtt.status import Status

log = structlog.get_logger()

_FAREWELL = 1.0  # seconds for the last status messages


class Publisher:
    def __init__(self, config: MqttConfig, backlog: Backlog, status: Status) -> None:
        self._config, self._backlog, self._status = config, backlog, status.broker
        self._wake = backlog.arrived
        self.status_topics = StatusTopics(status, self._wake.set)
        self._sender = Sender(backlog, status.broker)
        self._backoff = Backoff(0.5, 10)
        self._terms = Terms()  # as last heard, for the will

    async def run(self) -> None:
        retry = retry_if_exception_type((aiomqtt.MqttError, PkiError))
        try:
            await AsyncRetrying(retry=retry, wait=self._backoff, before_sleep=self._report)(self._attempt)
        finally:
            self._status.state = "stopped"

    async def drain(self, grace: float) -> None:
        """Waits until the outbox is empty, and the broker has had one chance to hear our status."""
        with suppress(TimeoutError):
            async with asyncio.timeout(grace):
                while len(self._backlog) or (self._status.state == "connecting" and not self._status.reason):
                    await asyncio.sleep(0.02)

    async def _attempt(self) -> None:
        status, will = self._status, self.status_topics.will(self._terms)
        async with Connection(self._config, status.client_id, will) as connection:
            connection.ended.add_done_callback(lambda _: self._wake.set())
            self._terms = connection.terms
            window = Window(connection, self._wake.set)
            status.state, status.reason = "connected", None
            log.info("broker.connected", url=status.url, client_id=status.client_id, waiting=len(self._backlog))
            try:
                await self._greet(connection, window)
                self._backoff.reset()
                await self._publish(connection, window)
            except asyncio.CancelledError:
                # A broker sends the will only when we leave without a goodbye.
                self.status_topics.send_offline(window, connection.terms)
                with suppress(aiomqtt.MqttError):
                    await self._settle(connection, window, _FAREWELL)
                raise
            finally:
                window.close()
                self._sender.connection_ended()

    async def _greet(self, connection: Connection, window: Window) -> None:
        """Before any reading, so that a hang-up can be laid to the one or the other."""
        self.status_topics.send_online(window, connection.terms)
        try:
            await self._settle(connection, window)
        except aiomqtt.MqttError:
            self.status_topics.greeting_failed()
            raise
        self.status_topics.greeting_passed()

    async def _settle(self, connection: Connection, window: Window, timeout: float | None = None) -> None:
        try:
            async with asyncio.timeout(timeout or 2 * self._config.keepalive):
                while True:
                    self._wake.clear()
                    connection.raise_if_ended()
                    window.flush()
                    if window.idle:
                        return
                    await self._wake.wait()
        except TimeoutError:
            raise aiomqtt.MqttError("the broker does not acknowledge our messages") from None

    async def _publish(self, connection: Connection, window: Window) -> None:
        while True:
            self._wake.clear()
            connection.raise_if_ended()
            if window.silent_for > 2 * self._config.keepalive:
                raise aiomqtt.MqttError("the broker does not acknowledge our messages")
            if window.free:
                self.status_topics.send_changes(window, connection.terms)
            more = self._sender.fill(window, connection.terms)
            window.flush()
            await (asyncio.sleep(0) if more or self._wake.is_set() else self._wake.wait())

    def _report(self, state: RetryCallState) -> None:
        error = state.outcome.exception() if state.outcome else None
        assert error is not None
        status, reason = self._status, describe(error)
        if (terms := terms_after_refusal(self._terms, error)) != self._terms:
            self._terms = terms
            self._backoff.reset()
            return
        status.reconnects += 1
        if reason != status.reason:
            log.warning("broker.disconnected", url=status.url, reason=reason, effect="readings go into the outbox")
        status.state, status.reason, status.last_error = "connecting", reason, reason
