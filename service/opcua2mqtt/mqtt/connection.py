"""One connection to the broker. The only user of aiomqtt's and paho's private names.

aiomqtt dials, secures, logs in and keeps the connection alive. Its `publish` takes a denial for success and waits for
one acknowledgement at a time, so our packets go straight to paho's send queue, and their acknowledgements come here.
"""

import asyncio
import os
import socket
import ssl
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self

import aiomqtt
from paho.mqtt import client as paho

from opcua2mqtt.config import MqttConfig
from opcua2mqtt.mqtt.packets import MAX_PACKET, Terms
from opcua2mqtt.pki import broker_tls_context, describe_tls_failure

_TIMEOUT = 10.0
_GOODBYE = 1.0
_PACKETS_PER_TURN = 1000
_NO_SUCH_HOST = "the broker's host name does not resolve"
_CHECK_PORT = "Check the port in mqtt.url, and that the scheme (mqtt, mqtts, ws or wss) suits it"

PACKET_TOO_LARGE = 0x95
_RETAIN_NOT_SUPPORTED, _QOS_NOT_SUPPORTED = 0x9A, 0x9B
_REFUSALS = {
    0x80: "Unspecified error",
    0x83: "Implementation specific error",
    0x87: "Not authorized",
    0x90: "Topic name invalid",
    0x91: "Packet identifier in use",
    PACKET_TOO_LARGE: "Packet too large",
    0x97: "Quota exceeded",
    0x99: "Payload format invalid",
}


def refusal_name(code: int) -> str:
    """For a PUBACK's reason code. paho's own table lacks "Packet too large", which Mosquitto sends."""
    return _REFUSALS.get(code, f"reason code 0x{code:02X}")


def terms_after_refusal(terms: Terms, error: BaseException) -> Terms:
    """A broker without retained messages or QoS 1 refuses a will that uses them before it can state its terms."""
    code = getattr(error.rc, "value", None) if isinstance(error, aiomqtt.MqttCodeError) else None
    if code == _RETAIN_NOT_SUPPORTED:
        return terms._replace(retain=False)
    return terms._replace(max_qos=0) if code == _QOS_NOT_SUPPORTED else terms


def describe(error: BaseException) -> str:
    """The reason's name, without the library's codes."""
    if isinstance(error, aiomqtt.MqttCodeError) and error.rc is not None:
        reason = paho.error_string(error.rc) if isinstance(error.rc, int) else str(error.rc)
        if isinstance(error, aiomqtt.exceptions.MqttConnectError):
            return f"the broker refused the connection: {reason}"
        return "the connection was lost" + ("" if reason == "Unspecified error" else f": {reason}")
    return _dial_failure(error.__context__) or str(error) or type(error).__name__


def _dial_failure(cause: BaseException | None) -> str | None:
    if isinstance(cause, ssl.SSLError):
        return describe_tls_failure(cause)
    if isinstance(cause, socket.gaierror):
        return _NO_SUCH_HOST
    if isinstance(cause, TimeoutError):
        return "the broker did not answer in time"
    if isinstance(cause, ConnectionResetError | paho.WebsocketConnectionError):
        return f"the broker broke off the handshake. {_CHECK_PORT}"
    if isinstance(cause, OSError) and cause.errno:
        return f"cannot connect to the broker: {os.strerror(cause.errno)}"
    return None


