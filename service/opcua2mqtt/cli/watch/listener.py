"""Stays subscribed to the streams' topics on each broker, and hands what arrives to the tallies and the view."""

import asyncio
from collections.abc import Callable, Sequence

import aiomqtt

from opcua2mqtt.app.client_id import client_id_for
from opcua2mqtt.cli.watch.delivery import parse_delivery
from opcua2mqtt.cli.watch.filters import without_overlap
from opcua2mqtt.cli.watch.numbering import Finding
from opcua2mqtt.cli.watch.streams import Matcher, WatchedStream
from opcua2mqtt.cli.watch.views import View
from opcua2mqtt.config import SPARKPLUG, Config
from opcua2mqtt.config.brokers import broker_key
from opcua2mqtt.errors import BridgeError
from opcua2mqtt.formats.topics import topic_filter
from opcua2mqtt.mqtt.connection import Connection
from opcua2mqtt.mqtt.failures import describe

_RETRY_SECONDS = 1.0
_FIRST_REFUSAL_CODE = 0x80
_FAR_BEHIND = 10_000  # messages; the connection's queue is bounded, and discards when full


async def listen(config: Config, streams: Sequence[WatchedStream], view: View) -> None:
    """Runs until it is cancelled. A broker that is away is reported and tried again, unless none was ever reached."""
    names = list(dict.fromkeys(each.stream.broker for each in streams))
    never_reached: dict[str, str] = {}  # the reason for each such broker

    def on_absent(name: str, reason: str) -> None:
        never_reached[name] = reason
        if len(never_reached) == len(names) and not any(listener.was_reached for listener in listeners):
            raise BridgeError("\n".join(never_reached.values()))

    listeners = [
        _Listener(config, name, [each for each in streams if each.stream.broker == name], view, on_absent)
        for name in names
    ]
    try:
        async with asyncio.TaskGroup() as tasks:
            for listener in listeners:
                tasks.create_task(listener.run())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


class _Listener:
    """Our connection to one broker."""

    def __init__(
        self,
        config: Config,
        name: str,
        streams: Sequence[WatchedStream],
        view: View,
        on_absent: Callable[[str, str], None],
    ) -> None:
        self.was_reached = False
        self._name = name
        self._broker = config.all_brokers[config.broker_behind(name)]
        self._key = broker_key(config.broker_behind(name))
        self._label = f"broker {name}" if config.brokers else "broker"
        # It begins like the bridge's id at this broker, since access rules often go by that.
        self._client_id = client_id_for(config, self._broker, "watch")
        self._streams = streams
        self._matcher = Matcher(streams)
        self._view = view
        self._on_absent = on_absent
        self._said: set[str] = set()
        self._edge_nodes = None
        if name == SPARKPLUG:
            from opcua2mqtt.cli.watch.edge_nodes import EdgeNodes

            self._edge_nodes = EdgeNodes(config, streams, view)

    async def run(self) -> None:
        while True:
            try:
                async with Connection(self._broker, self._client_id, key=self._key) as connection:
                    await self._subscribe(connection)
                    async for message in connection.messages:
                        self._take(message)
                        if len(connection.messages) > _FAR_BEHIND:
                            self._say_once("behind", "messages come faster than they are shown, so holes may be ours")
            except aiomqtt.MqttError as error:
                reason = describe(error, self._key)
                if not self.was_reached:
                    self._on_absent(self._name, f"Cannot watch {self._broker.shown_url}: {reason}")
                self._say_once("lost", f"{reason}. What passes until we are back is not checked.")
            for each in self._streams:
                each.tally.forget_numbering()
            if self._edge_nodes:
                self._edge_nodes.forget_numbering()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _subscribe(self, connection: Connection) -> None:
        filters = without_overlap(topic_filter(each.stream) for each in self._streams)
        if self._edge_nodes:
            filters = self._edge_nodes.filters
        codes = await connection.subscribe([(topic, 1) for topic in filters])
        for topic, code in zip(filters, codes, strict=False):
            if getattr(code, "value", code) >= _FIRST_REFUSAL_CODE:  # type: ignore[operator]
                refusal = f"The {self._label} refuses a subscription to {topic}: {code}"
                raise BridgeError(f"{refusal}. Check its access rules.")
        self.was_reached = True
        self._said.discard("lost")
        self._say("watching", f"{', '.join(filters)} on {self._broker.shown_url}")

    def _take(self, message: aiomqtt.Message) -> None:
        if self._edge_nodes and self._edge_nodes.take(message.topic.value, message.payload):
            return
        if not message.payload:  # a retained topic is being cleared
            return
        delivery = parse_delivery(message.payload, getattr(message.properties, "UserProperty", ()))
        watched = self._matcher.find(delivery, message.topic.value) if delivery else None
        if delivery is None or watched is None:
            self._say_once("ignoring", f"messages from none of the configured streams, the first on {message.topic}")
            return
        if watched.labels:
            delivery = watched.labels.apply(delivery, watched.stream, message.topic.value)
        # A retained message is from any time in the past, so its number says nothing of what follows.
        if not message.retain:
            for finding in watched.tally.add(delivery):
                self._view.report(watched.label, finding)
        self._view.show(watched.label, delivery)

    def _say(self, kind: str, text: str) -> None:
        self._view.report(self._label, Finding(kind, text))

    def _say_once(self, kind: str, text: str) -> None:
        if kind not in self._said:
            self._said.add(kind)
            self._say(kind, text)
