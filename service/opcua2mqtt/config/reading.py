"""The keys that say how a group's nodes are read."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from opcua2mqtt.config import values
from opcua2mqtt.config.fields import (
    DURATION_PATTERN,
    Block,
    Duration,
    NotUsed,
    Parsed,
    PositiveDuration,
    any_case,
    one_of,
    text_like,
    whole_schema,
)
from opcua2mqtt.config.trigger import TriggerConfig

Mode = Literal["subscribe", "poll", "trigger", "events"]

# NodeSpec.queue_size for `auto`. There, None already means the size of the `subscribe` block.
AUTO_QUEUE = 0
QUEUE_SIZE_SCHEMA = whole_schema(1, words=any_case("auto"))

# Left as typed, for nodes.py: a model for each of 200,000 nodes would be slow and large.
NodeEntries = Annotated[list[Any], Parsed(lambda entries: entries, {"type": "array"})]

_DURATION_OR_OFF = Parsed(
    values.unless("off", values.parse_positive_duration),
    text_like(f"{DURATION_PATTERN}|{any_case('off')}", {"type": "integer", "minimum": 1}, {"const": False}),
)


class SubscribeConfig(Block):
    """What the server is asked for with mode: subscribe."""

    publishing_interval: PositiveDuration = Field(1.0, description="How often the server sends the changes.")
    sampling_interval: Duration = Field(0.25, description="How often it samples each node. 0 is its fastest.")
    queue_size: Annotated[int | None, Parsed(values.parse_queue_size, QUEUE_SIZE_SCHEMA)] = Field(
        None, description="Samples that it keeps for each node. The default, auto, is enough for resume_window."
    )
    keyframe_interval: Annotated[float | None, _DURATION_OR_OFF] = Field(
        None, description="How often all current values are repeated, or off."
    )
    backfill: Annotated[float | None, _DURATION_OR_OFF] = Field(
        None, description="The longest time to go back when a gap is filled from the server's history, or off."
    )


class Reading(Block):
    """A mode and its keys, as a group has them, and as a source's `config` has them for the unnamed group."""

    mode: Annotated[Mode, one_of(Mode)] = Field(
        "subscribe",
        description="Subscribe to changes, poll all nodes, read them all when a trigger fires, or read events.",
    )
    interval: PositiveDuration | None = Field(None, description="The time between polls. Only with mode: poll.")
    subscribe: SubscribeConfig = Field(
        SubscribeConfig(), validate_default=False, description="Only with mode: subscribe."
    )
    trigger: TriggerConfig | None = Field(None, description="When to read. Only with mode: trigger.")

    @field_validator("interval")
    @classmethod
    def _only_with_poll(cls, interval: float | None, info: ValidationInfo) -> float | None:
        mode = info.data.get("mode")
        if mode == "poll" and interval is None:
            raise ValueError("is required with mode: poll, as in interval: 1s")
        if mode == "subscribe" and interval is not None:
            raise NotUsed("is only used with mode: poll; set that, or use subscribe.publishing_interval")
        if mode not in ("poll", None) and interval is not None:
            raise NotUsed("is only used with mode: poll; set that, or remove it")
        return interval

    @field_validator("subscribe", mode="before")
    @classmethod
    def _only_with_subscribe(cls, subscribe: object, info: ValidationInfo) -> object:
        if (mode := info.data.get("mode")) not in ("subscribe", None):
            raise NotUsed(f"is not used with mode: {mode}; remove one of them")
        return subscribe

    @field_validator("trigger", mode="before")
    @classmethod
    def _only_with_trigger(cls, trigger: object, info: ValidationInfo) -> object:
        mode = info.data.get("mode")
        if mode == "trigger" and trigger is None:
            raise ValueError("is required with mode: trigger, as in trigger: {node_id: 'ns=2;s=Done'}")
        if mode not in ("trigger", None) and trigger is not None:
            raise NotUsed("is only used with mode: trigger; set that, or remove it")
        return trigger
