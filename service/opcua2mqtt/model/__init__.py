"""The plain data that the layers hand to each other."""

from opcua2mqtt.model.alarms import AlarmList
from opcua2mqtt.model.batch import ARRAY, NO_NATIVE, NOT_GOOD, TOO_LARGE, Batch, Native, Origin
from opcua2mqtt.model.checkpoint import Checkpoint, ItemRecord, Position, TriggerState
from opcua2mqtt.model.clock import EPOCH_TICKS, MAX_TICKS, Instant, now_us, ticks_to_us
from opcua2mqtt.model.events import Condition, Event, EventBatch
from opcua2mqtt.model.gap import Gap
from opcua2mqtt.model.info import ANY_RANK, NO_INFO, SCALAR, TagInfo
from opcua2mqtt.model.limits import MAX_DEPTH, MAX_NODES, MAX_RESPONSE_BYTES
from opcua2mqtt.model.message import SEQ, Message, Stored, from_columns
from opcua2mqtt.model.nodes import BrowsePath, Deadband, NodeId, NodeSpec, Subtree, Tag, format_path
from opcua2mqtt.model.tags import Band, Reading, TagTable

__all__ = [
    "ANY_RANK",
    "ARRAY",
    "EPOCH_TICKS",
    "MAX_DEPTH",
    "MAX_NODES",
    "MAX_RESPONSE_BYTES",
    "MAX_TICKS",
    "NOT_GOOD",
    "NO_INFO",
    "NO_NATIVE",
    "SCALAR",
    "SEQ",
    "TOO_LARGE",
    "AlarmList",
    "Band",
    "Batch",
    "BrowsePath",
    "Checkpoint",
    "Condition",
    "Deadband",
    "Event",
    "EventBatch",
    "Gap",
    "Instant",
    "ItemRecord",
    "Message",
    "Native",
    "NodeId",
    "NodeSpec",
    "Origin",
    "Position",
    "Reading",
    "Stored",
    "Subtree",
    "Tag",
    "TagInfo",
    "TagTable",
    "TriggerState",
    "format_path",
    "from_columns",
    "now_us",
    "ticks_to_us",
]
