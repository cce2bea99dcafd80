"""The shape of the file as it is typed. The validation, the schema and the variables' names all follow from it."""

from typing import TYPE_CHECKING, Annotated, Any, get_origin

from pydantic import Field, SkipValidation, ValidationInfo, create_model, field_validator

from opcua2mqtt.config.events import EventsConfig
from opcua2mqtt.config.fields import Block, NotUsed, block_of, checked_name, checked_text, one_of
from opcua2mqtt.config.names import check_topic_level, check_var_name, check_var_value
from opcua2mqtt.config.publish import Publish, PublishConfig
from opcua2mqtt.config.reading import NodeEntries, Reading
from opcua2mqtt.config.service import Settings
from opcua2mqtt.config.source import Kind, SourceConfig

MAX_GROUPS = 100
LENIENT_PREFIX = "Lenient"  # of the names of the models behind `defaults`

_Id = Annotated[str, checked_text(check_topic_level)]
_Vars = dict[Annotated[str, checked_name(check_var_name)], Annotated[str, checked_text(check_var_value)]]


class ConfigEntry(Reading, SourceConfig):
    """How to reach the server, and the nodes that belong to no named group."""

    nodes: NodeEntries = Field([], repr=False, description="What to read. Optional beside groups.")

    @field_validator("mode")
    @classmethod
    def _events_need_a_group(cls, mode: str) -> str:
        if mode == "events":
            raise ValueError(
                "cannot be events here; give the source a group, as in groups: [{id: alarms, mode: events}]"
            )
        return mode


class GroupEntry(Reading):
    """Nodes that are read and published in their own way."""

    id: _Id = Field(description="Names the group in topics and logs.")
    nodes: NodeEntries = Field(None, repr=False, description="What to read.")  # type: ignore[arg-type]
    events: EventsConfig | None = Field(None, description="Which events to read. Only with mode: events.")
    publish: Publish = Field((), validate_default=False, description="How to publish. By default as the source does.")

    @field_validator("nodes")
    @classmethod
    def _unless_events(cls, nodes: object, info: ValidationInfo) -> object:
        mode = info.data.get("mode")
        if mode == "events" and nodes is not None:
            raise NotUsed("is not used with mode: events; events.notifier says whose events are read")
        if mode not in ("events", None) and nodes is None:
            raise ValueError("is required (what to read)")
        return nodes

    @field_validator("events", mode="before")
    @classmethod
    def _only_with_events(cls, events: object, info: ValidationInfo) -> object:
        mode = info.data.get("mode")
        if mode not in ("events", None) and events is not None:
            raise NotUsed("is only used with mode: events; set that, or remove it")
        return {} if mode == "events" and events is None else events


class SourceEntry(Block):
    """One OPC UA server, and what is read from it."""

    id: _Id = Field(description="Names the source in topics and logs.")
    kind: Annotated[Kind, one_of(Kind)] = Field("opcua", description="opcua is the only kind.")
    vars: _Vars = Field({}, description="Further placeholders for its topics.")
    config: ConfigEntry = Field(description="How to read.")
    groups: tuple[GroupEntry, ...] = Field((), max_length=MAX_GROUPS, description="Groups on the same session.")
    publish: Publish = Field(
        (PublishConfig(),), validate_default=False, description="How to publish: one mapping, or a list of them."
    )


def _lenient(model: type[Block], *, without: str = "") -> type[Block]:
    """A model with the same keys and values, which requires no key and has no rule across keys."""
    fields: dict[str, Any] = {}
    for key, field in model.model_fields.items():
        annotation: Any = field.annotation
        if block := block_of(annotation):
            inner: Any = _lenient(block)
            annotation = tuple[inner, ...] if get_origin(annotation) is tuple else inner
        if field.metadata:
            annotation = Annotated[annotation, *field.metadata]
        if key != without:
            fields[key] = (annotation, Field(None, validate_default=False, description=field.description))
    return create_model(f"{LENIENT_PREFIX}{model.__name__}", __base__=Block, **fields)


# This checks each value of `defaults`, also one that every source replaces. The rest is checked in each source.
if TYPE_CHECKING:
    _Defaults = Block
else:
    _Defaults = _lenient(SourceEntry, without="id")


class Document(Settings):
    """The configuration of opcua2mqtt."""

    defaults: _Defaults | None = Field(None, description="Keys that every source has, unless it gives its own.")
    # A source can be validated only together with `defaults`, which sources.py does.
    sources: list[SkipValidation[SourceEntry]] = Field(min_length=1, description="The OPC UA servers to read.")
