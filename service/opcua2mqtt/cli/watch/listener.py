"""Stays subscribed to the sources' topics, and hands what arrives to the tallies and the view."""

import asyncio
from collections.abc import Mapping

import aiomqtt

from opcua2mqtt.app.state import client_id_for
from opcua2mqtt.cli.watch.delivery import parse_delivery
from opcua2mqtt.cli.watch.filters import without_overlap
from opcua2mqtt.cli.watch.numbering import Finding
from opcua2mqtt.cli.watch.tally import Tally
from opcua2mqtt.cli.watch.views import View
from opcua2mqtt.config import Config
from opcua2mqtt.errors import BridgeError
from opcua2mqtt.formats.topics import topic_filter
from opcua2mqtt.mqtt.connection import Connection, describe

_RETRY_SECONDS = 1.0
_FIRST_REFUSAL_CODE = 0x80
_FAR_BEHIND = 10_000  # messages; the connection's queue is bounded, and discards when full


class Listener:
    def __init__(self, config: Config, tallies: Mapping[str, Tally], view: View) -> None:
        self._config = config
        self._tallies = tallies
        self._view = view
        self._subscribed: bool | None = None  # None until the first time
        self._said: set[str] = set()

    async def run(self) -> None:
        mqtt, client_id = self._config.mqtt, client_id_for(self._config, "watch")
        while True:
            try:
                async with Connection(mqtt, client_id) as connection:
                    await self._subscribe(connection)
                    async for message in connection.messages:
                        self._take(message)
                        if len(connection.messages) > _FAR_BEHIND:
                            self._say_once("behind", "messages come faster than they are shown, so holes may be ours")
            except aiomqtt.MqttError as error:
                if self._subscribed is None:
                    raise BridgeError(f"Cannot watch {mqtt.shown_url}: {describe(error)}") from None
                if self._subscribed:
                    self._say("lost", f"{describe(error)}. What passes until we are back is not checked.")
                self._subscribed = False
            for tally in self._tallies.values():
                tally.forget_numbering()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _subscribe(self, connection: Connection) -> None:
        filters = without_overlap(map(topic_filter, self._config.sources))
        codes = await connection.subscribe([(topic, 1) for topic in filters])
        for topic, code in zip(filters, codes, strict=False):
            if getattr(code, "value", code) >= _FIRST_REFUSAL_CODE:  # type: ignore[operator]
                raise BridgeError(f"The broker refuses a subscription to {topic}: {code}. Check its access rules.")
        self._subscribed = True
        self._say("watching", f"{', '.join(filters)} on {self._config.mqtt.shown_url}")

    def _take(self, message: aiomqtt.Message) -> None:
        delivery = parse_delivery(message.payload, getattr(message.properties, "UserProperty", ()))
        if delivery is None or delivery.source not in self._tallies:
            self._say_once("ignoring", f"messages from none of the configured sources, the first on {message.topic}")
            return
        # A retained message is from any time in the past, so its number says nothing of what follows.
        if not message.retain:
            for finding in self._tallies[delivery.source].add(delivery):
                self._view.report(delivery.source, finding)
        self._view.show(delivery)

    def _say(self, kind: str, text: str) -> None:
        self._view.report("broker", Finding(kind, text))

    def _say_once(self, kind: str, text: str) -> None:
        if kind not in self._said:
            self._said.add(kind)
            self._say(kind, text)
