"""A pipeline YAML whose `dag` list has steps with `commandName: opcua_source`."""

from contextlib import suppress
from typing import Any

from opcua2mqtt.config.node_ids import IDENTIFIER_TYPES
from opcua2mqtt.config.problems import Report, TooManyProblems, format_finding
from opcua2mqtt.config.values import parse_choice
from opcua2mqtt.config.yaml_reader import read_yaml
from opcua2mqtt.config.yaml_writer import Expanding
from opcua2mqtt.errors import ConfigError
from opcua2mqtt.importers import connection
from opcua2mqtt.importers.draft import Draft, GroupDraft, NodeDraft, StreamDraft, duration
from opcua2mqtt.importers.nodes import node_id_of
from opcua2mqtt.importers.references import REFERENCE
from opcua2mqtt.importers.table import Table, count, milliseconds


def read_pipeline(text: str, name: str, draft: Draft) -> list[Table]:
    report = Report()
    with suppress(TooManyProblems):
        document = read_yaml(text, name, report, literal_keys=())
    if report.problems:
        raise ConfigError(format_finding(problem, problem.place) for problem in report.problems)
    root = Table(document if isinstance(document, dict) else {})
    configs = []
    for step in root.tables("dag"):
        if (step.text("commandName") or "").strip().lower() != "opcua_source":
            step.drop_all("is no opcua_source step; what it did with the values is now up to a subscriber")
        elif not (config := step.table("config")).has("endpointUrl"):
            step.drop_all("is left out, as it has no config.endpointUrl")
        else:
            _read_step(step.text("id") or step.text("name") or "opcua", config, draft)
            configs.append(config)
    if configs:
        _read_buffer(configs, draft)
    return [root]


def _read_step(step_id: str, config: Table, draft: Draft) -> None:
    group = GroupDraft(
        id=step_id,
        source_id=step_id,
        connection=_read_connection(config, draft),
        streams=(StreamDraft(format="record"),),
        polled=False,
        interval=_time(config, "publishingIntervalMs", 1) or 1,
        request_timeout=_time(config, "requestTimeoutMs", 5) or 5,
    )
    sampling_interval = _time(config, "samplingIntervalMs", 1)
    queue_size = config.take("serverQueueSize", count)  # without it, auto is at least their 10
    for table in config.tables("nodeIds", numbered=False):
        kind = table.take("identifierType", lambda value: parse_choice(value, IDENTIFIER_TYPES))
        identifier = f"{IDENTIFIER_TYPES.get(kind or '', '')}={table.text('identifier') or ''}"
        if node_id := node_id_of(f"ns={table.text('namespaceIndex') or 0};{identifier}", table):
            group.nodes.append(NodeDraft(node_id, None, sampling_interval, queue_size))
    if group.nodes:
        draft.groups.append(group)
    else:
        config.note("is left out, as it has no node that we can read")


def _read_connection(config: Table, draft: Draft) -> dict[str, Any]:
    policy = config.text("securityPolicy") or "none"
    mode = "none" if policy.strip().lower() == "none" else "sign_and_encrypt"
    result = {"endpoint": connection.endpoint(_setting(config, "endpointUrl") or "", draft)}
    result |= connection.security(policy, mode, draft)
    if username := _setting(config, "username"):
        return result | {"auth": connection.login(username, _setting(config, "password"), result, draft)}
    return result


def _read_buffer(configs: list[Table], draft: Draft) -> None:
    """Each step had a queue of its own. Here all share one outbox."""
    draft.settings["buffer"] = {
        "capacity": sum(config.take("inboundQueueCapacity", count) or 10_000 for config in configs),
        "offer_timeout": duration(max(_time(config, "offerTimeoutMs", 1) for config in configs)),
    }
    draft.settings["shutdown_grace"] = duration(max(_time(config, "shutdownGraceMs", 5) for config in configs))
    if len(configs) > 1:
        draft.changed(
            "all sources share one outbox: buffer.capacity is the sum of their inboundQueueCapacity, and "
            "buffer.offer_timeout and shutdown_grace are the longest of theirs"
        )


def _time(config: Table, key: str, default: float) -> float:
    seconds = config.take(key, milliseconds)
    return default if seconds is None else seconds


def _setting(config: Table, key: str) -> str | None:
    text = config.text(key)
    return Expanding(text) if text and REFERENCE.fullmatch(text) else text
