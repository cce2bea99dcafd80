"""Joins the Sparkplug streams to the edge node. It is imported only where `sparkplug` is configured."""

from collections.abc import Mapping
from functools import partial

from opcua2mqtt.config import SPARKPLUG, Config, MqttConfig
from opcua2mqtt.outbox import Outbox
from opcua2mqtt.sparkplug.device import Device
from opcua2mqtt.sparkplug.feed import GroupView
from opcua2mqtt.sparkplug.node import Node
from opcua2mqtt.sparkplug.record import NodeRecord
from opcua2mqtt.status import BrokerStatus
from opcua2mqtt.stream import GroupWriter


def _view_of(writer: GroupWriter) -> GroupView:
    dropped = sum(stream.cursor.dropped for stream in writer.streams if stream.config.format == SPARKPLUG)
    return GroupView(writer.presence.state, writer.tags, dropped)


def update_device(devices: dict[str, Device], source_id: str, writers: Mapping[str, GroupWriter]) -> None:
    """Gives each Sparkplug stream among a source's writers its feed. A source without any is no device."""
    fed = {
        group_id: writer
        for group_id, writer in writers.items()
        if any(stream.config.format == SPARKPLUG for stream in writer.streams)
    }
    if not fed:
        devices.pop(source_id, None)
        return
    device = devices.setdefault(source_id, Device())
    for group_id in device.feeds.keys() - fed.keys():
        device.remove_feed(group_id)
    for group_id, writer in fed.items():
        feed = device.feeds.get(group_id) or device.add_feed(group_id, partial(_view_of, writer))
        writer.use_encoder(SPARKPLUG, feed.encode)


def make_node(
    config: Config, broker: MqttConfig, key: str, devices: dict[str, Device], outbox: Outbox, status: BrokerStatus
) -> Node:
    """`key` is that broker's place in the configuration."""
    backlog = outbox.backlog(SPARKPLUG)
    return Node(config.edge_node(), broker, key, devices, backlog, NodeRecord(outbox), status)
