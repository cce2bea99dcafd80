"""The answer of /readyz."""

from typing import Any

from opcua2mqtt.config import DEFAULT_BROKER
from opcua2mqtt.status import BrokerStatus, Status


def readiness(status: Status) -> dict[str, Any]:
    """Anyone may read this, so it holds no values."""
    outbox = status.outbox
    brokers = {name: _broker(broker) for name, broker in status.brokers.items()}
    return {
        "ready": status.ready,
        "problems": status.problems,
        "sources": {source.id: {"state": source.state, "reason": source.reason} for source in status.sources.values()},
        "outbox": {
            "state": "full" if outbox.full else "ok",
            "messages": outbox.messages,
            "disk_error": outbox.disk_error,
        },
        "broker": brokers.get(DEFAULT_BROKER),
        "brokers": brokers,
    }


def _broker(broker: BrokerStatus) -> dict[str, Any]:
    return {
        "state": broker.state,
        "reason": broker.reason or next(iter(broker.denied.values()), None),
        "denied_topics": len(broker.denied),
        "will_refusal": broker.will_refusal,
    }
