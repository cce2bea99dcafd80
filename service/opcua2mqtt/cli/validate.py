"""`validate`: the offline check of a configuration and the files that it names."""

import sys
from collections.abc import Iterator

from opcua2mqtt.cli.arguments import ConfigPath
from opcua2mqtt.config import Config, Group, Source, load_config
from opcua2mqtt.config.problems import printable
from opcua2mqtt.config.values import format_duration
from opcua2mqtt.errors import ConfigError
from opcua2mqtt.model.nodes import Subtree, address_of
from opcua2mqtt.pki import check_files


def command(path: ConfigPath = None) -> None:
    """Check the configuration, its sheets and its certificates. Connects to nothing and writes nothing."""
    config = load_config(path, name_missing_files=True)
    errors, warnings = check_files(config)
    for warning in (*config.warnings, *warnings):
        print(f"warning: {warning}", file=sys.stderr)
    if errors:
        raise ConfigError(errors)
    print("The configuration is valid.")
    lines = list(_broker_lines(config))
    for source in config.sources:
        lines += _source_lines(source, config)
    for line in lines:
        print(printable(f"  {line}"))


def _broker_lines(config: Config) -> Iterator[str]:
    for name, broker in config.all_brokers.items():
        title = f"broker {name}" if config.brokers else "broker"
        yield f"{title}: {broker.host} port {broker.port}{' with TLS' if broker.secure else ''}"


def _source_lines(source: Source, config: Config) -> Iterator[str]:
    """One line for a source that has only the unnamed group, and otherwise one more for each group."""
    session = source.config
    endpoints = " or ".join(server.endpoint for server in session.servers)
    policy = session.security_policy
    security = "not secured" if policy == "none" else f"{policy} with {session.security_mode}"
    shard = f", on shard {config.shard.owner_of(source.id)}" if config.shard.count > 1 else ""
    if [group.id for group in source.groups] == [""]:
        (group,) = source.groups
        reading = f"{_nodes(group)} from {endpoints}, {_mode(group)}"
        yield f"source {source.id}: {reading}, {security}, {_streams(group, config)}{shard}"
        return
    yield f"source {source.id}: {endpoints}, {security}{shard}"
    for group in source.groups:
        title = f"group {group.id}" if group.id else "config.nodes"
        yield f"  {title}: {_nodes(group)}, {_mode(group)}, {_streams(group, config)}"


def _nodes(group: Group) -> str:
    if group.events:
        return f"the events of {address_of(group.events.notifier)}"
    subtrees = sum(isinstance(node.target, Subtree) for node in group.nodes)
    counts = {"node": len(group.nodes) - subtrees, "subtree": subtrees}
    return " and ".join(f"{count:,} {noun}{'s' if count > 1 else ''}" for noun, count in counts.items() if count)


def _mode(group: Group) -> str:
    if trigger := group.trigger:
        event = {"rising": "rises", "falling": "falls", "change": "changes"}[trigger.when]
        return f"read when {address_of(trigger.node.target)} {event}"
    return f"polled every {format_duration(group.interval)}" if group.interval else "subscribed"


def _streams(group: Group, config: Config) -> str:
    places = (f"{stream.topic} on {stream.broker}" if config.brokers else stream.topic for stream in group.streams)
    return f"published to {' and to '.join(places)}"
