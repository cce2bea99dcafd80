"""Keeping the edge node's connection to its broker (5.4 and 5.5).

- Each CONNECT has the next `bdSeq` in its will, and there is none without a will.
- The subscriptions are in place, and any primary host is online, before NBIRTH.
- What is in flight when the primary host goes offline may have missed it, and stays in the outbox.
"""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress

import aiomqtt
import structlog

from opcua2mqtt.backoff import Backoff
from opcua2mqtt.config import MqttConfig
from opcua2mqtt.config.sparkplug import EdgeNode
from opcua2mqtt.mqtt.connection import Connection
from opcua2mqtt.mqtt.liveness import KeepAlive
from opcua2mqtt.mqtt.rate import RateLimit
from opcua2mqtt.mqtt.reasons import SUCCESS, UNSPECIFIED_ERROR
from opcua2mqtt.mqtt.reconnecting import keep_connected
from opcua2mqtt.mqtt.waiting import Waiter
from opcua2mqtt.mqtt.window import Window
from opcua2mqtt.sparkplug.births import node_death
from opcua2mqtt.sparkplug.commands import Commands
from opcua2mqtt.sparkplug.data import Data
from opcua2mqtt.sparkplug.device import Device
from opcua2mqtt.sparkplug.lanes import Backlog
from opcua2mqtt.sparkplug.metrics import payload
from opcua2mqtt.sparkplug.on_trust import OnTrust
from opcua2mqtt.sparkplug.read_back import ReadBack
from opcua2mqtt.sparkplug.record import NodeRecord
from opcua2mqtt.sparkplug.sequencer import Sequencer
from opcua2mqtt.sparkplug.session import Session
from opcua2mqtt.status import BrokerStatus

log = structlog.get_logger()

STATE_COMES_WITHIN = 1.0  # seconds; a host's STATE is retained, so it follows the subscription at once

_HANG_UP_ON_BIRTH = (
    "the connection was lost during a birth. If that repeats, the birth is above the broker's packet limit, or its "
    "topic is denied. Raise that limit, or state it in {key}.max_packet_size, and check the access rules"
)
_HANG_UP_ON_DATA = (
    "the connection was lost during the largest message so far, so smaller ones follow. If that repeats, state the "
    "broker's packet limit in {key}.max_packet_size"
)
_HANG_UP_ON_TOPIC = (
    "the connection was lost before a message on {topic} came back. If that repeats, allow that topic in the broker's "
    "access rules"
)


class NodeLeft(aiomqtt.MqttError):
    """The node has ended the connection itself."""


async def subscribe(connection: Connection, node: EdgeNode) -> None:
    """Raises MqttError unless the node may hear what it must. Device commands would only be logged."""
    needed = [node.topic("NCMD"), *([node.state_topic] if node.primary_host else [])]
    codes = await connection.subscribe([(topic, 1) for topic in (*needed, node.topic("DCMD", "+"))])
    for topic, code in zip(needed, codes, strict=False):
        if getattr(code, "value", code) >= UNSPECIFIED_ERROR:  # type: ignore[operator]
            raise aiomqtt.MqttError(f"the broker refuses a subscription to {topic}. Allow it in its access rules")


