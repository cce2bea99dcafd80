"""The model of a group's `events`."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from pydantic import Field

from opcua2mqtt.config import values
from opcua2mqtt.config.fields import TEXT_SCHEMA, Block, Parsed, whole
from opcua2mqtt.config.node_ids import parse_node_id, parse_path
from opcua2mqtt.config.problems import excerpt
from opcua2mqtt.config.reading import QUEUE_SIZE_SCHEMA
from opcua2mqtt.model import BrowsePath, NodeId

T = TypeVar("T")

MAX_ENTRIES = 100  # of `types`, and of `fields`
_MAX_NAME = 512
_SERVER = "i=2253"
_LIST_SCHEMA = {"anyOf": [{"type": "array", "items": TEXT_SCHEMA, "maxItems": MAX_ENTRIES}, {"type": "string"}]}


def _notifier(value: object) -> NodeId | BrowsePath:
    text = values.parse_text(value)
    if text.startswith("/"):
        return BrowsePath(parse_path(text))
    try:
        return parse_node_id(text)
    except ValueError as error:
        raise ValueError(f"is neither a path such as /Objects/Press nor a valid node id: {error}") from None


def _name(text: str) -> str:
    if not text or len(text) > _MAX_NAME or not text.isprintable():
        raise ValueError(f"each entry must be 1 to {_MAX_NAME} printable characters")
    return text


def _type(text: str) -> NodeId | str:
    try:
        return parse_node_id(text) if "=" in text else _name(text)
    except ValueError as error:
        raise ValueError(f"{excerpt(text)} is neither a type's name nor a valid node id: {error}") from None


def _field(text: str) -> str:
    _name(text)
    if "," in text or "=" in text:  # they divide the entries of opcua.bad_status
        raise ValueError(f"{excerpt(text)} may not hold a comma or an equals sign; a field is a name, such as PartId")
    try:
        parse_path(f"/{text}")
    except ValueError:
        raise ValueError(f"{excerpt(text)} is not a browse path such as PartId or Result/Force") from None
    return text


def _list_of(parse: Callable[[str], T]) -> Parsed:
    def parse_all(value: object) -> tuple[T, ...]:
        entries = value if isinstance(value, list | tuple) else [value]
        if len(entries) > MAX_ENTRIES:
            raise ValueError(f"has more than the limit of {MAX_ENTRIES} entries")
        return tuple(dict.fromkeys(parse(values.parse_text(each).strip()) for each in entries))

    return Parsed(parse_all, _LIST_SCHEMA)


class EventsConfig(Block):
    """Which events are read, with mode: events."""

    notifier: Annotated[NodeId | BrowsePath, Parsed(_notifier, TEXT_SCHEMA)] = Field(
        _SERVER,  # type: ignore[assignment]
        description="The object whose events are read, by node id or path. By default the Server object.",
    )
    min_severity: Annotated[int, whole(0, 1000)] = Field(
        0, description="Leave out events below this, but no later change of an alarm that has passed."
    )
    types: Annotated[tuple[NodeId | str, ...], _list_of(_type)] = Field(
        (), description="Only these event types, by name or node id, and their subtypes. By default all."
    )
    fields: Annotated[tuple[str, ...], _list_of(_field)] = Field(
        (), description="Further fields of each event, by browse path, such as PartId or Result/Force."
    )
    queue_size: Annotated[int | None, Parsed(values.parse_queue_size, QUEUE_SIZE_SCHEMA)] = Field(
        None, description="Events that the server keeps for us. The default, auto, is as many as it grants, to 50,000."
    )

    @property
    def requested(self) -> tuple[object, ...]:
        """What the server is asked for. The other keys are applied in the bridge."""
        return self.notifier, self.fields, self.queue_size
