"""Messages on disk, from their reading until the broker has accepted them."""

from opcua2mqtt.outbox.cursor import Cursor
from opcua2mqtt.outbox.intake import Offer
from opcua2mqtt.outbox.outbox import Outbox

__all__ = ["Cursor", "Offer", "Outbox"]