class Node:
    """Publishes the devices and their backlog. It reconnects for as long as it runs."""

    def __init__(
        self,
        node: EdgeNode,
        broker: MqttConfig,
        broker_key: str,
        devices: Mapping[str, Device],
        backlog: Backlog,
        record: NodeRecord,
        status: BrokerStatus,
    ) -> None:
        """`status` must already hold our client id."""
        self._node = node
        self._broker = broker
        self._broker_key = broker_key
        self._devices = devices
        self._backlog = backlog
        self._record = record
        self._status = status
        self._wake = backlog.arrived
        self._commands = Commands(has_primary_host=bool(node.primary_host))
        self._data = Data(record, aliases=node.aliases)
        self._on_trust = OnTrust(backlog)
        self._rate = RateLimit(broker.max_rate) if broker.max_rate else None
        self._keepalive = KeepAlive(int(broker.keepalive))
        self._backoff = Backoff(0.5, 10)
        self._waiter = Waiter(self._wake, has_max_rate=self._rate is not None)
        self._session: Session | None = None
        self._read_back: ReadBack | None = None
        self._suspect_topic: str | None = None  # over which the broker may have hung up
        self._host_left = False
        self._knows_rights = False
        self._is_connected = False

    async def run(self) -> None:
        await keep_connected(self._attempt, self._backoff, self._status, self._broker_key, self._report_failure)

    async def drain(self, grace: float) -> None:
        """Waits until the backlog is empty, unless it is kept for a primary host that is not there."""
        with suppress(TimeoutError):
            async with asyncio.timeout(grace):
                while len(self._backlog) and (self._commands.host_online or not self._is_connected):
                    await asyncio.sleep(0.02)

    async def _attempt(self) -> None:
        record = self._record
        death = node_death((record.bd_seq + 1) % 256)
        will = aiomqtt.Will(self._node.topic("NDEATH"), payload(death, None), qos=1, retain=False)
        keepalive = self._keepalive.seconds
        connection = Connection(self._broker, self._status.client_id, will, key=self._broker_key, keepalive=keepalive)
        record.move_bd_seq(1)
        try:
            async with connection:
                connection.leave_without_goodbye()
                connection.ended.add_done_callback(lambda _: self._wake.set())
                connection.on_message(self._hear)
                await subscribe(connection, self._node)
                await self._serve(connection, death)
        except aiomqtt.MqttError:
            if not connection.dialled:  # no CONNECT has had that number
                record.move_bd_seq(-1)
            raise
        finally:
            self._is_connected = False
            self._commands.connection_ended()

    async def _serve(self, connection: Connection, death: bytes) -> None:
        window = Window(connection, self._rate, self._wake.set)
        self._read_back = ReadBack(self._node, connection, window.add, self._on_trust, self._status, self._wake.set)
        sequencer = Sequencer(self._node, window.terms, self._read_back.add)
        self._is_connected = True
        self._report_connected()
        waiting_notice = asyncio.get_running_loop().call_later(STATE_COMES_WITHIN, self._report_waiting)
        try:
            await self._publish(connection, window, sequencer, self._read_back)
            answer = await self._take_leave(connection, window, sequencer, death)
            if self._host_left:
                raise NodeLeft(f"the primary host {self._node.primary_host} has gone offline")
            self._learn_rights(answer)
            raise NodeLeft("its own messages do not come back")
        except asyncio.CancelledError:
            await self._take_leave(connection, window, sequencer, death)
            raise
        except aiomqtt.MqttError as error:
            if time.monotonic() - window.liveness.answered_at >= connection.keepalive:
                self._keepalive.timed_out(window.liveness, window.awaited_bytes)
            elif not isinstance(error, NodeLeft) and (reason := self._blame_hang_up(sequencer, self._read_back)):
                raise aiomqtt.MqttError(reason) from None
            raise
        finally:
            waiting_notice.cancel()
            if self._session:
                self._session.close()
            self._session = None
            self._read_back = None
            self._host_left = False

    def _learn_rights(self, answer_to_death: int | None) -> None:
        """NDEATH alone has QoS 1, so only its answer tells a user who may not publish from one who may not read."""
        self._knows_rights = answer_to_death is not None
        if answer_to_death == SUCCESS:
            self._node = self._node._replace(read_back=False)
            reason = "the user may publish, but not read"
            topic = self._node.topic("NBIRTH")
            log.warning("sparkplug.not_read_back", topic=topic, reason=reason, effect="a denial may go unnoticed")

    def _blame_hang_up(self, sequencer: Sequencer, read_back: ReadBack) -> str | None:
        """A broker cannot refuse a message at QoS 0 in any other way. But the link may just as well have been cut."""
        if self._session and self._session.awaits_birth:
            return _HANG_UP_ON_BIRTH.format(key=self._broker_key)
        if sequencer.largest_sent <= sequencer.largest_passed or not sequencer.largest_passed:
            self._suspect_topic = read_back.awaited_topic
            return self._suspect_topic and _HANG_UP_ON_TOPIC.format(topic=self._suspect_topic)
        self._data.split_smaller(max(sequencer.largest_sent // 2, sequencer.largest_passed))
        return _HANG_UP_ON_DATA.format(key=self._broker_key)

    async def _publish(self, connection: Connection, window: Window, sequencer: Sequencer, read_back: ReadBack) -> None:
        """Returns when the primary host has gone offline, or when leaving can show why nothing comes back."""
        can_learn_rights = window.terms.version5 and not self._knows_rights
        while not (self._host_left or (can_learn_rights and read_back.hears_nothing)):
            self._wake.clear()
            connection.raise_if_ended()
            read_back.review()
            window.flush()
            if self._session is None and self._commands.host_online:
                self._session = Session(
                    sequencer, self._devices, self._backlog, self._record, self._data, self._on_trust, self._status
                )
                self._status.reason = None
            more = False
            if self._session and not read_back.is_holding and (room := window.free):
                if self._suspect_topic and read_back.has_proven(self._suspect_topic):
                    self._suspect_topic = None
                if sequencer.packets and window.caught_up and not self._suspect_topic:
                    self._backoff.reset()
                more = self._session.fill(room)
                window.flush()
            await (asyncio.sleep(0) if more else self._waiter.wait(window))

    async def _take_leave(
        self, connection: Connection, window: Window, sequencer: Sequencer, death: bytes
    ) -> int | None:
        """Returns the broker's answer to NDEATH, if one came."""
        answers: list[int] = []
        sequencer.send_death(death, answers.append)
        if await self._waiter.catch_up_before_leaving(connection, window):
            connection.leave_with_will()
        return answers[0] if answers else None

    def _hear(self, topic: str, content: bytes) -> None:
        """At once, and so before any later answer of the broker is taken for a delivery."""
        if self._read_back and self._read_back.hear(topic, content):
            return
        commands = self._commands
        if topic == self._node.state_topic:
            wants_birth = commands.take_state(topic, content)
        else:
            wants_birth = commands.asks_for_rebirth(topic, content, to_node=topic == self._node.topic("NCMD"))
        if self._session and not commands.host_online:
            self._host_left = True
            self._session.close()
        elif self._session and wants_birth:
            self._session.ask_for_rebirth()
        self._wake.set()

    def _report_connected(self) -> None:
        status = self._status
        status.state = "connected"
        status.will = "unretained"
        status.reason = f"waits for the primary host {self._node.primary_host}" if self._node.primary_host else None
        log.info(
            "sparkplug.connected",
            url=status.url,
            client_id=status.client_id,
            bd_seq=self._record.bd_seq,
            waiting=len(self._backlog),
            **({"primary_host": self._node.primary_host} if self._node.primary_host else {}),
        )

    def _report_waiting(self) -> None:
        if self._session is None and not self._commands.host_online:
            log.warning(
                "sparkplug.waiting_for_host",
                primary_host=self._node.primary_host,
                topic=self._node.state_topic,
                effect="nothing is published until that host is online; readings go into the outbox",
            )

    def _report_failure(self, reason: str) -> None:
        status = self._status
        if reason != status.reason:
            log.warning("sparkplug.disconnected", url=status.url, reason=reason, effect="readings go into the outbox")
