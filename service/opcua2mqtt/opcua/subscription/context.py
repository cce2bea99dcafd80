"""What the subscribed groups of one session share."""

from typing import NamedTuple

from opcua2mqtt.config import ReconnectConfig
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.structures import Catalog
from opcua2mqtt.opcua.subscription.publishing import Publishing
from opcua2mqtt.opcua.subscription.sizing import QueueBudget


class SessionContext(NamedTuple):
    """A session on one connection, with its Publish loop and what sizes its queues."""

    session: Session
    catalog: Catalog
    publishing: Publishing
    reconnect: ReconnectConfig
    budget: QueueBudget
