"""The model of the Sparkplug edge node, and its topics."""

from typing import Annotated, NamedTuple

from pydantic import Field, ValidationInfo, field_validator

from opcua2mqtt.config.fields import Block, Flag, checked_text
from opcua2mqtt.config.names import check_topic_level
from opcua2mqtt.config.publish import DEFAULT_BROKER, check_known_broker

NAMESPACE = "spBv1.0"

_Id = Annotated[str, checked_text(check_topic_level)]


class EdgeNode(NamedTuple):
    """One process as a Sparkplug edge node."""

    group_id: str
    id: str
    primary_host: str | None
    aliases: bool
    read_back: bool

    @property
    def state_topic(self) -> str:
        return f"{NAMESPACE}/STATE/{self.primary_host}"

    def topic(self, kind: str, device_id: str = "") -> str:
        topic = f"{NAMESPACE}/{self.group_id}/{kind}/{self.id}"
        return f"{topic}/{device_id}" if device_id else topic


class SparkplugConfig(Block):
    """The Sparkplug B edge node, whose devices are the sources with format: sparkplug."""

    group_id: _Id = Field(description="The Sparkplug group.")
    edge_node_id: _Id = Field(description="Unique in its group. A shard adds -<index>.")
    primary_host: _Id | None = Field(None, description="Data is kept until the host with this id is online.")
    broker: _Id = Field(DEFAULT_BROKER, description="mqtt, or the name of one of brokers.")
    aliases: Flag = Field(False, description="Send numbers in place of the metrics' names in data.")
    read_back: Flag = Field(True, description="Keep data until the first message on its topic has come back.")

    @field_validator("group_id")
    @classmethod
    def _not_the_hosts(cls, group_id: str) -> str:
        if group_id == "STATE":
            raise ValueError("may not be STATE, which Sparkplug keeps for its hosts")
        return group_id

    @field_validator("broker")
    @classmethod
    def _known_broker(cls, broker: str, info: ValidationInfo) -> str:
        return check_known_broker(broker, info)

    def edge_node(self, shard_index: int | None) -> EdgeNode:
        """The index is None for a process that is the only one."""
        node_id = self.edge_node_id if shard_index is None else f"{self.edge_node_id}-{shard_index}"
        return EdgeNode(self.group_id, node_id, self.primary_host, self.aliases, self.read_back)
