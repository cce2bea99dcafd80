"""The payload formats. Each turns one batch into messages, with no I/O."""

from collections.abc import Callable
from typing import NamedTuple

from opcua2mqtt.config import Stream
from opcua2mqtt.formats import grouped, record, state, tag
from opcua2mqtt.model import Batch, Message, TagTable


class Format(NamedTuple):
    """One value of `publish.format`."""

    # Takes the attributes that all messages of the batch share.
    encode: Callable[[Stream, Batch, TagTable, dict[str, str]], list[Message]]
    message_per_value: bool
    needs_infos: Callable[[Stream], bool] = lambda _stream: False  # whether `TagTable.infos` must be filled for it


FORMATS = {
    "grouped": Format(grouped.encode, message_per_value=False),
    "record": Format(record.encode, message_per_value=True),
    "tag": Format(tag.encode, message_per_value=True, needs_infos=tag.needs_infos),
    "state": Format(state.encode, message_per_value=False, needs_infos=tag.needs_infos),
}
