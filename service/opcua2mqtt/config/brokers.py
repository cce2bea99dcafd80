"""The rules across the brokers. The keys of one broker are in broker.py."""

from dataclasses import replace
from typing import Any

from opcua2mqtt.config.groups import Group
from opcua2mqtt.config.layers import mapping_at, value_at
from opcua2mqtt.config.problems import KeyPath, Report
from opcua2mqtt.config.publish import DEFAULT_BROKER, SPARKPLUG
from opcua2mqtt.config.service import Config


def broker_path(name: str) -> KeyPath:
    """Where the keys of a broker of Config.all_brokers stand in the file."""
    return (name,) if name == DEFAULT_BROKER else ("brokers", name)


def broker_key(name: str) -> str:
    """The same as text, also for the edge node."""
    return name if name in (DEFAULT_BROKER, SPARKPLUG) else f"brokers.{name}"


def require_urls(document: dict[str, Any], report: Report) -> None:
    """Only `mqtt` stands for this machine by default. A further broker without a URL is a slip."""
    for name, broker in mapping_at(document, ("brokers",)).items():
        if isinstance(broker, dict) and value_at(broker, ("url",)) is None:
            report.refuse(("brokers", name, "url"), "is required, as in url: mqtts://broker.example")


def check_brokers(config: Config, report: Report) -> None:
    first: dict[tuple[object, ...], str] = {}
    for name, broker in config.all_brokers.items():
        if name != DEFAULT_BROKER and "url" not in broker.model_fields_set:
            continue  # require_urls() has refused it
        client = (broker.host.lower(), broker.port, broker.path, broker.client_id)
        other = first.setdefault(client, name)
        if other != name:
            report.refuse(
                broker_path(name),
                f"has the address and the client id of {other}, so the broker would drop each for the other; "
                "give it a client_id of its own, or remove it",
            )
    used = config.used_brokers
    for name in config.brokers:
        if name not in used:
            report.warn(broker_path(name), f"gets no data; name it in a publish entry, as in broker: {name}")


def join_edge_node(config: Config, report: Report) -> None:
    """Gives the Sparkplug streams their topics, which depend on the node and its shard."""

    def with_topic(group: Group, topic: str) -> Group:
        streams = (replace(each, topic=topic) if each.format == SPARKPLUG else each for each in group.streams)
        return replace(group, streams=tuple(streams))

    for index, source in enumerate(config.sources):
        topic = config.edge_node(source.id).topic("DDATA", source.id)
        config.sources[index] = replace(source, groups=tuple(with_topic(group, topic) for group in source.groups))
    if SPARKPLUG not in config.used_brokers and not report.problems:
        report.warn((SPARKPLUG,), "has no devices; give a source publish: {format: sparkplug}")
