"""OPC Publisher's published-nodes JSON."""

import json
import re
from typing import Any, TypeVar
from urllib.parse import unquote

from opcua2mqtt.config.problems import printable
from opcua2mqtt.config.values import parse_choice
from opcua2mqtt.config.yaml_writer import Expanding
from opcua2mqtt.errors import ConfigError
from opcua2mqtt.importers import connection
from opcua2mqtt.importers.draft import Draft, GroupDraft, NodeDraft, StreamDraft, duration
from opcua2mqtt.importers.events import add_events
from opcua2mqtt.importers.nodes import deadband, node_id_of, uri_prefix
from opcua2mqtt.importers.publisher_events import read_event_filter
from opcua2mqtt.importers.references import reference
from opcua2mqtt.importers.table import Table, as_text, count, milliseconds, number
from opcua2mqtt.importers.topics import literal_topic
from opcua2mqtt.model import NodeId

T = TypeVar("T")

# These files often have comments and a comma before a closing bracket. A string is matched so as to be passed over.
_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//[^\n]*|/\*(?:[^*]|\*(?!/))*+(?:\*/)?')
_LAST_COMMA = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|,(?=\s*+[\]}])')
_TIMESPAN = re.compile(r"(?:([0-9]{1,5})\.)?([0-9]{1,2}):([0-9]{1,2}):([0-9]{1,2}(?:\.[0-9]{1,9})?)")
_QOS = {"atmostonce": 0, "atleastonce": 1, "exactlyonce": 2}
_DEFAULT_INTERVAL = 1.0
# The placeholders of a topic that an entry's own keys fill. The others come from the command line.
_TOPIC_KEYS = {
    "WriterGroup": "DataSetWriterGroup",
    "DataSetWriterGroup": "DataSetWriterGroup",
    "DataSetWriter": "DataSetWriterId",
    "DataSetWriterName": "DataSetWriterId",
}


