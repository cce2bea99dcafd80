"""Why a connection to a broker has failed, in words that a user can act on."""

import os
import socket
import ssl

import aiomqtt
from paho.mqtt import client as paho

from opcua2mqtt.pki import describe_tls_failure

NO_SUCH_HOST = "the broker's host name does not resolve"
NO_ANSWER_IN_TIME = "the broker did not answer in time"
CHECK_PORT = "Check the port in {key}.url, and that the scheme (mqtt, mqtts, ws or wss) suits it"


class HungUp(aiomqtt.MqttError):
    """The broker closed the connection during the login, and gave no reason."""


def refusal_code(error: BaseException) -> int | None:
    """The reason code of the CONNACK or DISCONNECT behind an error."""
    return getattr(error.rc, "value", None) if isinstance(error, aiomqtt.MqttCodeError) else None


def describe(error: BaseException, key: str = "mqtt") -> str:
    """The reason in words, without the library's codes. `key` is the broker's place in the configuration."""
    if isinstance(error, aiomqtt.MqttCodeError) and error.rc is not None:
        reason = paho.error_string(error.rc) if isinstance(error.rc, int) else str(error.rc)
        if isinstance(error, aiomqtt.exceptions.MqttConnectError):
            return f"the broker refused the connection: {reason}"
        return "the connection was lost" + ("" if reason == "Unspecified error" else f": {reason}")
    return _dial_failure(error.__context__, key) or str(error) or type(error).__name__


def _dial_failure(cause: BaseException | None, key: str) -> str | None:
    if isinstance(cause, ssl.SSLError):
        return describe_tls_failure(cause, key)
    if isinstance(cause, socket.gaierror):
        return NO_SUCH_HOST
    if isinstance(cause, TimeoutError):
        return NO_ANSWER_IN_TIME
    if isinstance(cause, ConnectionResetError | paho.WebsocketConnectionError):
        return f"the broker broke off the handshake. {CHECK_PORT.format(key=key)}"
    if isinstance(cause, OSError) and cause.errno:
        return f"cannot connect to the broker: {os.strerror(cause.errno)}"
    return None