class Connection(aiomqtt.Client):
    """For one use: a Client that is entered again does not wait for its CONNACK."""

    def __init__(self, config: MqttConfig, client_id: str, will: aiomqtt.Will | None = None) -> None:
        self.terms = Terms(version5=config.protocol == "5")
        super().__init__(
            config.host,
            config.port,
            identifier=client_id,
            username=config.username,
            password=config.password.get_secret_value() if config.password else None,
            protocol=aiomqtt.ProtocolVersion.V5 if self.terms.version5 else aiomqtt.ProtocolVersion.V311,
            will=will,
            keepalive=int(config.keepalive),
            timeout=_TIMEOUT,
            transport="websockets" if config.websocket else "tcp",
            websocket_path=config.path if config.websocket else None,
            tls_context=broker_tls_context(config) if config.secure else None,
            max_queued_incoming_messages=100_000,
        )
        self._client.disable_logger()
        self._abandoned = False
        # In TLS 1.3 a broker turns a client certificate down only after our side of the handshake has succeeded.
        wants = "a client certificate, or another one (mqtt.tls.cert)" if config.secure else "TLS"
        self._unanswered = f"the broker closed the connection without an answer. It may want {wants}. {_CHECK_PORT}"

    async def __aenter__(self) -> Self:
        try:
            await super().__aenter__()
        except BaseException as error:
            self._abandoned = True
            self._close_socket()  # aiomqtt leaves it open
            if isinstance(error, UnicodeError):
                raise aiomqtt.MqttError(_NO_SUCH_HOST) from None
            raise
        if self._client.socket() is None:  # aiomqtt forgets an end that comes right after the CONNACK
            raise aiomqtt.MqttError("the broker closed the connection")
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """Without a goodbye after a failure, so that the broker sends our will."""
        try:
            if not self._disconnected.done() and kind in (None, asyncio.CancelledError):
                self._client.disconnect()
                await asyncio.wait([self._disconnected], timeout=_GOODBYE)
        finally:
            self._close_socket()
            if self._disconnected.done() and not self._disconnected.cancelled():
                self._disconnected.exception()  # or asyncio logs it

    def _close_socket(self) -> None:
        with suppress(OSError, ValueError):
            self._client._sock_close()

    def _client_connect(self) -> None:
        super()._client_connect()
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
            min(getattr(properties, "MaximumPacketSize", MAX_PACKET), MAX_PACKET),
            getattr(properties, "MaximumQoS", 2),
            bool(getattr(properties, "RetainAvailable", 1)),
        )
        # paho ignores the broker's own keep-alive, which takes the place of ours (MQTT 5, 3.2.2.3.14).
        client._keepalive = min(getattr(properties, "ServerKeepAlive", 0) or client.keepalive, client.keepalive)
        super()._on_connect(client, userdata, flags, reason_code, properties)

    def _on_disconnect(
        self, client: paho.Client, userdata: Any, flags: Any, reason_code: Any, properties: Any = None
    ) -> None:
        if not self._connected.done():
            self._connected.set_exception(aiomqtt.MqttError(self._unanswered))
            self._connected.exception()
        elif not self._connected.cancelled():
            super()._on_disconnect(client, userdata, flags, reason_code, properties)

    @property
    def ended(self) -> "asyncio.Future[None]":
        return self._disconnected

    def raise_if_ended(self) -> None:
        if self._disconnected.done():
            error = self._disconnected.exception()
            raise (
                error
                if isinstance(error, aiomqtt.MqttError)
                else aiomqtt.MqttError(describe(error) if error else "the broker closed the connection")
            )

    def take_over_publishing(self, on_answer: Callable[[int, int], None], on_sent: Callable[[], None]) -> None:
        """`on_answer` gets a packet id and its reason code, and `on_sent` is called when the send queue is empty."""
        client: Any = self._client

        def answer() -> tuple[int, int]:
            body = client._in_packet["packet"]
            return int.from_bytes(body[:2]), body[2] if len(body) > 2 else 0

        def acknowledged(_kind: str) -> int:
            on_answer(*answer())
            return paho.MQTT_ERR_SUCCESS

        def received() -> int:
            packet_id, reason = answer()
            return acknowledged("PUBREC") if reason >= 0x80 else int(client._send_pubrel(packet_id))

        def read_all() -> None:
            """paho would read one packet for each turn of the event loop."""
            for _ in range(_PACKETS_PER_TURN):
                if client._sock is None or (outcome := client._packet_read()) == paho.MQTT_ERR_AGAIN:
                    return
                if outcome > 0:
                    client._loop_rc_handle(outcome)

        def drained(*arguments: Any) -> None:
            self._on_socket_unregister_write(*arguments)
            on_sent()

        client._handle_pubackcomp, client._handle_pubrec, client.loop_read = acknowledged, received, read_all
        client.on_socket_unregister_write = drained

    @property
    def sending(self) -> bool:
        return self._client.want_write()

    def send(self, parts: Sequence[bytes]) -> None:
        """Whole packets, in one write."""
        data, client = b"".join(parts), self._client
        # With a QoS, paho does not report the packet as published once it is written.
        client._out_packet.append(
            {
                "command": paho.PUBLISH,
                "mid": 0,
                "qos": 1,
                "pos": 0,
                "to_process": len(data),
                "packet": data,
                "info": None,
            }
        )
        client.loop_write()
