"""The payload formats. Each turns one batch into messages, with no I/O."""

from collections.abc import Callable
from typing import NamedTuple

from opcua2mqtt.config import Stream
from opcua2mqtt.formats import grouped, record, state, tag
from opcua2mqtt.model import Batch, Message, TagTable

# Takes the attributes that all messages of the batch share.
Encode = Callable[[Stream, Batch, TagTable, dict[str, str]], list[Message]]


class Format(NamedTuple):
    """One value of `publish.format`."""

    encode: Encode | None  # None where each stream has an encoder of its own, which keeps a state
    message_per_value: bool
    needs_infos: Callable[[Stream], bool] = lambda _stream: False  # whether `TagTable.infos` must be filled for it


def _no_values(*_arguments: object) -> list[Message]:
    """For the formats in `events`. A batch may be on its way at the moment when its group is edited to read events."""
    return []


FORMATS = {
    "grouped": Format(grouped.encode, message_per_value=False),
    "record": Format(record.encode, message_per_value=True),
    "tag": Format(tag.encode, message_per_value=True, needs_infos=tag.needs_infos),
    "state": Format(state.encode, message_per_value=False, needs_infos=tag.needs_infos),
    "sparkplug": Format(None, message_per_value=False, needs_infos=lambda _stream: True),
    "event": Format(_no_values, message_per_value=True),
    "alarms": Format(_no_values, message_per_value=False),
}
