"""What each part says about itself.

It is output only: the parts write it, and only probes, metrics, the page and the status topics read it.
"""

from opcua2mqtt.status.broker import LATENCY_BUCKETS, BrokerState, BrokerStatus, WillKind
from opcua2mqtt.status.group import LISTED_GAPS, GapState, GapStatus, GroupStatus, StreamStatus
from opcua2mqtt.status.part import PartStatus
from opcua2mqtt.status.process import OutboxStatus, Status
from opcua2mqtt.status.source import ServerStatus, SourceState, SourceStatus

__all__ = [
    "LATENCY_BUCKETS",
    "LISTED_GAPS",
    "BrokerState",
    "BrokerStatus",
    "GapState",
    "GapStatus",
    "GroupStatus",
    "OutboxStatus",
    "PartStatus",
    "ServerStatus",
    "SourceState",
    "SourceStatus",
    "Status",
    "StreamStatus",
    "WillKind",
]
