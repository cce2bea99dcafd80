"""The way from a reader's batches to the outbox: filter, current values, format, number, and gaps.

`writers` opens a writer for each `group`. That filters by `deadband`, and has each `stream` of its `group_streams`
format the values and number them by its `cursor`. `group_store` puts the messages in the `destination`, together with
the group's `records`.

Beside that, `gaps` reports and fills what is missing, and `retained` keeps retained topics true as the group's
`presence` changes.
"""

from opcua2mqtt.stream.destination import Destination, Printer
from opcua2mqtt.stream.group import GroupWriter
from opcua2mqtt.stream.writers import Writers

__all__ = ["Destination", "GroupWriter", "Printer", "Writers"]
