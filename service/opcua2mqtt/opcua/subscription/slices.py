"""Decoding a message with the layouts that the server's structures had when each value was sampled."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial

from opcua2mqtt.codes import STRUCTURE_CHANGED
from opcua2mqtt.model import Batch
from opcua2mqtt.opcua.structures import Catalog
from opcua2mqtt.opcua.wire.builtin import Reader
from opcua2mqtt.opcua.wire.decode import Values
from opcua2mqtt.opcua.wire.notifications import Collector, Notification, notification


async def decode_slices(
    catalog: Catalog, body: Reader, collector: type[Collector] = Values
) -> AsyncIterator[Notification]:
    """At least one. Only a message with millions of elements has more."""
    rest = None
    while True:
        decode = partial(notification, rest=rest, collector=collector)
        piece = await catalog.decode(body, decode)
        changed = {i for i, status in piece.batch.statuses.items() if status & STRUCTURE_CHANGED}
        if changed and await catalog.forget():
            earlier = piece.batch
            piece = await catalog.decode(body, decode)
            _keep_earlier_values(piece.batch, earlier, changed)
        yield piece
        if (rest := piece.rest) is None:
            return
        await asyncio.sleep(0)


def _keep_earlier_values(batch: Batch, earlier: Batch, changed: set[int]) -> None:
    """A tag's values before the one that announces the change were right as they were first decoded."""
    changed_at = {earlier.handles[i]: i for i in sorted(changed)}
    for i, handle in enumerate(earlier.handles[: len(batch)]):
        if i < changed_at.get(handle, 0) and i not in earlier.unsupported:
            batch.values[i] = earlier.values[i]
            batch.unsupported.pop(i, None)
            if batch.natives and earlier.natives:
                batch.natives[i] = earlier.natives[i]
