"""The model of a group's `trigger`."""

from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from opcua2mqtt.config import values
from opcua2mqtt.config.fields import TEXT_SCHEMA, Block, Duration, Parsed, one_of
from opcua2mqtt.config.node_ids import parse_node_id, parse_path
from opcua2mqtt.model import BrowsePath, NodeId, NodeSpec

When = Literal["rising", "falling", "change"]

_NAME = "(trigger)"  # in logs and findings; it is never published


def _node_id(value: object) -> NodeId:
    text = values.parse_text(value)
    try:
        return parse_node_id(text)
    except ValueError as error:
        raise ValueError(f"is not a valid node id: {error}") from None


def _path(value: object) -> BrowsePath:
    return BrowsePath(parse_path(values.parse_text(value)))


class TriggerConfig(Block):
    """The node that says when a record is to be read, with mode: trigger."""

    node_id: Annotated[NodeId, Parsed(_node_id, TEXT_SCHEMA)] | None = Field(None, description="The trigger's id.")
    path: Annotated[BrowsePath, Parsed(_path, TEXT_SCHEMA)] | None = Field(
        None, description="In place of node_id: its browse names, such as /Objects/Press/Done."
    )
    when: Annotated[When, one_of(When)] = Field(
        "rising", description="rising: from false or 0 to anything else. falling: the other way. change: any change."
    )
    sampling_interval: Duration = Field(0.1, description="How often the server samples it. 0 is its fastest.")

    @property
    def node(self) -> NodeSpec:
        target = self.node_id or self.path
        assert target is not None
        return NodeSpec(_NAME, target)

    @field_validator("path")
    @classmethod
    def _one_address(cls, path: BrowsePath | None, info: ValidationInfo) -> BrowsePath | None:
        if "node_id" not in info.data:
            return path
        if path and info.data["node_id"]:
            raise ValueError("cannot be used with node_id; remove one of them")
        if not path and not info.data["node_id"]:
            raise ValueError("is required unless node_id is given, as in {node_id: 'ns=2;s=Done'}")
        return path
