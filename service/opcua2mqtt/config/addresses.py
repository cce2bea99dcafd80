"""The addresses of the PLC, the broker and our own listener. No error shows one, as it may hold a password."""

import ipaddress
import re
from functools import lru_cache
from typing import NamedTuple

from opcua2mqtt.config.values import is_off

BROKER_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}

_URL = re.compile(r"([A-Za-z.+]+)://([^/?#]*)(.*)")
_HOST_AND_PORT = re.compile(r"(?:\[([^\]]*)\]|([^:]*))(?::([^:]*))?")
_HOST_NAME = re.compile(r"(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?")


class Url(NamedTuple):
    """The parts of an address. An IPv6 host has no brackets."""

    scheme: str
    host: str
    port: int
    path: str


@lru_cache(maxsize=4096)  # SourceConfig.host is read for each message
def parse_endpoint(text: str) -> Url:
    scheme, host, port, path = _split(text, "opc.tcp://host:4840", "auth")
    if scheme != "opc.tcp":
        raise ValueError("must begin with opc.tcp://")
    if port is None:
        raise ValueError("has no port; write it out, as in opc.tcp://host:4840")
    return Url(scheme, host, port, path)


def parse_broker_url(text: str) -> Url:
    scheme, host, port, path = _split(text, "mqtt://host:1883", "the broker's username and password")
    if scheme not in BROKER_PORTS:
        raise ValueError("must begin with mqtt://, mqtts://, ws:// or wss://")
    if scheme.startswith("mqtt") and path not in ("", "/"):
        raise ValueError("may have a path only with ws:// or wss://; topics are set in a source's publish.topic")
    return Url(scheme, host, port or BROKER_PORTS[scheme], path)


def parse_listen(text: str) -> tuple[str, int] | None:
    if is_off(text):
        return None
    if ":" not in text or text.startswith(":") or "/" in text:
        raise ValueError("must be host:port, such as 127.0.0.1:9484 or 0.0.0.0:9484, or off")
    host, port = _host_and_port(text, lowest_port=0)
    if port is None:
        raise ValueError("has no port; write it out, as in [::1]:9484")
    return host, port


def _split(text: str, example: str, login_keys: str) -> tuple[str, str, int | None, str]:
    # Anywhere in the text: a password with a slash in it would otherwise pass for a path.
    if "@" in text:
        raise ValueError(f"may not hold a user name or password; give them in {login_keys}")
    match = _URL.fullmatch(text)
    if not match or not text.isprintable() or len(text) > 4096:
        raise ValueError(f"must be a URL such as {example}")
    return match[1].lower(), *_host_and_port(match[2], lowest_port=1), match[3]


def _host_and_port(text: str, *, lowest_port: int) -> tuple[str, int | None]:
    match = _HOST_AND_PORT.fullmatch(text)
    if not match:
        raise ValueError("has too many colons; an IPv6 address goes in brackets, as in [::1]:4840")
    ipv6, name, port = match.groups()
    host = name if ipv6 is None else ipv6
    if not _is_host(host, bracketed=ipv6 is not None):
        raise ValueError("has no valid host name or IP address")
    if port is not None and not (re.fullmatch("[0-9]{1,5}", port) and lowest_port <= int(port) <= 65535):
        raise ValueError(f"has a port that is no number from {lowest_port} to 65535")
    return host, None if port is None else int(port)


def _is_host(host: str, *, bracketed: bool) -> bool:
    try:
        if bracketed:
            ipaddress.IPv6Address(host)
            return bool(re.fullmatch(r"[\w:.%-]+", host))
        # The resolver would read 192.168.010.1 as octal and 192.168.1 as 192.168.0.1.
        if re.fullmatch("[0-9.]+", host):
            ipaddress.IPv4Address(host)
        host.encode("idna")
    except ValueError:
        return False
    return len(host) <= 253 and bool(_HOST_NAME.fullmatch(host))
