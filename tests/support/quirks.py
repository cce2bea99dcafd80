"""A node-opcua server that plays many awkward PLCs at once, and a bridge that reads them."""

from tests.support.bridge import source
from tests.support.node_server import FOLDER

QUIRKS = FOLDER / "quirks.js"
MODES = ("subscribe", "poll")


def quirky(plc, name, **quirks):
    """The endpoint at which the server has these quirks. quirks.js lists them."""
    plc.ask("quirks", name=name, **quirks)
    return f"{plc.endpoint}/{name}"


def call_sizes(plc, name, service):
    return [count for called, count, _ in plc.ask("calls", name=name) if called == service]


def ids(folder, count):
    return [{"node_id": f"ns=2;s={folder}/{number}", "name": str(number)} for number in range(count)]


class Plant:
    """Each source is added with its own quirks, and publishes below `plant/<id>`."""

    def __init__(self, rig, plc):
        self.plc, self._rig, self._sources = plc, rig, []

    def add(self, id, nodes, quirks=None, publish=None, endpoint=None, **config):
        endpoint = endpoint or quirky(self.plc, id, **quirks or {})
        self._sources.append(source(id, endpoint, nodes, {"topic": "plant/{source}"} | (publish or {}), **config))

    def start(self):
        broker = self._rig.broker()
        self.subscriber = self._rig.subscriber(broker)
        self.bridge = self._rig.bridge({"mqtt": {"url": broker.url, "client_id": "plant"}, "sources": self._sources})
        self.bridge.wait_for_event("source.streaming")
        return self

    def messages(self, id, count=1, where=lambda message: True):
        return self.subscriber.wait_for(f"plant/{id}", count, where=where)

    def values(self, id, name):
        """So far, without repeats by keyframes."""
        messages = [each for each in self.messages(id) if "opcua.keyframe" not in each.properties]
        return [each.payload[name] for each in messages if name in each.payload]

    def wait_for_value(self, id, name, value):
        return self.messages(id, where=lambda message: message.payload.get(name, ...) == value)[0]

    def wait_for_values(self, id, count):
        """The last value of each tag, once there are this many tags."""

        def enough():
            merged = {name: value for message in self.messages(id) for name, value in message.payload.items()}
            del merged["ts_us"]
            return merged if len(merged) >= count else None

        return self.bridge.wait_for(enough, f"{count} tags of {id}")

    def status(self, id, where=lambda status: status["state"] == "streaming"):
        topic = f"opcua2mqtt/plant/sources/{id}"
        return self.subscriber.wait_for(topic, where=lambda message: where(message.payload))[-1].payload
