"""Keeping a connection to one broker, and feeding it."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

import aiomqtt
import structlog

from opcua2mqtt.backoff import Backoff
from opcua2mqtt.config import MqttConfig
from opcua2mqtt.mqtt.connection import Connection
from opcua2mqtt.mqtt.liveness import KeepAlive
from opcua2mqtt.mqtt.login import WILL_EFFECTS, Login
from opcua2mqtt.mqtt.rate import RateLimit
from opcua2mqtt.mqtt.reconnecting import keep_connected
from opcua2mqtt.mqtt.sender import Backlog, Sender
from opcua2mqtt.mqtt.status_topics import OFFLINE, StatusTopics
from opcua2mqtt.mqtt.waiting import Waiter
from opcua2mqtt.mqtt.window import Window
from opcua2mqtt.status import BrokerStatus, SourceStatus

log = structlog.get_logger()

_STATUS_SHARE = 0.1  # of max_rate, while readings wait


class Publisher:
    """Publishes one backlog, and the status of the sources, to one broker. It reconnects for as long as it runs."""

    def __init__(
        self, config: MqttConfig, backlog: Backlog, status: BrokerStatus, sources: Mapping[str, SourceStatus]
    ) -> None:
        """`status` must already hold the broker's key and our client id."""
        self.on_connected: Callable[[], None] = lambda: None
        self._backlog = backlog
        self._status = status
        self._wake = backlog.arrived
        self.status_topics = StatusTopics(config.status_prefix_for(status.client_id), status, sources, self._wake.set)
        self._login = Login(config, status.key, status.client_id, self.status_topics.will_topic, OFFLINE)
        self._sender = Sender(backlog, status)
        self._rate = RateLimit(config.max_rate) if config.max_rate else None
        self._status_pause = 1 / (_STATUS_SHARE * config.max_rate) if config.max_rate else 0.0
        self._status_turn_at = 0.0
        self._keepalive = KeepAlive(int(config.keepalive))
        self._backoff = Backoff(0.5, 10)
        self._waiter = Waiter(self._wake, has_max_rate=self._rate is not None)
        self._has_tried = False  # whether an attempt has connected or failed

    async def run(self) -> None:
        await keep_connected(self._attempt, self._backoff, self._status, self._status.key, self._report_failure)

    async def drain(self, grace: float) -> None:
        """Waits until the backlog is empty, and the broker has had one chance to hear our status."""
        with suppress(TimeoutError):
            async with asyncio.timeout(grace):
                while len(self._backlog) or not self._has_tried:
                    await asyncio.sleep(0.02)

    async def _attempt(self) -> None:
        async with self._login.connect(self._keepalive.seconds) as connection:
            connection.ended.add_done_callback(lambda _: self._wake.set())
            window = Window(connection, self._rate, self._wake.set)
            self._has_tried = True
            self._report_connected()
            try:
                await self._greet(connection, window)
                self._backoff.reset()
                self.on_connected()
                await self._publish(connection, window)
            except asyncio.CancelledError:
                await self._take_leave(connection, window)
                raise
            finally:
                window.close()
                hung_up = _hung_up(connection, window)
                if _timed_out(connection, window):
                    self._keepalive.timed_out(window.liveness, window.awaited_bytes)
                self._sender.connection_ended(hung_up=hung_up)

    async def _greet(self, connection: Connection, window: Window) -> None:
        """The status goes before any reading, so that a hang-up can be laid to the one or the other."""
        self.status_topics.send_online(window, retain=self._login.will == "retained")
        try:
            await self._waiter.catch_up(connection, window)
        except aiomqtt.MqttError:
            if _hung_up(connection, window):
                self.status_topics.greeting_failed()
            raise
        self.status_topics.greeting_passed()

    async def _publish(self, connection: Connection, window: Window) -> None:
        while True:
            self._wake.clear()
            connection.raise_if_ended()
            window.flush()
            more = False
            if (room := window.free) and not self._sender.waits_for_one(window):
                more = self._sender.fill(window, room)
                if not self._sender.waits_for_one(window):
                    self._send_status_changes(window)
                window.flush()
            await (asyncio.sleep(0) if more else self._waiter.wait(window, idle=not self._backlog))

    def _send_status_changes(self, window: Window) -> None:
        """A stream that drops changes its status all the time, which must not use up the rate that it lacks."""
        now = time.monotonic()
        if now >= self._status_turn_at or not self._backlog:
            self._status_turn_at = now + self.status_topics.send_changes(window) * self._status_pause

    async def _take_leave(self, connection: Connection, window: Window) -> None:
        self.status_topics.send_offline(window)
        await self._waiter.catch_up_before_leaving(connection, window)
        if self.status_topics.owes_offline:
            connection.leave_without_goodbye()

    def _report_connected(self) -> None:
        status = self._status
        login = self._login
        status.state = "connected"
        status.reason = None
        waiting = len(self._backlog)
        log.info("broker.connected", broker=status.key, url=status.url, client_id=status.client_id, waiting=waiting)
        if login.will_refusal and (login.will, login.will_refusal) != (status.will, status.will_refusal):
            topic = self.status_topics.will_topic
            effect = WILL_EFFECTS[login.will]
            log.warning("broker.will_refused", broker=status.key, topic=topic, reason=login.will_refusal, effect=effect)
            status.last_error = f"the will on {topic} was refused, so {effect}"
        status.will = login.will
        status.will_refusal = login.will_refusal

    def _report_failure(self, reason: str) -> None:
        self._has_tried = True
        status = self._status
        if reason != status.reason:
            effect = "readings go into the outbox"
            log.warning("broker.disconnected", broker=status.key, url=status.url, reason=reason, effect=effect)


def _timed_out(connection: Connection, window: Window) -> bool:
    """Whether the last answer is so long ago that either side may have ended the connection just for that."""
    return time.monotonic() - window.liveness.answered_at >= connection.keepalive


def _hung_up(connection: Connection, window: Window) -> bool:
    """Whether the other side ended the connection, and may have done so over what we sent."""
    return connection.ended.done() and not _timed_out(connection, window)
