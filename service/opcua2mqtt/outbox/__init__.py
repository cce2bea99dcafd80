"""Messages on disk, from their reading until the broker has accepted them."""

from opcua2mqtt.outbox.cursor import Cursor
from opcua2mqtt.outbox.outbox import Offer, Outbox

__all__ = ["Cursor", "Offer", "Outbox"]
