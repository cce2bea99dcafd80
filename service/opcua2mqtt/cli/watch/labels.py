"""The user's names and the units of a group's tags, for the formats whose messages lack them."""

import re

from opcua2mqtt.cli.watch.delivery import Delivery, Reading
from opcua2mqtt.config import Group, Stream
from opcua2mqtt.model import MAX_NODES, NodeId

_MAX_UNIT = 40


def topic_pattern(stream: Stream) -> str:
    """Matches the stream's topics. Its first group, if it has one, is the tag's name."""
    pattern = re.escape(stream.topic).replace(re.escape("{subscription}"), "(?:[0-9]+|poll)")
    return pattern.replace(re.escape("{name}"), "(.+)")


class Labels:
    """What is known of one group's tags: from the configuration, from its other streams, or from the server."""

    def __init__(self, group: Group) -> None:
        self._names: dict[str, str] = {}  # by node id
        self._units = {spec.name: spec.unit for spec in group.nodes if spec.unit}
        for spec in reversed(group.nodes):
            if isinstance(spec.target, NodeId):
                # A message has a namespace's index and never its URI, so only the identifier can be compared.
                by_uri = isinstance(spec.target.namespace, str)
                self._names[_identifier(str(spec.target)) if by_uri else str(spec.target)] = spec.name

    def learn(self, node_id: NodeId, name: str, unit: str) -> None:
        self._names[str(node_id)] = name
        self._units.setdefault(name, unit)

    def apply(self, delivery: Delivery, stream: Stream, topic: str) -> Delivery:
        readings = delivery.readings
        if delivery.format in ("record", "tag"):
            readings = [each._replace(name=self._name(each, stream, topic)) for each in readings]
        return delivery._replace(readings=[self._with_unit(each) for each in readings])

    def _name(self, reading: Reading, stream: Stream, topic: str) -> str:
        if (match := re.fullmatch(topic_pattern(stream), topic)) and match.groups():
            return match[1]
        given = reading.name
        return self._names.get(given) or self._names.get(_identifier(given)) or given or topic

    def _with_unit(self, reading: Reading) -> Reading:
        if not reading.unit:
            return reading._replace(unit=self._units.get(reading.name, ""))
        if len(self._units) < MAX_NODES:
            self._units[reading.name] = reading.unit[:_MAX_UNIT]
        return reading


def _identifier(node_id: str) -> str:
    return ";" + node_id.partition(";")[2]
