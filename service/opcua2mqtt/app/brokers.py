"""The running publishers: one for each broker, and the Sparkplug edge node."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

import structlog

from opcua2mqtt.app.client_id import service_client_id
from opcua2mqtt.config import SPARKPLUG, Config, MqttConfig, SparkplugConfig
from opcua2mqtt.config.brokers import broker_key
from opcua2mqtt.errors import BridgeError
from opcua2mqtt.mqtt.publisher import Publisher
from opcua2mqtt.outbox import Outbox
from opcua2mqtt.status import BrokerStatus, SourceStatus, Status

if TYPE_CHECKING:
    from opcua2mqtt.sparkplug.device import Device
    from opcua2mqtt.sparkplug.node import Node

log = structlog.get_logger()


class Brokers:
    """Starts a publisher for each broker, also for one that an edit adds. A running one is never changed."""

    def __init__(self, tasks: asyncio.TaskGroup, config: Config, status: Status, outbox: Outbox) -> None:
        self.running: dict[str, MqttConfig] = {}
        self.sparkplug: SparkplugConfig | None = None  # as it runs
        self.devices: dict[str, Device] = {}  # of the edge node, by source id
        self.on_connected: Callable[[str], None] = lambda _name: None
        self._tasks = tasks
        self._config = config
        self._status = status
        self._outbox = outbox
        self._publishers: list[tuple[Publisher, asyncio.Task[None]]] = []
        self._nodes: list[tuple[Node, asyncio.Task[None]]] = []
        self.add_new(config)
        for name, count in outbox.waiting().items():
            if name not in status.brokers:
                effect = "they stay until it is configured again, or their room is needed"
                log.warning("outbox.unknown_broker", broker=broker_key(name), messages=count, effect=effect)

    def add_new(self, config: Config) -> None:
        # An edit of these two needs a restart.
        config = config.model_copy(update={"state_dir": self._config.state_dir, "shard": self._config.shard})
        for name in config.all_brokers:
            if name not in self.running:
                self._start(config, name)
        if config.sparkplug and not self.sparkplug:
            self._start_edge_node(config, config.sparkplug)

    def _start_edge_node(self, config: Config, sparkplug: SparkplugConfig) -> None:
        from opcua2mqtt.app.edge_node import make_node

        shared = self._status.brokers[sparkplug.broker]
        status = BrokerStatus(key=SPARKPLUG, url=shared.url, client_id=f"{shared.client_id}-{SPARKPLUG}")
        node = make_node(config, self.running[sparkplug.broker], shared.key, self.devices, self._outbox, status)
        self.sparkplug = sparkplug
        self._status.brokers[SPARKPLUG] = status
        self._nodes.append((node, self._tasks.create_task(node.run())))

    def _start(self, config: Config, name: str) -> None:
        broker = config.all_brokers[name]
        try:
            client_id = service_client_id(config, name)
        except OSError as error:
            raise BridgeError(f"cannot use state_dir {self._config.state_dir}: {error}") from None
        status = BrokerStatus(key=broker_key(name), url=broker.shown_url, client_id=client_id)
        publisher = Publisher(broker, self._outbox.backlog(name), status, self._status.sources)
        publisher.on_connected = lambda: self.on_connected(name)
        for source in self._status.sources.values():
            publisher.status_topics.watch(source)
        self.running[name] = broker
        self._status.brokers[name] = status
        self._publishers.append((publisher, self._tasks.create_task(publisher.run())))

    def watch(self, source: SourceStatus) -> None:
        """Puts the source on the status topics of every broker."""
        for publisher, _ in self._publishers:
            publisher.status_topics.watch(source)

    async def stop(self, grace: float) -> None:
        running: list[tuple[Publisher | Node, asyncio.Task[None]]] = [*self._publishers, *self._nodes]
        await asyncio.gather(*(sender.drain(grace) for sender, _ in running))
        for _, task in running:
            task.cancel()
