"""One connection to the broker. It uses private names of aiomqtt and paho.

aiomqtt dials, secures and logs in. Its `publish` takes a denial for success and waits for one acknowledgement at a
time, and its keep-alive takes a slow link for a dead one. So a publisher takes both over: its packets go straight to
the `SendQueue`, and the answers go to its `Listener`.
"""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import aiomqtt
from paho.mqtt import client as paho

from opcua2mqtt.config import MqttConfig
from opcua2mqtt.mqtt.answers import AnswerReader, Listener
from opcua2mqtt.mqtt.failures import CHECK_PORT, NO_ANSWER_IN_TIME, NO_SUCH_HOST, HungUp, describe
from opcua2mqtt.mqtt.packets import MAX_PACKET, PINGREQ, Terms
from opcua2mqtt.mqtt.reasons import UNSPECIFIED_ERROR
from opcua2mqtt.mqtt.send_queue import SendQueue
from opcua2mqtt.pki import broker_tls_context

_TIMEOUT = 10.0
_GOODBYE = 1.0
_DISCONNECT = b"\xe0\x00"
_DISCONNECT_WITH_WILL = b"\xe0\x01\x04"


class Connection(aiomqtt.Client):
    """A connection to a broker. It is for one use: a Client that is entered again does not wait for its CONNACK."""

    def __init__(
        self,
        config: MqttConfig,
        client_id: str,
        will: aiomqtt.Will | None = None,
        *,
        key: str = "mqtt",
        keepalive: int | None = None,
    ) -> None:
        """`key` is the broker's place in the configuration, and `keepalive` takes the place of the configured one."""
        self.terms = Terms(version5=config.protocol == "5", max_packet=config.max_packet_size or MAX_PACKET)
        self.keepalive = keepalive or int(config.keepalive)
        self.ping_interval = int(config.keepalive)
        super().__init__(
            config.host,
            config.port,
            identifier=client_id,
            username=config.username,
            password=config.password.get_secret_value() if config.password else None,
            protocol=aiomqtt.ProtocolVersion.V5 if self.terms.version5 else aiomqtt.ProtocolVersion.V311,
            will=will,
            keepalive=self.keepalive,
            timeout=_TIMEOUT,
            transport="websockets" if config.websocket else "tcp",
            websocket_path=config.path if config.websocket else None,
            tls_context=broker_tls_context(config) if config.secure else None,
            max_queued_incoming_messages=100_000,
        )
        self._client.disable_logger()
        self.send_queue = SendQueue(self._client, websocket=config.websocket)
        self._is_websocket = config.websocket
        self.dialled = False  # whether a CONNECT has been sent
        self._abandoned = False
        self._says_goodbye = True
        # In TLS 1.3 a broker turns a client certificate down only after our side of the handshake has succeeded.
        wants = f"a client certificate, or another one ({key}.tls.cert)" if config.secure else "TLS"
        advice = CHECK_PORT.format(key=key)
        self._unanswered = f"the broker closed the connection without an answer. It may want {wants}. {advice}"

    async def __aenter__(self) -> Self:
        try:
            await super().__aenter__()
        except BaseException as error:
            self._abandoned = True
            self._close_socket()  # aiomqtt leaves it open
            if isinstance(error, UnicodeError):
                raise aiomqtt.MqttError(NO_SUCH_HOST) from None
            raise
        if self._client.socket() is None:  # aiomqtt forgets an end that comes right after the CONNACK
            raise HungUp("the broker closed the connection")
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """Without a goodbye after a failure, so that the broker sends our will."""
        try:
            if self._says_goodbye and not self._disconnected.done() and kind in (None, asyncio.CancelledError):
                self._client.disconnect()
                await asyncio.wait([self._disconnected], timeout=_GOODBYE)
        finally:
            self._close_socket()
            if self._disconnected.done() and not self._disconnected.cancelled():
                self._disconnected.exception()  # or asyncio logs it

    def leave_without_goodbye(self) -> None:
        """Has the broker send our will at the exit."""
        self._says_goodbye = False

    def leave_with_will(self) -> None:
        """Says goodbye now. MQTT 5 can ask for the will all the same, and MQTT 3.1.1 drops it."""
        self._says_goodbye = False
        self.send_queue.send([_DISCONNECT_WITH_WILL if self.terms.version5 else _DISCONNECT])
        self._client.loop_write()  # the socket is closed next, so it cannot wait behind another packet

    def on_message(self, hear: Callable[[str, bytes], None]) -> None:
        """In place of `messages`: `hear` gets each topic and payload before any later packet is dealt with."""
        self._client.on_message = lambda _client, _userdata, message: hear(message.topic, bytes(message.payload))

    def start_subscription(self, topic: str, on_answer: Callable[[bool], None]) -> None:
        """At QoS 0, and without waiting. `on_answer` is told whether the broker grants it."""

        def answered(future: "asyncio.Future[Any]") -> None:
            on_answer(all(code.value < UNSPECIFIED_ERROR for code in future.result()))

        _, packet_id = self._client.subscribe(topic)
        if packet_id is not None:
            self._pending_subscribes[packet_id] = self._loop.create_future()
            self._pending_subscribes[packet_id].add_done_callback(answered)

    def end_subscription(self, topic: str) -> None:
        """Without waiting."""
        _, packet_id = self._client.unsubscribe(topic)
        if packet_id is not None:
            self._pending_unsubscribes[packet_id] = asyncio.Event()

    def _close_socket(self) -> None:
        with suppress(OSError, ValueError):
            self._client._sock_close()

    def _client_connect(self) -> None:
        super()._client_connect()
        self.dialled = True
        if self._abandoned:
            self._loop.call_soon_threadsafe(self._close_socket)

    def _on_socket_open(self, client: paho.Client, userdata: Any, sock: Any) -> None:
        # Nagle's algorithm would hold a message back until the one before it is acknowledged.
        with suppress(OSError):
            getattr(sock, "_socket", sock).setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super()._on_socket_open(client, userdata, sock)

    def _on_connect(
        self, client: paho.Client, userdata: Any, flags: Any, reason_code: Any, properties: Any = None
    ) -> None:
        self.terms = Terms(
            self.terms.version5,
            max(getattr(properties, "ReceiveMaximum", 65_535), 1),
            min(getattr(properties, "MaximumPacketSize", MAX_PACKET), self.terms.max_packet),
            getattr(properties, "MaximumQoS", 2),
            bool(getattr(properties, "RetainAvailable", 1)),
        )
        # The broker's own keep-alive takes the place of ours (MQTT 5, 3.2.2.3.14), but we never ping less often.
        self.keepalive = min(getattr(properties, "ServerKeepAlive", 0) or self.keepalive, self.keepalive)
        self.ping_interval = min(self.ping_interval, self.keepalive)
        client._keepalive = self.keepalive
        super()._on_connect(client, userdata, flags, reason_code, properties)

    def _on_disconnect(
        self, client: paho.Client, userdata: Any, flags: Any, reason_code: Any, properties: Any = None
    ) -> None:
        if not self._connected.done():
            self._connected.set_exception(HungUp(self._unanswered))
            self._connected.exception()
        elif not self._connected.cancelled():
            super()._on_disconnect(client, userdata, flags, reason_code, properties)

    @property
    def ended(self) -> "asyncio.Future[None]":
        return self._disconnected

    def raise_if_ended(self) -> None:
        if not self._disconnected.done():
            return
        error = self._disconnected.exception()
        if isinstance(error, aiomqtt.MqttError):
            raise error
        raise aiomqtt.MqttError(describe(error) if error else "the broker closed the connection")

    async def ping(self) -> None:
        """Waits for the answer to one PINGREQ. Only for use before `take_over_publishing`."""
        client: Any = self._client
        answered = self._loop.create_future()

        def on_ping_answer() -> int:
            del client._handle_pingresp
            answered.set_result(None)
            return paho.MQTT_ERR_SUCCESS

        client._handle_pingresp = on_ping_answer
        self.send_queue.send([PINGREQ])
        await asyncio.wait([answered, self._disconnected], timeout=_TIMEOUT, return_when=asyncio.FIRST_COMPLETED)
        if not answered.done():
            self.raise_if_ended()
            raise aiomqtt.MqttError(NO_ANSWER_IN_TIME)

    def take_over_publishing(self, listener: Listener) -> AnswerReader:
        """From now on the answers go to the listener, and it is up to the caller to ping."""

        def drained(*arguments: Any) -> None:
            self._on_socket_unregister_write(*arguments)
            listener.on_sent()

        self._client._keepalive = 0
        self._client.on_socket_unregister_write = drained
        return AnswerReader(self._client, listener, self._disconnected, websocket=self._is_websocket)
