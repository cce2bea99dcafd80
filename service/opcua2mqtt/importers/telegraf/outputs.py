"""Telegraf's outputs.mqtt."""

import re
from typing import Any

from opcua2mqtt.config.names import unique_name
from opcua2mqtt.config.publish import DEFAULT_BROKER
from opcua2mqtt.config.values import parse_choice, parse_flag, parse_whole
from opcua2mqtt.config.yaml_writer import Expanding
from opcua2mqtt.importers import connection
from opcua2mqtt.importers.draft import Draft, StreamDraft, duration
from opcua2mqtt.importers.references import REFERENCE, join, like
from opcua2mqtt.importers.table import Table, as_fixed_text, as_texts, or_reference
from opcua2mqtt.importers.telegraf.filters import Filter
from opcua2mqtt.importers.telegraf.metrics import Metric
from opcua2mqtt.importers.telegraf.settings import file_setting, go_duration
from opcua2mqtt.importers.telegraf.topics import read_template, topic_of

_SCHEMES = {"tcp": "mqtt", "ssl": "mqtts", "tls": "mqtts", "tcps": "mqtts", "mqtt+ssl": "mqtts"}


class Output:
    """How one outputs.mqtt publishes, apart from how it reaches its broker."""

    def __init__(self, table: Table, broker: str, draft: Draft) -> None:
        self.filter = Filter(table, draft)
        self._broker = None if broker == DEFAULT_BROKER else broker
        self.table = table
        self._template = read_template(table)
        self._qos = table.take("qos", or_reference(lambda value: parse_whole(value, 0, 2)))
        self._retain = table.take("retain", or_reference(parse_flag))
        layout = table.take("layout", lambda value: parse_choice(value, ("non-batch", "batch", "field")))
        self._topic_for_each_field = layout == "field"

    def stream_of(self, metric: Metric) -> StreamDraft:
        try:
            topic = topic_of(metric, self._template, self.table)
        except ValueError as error:
            self.table.refuse("topic", str(error))
            topic = None
        if self._topic_for_each_field:
            return StreamDraft("record", topic and join([topic, "/{name}"]), self._qos, self._retain, self._broker)
        return StreamDraft(None, topic, self._qos, self._retain, self._broker)


def read_outputs(tables: list[Table], draft: Draft) -> list[Output]:
    """Also sets the draft's brokers. The first is `mqtt`, and outputs that connect in the same way share one."""
    brokers: dict[str, dict[str, Any]] = {}
    outputs = []
    for table in tables:
        settings = _read_broker(table, draft)
        name = next((name for name, other in brokers.items() if other == settings), None)
        if name is None:
            name = unique_name(_broker_name(table), brokers) if brokers else DEFAULT_BROKER
            brokers[name] = settings
        outputs.append(Output(table, name, draft))
    if brokers:
        draft.settings["mqtt"] = brokers.pop(DEFAULT_BROKER)
        draft.settings["brokers"] = brokers or None
    return outputs


def streams_of(metric: Metric, outputs: list[Output]) -> tuple[StreamDraft, ...]:
    """Empty if every output holds the metric back. With no output at all, it is our default stream."""
    if not outputs:
        return (StreamDraft(),)
    streams: dict[object, StreamDraft] = {}
    for output in outputs:
        if output.filter.passes(metric):
            stream = output.stream_of(metric)
            # Outputs that differed in their data_format would now send the same messages twice.
            if streams.setdefault((stream.broker, stream.format, stream.topic), stream) is not stream:
                output.table.note("is left out where an earlier output has the same broker and topic")
    return tuple(streams.values())


def _broker_name(output: Table) -> str:
    alias = output.take("alias", as_fixed_text) or "broker"
    return re.sub(r"[^a-z0-9]+", "_", alias[:100].lower())


def _read_broker(output: Table, draft: Draft) -> dict[str, Any]:
    tls = {key: file_setting(output, f"tls_{key}", draft) for key in ("ca", "cert", "key") if output.has(f"tls_{key}")}
    unverified = output.flag("insecure_skip_verify")
    if unverified:
        output.note("insecure_skip_verify is left out, as we always verify the broker; give its CA in tls.ca")
    wants_tls = bool(output.flag("tls_enable") or tls or unverified)
    broker: dict[str, Any] = {"url": _read_url(output, draft, wants_tls)}
    for key in ("username", "password", "client_id"):
        broker[key] = output.text(key)
    connection.mind_password(broker["password"], draft)
    if broker["client_id"]:
        draft.changed("client_id is Telegraf's, so the broker lets only one of the two stay connected")
    broker["tls"] = tls or None
    broker["protocol"] = output.take("protocol", or_reference(lambda value: parse_choice(value, ("5", "3.1.1"))))
    if not broker["protocol"]:
        draft.changed("we speak MQTT 5 where Telegraf's default is 3.1.1; for an older broker set protocol: 3.1.1")
    broker["keepalive"] = duration(output.take("keep_alive", go_duration) or None)
    return broker


def _read_url(output: Table, draft: Draft, wants_tls: bool) -> str:
    servers = output.take("servers", as_texts)
    if not servers:
        draft.to_do("set the broker's url; the file names none")
    elif len(servers) > 1:
        output.note("only the first of servers is used")
    url = servers[0] if servers else "localhost:1883"
    if isinstance(url, Expanding) and REFERENCE.fullmatch(url):
        draft.to_do(f"{url} must hold a URL that begins with mqtt://, mqtts://, ws:// or wss://")
        return url
    scheme, _, address = url.strip().partition("://") if "://" in url else ("tcp", "", url.strip())
    if not REFERENCE.search(scheme):
        scheme = _SCHEMES.get(scheme.lower(), scheme.lower())
    if wants_tls:
        scheme = {"mqtt": "mqtts", "ws": "wss"}.get(scheme, scheme)
    login, _, address = address.rpartition("@")
    if login:
        draft.to_do("the broker's URL held a login, which is left out; set its username and password")
    return like(url, f"{scheme}://{address}")
