import json
import uuid
from dataclasses import dataclass
from functools import cached_property

from paho.mqtt import client as paho
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions

from tests.support.waiting import TIMEOUT, wait_until


@dataclass
class Received:
    topic: str
    raw: bytes
    pairs: list  # the user properties in order, repeated names kept
    content_type: str | None
    retain: bool  # as published
    qos: int

    @cached_property
    def payload(self):
        return json.loads(self.raw)

    @cached_property
    def properties(self):
        """The user properties, with those of one name joined by commas."""
        return {name: ",".join(value for key, value in self.pairs if key == name) for name, _ in self.pairs}


class Subscriber:
    """An MQTT 5 client that records what arrives.

    It reconnects, and its session waits for it, so with a `persistent` broker it misses nothing in a restart.
    """

    def __init__(self, port, topic="#", *, username=None, password=None):
        self.messages = []
        self.subscriptions = 0  # one more after each reconnection
        self._port, self._topic = port, topic
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2, f"test-{uuid.uuid4().hex}", protocol=paho.MQTTv5)
        self.client.username_pw_set(username, password)
        self.client.reconnect_delay_set(0.1, 0.1)
        self.client.on_connect = self._on_connect
        self.client.on_subscribe = self._on_subscribe
        self.client.on_message = self._on_message

    def start(self):
        properties = Properties(PacketTypes.CONNECT)
        properties.SessionExpiryInterval = 600
        self.client.connect("127.0.0.1", self._port, clean_start=False, properties=properties)
        self.client.loop_start()
        wait_until(lambda: self.subscriptions, "the subscription")
        return self

    def on(self, topic):
        """The messages so far that match this filter."""
        messages = self.messages[:]
        matching = {name for name in {message.topic for message in messages} if paho.topic_matches_sub(topic, name)}
        return [message for message in messages if message.topic in matching]

    def wait_for(self, topic, count=1, where=lambda message: True, timeout=TIMEOUT):
        """All messages that match the filter and `where`, once there are at least `count`."""

        def enough():
            found = [message for message in self.on(topic) if where(message)]
            return found if len(found) >= count else None

        return wait_until(enough, f"{count} message(s) on {topic}", timeout)

    def values(self, topic, name):
        """One tag's values from grouped messages, in order of arrival."""
        return [message.payload[name] for message in self.on(topic) if name in message.payload]

    def publish(self, topic, payload, pairs=(), retain=False):
        properties = Properties(PacketTypes.PUBLISH)
        if pairs:
            properties.UserProperty = list(pairs)
        self.client.publish(topic, payload, 1, retain, properties).wait_for_publish(TIMEOUT)

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()

    def _on_connect(self, client, userdata, flags, reason, properties):
        client.subscribe(self._topic, options=SubscribeOptions(qos=2, retainAsPublished=True))

    def _on_subscribe(self, client, userdata, mid, reasons, properties):
        self.subscriptions += 1

    def _on_message(self, client, userdata, message):
        pairs = getattr(message.properties, "UserProperty", [])
        content_type = getattr(message.properties, "ContentType", None)
        self.messages.append(
            Received(message.topic, message.payload, pairs, content_type, bool(message.retain), message.qos)
        )
