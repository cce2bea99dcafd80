"""OPC Publisher's published-nodes JSON."""

import json
import re
from typing import Any
from urllib.parse import unquote

from opcua2mqtt.config.problems import printable
from opcua2mqtt.config.values import parse_choice
from opcua2mqtt.config.yaml_writer import Expanding
from opcua2mqtt.errors import ConfigError
from opcua2mqtt.importers import connection
from opcua2mqtt.importers.draft import Draft, NodeDraft, SourceDraft, deadband, node_id_of
from opcua2mqtt.importers.table import Table, as_text, count, milliseconds, number
from opcua2mqtt.model import NodeId

# These files often have comments and a comma before a closing bracket. A string is matched so as to be passed over.
_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//[^\n]*|/\*(?:[^*]|\*(?!/))*+(?:\*/)?')
_LAST_COMMA = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|,(?=\s*+[\]}])')
_TIMESPAN = re.compile(r"(?:([0-9]{1,5})\.)?([0-9]{1,2}):([0-9]{1,2}):([0-9]{1,2}(?:\.[0-9]{1,9})?)")
_QOS = {"atmostonce": 0, "atleastonce": 1, "exactlyonce": 2}
_DEFAULT_INTERVAL = 1.0


def read_publisher(text: str, name: str, draft: Draft) -> list[Table]:
    for pattern in (_COMMENT, _LAST_COMMA):
        text = pattern.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)
    try:
        document = json.loads(text, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        problem = f"{name}:{error.lineno}: not valid JSON at column {error.colno}: {error.msg}"
        raise ConfigError(printable(problem)) from None
    root = Table({"entries": document})
    sources: dict[object, SourceDraft] = {}
    for entry in root.tables("entries"):
        _read_entry(entry, sources, draft)
    draft.sources += sources.values()
    draft.changed("messages are our JSON, with a key for each node, and not OPC UA PubSub or Samples messages")
    return [root]


def _read_entry(entry: Table, sources: dict[object, SourceDraft], draft: Draft) -> None:
    """Nodes share a source, and so a session, if they share the server, the login and the pace."""
    endpoint = entry.text("EndpointUrl")
    if not endpoint:
        entry.drop_all("is left out, as it has no EndpointUrl")
        return
    config = _read_connection(entry, connection.endpoint(endpoint, draft), draft)
    host = re.sub(r"^\w+\.\w+://|(:[0-9]+)?(/.*)?$", "", config["endpoint"][:300]) or "plc"
    qos = entry.take("WriterGroupQualityOfService", lambda value: _QOS[parse_choice(value, _QOS)])
    entry_interval = _interval(entry, "DataSetPublishingInterval")
    entry.skip_if("UseReverseConnect", False)

    tables = entry.tables("OpcNodes", numbered=False)
    if entry.has("NodeId"):  # the oldest form, with one node in each entry
        tables += entry.tables("NodeId")
    for table in tables:
        node = _read_node(table)
        if node is None:
            continue
        polled = table.flag("UseCyclicRead")
        if polled:
            pace, node.sampling_interval = node.sampling_interval or _DEFAULT_INTERVAL, None
        else:
            pace = _interval(table, "OpcPublishingInterval") or entry_interval or _DEFAULT_INTERVAL
        key = repr(config), qos, bool(polled), pace
        if key not in sources:
            sources[key] = SourceDraft(host, config, publish={} if qos is None else {"qos": qos})
        source = sources[key]
        source.nodes.append(node)
        if polled:
            source.poll_interval = pace
        else:
            source.publishing_interval = pace
            _read_monitoring(table, node, source, draft)


def _read_connection(entry: Table, endpoint: str, draft: Draft) -> dict[str, Any]:
    policy, mode = entry.text("EndpointSecurityPolicy"), entry.text("EndpointSecurityMode")
    use_security = entry.flag("UseSecurity")
    if not policy and not mode:
        mode = "sign_and_encrypt" if use_security or (use_security is None and entry.has("UseSecurity")) else "none"
        if not entry.has("UseSecurity"):
            draft.changed("without UseSecurity the connection is not secured, as in OPC Publisher 2.9")
    config = {"endpoint": endpoint} | connection.security(policy, mode, draft)

    kinds = ("anonymous", "usernamepassword", "certificate")
    kind = entry.take("OpcAuthenticationMode", lambda value: parse_choice(value, kinds))
    if kind == "usernamepassword":
        username, password = (_credential(entry, part) for part in ("Username", "Password"))
        config["auth"] = connection.login(username, password, config, draft)
    elif kind == "certificate":
        config["auth"] = {"kind": "certificate", "cert": "user/cert.der", "key": "user/key.pem"}
        draft.to_do("export the user's certificate and key to pki/user/cert.der and pki/user/key.pem")
    return config


def _credential(entry: Table, part: str) -> str | None:
    plain = entry.text(f"OpcAuthentication{part}") or entry.text(part)
    if plain or not entry.has(f"EncryptedAuth{part}"):
        return plain
    entry.drop(f"EncryptedAuth{part}", "only OPC Publisher can decrypt it")
    return Expanding(f"${{env:PLC_{part.upper()}}}")


def _read_node(table: Table) -> NodeDraft | None:
    text = table.text("Id") or table.text("ExpandedNodeId") or table.text("Identifier") or ""
    table.skip_if("ExpandedNodeId", text)
    # Importing these as plain nodes would publish something else than was asked for.
    for key in ("EventFilter", "ModelChangeHandling", "BrowsePath", "IndexRange", "AttributeId"):
        if table.has(key) and not (key == "AttributeId" and str(table.text(key)).lower() in ("value", "13")):
            table.drop_all(f"the node {text[:80]} is left out: we read whole values by their id, and have no {key}")
            return None
    # Their own form of an id is <namespace URI>#s=Temp.
    if not re.match(r"nsu?=|[isgb]=", text) and (own := re.fullmatch(r"([^#]+)#([isgb]=.*)", text, re.DOTALL)):
        text = str(NodeId(own[1], 0)).removesuffix("i=0") + unquote(own[2])
    node_id = node_id_of(text, table)
    if node_id is None:
        return None
    name = table.text("DisplayName") or table.text("DataSetFieldId")
    table.skip_if("DataSetFieldId", name)
    for key in ("SkipFirst", "DiscardNew", "FetchDisplayName", "RegisterNode"):
        table.skip_if(key, False)
    interval = _interval(table, "OpcSamplingInterval")
    return NodeDraft(node_id, name, _DEFAULT_INTERVAL if interval is None else interval)


def _read_monitoring(table: Table, node: NodeDraft, source: SourceDraft, draft: Draft) -> None:
    node.queue_size = table.take("QueueSize", count)
    if table.has("DeadbandType"):
        amount = table.take("DeadbandValue", number) if table.has("DeadbandValue") else 1
        node.deadband = deadband(table, "DeadbandType", amount)
    table.skip_if("DataChangeTrigger", "StatusValue")
    if heartbeat := _interval(table, "HeartbeatInterval", in_seconds=True):
        source.keyframe_interval = min(heartbeat, source.keyframe_interval or heartbeat)
        draft.changed(
            "the shortest HeartbeatInterval of a source is its keyframe_interval, which repeats all its nodes"
        )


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
