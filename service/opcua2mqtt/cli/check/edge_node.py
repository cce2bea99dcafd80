"""The check of the Sparkplug edge node: its login and its subscriptions, and nothing published.

It has a client id of its own, and no will, since an NDEATH on the node's topic could be taken for the running node's.
"""

import asyncio
from contextlib import suppress

import aiomqtt

from opcua2mqtt.app.client_id import client_id_for
from opcua2mqtt.cli.check.findings import Finding, failed, passed
from opcua2mqtt.config import SPARKPLUG, Config
from opcua2mqtt.config.brokers import broker_key
from opcua2mqtt.mqtt.connection import Connection
from opcua2mqtt.mqtt.failures import describe
from opcua2mqtt.pki import PkiError
from opcua2mqtt.sparkplug.commands import Commands
from opcua2mqtt.sparkplug.node import STATE_COMES_WITHIN, subscribe


async def check_edge_node(config: Config) -> list[Finding]:
    assert config.sparkplug is not None
    node = config.edge_node()
    key = broker_key(config.sparkplug.broker)
    broker = config.all_brokers[config.sparkplug.broker]
    commands = Commands(has_primary_host=bool(node.primary_host))
    told = asyncio.Event()

    def hear(topic: str, payload: bytes) -> None:
        if topic == node.state_topic:
            commands.take_state(topic, payload)
            told.set()

    try:
        async with Connection(broker, client_id_for(config, broker, "check"), key=key) as connection:
            connection.on_message(hear)
            await subscribe(connection, node)
            if node.primary_host:
                with suppress(TimeoutError):
                    await asyncio.wait_for(told.wait(), STATE_COMES_WITHIN)
    except (aiomqtt.MqttError, PkiError) as error:
        return [failed(SPARKPLUG, describe(error, key), f"Check {key}, and that its user may use {node.topic('+')}/#")]

    if connection.terms.max_qos < 1:
        return [failed(SPARKPLUG, "the broker takes no QoS 1, which the will must have", "Allow QoS 1 on the broker")]
    findings = [passed(SPARKPLUG, f"edge node {node.group_id}/{node.id} may log in and subscribe to its commands")]
    if node.primary_host and commands.host_online:
        findings.append(passed("primary host", f"{node.primary_host} is online"))
    elif node.primary_host:
        detail = f"{node.primary_host} is offline" if told.is_set() else f"there is nothing on {node.state_topic}"
        fix = "Data is kept until it is online. Start it, or check sparkplug.primary_host"
        findings.append(Finding("primary host", "warning", detail, fix))
    return findings
