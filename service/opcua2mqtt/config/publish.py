"""The model of one entry of `publish`."""

from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from opcua2mqtt.config.fields import (
    Block,
    Flag,
    NotUsed,
    Parsed,
    checked_text,
    choice_schema,
    context_of,
    one_of,
    whole,
)
from opcua2mqtt.config.names import check_placeholders, check_topic_level, check_topic_text
from opcua2mqtt.config.problems import nearest
from opcua2mqtt.config.values import parse_choice

Format = Literal["grouped", "record", "tag", "state", "sparkplug", "event", "alarms"]
TagField = Literal[
    "value", "timestamp_ms", "quality", "unit", "text", "name", "node_id", "type", "range", "description"
]
Attributes = Literal["properties", "payload"]

# Each message of these says everything, is retained, and takes the place of the one before.
SNAPSHOT_FORMATS = ("state", "alarms")
# These say what is current. They have `fields`, and are retained by default.
CURRENT_FORMATS = ("tag", "state")
DEFAULT_FIELDS: tuple[TagField, ...] = get_args(TagField)[:5]

DEFAULT_BROKER = "mqtt"
SPARKPLUG = "sparkplug"  # a format, and the name under which the edge node stands among the brokers
MAX_STREAMS_OF_GROUP = 16
# In a named group, /{group} follows {source}.
DEFAULT_TOPICS = {
    "grouped": "opcua/{host}/{source}",
    "record": "opcua/{host}/{source}/{name}",
    "tag": "opcua/{host}/{source}/{name}",
    "state": "opcua/{host}/{source}/state",
    "sparkplug": "spBv1.0",  # the rest is added once the edge node is known
    "event": "opcua/{host}/{source}",
    "alarms": "opcua/{host}/{source}/active",
}
EVENT_FORMATS: tuple[Format, ...] = ("event", "alarms")  # those of mode: events, which has both by default

_FIELD_SCHEMA = choice_schema(*get_args(TagField))
_FIELDS_SCHEMA = {"anyOf": [{"type": "array", "items": _FIELD_SCHEMA, "minItems": 1}, _FIELD_SCHEMA]}


def _parse_fields(value: object) -> tuple[str, ...]:
    entries = value if isinstance(value, list | tuple) else [value]
    if not entries:
        raise ValueError("is empty; list keys such as [value, timestamp_ms], or leave it out")
    try:
        return tuple(dict.fromkeys(parse_choice(each, choices=get_args(TagField)) for each in entries))
    except ValueError as error:
        raise ValueError(f"each entry {error}") from None


def check_known_broker(broker: str, info: ValidationInfo) -> str:
    known = (DEFAULT_BROKER, *context_of(info).brokers)
    if broker not in known:
        close = nearest(broker, known)
        advice = f"did you mean {close}?" if close else f"add it under brokers, or choose from {', '.join(known)}"
        raise ValueError(f"names no broker; {advice}")
    return broker


class PublishConfig(Block):
    """How to publish."""

    format: Annotated[Format, one_of(Format)] = Field(
        "grouped",
        description="grouped: the nodes that changed, in one message. record: one message for each. "
        "tag: one retained topic for each. state: all in one retained message. sparkplug: Sparkplug B. "
        "With mode: events, event or alarms.",
    )
    broker: Annotated[str, checked_text(check_topic_level)] = Field(
        DEFAULT_BROKER, validate_default=False, description="mqtt, or the name of one of brokers."
    )
    topic: Annotated[str, checked_text(check_topic_text)] | None = Field(
        None, description="May hold {host}, {source}, {group}, {subscription}, vars and, with record or tag, {name}."
    )
    qos: Annotated[int, whole(0, 2)] = Field(1, validate_default=False, description="MQTT's quality of service.")
    retain: Flag = Field(
        False, description="Have the broker keep each topic's last message. With tag and state the default is true."
    )
    fields: Annotated[tuple[TagField, ...], Parsed(_parse_fields, _FIELDS_SCHEMA)] = Field(
        DEFAULT_FIELDS, description="The keys that each tag has, with format: tag or state."
    )
    coalesce: Flag = Field(False, description="Keep only each node's last value of a response.")
    attributes: Annotated[Attributes, one_of(Attributes)] = Field(
        "properties",
        validate_default=False,
        description="Send the attributes as MQTT 5 user properties, or in the payload.",
    )

    @field_validator("format")
    @classmethod
    def _has_edge_node(cls, name: str, info: ValidationInfo) -> str:
        if name == SPARKPLUG and not context_of(info).has_edge_node:
            raise ValueError(
                "needs the top-level key sparkplug, as in sparkplug: {group_id: plant, edge_node_id: line}"
            )
        return name

    @field_validator("broker", "topic", "qos", "retain", "attributes")
    @classmethod
    def _not_with_sparkplug(cls, value: object, info: ValidationInfo) -> object:
        if info.data.get("format") != SPARKPLUG or not value:
            return value
        if info.field_name == "broker":
            raise NotUsed("is not used with format: sparkplug; set sparkplug.broker instead")
        raise NotUsed("is not used with format: sparkplug, where the standard decides it; remove it")

    @field_validator("broker")
    @classmethod
    def _known_broker(cls, broker: str, info: ValidationInfo) -> str:
        return check_known_broker(broker, info)

    @field_validator("topic")
    @classmethod
    def _fillable(cls, topic: str | None, info: ValidationInfo) -> str | None:
        if topic is None:
            return None
        check_placeholders(topic, context_of(info).vars)
        if "{name}" in topic and (name := info.data.get("format")) in ("grouped", "state"):
            raise ValueError(f"{{name}} needs format: record or tag, because a {name} message holds several nodes")
        return topic

    @property
    def retains(self) -> bool:
        return self.retain if "retain" in self.model_fields_set else self.retain or self.format in CURRENT_FORMATS


def _as_list(publish: object) -> object:
    if isinstance(publish, dict):
        return [publish]
    if not isinstance(publish, list):
        raise ValueError("must be a mapping, such as {format: record}, or a list of such mappings")
    if not 1 <= len(publish) <= MAX_STREAMS_OF_GROUP:
        raise ValueError(f"must have 1 to {MAX_STREAMS_OF_GROUP} entries")
    return publish


Publish = Annotated[tuple[PublishConfig, ...], BeforeValidator(_as_list)]
