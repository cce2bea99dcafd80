"""Messages on disk, from their reading until their broker has accepted them.

In: `intake` finds room for an `offer`, by the rules of `admission` and with `room`, `patience`, `eviction` and
`shortages`. Out: each broker has a `backlog`. Between them the `ledger` counts each stream's `queue`, and writes `rows`
to the `store`. The `witness` tells whether a start goes on where the last run ended.
"""

from opcua2mqtt.outbox.backlog import Backlog
from opcua2mqtt.outbox.eviction import FULL
from opcua2mqtt.outbox.ledger import CORRUPT, Loss
from opcua2mqtt.outbox.offer import Admission, Offer
from opcua2mqtt.outbox.outbox import Outbox
from opcua2mqtt.outbox.rows import Entry

__all__ = ["CORRUPT", "FULL", "Admission", "Backlog", "Entry", "Loss", "Offer", "Outbox"]
