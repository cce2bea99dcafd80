"""The way from a reader's batches to the outbox: filter, current values, format, number, and gaps.

`writers` opens a writer for each `group`. That filters by `deadband`, and has each `stream` of its `lineup` format the
values and number them by its `cursor`. The messages go to the `destination` together with the group's `records`.
`gaps` counts and logs what is missing, and keeps a `gap_list` for each stream in its `gap_book`. `backfill` has those
gaps read from the server, for each stream's `history`.

Beside that, `current` follows the group's `presence` and sends `repeats` of its `latest` values, `snapshots` stores
messages that replace each other, and `retained` clears topics. Each works as a `chore`, through the group's `outlet`.
"""

from opcua2mqtt.stream.destination import Destination, Printer
from opcua2mqtt.stream.group import GroupWriter
from opcua2mqtt.stream.writers import Writers

__all__ = ["Destination", "GroupWriter", "Printer", "Writers"]
