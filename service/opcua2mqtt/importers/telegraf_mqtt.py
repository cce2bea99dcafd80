"""Telegraf's outputs.mqtt."""

import re
from typing import Any

from opcua2mqtt.config.names import check_topic
from opcua2mqtt.config.values import parse_choice, parse_whole
from opcua2mqtt.config.yaml_writer import Expanding
from opcua2mqtt.importers import connection
from opcua2mqtt.importers.draft import Draft, duration
from opcua2mqtt.importers.table import Table, as_text
from opcua2mqtt.importers.telegraf_values import file_setting, go_duration, setting, with_references

_SCHEMES = {"tcp": "mqtt", "ssl": "mqtts", "tls": "mqtts", "tcps": "mqtts", "mqtt+ssl": "mqtts"}
_TOPIC_FIELDS = {".Hostname": "{host}", ".PluginName": "{source}", ".Name": "{source}"}


def read_broker(output: Table, draft: Draft) -> dict[str, Any]:
    """Sets `mqtt`, and returns the keys of `publish`."""
    tls = {key: file_setting(output, f"tls_{key}", draft) for key in ("ca", "cert", "key") if output.has(f"tls_{key}")}
    unverified = output.flag("insecure_skip_verify")
    if unverified:
        output.note("insecure_skip_verify is left out, as we always verify the broker; give its CA in mqtt.tls.ca")
    mqtt = _read_server(output, draft, wants_tls=bool(output.flag("tls_enable") or tls or unverified))
    for key in ("username", "password", "client_id"):
        mqtt[key] = setting(output, key, draft)
    connection.mind_password(mqtt["password"], draft)
    if mqtt["client_id"]:
        draft.changed("mqtt.client_id is Telegraf's, so the broker lets only one of the two stay connected")
    mqtt["tls"] = tls or None
    mqtt["protocol"] = output.take("protocol", lambda value: parse_choice(value, ("5", "3.1.1")))
    if not mqtt["protocol"]:
        draft.changed("we speak MQTT 5 where Telegraf's default is 3.1.1; for an older broker set mqtt.protocol: 3.1.1")
    mqtt["keepalive"] = duration(output.take("keep_alive", go_duration) or None)
    draft.settings["mqtt"] = mqtt

    publish = {
        "topic": output.take("topic", _topic) or output.take("topic_prefix", _prefixed_topic),
        "qos": output.take("qos", lambda value: parse_whole(value, 0, 2)),
        "retain": output.flag("retain"),
    }
    if "{host}" in str(publish["topic"]):
        draft.changed("{host} in the topic is the PLC's host, where Telegraf put its own machine's name")
    return {key: value for key, value in publish.items() if value is not None}


def _read_server(output: Table, draft: Draft, wants_tls: bool) -> dict[str, Any]:
    servers = output.take("servers", lambda value: [*map(as_text, value if isinstance(value, list) else [value])])
    if not servers:
        draft.to_do("set mqtt.url to your broker; the file names none")
    elif len(servers) > 1:
        output.note("only the first of servers is used")
    url = with_references(servers[0].strip() if servers else "localhost:1883", draft)
    if isinstance(url, Expanding) and url.startswith("${") and url.endswith("}") and url.count("${") == 1:
        draft.to_do("the variable in mqtt.url must hold a URL that begins with mqtt://, mqtts://, ws:// or wss://")
        return {"url": url}
    scheme, _, address = url.partition("://") if "://" in url else ("tcp", "", url)
    scheme = _SCHEMES.get(scheme.lower(), scheme.lower())
    if wants_tls:
        scheme = {"mqtt": "mqtts", "ws": "wss"}.get(scheme, scheme)
    login, _, address = address.rpartition("@")
    if login:
        draft.to_do("the broker's URL held a login, which is left out; set mqtt.username and mqtt.password")
    return {"url": type(url)(f"{scheme}://{address}")}


def _topic(value: object) -> str:
    def placeholder(match: re.Match[str]) -> str:
        if match[1].strip() not in _TOPIC_FIELDS:
            raise ValueError("we have only the host and the source's id to put in a topic, so ours is the default")
        return _TOPIC_FIELDS[match[1].strip()]

    return check_topic(re.sub(r"\{\{(.{0,200}?)\}\}", placeholder, as_text(value)))


def _prefixed_topic(value: object) -> str:
    return check_topic(f"{as_text(value).rstrip('/')}/{{host}}/{{source}}")