def read_publisher(text: str, name: str, draft: Draft) -> list[Table]:
    for pattern in (_COMMENT, _LAST_COMMA):
        text = pattern.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)
    try:
        document = json.loads(text, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        problem = f"{name}:{error.lineno}: not valid JSON at column {error.colno}: {error.msg}"
        raise ConfigError(printable(problem)) from None
    root = Table({"entries": document})
    groups: dict[object, GroupDraft] = {}
    for entry in root.tables("entries"):
        _read_entry(entry, groups, draft)
    draft.groups[:0] = groups.values()
    draft.changed("messages are our JSON, with a key for each node, and not OPC UA PubSub or Samples messages")
    return [root]


def _read_entry(entry: Table, groups: dict[object, GroupDraft], draft: Draft) -> None:
    """Nodes share a group if they share the server, the login, the pace and the way to publish.

    A node's own setting wins over that of its entry, and the entry's over that of its writer group.
    """
    endpoint = entry.text("EndpointUrl")
    if not endpoint:
        entry.drop_all("is left out, as it has no EndpointUrl")
        return
    config = _read_connection(entry, connection.endpoint(endpoint, draft), draft)
    entry.skip_if("UseReverseConnect", False)

    # The oldest form has one node in each entry, as NodeId.
    for table in [*entry.tables("OpcNodes", numbered=False), *entry.tables("NodeId")]:
        node = _read_node(table)
        if node is None:
            continue
        if table.has("EventFilter"):
            _read_events(table, entry, node, config, draft)
            continue
        polled = bool(table.flag("UseCyclicRead"))
        sampling = _first(_interval(table, "OpcSamplingInterval"), _interval(entry, "DataSetSamplingInterval"))
        if polled:
            interval = sampling or _DEFAULT_INTERVAL
        else:
            own = _interval(table, "OpcPublishingInterval")
            interval = _first(own or None, _interval(entry, "DataSetPublishingInterval")) or _DEFAULT_INTERVAL
        stream = _read_stream(table, entry)
        key = (repr(config), stream, polled, interval)
        if key not in groups:
            group_id = f"{'poll' if polled else 'every'}-{duration(interval)}"
            groups[key] = GroupDraft(group_id, connection.host_of(config), config, (stream,), polled, interval)
        groups[key].nodes.append(node)
        if not polled:
            node.sampling_interval = _first(sampling, _DEFAULT_INTERVAL)
            node.queue_size = table.take("QueueSize", count)
            node.deadband = deadband(table, "DeadbandType", "DeadbandValue")
            table.skip_if("DataChangeTrigger", "StatusValue")
            _read_heartbeat(table, entry, groups[key], draft)


def _read_events(table: Table, entry: Table, notifier: NodeDraft, config: dict[str, Any], draft: Draft) -> None:
    events = read_event_filter(table, notifier.node_id, _node_id, draft)
    streams = [_read_stream(table, entry)]
    if table.has("ConditionHandling"):
        table.take("ConditionHandling", bool)
        topic = streams[0].topic
        streams.append(StreamDraft("alarms", topic and f"{topic}/active", streams[0].qos))
        draft.changed(
            "in place of ConditionHandling's snapshots, the list of alarms is retained, on a topic of its own"
        )
    group = add_events(draft, connection.host_of(config), config, events, streams)
    group.id = notifier.name or group.id


def _read_connection(entry: Table, endpoint: str, draft: Draft) -> dict[str, Any]:
    policy = entry.text("EndpointSecurityPolicy")
    mode = entry.text("EndpointSecurityMode")
    use_security = entry.flag("UseSecurity")
    if not policy and not mode:
        if use_security is None:
            # A value that cannot be read counts as true. So does none in the oldest form, whose default that was.
            use_security = entry.has("UseSecurity") or entry.has("NodeId")
            if not use_security:
                draft.changed("without UseSecurity the connection is not secured, as in OPC Publisher 2.9")
        mode = "sign_and_encrypt" if use_security else "none"
    config = {"endpoint": endpoint} | connection.security(policy, mode, draft)

    kinds = ("anonymous", "usernamepassword", "certificate")
    kind = entry.take("OpcAuthenticationMode", lambda value: parse_choice(value, kinds))
    if kind == "usernamepassword":
        config["auth"] = connection.login(_credential(entry, "Username"), _credential(entry, "Password"), config, draft)
    elif kind == "certificate":
        config["auth"] = {"kind": "certificate", "cert": "user/cert.der", "key": "user/key.pem"}
        draft.to_do("export the user's certificate and key to pki/user/cert.der and pki/user/key.pem")
    return config


def _credential(entry: Table, part: str) -> str | None:
    plain = entry.text(f"OpcAuthentication{part}") or entry.text(part)
    if plain or not entry.has(f"EncryptedAuth{part}"):
        return plain
    entry.drop(f"EncryptedAuth{part}", "only OPC Publisher can decrypt it")
    return reference(f"PLC_{part.upper()}")


def _read_node(table: Table) -> NodeDraft | None:
    text = table.text("Id") or table.text("ExpandedNodeId") or table.text("Identifier") or ""
    table.skip_if("ExpandedNodeId", text)
    # Importing these as plain nodes would publish something else than was asked for.
    for key in ("ModelChangeHandling", "BrowsePath", "IndexRange", "AttributeId"):
        if table.has(key) and not (key == "AttributeId" and str(table.text(key)).lower() in ("value", "13")):
            table.drop_all(f"the node {text[:80]} is left out: we read whole values by their id, and have no {key}")
            return None
    node_id = _node_id(text, table)
    if node_id is None:
        return None
    name = table.text("DataSetFieldId") or table.text("DisplayName")
    table.skip_if("DisplayName", name)
    for key in ("SkipFirst", "DiscardNew", "FetchDisplayName", "RegisterNode"):
        table.skip_if(key, False)
    return NodeDraft(node_id, name)


def _node_id(text: str, table: Table) -> NodeId | Expanding | None:
    """Their own form of an id is <namespace URI>#s=Temp."""
    if not re.match(r"nsu?=|[isgb]=", text) and (own := re.fullmatch(r"([^#]+)#([isgb]=.*)", text, re.DOTALL)):
        text = uri_prefix(own[1]) + unquote(own[2])
    return node_id_of(text, table)


def _read_stream(table: Table, entry: Table) -> StreamDraft:
    def topic(value: object) -> str:
        return literal_topic(re.sub(r"\{(\w+)\}", fill, as_text(value)))

    def fill(placeholder: re.Match[str]) -> str:
        key = _TOPIC_KEYS.get(placeholder[1])
        return (key and entry.text(key)) or placeholder[0]

    def qos(value: object) -> int:
        return _QOS[parse_choice(value, _QOS)]

    return StreamDraft(
        topic=_first(
            table.take("Topic", topic), entry.take("QueueName", topic), entry.take("WriterGroupQueueName", topic)
        ),
        qos=_first(
            table.take("QualityOfService", qos),
            entry.take("QualityOfService", qos),
            entry.take("WriterGroupQualityOfService", qos),
        ),
        retain=_first(entry.flag("MessageRetention"), entry.flag("WriterGroupMessageRetention")),
    )


def _read_heartbeat(table: Table, entry: Table, group: GroupDraft, draft: Draft) -> None:
    # A node's is in seconds, and its entry's in milliseconds.
    own = _interval(table, "HeartbeatInterval", in_seconds=True)
    if heartbeat := _first(own, _interval(entry, "DefaultHeartbeatInterval")):
        group.keyframe_interval = min(heartbeat, group.keyframe_interval or heartbeat)
        draft.changed("the shortest heartbeat of a list of nodes is its keyframe_interval, which repeats them all")


def _first(*values: T | None) -> T | None:
    """The first that is given, also if it is 0."""
    return next((value for value in values if value is not None), None)


def _interval(table: Table, key: str, *, in_seconds: bool = False) -> float | None:
    """Each interval has a second form, which wins."""
    plain = table.take(key, number if in_seconds else milliseconds)
    timespan = table.take(f"{key}Timespan", _timespan)
    return plain if timespan is None else timespan


def _timespan(value: object) -> float:
    match = _TIMESPAN.fullmatch(as_text(value).strip())
    if not match:
        raise ValueError("is not of the form d.hh:mm:ss.fff")
    return sum(float(part or 0) * unit for part, unit in zip(match.groups(), (86400, 3600, 60, 1), strict=True))
